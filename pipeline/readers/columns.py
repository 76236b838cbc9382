"""Which column of a table is which, and where a CSV's header is."""

import csv
import re
from collections.abc import Sequence
from dataclasses import dataclass

from pipeline.errors import InputError
from pipeline.readers.options import ReadOptions

# Names as `_key` leaves them, best first. Each may also end in "id", "no" and the like, or start with "gps".
PERSONS = ["driver", "user", "uid", "person"]
VEHICLES = ["vehicle", "veh", "car", "taxi", "truck", "obj", "object", "device", "tracker", "unitid", "imei", "vin"]
NAMES = {
    "driver": PERSONS + VEHICLES,
    "trip": ["trip", "tid", "traj", "trajectory", "journey", "tripleg", "trackid", "rideid"],
    "time": ["timestamp", "datetime", "trackedat", "fixtime", "time", "recordedat", "devicetime", "t", "ts"]
    + ["unixtime", "unixtimestamp", "epoch", "utctime", "utc", "localtime", "elapsedtime", "elapsed", "seconds"],
    "date": ["date", "day"],
    "lat": ["latitude", "lat", "latituden"],  # LATITUDE N/S
    "lon": ["longitude", "lon", "lng", "long", "longitudeew"],
    "x": ["x", "easting"],
    "y": ["y", "northing"],
    "point": ["geometry", "geom", "wkt"],
}
POSITIONS = (("lon", "lat"), ("x", "y"), ("point",))
ID_ENDINGS = ["id", "", "name", "no", "nr", "number"]
UNIT = r"ms|millis|milliseconds|s|sec|seconds|m|metres|meters|km|ft|feet|deg|degrees|utc|local|iso"
SEPARATORS = ",;\t| "
SHOWN_COLUMNS = 30


@dataclass(frozen=True)
class Columns:
    names: tuple[str, ...]
    index: dict[str, int]  # role -> place in `names`

    def name(self, role: str) -> str:
        return self.names[self.index[role]]

    def unit(self, role: str) -> str:
        """The unit in a name such as `Timestamp(ms)` or `x_km`."""
        return next((word for word in _words(self.name(role))[1:] if re.fullmatch(UNIT, word)), "")

    @property
    def driver_is_vehicle(self) -> bool:
        return _key(self.name("driver")).removeprefix("gps").startswith(tuple(VEHICLES))


def _words(name: str) -> list[str]:
    return re.findall(r"[^\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name).lower())


def snake_case(name: str) -> str:
    return "_".join(_words(name))


def _key(name: str) -> str:
    """`GPS Latitude [deg]` -> `gpslatitude`."""
    words = _words(re.sub(r"(?<=\w)\s*[(\[].*?[)\]]", "", name))
    return "".join(words[:-1] if len(words) > 1 and re.fullmatch(UNIT, words[-1]) else words)


def _recognise(names: Sequence[str], options: ReadOptions) -> dict[str, int]:
    index, chosen = {}, dict(options.columns)
    for role, wanted in chosen.items():
        exact = [i for i, name in enumerate(names) if name.strip() == wanted]
        alike = [i for i, name in enumerate(names) if name.strip().casefold() == wanted.strip().casefold()]
        if wanted and alike:
            index[role] = (exact or alike)[0]
    keys = {_key(name): i for i, name in reversed(list(enumerate(names))) if i not in index.values()}
    for role, usual in NAMES.items():
        endings = ID_ENDINGS if role in ("driver", "trip") else [""]
        spellings = (start + name + end for name in usual for end in endings for start in ("", "gps"))
        if role not in chosen and (found := next((keys[key] for key in spellings if key in keys), None)) is not None:
            index[role] = found
    return index


def find_columns(names: Sequence[str], options: ReadOptions) -> Columns:
    """Raises InputError, listing what is needed and what was found, if there are no positions."""
    if [name.strip().lower() for name in names] == ["x", "y"] and not options.maps_xy:
        options = ReadOptions()
    index = _recognise(names, options)
    found = ", ".join(repr(name.strip()[:40]) for name in names[:SHOWN_COLUMNS])
    for role, wanted in options.columns:
        if wanted and role not in index:
            raise InputError(f"--columns {role}={wanted} names no column; found {found}")
    complete = [roles for roles in POSITIONS if all(role in index for role in roles)]
    if not complete:
        raise InputError(
            f"needs columns for latitude and longitude, or x and y in metres; found {found}; "
            "name them with --columns, such as --columns lat=NAME lon=NAME time=NAME"
        )
    position = max(complete, key=lambda roles: any(role in roles for role, name in options.columns if name))
    if "time" not in index and "date" in index and "date" not in dict(options.columns):
        index["time"] = index.pop("date")
    index = {role: i for role, i in index.items() if role in ("driver", "trip", "time", "date", *position)}
    if "time" not in index and "lat" in index:
        raise InputError(
            f"needs a time column beside latitude and longitude, or speeds are unknown; found {found}; "
            "export the times too, or name their column with --columns time=NAME"
        )
    for i in index.values():
        if [name.strip() for name in names].count(names[i].strip()) > 1:
            raise InputError(f"has two columns called {names[i].strip()!r}; remove or rename one")
    return Columns(tuple(names), index)


def split_line(line: str, separator: str) -> list[str]:
    try:
        return next(csv.reader([line.strip("\n ")], delimiter=separator, skipinitialspace=True), [])
    except csv.Error:
        return []


def find_header(lines: Sequence[str], options: ReadOptions, wanted: Sequence[str] = ()) -> tuple[int, str, list[str]]:
    """The header's line number, separator and names: the first line that names positions, or the nearest to it.

    For a table of something else, `wanted` gives its columns, in snake case.
    """
    if "\0" in "".join(lines[:1]):
        raise InputError("is not UTF-8 text; save it as CSV UTF-8")
    best, best_score = None, (-1, 0, 0)
    for number, line in enumerate(lines):
        for separator in SEPARATORS:
            names = split_line(line, separator)
            index = _recognise(names, options)
            spaced = separator == " "
            if spaced and (len(names) < 2 or len(names) != len(split_line("".join(lines[number + 1 :][:1]), " "))):
                continue  # words of a title
            found = set(map(snake_case, names)) if wanted else index
            if any(all(role in found for role in roles) for roles in ([wanted] if wanted else POSITIONS)) and names[1:]:
                return number, separator, names
            score = (0 if spaced else len(index), not spaced, sum(bool(name.strip()) for name in names))
            if score[2] and score > best_score:
                best, best_score = (number, separator, names), score
    if best is None:
        raise InputError("is empty; export it again")
    return best
