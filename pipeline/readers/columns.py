"""Which column of a table is which. A column gets a role when its name and its first values both fit."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from pipeline.errors import InputError
from pipeline.readers import positions
from pipeline.readers.cleaning.fixes import ELAPSED
from pipeline.readers.folder import NotTripsError
from pipeline.readers.names import (
    ID_ENDINGS,
    ID_ROLES,
    OF_A_SERVER,
    OF_A_TRIP,
    candidates,
    find,
    has_word,
    matches,
    pairs,
    words,
)
from pipeline.readers.options import ReadOptions
from pipeline.readers.tables import Table
from pipeline.readers.times import AmbiguousDatesError, TimeReader
from pipeline.readers.values import ENOUGH_ROWS, distinct, invalid, measures, numbers, texts

POSITION_ROLES = ("lat", "lon", "x", "y", "point")
MEASURE_WORDS = "km mi miles m metres meters s h min l kwh"  # a column with a unit is no id
SHOWN_COLUMNS = 30
LATE_MS = 1500  # a clock that lags another by more than its rounding is a server's
PATH = r"(?i)\[\s*[\[(]|(multi)?linestring"
HEMISPHERES = {"north": {"n", "s", "north", "south"}, "east": {"e", "w", "east", "west"}}


@dataclass(frozen=True)
class ColumnRoles:
    names: tuple[str, ...]
    index: dict[str, int]  # role -> place in `names`
    channels: dict[str, int]  # the user's name -> place
    crs: Any = None  # of the point column

    def name(self, role: str) -> str:
        return self.names[self.index[role]]


def find_columns(table: Table, options: ReadOptions) -> ColumnRoles:
    """Raises InputError, listing what is needed and what was found, if there are neither positions nor speeds."""
    names = table.names
    if [name.lower() for name in names] == ["x", "y"] and not options.maps_xy:
        options = ReadOptions()
    found, chosen = candidates(names, options), dict(options.columns)
    for role, wanted in options.columns:
        if wanted and not found[role]:
            raise InputError(f"--columns {role}={wanted} names no column; found {_listed(names)}")
    index = _clock(table, found, options)
    for role in ("trip", "driver", "vehicle", "device", "speed", "accuracy", "valid", "north", "east"):
        free = [
            i for i in found[role] if role in chosen or i not in (*index.values(), *found["lat"][:1], *found["lon"][:1])
        ]
        fitting = [i for i in free if role in chosen or _fits(role, table, i, index, options)]
        if fitting:  # one that is empty, or never warns, gives way to one that says something
            index[role] = max(fitting, key=lambda i: len(fitting) > 1 and _telling(role, table, i))
    if "device" in index and not ({"vehicle"} & index.keys() or {"vehicle", "device"} & chosen.keys()):
        index["vehicle"] = index.pop("device")
    index |= _position(table, found, index, chosen)
    if "lat" not in index:
        index = {role: i for role, i in index.items() if role not in HEMISPHERES}
    if "time" not in index and "lat" in index:
        raise InputError(
            f"needs a time column beside latitude and longitude, or speeds are unknown; found {_listed(names)}; "
            "export the times too, or name their column with --columns time=NAME"
        )
    for role, i in index.items():
        if role in (*ID_ROLES, *POSITION_ROLES, "time") and names.count(names[i]) > 1:
            raise InputError(f"has two columns called {names[i]!r}; remove or rename one")
    channels = {name: i for name in options.channels for i in find(names, name) if is_numeric(table.sample[i], True)}
    return ColumnRoles(
        tuple(names), index, channels, table.crs.get(names[index["point"]]) if "point" in index else None
    )


def _listed(names: Sequence[str]) -> str:
    return ", ".join(repr(name[:40]) for name in names[:SHOWN_COLUMNS])


def is_numeric(cells: pa.Array, if_empty: bool = False) -> bool:
    if not (seen := texts(cells)):
        return if_empty and not pa.types.is_nested(cells.type)
    return bool(np.isfinite(measures(pa.array(seen))).mean() >= 0.5)


def _fits(role: str, table: Table, i: int, index: dict[str, int], options: ReadOptions) -> bool:
    name, cells = table.names[i], table.sample[i]
    if role in ID_ROLES:
        if not _is_id(name, cells):
            return False
        return role != "trip" or not (_is_counter(table, i, index) or _is_tracker(table, i, index, options))
    if role in HEMISPHERES:
        seen = {text.lower() for text in texts(cells)} - {name.lower()}
        return bool(seen) and seen <= HEMISPHERES[role]
    if role == "valid":
        return not pa.types.is_nested(cells.type) and not invalid(cells, name).all()
    return is_numeric(cells, if_empty=True)


def _telling(role: str, table: Table, i: int) -> bool:
    if role == "valid":
        return bool(invalid(table.sample[i], table.names[i]).any())
    return len(texts(table.sample[i])) > (role not in ID_ROLES)


def _is_id(name: str, cells: pa.Array) -> bool:
    """Not a measure, such as a trip meter, nor a flag. A name that says `id` is believed."""
    if pa.types.is_nested(cells.type) or has_word(name, MEASURE_WORDS):
        return False
    if has_word(name, ID_ENDINGS) or not (seen := texts(cells)):
        return True
    if has_word(name, "unit") and not re.search(r"\d", "".join(seen)):  # km/h, and not Van 1
        return False
    if all(re.fullmatch(r"(?i)true|false|yes|no", text) for text in seen):
        return False
    return 2 * sum(bool(re.fullmatch(r"\d+[.,]\d*[1-9]\d*|[\d.,]+ ?(km|mi)", text)) for text in seen) <= len(seen)


def _is_counter(table: Table, i: int, index: dict[str, int]) -> bool:
    """A count of metres or of rows rises, or falls, as time passes. Ids do so among the rows of one moment."""
    cells = table.sample[i]
    if has_word(table.names[i], ID_ENDINGS) or len(texts(cells)) < ENOUGH_ROWS or not is_numeric(cells):
        return False
    steps = np.diff(numbers(cells))
    if "time" in index:
        steps[np.diff(distinct(table.sample[index["time"]])[0]) == 0] = 0
    return bool(max(np.mean(steps > 0), np.mean(steps < 0)) >= 0.6)


def _is_tracker(table: Table, i: int, index: dict[str, int], options: ReadOptions) -> bool:
    """`tid` and `track_id` name a trip in some exports and a tracker in others. A tracker's lasts through pauses."""
    names, sample = table.names, table.sample
    owners = [j for j, name in enumerate(names) if j != i and matches(name).keys() & set(ID_ROLES)]
    owners = [j for j in owners if not pa.types.is_nested(sample[j].type)]
    if any(
        "device" in matches(names[j]) and sample[j] == sample[i] and len("".join(texts(sample[i])[:1])) > 3
        for j in owners
    ):
        return True
    if matches(names[i])["trip"].noun not in ("tid", "track") or "time" not in index or not len(sample[i]):
        return False
    time_ms = _sample_times(table, index["time"], index.get("date"), options)[0]
    keys = np.array([distinct(sample[j])[0] for j in (i, *owners)])
    order = np.lexsort((time_ms, *keys))
    same = ~np.diff(keys[:, order]).any(axis=0)
    longest_stop_s = 3600 if is_numeric(sample[i]) else options.pause_s
    pauses = same & (np.diff(time_ms[order]) > 1000 * longest_stop_s)
    return bool(2 * pauses.sum() > np.count_nonzero(~same))


