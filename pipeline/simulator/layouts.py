"""Writing a simulated fleet: as the competition's folders, or as one long table of fixes."""

import io
import shutil
from dataclasses import replace
from datetime import datetime
from itertools import pairwise
from pathlib import Path
from zoneinfo import ZoneInfo

import numpy as np
import pyarrow as pa
from pyarrow import csv
from pyproj import Proj

from pipeline.simulator.book import Book, Car
from pipeline.simulator.cars import DAY_S, FIRST_MONDAY, Drive, days_covered, draw_folder, one_at_a_time
from pipeline.simulator.logger import disguise
from pipeline.simulator.truth import DriverTruth, driver_truth, write_own, write_people

LAYOUTS = ("folders", "table")


def write_car(folder: Path, layout: str, book: Book, car: Car) -> DriverTruth:
    """Simulate and write the trips of one folder."""
    rng = np.random.default_rng([book.seed, car.number])
    drives = draw_folder(book, car, rng)
    if layout == "table":
        _table_part(folder, car.number).write_bytes(_table_rows(book, car, drives))
    else:
        _write_trips(folder / "drivers" / str(car.number), [disguise(trip.fixes_m, rng) for trip in drives])
    return driver_truth(car, drives)


def finish(folder: Path, layout: str, book: Book, truths: list[DriverTruth]) -> None:
    """Write what spans drivers: the truth, and the table from its parts."""
    write_own(folder / "truth.csv", truths)
    if layout == "table" or book.shared_cars or book.handovers or book.life_changes or book.doorstep_share:
        write_people(folder / "truth.json", truths)
    if layout == "table":
        with (folder / "trips.csv").open("wb") as table:
            table.write(b"driver,trip,time,lat,lon,speed_kmh\n" if book.speed else b"driver,trip,time,lat,lon\n")
            for truth in truths:
                with _table_part(folder, truth.driver).open("rb") as part:
                    shutil.copyfileobj(part, table)
                _table_part(folder, truth.driver).unlink()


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


def _table_rows(book: Book, car: Car, drives: list[Drive]) -> bytes:
    projection = Proj(proj="sterea", lat_0=car.town.lat, lon_0=car.town.lon, ellps="WGS84")
    halfway = FIRST_MONDAY + days_covered(book) * DAY_S // 2
    trips = []
    for number, (trip, start) in enumerate(zip(drives, _logged_starts(drives, car.town.zone), strict=True), 1):
        logged = car.formats[int(trip.start >= halfway)]
        kept = trip.seconds % logged.interval_s == 0
        lon, lat = projection(trip.fixes_m[kept].real, trip.fixes_m[kept].imag, inverse=True)
        trips.append(
            {
                "driver": np.full(len(lat), car.number),
                "trip": np.full(len(lat), number),
                "time": start + trip.seconds[kept],
                "lat": lat.round(logged.decimals),
                "lon": lon.round(logged.decimals),
                "speed_kmh": trip.speed_kmh[kept],
            }
        )
    columns = {name: np.concatenate([trip[name] for trip in trips]) for name in trips[0]}
    if car.town.zone:
        columns["time"] = pa.array(columns["time"], pa.timestamp("s", "UTC"))
    if not book.speed:
        del columns["speed_kmh"]
    return _csv_rows(**columns)


def _logged_starts(drives: list[Drive], zone: str | None) -> list[np.datetime64]:
    """Each start in UTC, where the town has a zone. No trip overlaps the last, even when the clocks go forward."""
    if not zone:
        return [trip.start for trip in drives]
    in_utc = []
    for trip in drives:
        local = datetime.fromisoformat(str(trip.start))
        in_utc.append(replace(trip, start=trip.start - np.timedelta64(ZoneInfo(zone).utcoffset(local), "s")))
    return [trip.start for trip in one_at_a_time(in_utc)]


def _csv_rows(**columns: np.ndarray) -> bytes:
    text = io.BytesIO()
    csv.write_csv(pa.table(columns), text, csv.WriteOptions(include_header=False))
    return text.getvalue()
