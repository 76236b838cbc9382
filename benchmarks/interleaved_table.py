"""Turn a fleet's x,y folders into one long Parquet table of latitudes and longitudes, with drivers' rows interleaved.

    python benchmarks/interleaved_table.py FLEET/drivers trips.parquet

Every batch holds the same trip number of every driver, second by second, as a feed of live fixes would.
"""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

METRES_PER_DEGREE = 111_195
HOMES_APART_DEG = 0.002
FIRST_S, TRIPS_APART_S = 1_700_000_000, 40_000


def batch(folders: list[Path], trip: int) -> pa.Table:
    trips = [csv.read_csv(folder / f"{trip}.csv", csv.ReadOptions(use_threads=False)) for folder in folders]
    driver = np.repeat(np.arange(len(trips)), list(map(len, trips)))
    second = np.concatenate([np.arange(len(rows)) for rows in trips])
    x_m, y_m = (np.concatenate([rows[axis].to_numpy() for rows in trips]) for axis in "xy")
    table = {
        "driver": np.array([int(folder.name) for folder in folders])[driver],
        "trip": np.full(len(driver), trip),
        "time": (FIRST_S + trip * TRIPS_APART_S + second).astype("datetime64[s]"),
        "lat": (driver // 50 * HOMES_APART_DEG + y_m / METRES_PER_DEGREE).round(7),
        "lon": (driver % 50 * HOMES_APART_DEG + x_m / METRES_PER_DEGREE + 30).round(7),
    }
    return pa.table(table).take(np.argsort(second, kind="stable"))


def main(drivers: Path, output: Path) -> None:
    folders = sorted(drivers.iterdir())
    first = batch(folders, 1)
    with parquet.ParquetWriter(output, first.schema, use_dictionary=["driver", "trip", "time"]) as writer:
        writer.write_table(first)
        for trip in range(2, len(list(folders[0].iterdir())) + 1):
            writer.write_table(batch(folders, trip))


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
