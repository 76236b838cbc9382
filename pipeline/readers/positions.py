"""Cells to positions, and whether cells could be positions at all."""

import re
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.errors import InputError
from pipeline.readers.folder import NotTripsError
from pipeline.readers.names import candidates, pairs, words
from pipeline.readers.options import ReadOptions
from pipeline.readers.values import ENOUGH_ROWS, as_text, distinct, matching, numbers, texts

if TYPE_CHECKING:
    from pipeline.readers.columns import ColumnRoles

UNITS = {"km": 1000.0, "ft": 0.3048, "feet": 0.3048, "e5": 1e-5, "e6": 1e-6, "e7": 1e-7, "microdegrees": 1e-6}
UNITS["semicircles"] = 180 / 2**31
WKT = r"(?i)^(?:SRID=(?P<srid>\d+);)?\s*POINT\s*Z?M?\s*\(\s*(?P<x>[^\s)]+)\s+(?P<y>[^\s)]+)"
HEX_WKB = r"^(?:\\x|0x)?(0[01][0-9A-Fa-f]{40,})$"
PAIR = (
    r"^(?:[(\[]?\s*|\{[^\[]*\[\s*)"  # bare, in brackets, or GeoJSON
    r"(?P<a>[-+]?\d+\.\d+°? ?[NS]?)\s*[,;/ ]\s*(?P<b>[-+]?\d+\.\d+°? ?[EW]?)(?:,\s*[-\d.]+)?[\s\])}]*$"
)
WHOLE_PATHS = "holds a whole path or shape in one row; export one row a fix, with its time, latitude and longitude"
SENSOR_RANGE = 200  # m/s², rad/s and microtesla all stay within this, and a drive's metres do not
DEGREES_APART = 0.005  # 500 m: a sample of one log's positions lies closer than this


def read_positions(
    columns: "ColumnRoles", cells: Mapping[str, pa.Array], rows: int
) -> tuple[np.ndarray, np.ndarray, bool]:
    """x, y and whether they are degrees."""
    if "point" in cells:
        return _points(cells["point"], columns.name("point"), columns.crs)
    if "x" in cells:
        return _scaled(cells["x"], columns.name("x")), _scaled(cells["y"], columns.name("y")), False
    if "lat" not in cells:
        return np.full(rows, np.nan), np.full(rows, np.nan), True
    degrees = []
    for role, side in (("lon", "east"), ("lat", "north")):
        values = _scaled(cells[role], columns.name(role))
        if side in cells:
            values = np.where(matching(as_text(cells[side]), "^[SWsw]"), -np.abs(values), values)
        degrees.append(values)
    return degrees[0], degrees[1], True


def _scaled(cells: pa.Array, name: str) -> np.ndarray:
    unit = next((UNITS[word] for word in words(name) if word in UNITS), None)
    return numbers(cells) * unit if unit else numbers(cells)


def check_degrees(cells: pa.Array, name: str, role: str) -> None:
    """Each value counts once, so a logger's code for "no fix" may fill any number of rows."""
    what, limit = ("latitude within 90", 90) if role == "lat" else ("longitude within 180", 360)
    if np.all(np.abs(_scaled(cells, name)) <= limit):
        return
    seen = [text for text in texts(cells) if re.search(r"\d", text)]
    wrong = ~(np.abs(_scaled(pa.array(seen, pa.string()), name)) <= limit)
    if len(seen) > 2 and wrong.mean() > 0.5:
        example = seen[wrong.argmax()][:40]
        cause = "it may be degrees and minutes (ddmm.mm), a scaled whole number, the other axis or a grid's metres"
        if re.fullmatch(r"-?\d+([.,]\d{3}){2,}", example):
            cause = "a spreadsheet took its decimal point for a thousands mark"
        raise InputError(f"{example!r} is no {what} degrees: {cause}; export decimal degrees")


def check_not_sensor(x: pa.Array, y: pa.Array, has_z: bool, one_log: bool) -> None:
    """A car's path is long and smooth. An accelerometer's or a gyroscope's axes stay small, or shake."""
    xy = np.array([numbers(x), numbers(y)])
    xy = xy[:, (np.abs(xy) < 1e12).all(axis=0)]
    if xy.shape[1] >= ENOUGH_ROWS:
        small = np.abs(xy).max() < SENSOR_RANGE
        step, bend = (np.median(np.hypot(*np.diff(xy, order))) for order in (1, 2))
        shaky = one_log and bend > step / 2 and np.abs(xy).max() < SENSOR_RANGE * (200 if has_z else 0.2)
        if (has_z and small) or (shaky and not like_degrees({"x": x, "y": y})):
            raise NotTripsError(
                "x and y look like a sensor's axes, not positions; if they are metres pass --columns x=x y=y, "
                "and if degrees --columns lon=x lat=y"
            )


