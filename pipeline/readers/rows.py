"""Batches of cells to batches of fixes."""

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from pipeline.errors import InputError
from pipeline.readers.cleaning.fixes import ELAPSED, FIX
from pipeline.readers.columns import Columns
from pipeline.readers.tables import Cells
from pipeline.readers.times import TimeReader
from pipeline.readers.values import distinct, numbers, points

TOTALS = ("total", "totals", "grand total", "sum", "average")
METRES_PER_UNIT = {"km": 1000.0, "ft": 0.3048, "feet": 0.3048}


class Rows(NamedTuple):
    columns: Columns
    fixes: np.ndarray  # FIX records, whose `trip` is a place in `trips`
    trips: list[str]  # here and in `drivers`, "" stands for none
    driver: np.ndarray  # each fix's place in `drivers`
    drivers: list[str]

    def named(self, role: str) -> set[str]:
        """The drivers or the trips that these rows name."""
        codes, names = (self.driver, self.drivers) if role == "driver" else (self.fixes["trip"], self.trips)
        return {names[code] for code in np.flatnonzero(np.bincount(codes))} - {""}


def read_rows(batches: Iterable[Cells], times: TimeReader) -> Iterator[Rows]:
    for cells in batches:
        try:
            rows = _rows(cells, times)
        except pa.ArrowException as error:
            raise InputError(f"has a column of the wrong type ({error}); name the right ones with --columns") from None
        if len(rows.fixes):
            yield rows


def _rows(cells: Cells, times: TimeReader) -> Rows:
    columns, by_role, _ = cells
    x, y, degrees = _positions(cells)
    fixes = np.empty(len(x), FIX)
    fixes["x"], fixes["y"], fixes["degrees"] = x, y, degrees
    fixes["time_ms"], fixes["zone"] = (
        times.read(by_role["time"], by_role.get("date"), columns.unit("time"))
        if "time" in by_role
        else (np.nan, ELAPSED)
    )
    none = np.zeros(len(x), np.int32), [""]
    driver, drivers = distinct(by_role["driver"]) if "driver" in by_role else none
    fixes["trip"], trips = distinct(by_role["trip"]) if "trip" in by_role else none
    # Empty rows, units, totals and repeated headers are no fixes. Among bare x,y they may be lost seconds, and stay.
    untimed = np.isnan(fixes["time_ms"])
    if by_role.keys() & {"driver", "trip", "time"} and untimed.any():
        header = columns.name("trip").strip() if "trip" in by_role else ""
        in_trip = np.array([name != header and any(map(str.isalnum, name)) for name in trips])[fixes["trip"]]
        total = _is_total(drivers)[driver] | _is_total(trips)[fixes["trip"]]
        keep = ~untimed | (~total & (in_trip | ~(np.isnan(x) | np.isnan(y))))
        fixes, driver = fixes[keep], driver[keep]
    return Rows(columns, fixes, trips, driver, drivers)


def _is_total(names: list[str]) -> np.ndarray:
    return np.array([name.lower().rstrip(":") in TOTALS for name in names])


def _positions(cells: Cells) -> tuple[np.ndarray, np.ndarray, bool]:
    """x, y and whether they are degrees."""
    columns, by_role, crs = cells
    if "lat" in by_role:
        return numbers(by_role["lon"]), numbers(by_role["lat"]), True
    if "x" in by_role:
        x, y = (numbers(by_role[axis]) * METRES_PER_UNIT.get(columns.unit(axis), 1.0) for axis in "xy")
        return x, y, False
    x, y = points(by_role["point"])
    if crs is not None:
        from pyproj import Transformer
        from pyproj.exceptions import ProjError

        try:
            return *Transformer.from_crs(crs, "EPSG:4326", always_xy=True).transform(x, y), True
        except ProjError:
            raise InputError("its points are in an unknown coordinate system; convert them to EPSG:4326") from None
    return x, y, bool(2 * np.count_nonzero((np.abs(x) > 180) | (np.abs(y) > 90)) < np.isfinite(x).sum())