def _sample_times(table: Table, i: int, date: int | None, options: ReadOptions) -> tuple[np.ndarray, bool]:
    """Milliseconds, NaN if they cannot be read, and whether they have dates."""
    reader, dates = TimeReader(options.time_format), None if date is None else table.sample[date]
    for _ in range(2):
        try:
            time_ms, zone = reader.read(table.sample[i], dates, table.names[i])
            return time_ms, bool(np.any((zone != ELAPSED) & np.isfinite(time_ms)))
        except AmbiguousDatesError:
            reader.day_first = True
        except (InputError, pa.ArrowException):
            break
    return np.full(len(table.sample[i]), np.nan), False


def _date_of(names: Sequence[str], time: int, dates: list[int], chosen: bool) -> int | None:
    """`gps_date` goes with `gps_time`, and a plain `date` with any time."""
    own = match.qualifiers if (match := matches(names[time]).get("time")) else frozenset()
    plain = {"gps", "trip", "log"} if own else {"gps", "trip", "log", "utc", "local"}
    others = {i: frozenset() if chosen else matches(names[i])["date"].qualifiers for i in dates if i != time}
    fitting = [i for i, qualifiers in others.items() if qualifiers <= own | plain]
    return max(fitting, key=lambda i: (len(others[i] & own), -len(others[i])), default=None)