def like_degrees(columns: Mapping[str, pa.Array]) -> list[str]:
    """Two columns of finely written numbers that hardly change, and are not both near zero. Or none."""
    sizes = {}
    for name, cells in columns.items():
        seen = [text for text in texts(cells) if re.fullmatch(r"-?\d{1,3}[.,]\d{4,}", text)]
        values = np.sort(numbers(pa.array(seen, pa.string())))
        if len(seen) > 2 and np.median(np.diff(values)) < DEGREES_APART:
            sizes[name] = np.abs(values).min()
    return list(sizes)[:2] if len(sizes) > 1 and max(sizes.values()) > 1.5 else []


def _is_binary(cells: pa.Array) -> bool:
    return pa.types.is_binary(cells.type) or pa.types.is_large_binary(cells.type)


def _axes(kind: pa.DataType) -> list[str]:
    """The fields of a record that hold x and y."""
    fields = [field.name for field in kind]
    found = candidates(fields, ReadOptions())
    return [
        fields[i] for pair in (pairs(fields, found, "lon", "lat") or pairs(fields, found, "x", "y"))[:1] for i in pair
    ]


def holds_points(cells: pa.Array) -> bool:
    if _is_binary(cells := getattr(cells, "storage", cells)) or pa.types.is_struct(cells.type):
        return _is_binary(cells) or bool(_axes(cells.type))
    seen = texts(cells)
    return 2 * sum(any(re.search(form, text) for form in (WKT, HEX_WKB, PAIR)) for text in seen) >= len(seen) > 0


def has_srid(cells: pa.Array) -> bool:
    return bool(np.any(_geometry(cells[:100], "lat lon")[2]))


def _points(cells: pa.Array, name: str, crs: Any) -> tuple[np.ndarray, np.ndarray, bool]:
    x, y, srids = _geometry(cells, name)
    systems = {srid: f"EPSG:{srid}" if srid else crs for srid in np.unique(srids).tolist()}
    if not any(systems.values()):
        return x, y, bool(2 * np.count_nonzero((np.abs(x) > 180) | (np.abs(y) > 90)) <= np.isfinite(x).sum())
    from pyproj import Transformer
    from pyproj.exceptions import ProjError

    lon_lat = np.full((2, len(x)), np.nan)
    for srid, system in systems.items():
        try:
            if system:
                transformer = Transformer.from_crs(system, "EPSG:4326", always_xy=True)
                lon_lat[:, srids == srid] = transformer.transform(x[srids == srid], y[srids == srid])
        except ProjError:
            raise InputError("its points are in an unknown coordinate system; convert them to EPSG:4326") from None
    return lon_lat[0], lon_lat[1], True


def _geometry(cells: pa.Array, name: str) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """x, y and each point's SRID, or 0."""
    cells, none = getattr(cells, "storage", cells), np.zeros(len(cells), int)
    if pa.types.is_struct(cells.type) and (axes := _axes(cells.type)):
        x, y = (_scaled(pc.struct_field(cells, axis), axis) for axis in axes)
        return x, y, none
    if pa.types.is_nested(cells.type):
        raise InputError(WHOLE_PATHS)
    if not _is_binary(cells):
        text = as_text(cells)
        if (parts := pc.extract_regex(text, WKT)).null_count < len(parts):
            srid, x, y = (pc.struct_field(parts, i) for i in range(3))
            code, srids = distinct(srid)
            return numbers(x), numbers(y), np.array([int(each[:9] or 0) for each in srids])[code]
        if not matching(text, HEX_WKB).any():
            return *_pair(text, name), none
        cells = pc.replace_substring_regex(text, HEX_WKB, r"\1")
    import shapely

    shapes = shapely.from_wkb(cells.to_numpy(zero_copy_only=False), on_invalid="ignore")
    if np.mean(shapely.get_type_id(shapes) > 0) > 0.5:
        raise InputError(WHOLE_PATHS)
    return shapely.get_x(shapes), shapely.get_y(shapes), np.maximum(shapely.get_srid(shapes), 0)


def _pair(text: pa.Array, name: str) -> tuple[np.ndarray, np.ndarray]:
    """Two numbers in one cell. People put latitude first and GeoJSON longitude, so a bare [a, b] could be either."""
    parts = pc.extract_regex(text, PAIR)
    first, second = (numbers(pc.struct_field(parts, i)) for i in range(2))
    said = [word for word in words(name) if word.startswith(("lat", "lon", "lng"))]
    if said:
        lon_first = not said[0].startswith("lat")
    else:
        lon_first = bool(matching(text, r"^\{").any() or np.mean(np.abs(first) > 90) > 0.5)
        if not lon_first and matching(text, r"^\[").any() and not np.mean(np.abs(second) > 90) > 0.5:
            raise InputError(f"{name!r} could hold latitude or longitude first; call the column lat_lon or lon_lat")
    return (first, second) if lon_first else (second, first)
