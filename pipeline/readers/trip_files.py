"""A driver whose trips are files."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from features.trips.trip import Trip
from pipeline.errors import InputError
from pipeline.readers.account import Account
from pipeline.readers.cleaning import check_folder_size, clean_trips, untimed_trip
from pipeline.readers.cleaning.fixes import MAX_TRIP_FIXES, Label
from pipeline.readers.cleaning.places import MAX_GRID_M
from pipeline.readers.folder import NO_ROWS, Contents, blaming
from pipeline.readers.options import ReadOptions
from pipeline.readers.sources import File, Listing, natural, stem
from pipeline.runtime.digests import digest

if TYPE_CHECKING:
    from pipeline.readers.rows import Rows
    from pipeline.readers.times import TimeReader

COMPETITION_BYTES = 1 << 18  # the competition's longest trips take a tenth of this
TENTHS = re.compile(rb"x,y(?:\r?+\n-?+\d{1,9}+\.\d,-?+\d{1,9}+\.\d)++\s*")


@dataclass(frozen=True)
class FileFolder:
    driver: str
    named: bool
    directory: str  # trips are named by their path from here
    listings: tuple[Listing, ...]
    options: ReadOptions

    def files(self) -> list[tuple[str, File]]:
        return [(stem(f.name[len(self.directory) :]), f) for listing in self.listings for f in listing.files()]

    def fingerprint(self) -> str:
        contents = [(name, file.kind, file.digest()) for name, file in self.files()]
        return digest(self.driver, self.options, contents)

    def read(self) -> Contents:
        trips, others, seconds = [], [], 0
        with blaming(f"driver {self.driver}"):
            for name, file in self.files():
                if (xy_m := competition_positions(file, self.options)) is None:
                    others.append((name, file))
                else:
                    trips.append(untimed_trip(name, xy_m))
                    check_folder_size(len(trips), seconds := seconds + xy_m.shape[1])
            if others:
                trips += _read_tables(others, {trip.name for trip in trips}, self.options)
        return Contents(sorted(trips, key=lambda trip: natural(trip.name)), Account())


def competition_positions(file: File, options: ReadOptions) -> np.ndarray | None:
    """(2, n) positions of a clean `x,y` file, with numpy alone. None for any other, which the table reader takes."""
    if file.kind != "csv" or options.maps_xy:
        return None
    with suppress(ValueError):
        with file.open() as stream:
            content = stream.read(COMPETITION_BYTES)
        if len(content) == COMPETITION_BYTES:
            return None
        if TENTHS.fullmatch(content):  # whole numbers are parsed several times as fast, and divide to the same floats
            tenths = np.fromstring(content[3:].replace(b",", b" ").replace(b".", b""), np.int64, sep=" ")
            return np.ascontiguousarray(tenths.reshape(-1, 2).T) / 10
        if content.startswith((b"x,y\n", b"x,y\r\n")) and content[3:].strip():
            xy_m = np.loadtxt(content.decode().splitlines()[1:], delimiter=",", comments=None, ndmin=2)
            if xy_m.shape[1] == 2 and np.abs(xy_m).max() < MAX_GRID_M:
                return np.ascontiguousarray(xy_m.T)
    return None


def _read_tables(files: list[tuple[str, File]], taken: set[str], options: ReadOptions) -> list[Trip]:
    tables, problems, total = {}, [], 0
    for name, result in _parse(files, options):
        if isinstance(result, InputError):
            problems.append(Trip(name, problem=str(result)))
        else:
            tables[name] = result
            check_folder_size(0, total := total + sum(len(rows.fixes) for rows in result))
    # Files name the trips, unless they hold several each: then the trip column does, across files.
    by_column = any(len(_named(batches, "trip")) > 1 for batches in tables.values())
    taken = taken | {trip.name for trip in problems}
    gpx = {name for name, file in files if file.kind == "gpx"}  # whose only ids are for untimed tracks
    codes: dict[Label, int] = {}
    for name, batches in tables.items():
        for rows in batches:
            ids = [f"{name}-{trip}" if trip in taken else trip for trip in rows.trips]
            own = by_column or name in gpx
            labels = [Label.of_column(trip) if trip and own else Label.of_file(name) for trip in ids]
            known = np.array([codes.setdefault(label, len(codes)) for label in labels])
            rows.fixes["trip"] = known[rows.fixes["trip"]]
    if not tables:
        return problems
    fixes = np.concatenate([rows.fixes for batches in tables.values() for rows in batches])
    return problems + clean_trips(fixes, dict(enumerate([*codes, *map(Label.of_file, taken)])), options.pause_s).trips


def _named(batches: "list[Rows]", role: str) -> set[str]:
    return set().union(*(rows.named(role) for rows in batches))


def _parse(files: list[tuple[str, File]], options: ReadOptions) -> "Iterator[tuple[str, list[Rows] | InputError]]":
    """Files with ambiguous dates get a second try, once the others may have shown the order of day and month."""
    from pipeline.readers.times import AmbiguousDatesError, TimeReader

    times, queue = TimeReader(options.time_format), list(files)
    for turn, (name, file) in enumerate(queue):
        try:
            yield name, _file_rows(file, options, times)
        except InputError as error:
            if isinstance(error, AmbiguousDatesError) and turn < len(files):
                queue.append((name, file))
            else:
                yield name, InputError(f"{file.name.rpartition('/')[2]}: {error}")


def _file_rows(file: File, options: ReadOptions, times: "TimeReader") -> "list[Rows]":
    from pipeline.readers.rows import read_rows
    from pipeline.readers.tables import file_cells

    batches = []
    for rows in read_rows(file_cells(file, options), times):
        batches.append(rows)
        if sum(len(rows.fixes) for rows in batches) > MAX_TRIP_FIXES:
            raise InputError(f"has over {MAX_TRIP_FIXES:,} fixes, the limit in a driver's folder; split it into trips")
    if not batches:
        raise InputError(NO_ROWS)
    if len(drivers := sorted(_named(batches, "driver"))) > 1:
        raise InputError(
            f"holds several drivers ({drivers[0]}, {drivers[1]}) but is filed under one; pass it as a table "
            "by itself, or ignore that column with --columns driver="
        )
    return batches