def _clock(table: Table, found: dict[str, list[int]], options: ReadOptions) -> dict[str, int]:
    """Of the columns that tick with the rows, the best named that has dates, unless it trails another."""
    names, times = table.names, found["time"]
    date = {i: _date_of(names, i, found["date"], "date" in dict(options.columns)) for i in times}
    times = [i for i in times if i not in date.values()] or times
    if len(times) > 1:
        read = {i: _sample_times(table, i, date[i], options) for i in times}
        ticks = {i: len(np.unique(time_ms[np.isfinite(time_ms)])) for i, (time_ms, _) in read.items()}
        most = max((ticks[i] for i in times if not has_word(names[i], OF_A_SERVER)), default=0)
        most = most if most > 1 else max(ticks.values())
        times = sorted((i for i in times if 2 * ticks[i] >= most), key=lambda i: not read[i][1])
        for i in times[1:]:
            lag_ms = read[times[0]][0] - read[i][0]
            lag_ms = lag_ms[np.isfinite(lag_ms)]
            trails = len(lag_ms) and lag_ms.min() >= 0 and lag_ms.max() > LATE_MS and np.median(lag_ms) < 600_000
            if trails and ticks[i] >= ticks[times[0]] and np.ptp(lag_ms) > LATE_MS:
                times = [i]
    if not times:
        return {}
    day = date[times[0]]
    return {"time": times[0]} | ({} if day is None else {"date": day})


def _position(
    table: Table, found: dict[str, list[int]], index: dict[str, int], chosen: dict[str, str]
) -> dict[str, int]:
    """Degrees, or a geometry with its coordinate system, beat bare x,y. With none of them, time and speed will do."""
    names, sample = table.names, table.sample
    options = [{"lat": i, "lon": j} for i, j in pairs(names, found, "lat", "lon")]
    in_pairs = {i for roles in options for i in roles.values()}
    geometry = [names.index(name) for name in table.crs if name in names and "point" not in chosen]
    points = geometry + [i for i in found["point"] if i not in in_pairs and positions.holds_points(sample[i])]
    known = [i for i in points if table.crs.get(names[i]) or positions.has_srid(sample[i])]
    options += [{"point": i} for i in known] + [{"x": i, "y": j} for i, j in pairs(names, found, "x", "y")]
    options += [{"point": i} for i in points if i not in known]
    if asked := [roles for roles in options if any(chosen.get(role) for role in roles)]:
        options = asked
    faults: list[InputError] = []
    if len(options) > 1:  # columns that are empty or constant come last
        options.sort(key=lambda roles: "point" not in roles and len(texts(sample[min(roles.values())])) < 2)
    for roles in options:
        try:
            if "lat" in roles:
                for role, i in roles.items():
                    positions.check_degrees(sample[i], names[i], role)
            elif "x" in roles and not asked and ("time" in index or find(names, "z")):
                alone = index.keys().isdisjoint(ID_ROLES)
                positions.check_not_sensor(sample[roles["x"]], sample[roles["y"]], bool(find(names, "z")), alone)
            return roles
        except InputError as error:
            faults.append(error)
    refusal = faults[0] if faults else _no_position(table, index)
    waived = any(role in chosen for role in POSITION_ROLES) and not any(map(chosen.get, POSITION_ROLES))
    if {"time", "speed"} <= index.keys() and (waived or isinstance(refusal, NotTripsError)):
        return {}
    is_log = "time" in index and len(sample[0]) >= ENOUGH_ROWS
    raise refusal if is_log or faults else InputError(str(refusal))


def _no_position(table: Table, index: dict[str, int]) -> InputError:
    """A NotTripsError if nothing in the table looks like a position."""
    names = table.names
    paths = any(re.match(PATH, text) for cells in table.sample for text in texts(cells)[:1])
    ends = [name for name in names if has_word(name, "lat latitude") and has_word(name, OF_A_TRIP)]
    if paths or len(ends) > 1 or any(has_word(name, "polyline") for name in names):
        return InputError(positions.WHOLE_PATHS)
    if len(re.findall(r"\d\.\d|\d:\d\d|\d{9}", " ".join(names))) > 1:
        return InputError("has no header; add a first line that names its columns, such as time,lat,lon")
    alike = positions.like_degrees({name: table.sample[i] for i, name in enumerate(names) if i not in index.values()})
    half_named = any(words(name) in (("lat",), ("lon",)) or has_word(name, "latitude longitude") for name in names)
    message = (
        f"needs columns for latitude and longitude, x and y in metres, or time and speed; found {_listed(names)}; "
    )
    message += f"{_listed(alike)} may be positions: " * bool(alike)
    message += "name them with --columns, such as --columns lat=NAME lon=NAME time=NAME"
    if alike or half_named:
        return InputError(message + ", or read speeds alone with --columns lat=" * ("speed" in index))
    return NotTripsError(message)
