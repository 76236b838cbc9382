"""Writing a simulated fleet: as the competition's folders, or as one long table of fixes."""

import io
import shutil
from itertools import pairwise
from pathlib import Path

import numpy as np
import pyarrow as pa
from pyarrow import csv
from pyproj import Proj

from pipeline.simulator.fleet import Drive, Fleet, draw_folder
from pipeline.simulator.logger import disguise

LAYOUTS = ("folders", "table")
# The town lies in mid-Atlantic, so that no simulated home is anyone's address.
TOWN_PROJECTION = "+proj=sterea +lat_0=45 +lon_0=-30 +ellps=WGS84"


def write_driver(folder: Path, layout: str, fleet: Fleet, driver: int) -> list[bool]:
    """Simulate and write one driver's trips, and say which are their own."""
    rng = np.random.default_rng([fleet.seed, driver])
    drives = draw_folder(fleet, rng)
    if layout == "table":
        _table_part(folder, driver).write_bytes(_table_rows(driver, drives))
    else:
        _write_trips(folder / "drivers" / str(driver), [disguise(trip.fixes_m, rng) for trip in drives])
    return [trip.own for trip in drives]


def finish(folder: Path, layout: str, own_by_driver: list[list[bool]]) -> None:
    """Write what spans drivers: the truth, and the table from its parts."""
    with (folder / "truth.csv").open("w", newline="\n") as truth:
        truth.write("driver_trip,own\n")
        for driver, owns in enumerate(own_by_driver, 1):
            truth.writelines(f"{driver}_{trip},{own:d}\n" for trip, own in enumerate(owns, 1))
    if layout == "table":
        with (folder / "trips.csv").open("wb") as table:
            table.write(b"driver,trip,time,lat,lon\n")
            for driver in range(1, len(own_by_driver) + 1):
                with _table_part(folder, driver).open("rb") as part:
                    shutil.copyfileobj(part, table)
                _table_part(folder, driver).unlink()


def _table_part(folder: Path, driver: int) -> Path:
    return folder / f"{driver}.part"


def _write_trips(folder: Path, trips_m: list[np.ndarray]) -> None:
    folder.mkdir(parents=True)
    # Formatting all trips in one call, then cutting the text, is much quicker than a call for each.
    fixes_m = np.concatenate(trips_m)
    text = _csv_rows(x=fixes_m.real, y=fixes_m.imag)
    row_ends = 1 + np.flatnonzero(np.frombuffer(text, np.uint8) == ord("\n"))
    cuts = [0, *row_ends[np.cumsum([len(trip_m) for trip_m in trips_m]) - 1]]
    for number, (start, end) in enumerate(pairwise(cuts), 1):
        (folder / f"{number}.csv").write_bytes(b"x,y\n" + text[start:end])


def _table_rows(driver: int, drives: list[Drive]) -> bytes:
    fixes_m = np.concatenate([trip.fixes_m for trip in drives])
    lon, lat = Proj(TOWN_PROJECTION)(fixes_m.real, fixes_m.imag, inverse=True)
    return _csv_rows(
        driver=np.full(len(fixes_m), driver),
        trip=np.repeat(np.arange(1, len(drives) + 1), [len(trip.seconds) for trip in drives]),
        time=np.concatenate([trip.start + trip.seconds for trip in drives]),
        lat=lat.round(6),
        lon=lon.round(6),
    )


def _csv_rows(**columns: np.ndarray) -> bytes:
    text = io.BytesIO()
    csv.write_csv(pa.table(columns), text, csv.WriteOptions(include_header=False))
    return text.getvalue()
