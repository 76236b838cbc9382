"""Turn a fleet's x,y folders into one long Parquet table of latitudes and longitudes, with drivers' rows interleaved.

    python benchmarks/interleaved_table.py FLEET/drivers trips.parquet [DRIVERS]

Every batch holds the same trip number of every driver, second by second, as a feed of live fixes would. With more
DRIVERS than the fleet has, its drivers come again, turned and moved: a table for timing, and not for accuracy.
"""

import sys
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv, parquet

METRES_PER_DEGREE = 111_195
HOMES_APART_DEG, HOMES_IN_A_ROW = 0.002, 50
FIRST_S, TRIPS_APART_S = 1_700_000_000, 40_000
TURN_RAD = 2.4  # the golden angle, so that no two repeats point the same way
NO_THREADS = csv.ReadOptions(use_threads=False)


def batch(folders: list[Path], trip: int, drivers: int) -> pa.Table:
    files = [csv.read_csv(folder / f"{trip}.csv", NO_THREADS) for folder in folders[:drivers]]
    paths_m = [rows["x"].to_numpy() + 1j * rows["y"].to_numpy() for rows in files]
    repeat, original = np.divmod(np.arange(drivers), len(files))
    lengths = np.array(list(map(len, paths_m)))
    second, driver = np.nonzero(np.arange(lengths.max())[:, None] < lengths[original])
    starts = (np.cumsum(lengths) - lengths)[original]
    row, column = np.divmod(np.arange(drivers), HOMES_IN_A_ROW)
    homes, turns = 30 + (column + 1j * row) * HOMES_APART_DEG, np.exp(1j * TURN_RAD * repeat) / METRES_PER_DEGREE
    place = np.concatenate(paths_m)[starts[driver] + second] * turns[driver] + homes[driver]
    names = np.array([int(folder.name) for folder in folders])
    table = {
        "driver": (names[original] + repeat * (names.max() + 1)).astype(np.int32)[driver],
        "trip": np.full(len(driver), trip, np.int32),
        "time": (1000 * (FIRST_S + trip * TRIPS_APART_S + second)).view("datetime64[ms]"),
        "lat": place.imag.round(7),
        "lon": place.real.round(7),
    }
    return pa.table(table)


def main(fleet: str, output: str, drivers: str = "0") -> None:
    folders = sorted(Path(fleet).iterdir())
    count = int(drivers) or len(folders)
    first = batch(folders, 1, count)
    with parquet.ParquetWriter(
        output, first.schema, use_dictionary=["driver", "trip", "time"], compression="none", write_statistics=False
    ) as writer:
        writer.write_table(first)
        for trip in range(2, len(list(folders[0].iterdir())) + 1):
            writer.write_table(batch(folders, trip, count))


if __name__ == "__main__":
    main(*sys.argv[1:])
