"""A driver whose trips are files."""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import numpy as np

from features.trips.trip import Trip
from pipeline.errors import InputError
from pipeline.readers.account import Account
from pipeline.readers.cleaning import UNREADABLE, USED, check_folder_size, clean_trips, untimed_trip
from pipeline.readers.cleaning.fixes import MAX_TRIP_FIXES, Label
from pipeline.readers.cleaning.places import MAX_GRID_M
from pipeline.readers.folder import NO_ROWS, Contents, blaming
from pipeline.readers.options import ReadOptions
from pipeline.readers.segments import joined
from pipeline.readers.sources import File, Listing, holds_no_trips, natural, printable, stem
from pipeline.runtime.digests import digest

if TYPE_CHECKING:
    from pipeline.readers.rows import FixBatch, RowReader

COMPETITION_BYTES = 1 << 18  # the competition's longest trips take a tenth of this
TENTHS = re.compile(rb"x,y(?:\r?+\n-?+\d{1,9}+\.\d,-?+\d{1,9}+\.\d)++(?:\r?\n)?")


@dataclass(frozen=True)
class FileFolder:
    driver: str
    named: bool
    depth: int  # trips are named by their path, less this many folders
    listings: tuple[Listing, ...]
    options: ReadOptions
    account: Account = field(default_factory=Account)  # of the files that were not listed

    def files(self) -> list[tuple[str, File]]:
        return [(stem(f.name.split("/", self.depth)[-1]), f) for listing in self.listings for f in listing.files()]

    def fingerprint(self) -> str:
        contents = [(name, file.kind, file.digest()) for name, file in self.files()]
        return digest(self.driver, self.options, contents, self.account.to_json())

    def read(self) -> Contents:
        trips, others, seconds, account = [], [], 0, Account.total([self.account])
        with blaming(f"driver {self.driver}"):
            for name, file in self.files():
                if (xy_m := competition_positions(file, self.options)) is None:
                    others.append((name, file))
                else:
                    trips.append(untimed_trip(name, xy_m))
                    account.rows[UNREADABLE if trips[-1].problem else USED] += xy_m.shape[1]
                    check_folder_size(len(trips), seconds := seconds + xy_m.shape[1])
            if trips:
                account.columns |= {("x", "x"), ("y", "y")}
            if others:
                trips += _read_tables(others, {trip.name for trip in trips}, self.options, account)
        return Contents(sorted(trips, key=lambda trip: natural(trip.name)), account)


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
            no_line_skipped = len(xy_m) == content.count(b"\n") - content.endswith(b"\n")
            if xy_m.shape[1] == 2 and no_line_skipped and np.abs(xy_m).max() < MAX_GRID_M:
                return np.ascontiguousarray(xy_m.T)
    return None


def _read_tables(files: list[tuple[str, File]], taken: set[str], options: ReadOptions, account: Account) -> list[Trip]:
    tables, faults, total = {}, [], 0
    for name, file, result in _parse(files, options, account):
        if isinstance(result, InputError):
            faults.append((name, file, result))
        else:
            tables[name] = result
            check_folder_size(0, total := total + sum(len(rows.fixes) for rows in result))
    problems = []
    for name, file, fault in faults:
        if (tables or taken) and holds_no_trips(file, fault):
            account.pass_over(printable(file.name), fault)
        else:
            problems.append(Trip(name, problem=f"{printable(file.name.rpartition('/')[2])}: {fault}"))
    # Files name the trips, unless they hold several each: then the trip column does, across files.
    by_column = any(len(set().union(*(rows.trip_ids() for rows in batches))) > 1 for batches in tables.values())
    taken = taken | {trip.name for trip in problems}
    gpx = {name for name, file in files if file.kind == "gpx"}  # whose only ids are for untimed tracks
    codes: dict[tuple[Label, str], int] = {}
    for name, batches in tables.items():
        for rows in batches:
            known = []
            for trip, device in rows.trips:
                own = trip and (by_column or name in gpx)
                label = Label.of_column(f"{name}-{trip}" if trip in taken else trip) if own else Label.of_file(name)
                known.append(codes.setdefault((label, device), len(codes)))
            rows.fixes["trip"] = np.array(known)[rows.fixes["trip"]]
    if not tables:
        return problems
    fixes = joined([rows.fixes for batches in tables.values() for rows in batches])
    labels = [*(label for label, _ in codes), *map(Label.of_file, taken)]
    trips, fates = clean_trips(fixes, dict(enumerate(labels)), options.pause_s)
    account.rows += fates
    return problems + trips


def _parse(
    files: list[tuple[str, File]], options: ReadOptions, account: Account
) -> "Iterator[tuple[str, File, list[FixBatch] | InputError]]":
    """Files with ambiguous dates get a second try, once the others may have shown the order of day and month."""
    from pipeline.readers.rows import RowReader
    from pipeline.readers.times import AmbiguousDatesError

    reader, queue = RowReader(options, one_driver=True), list(files)
    for turn, (name, file) in enumerate(queue):
        try:
            batches = _file_rows(file, reader, own := Account())
        except InputError as error:
            if isinstance(error, AmbiguousDatesError) and turn < len(files):
                queue.append((name, file))
            else:
                yield name, file, error
        else:
            account.add(own)
            yield name, file, batches


def _file_rows(file: File, reader: "RowReader", account: Account) -> "list[FixBatch]":
    from pipeline.readers.rows import file_cells

    batches = []
    for rows in map(reader.read, file_cells(file, reader.options, account)):
        batches += [rows] if len(rows.fixes) else []
        if sum(len(rows.fixes) for rows in batches) > MAX_TRIP_FIXES:
            raise InputError(f"has over {MAX_TRIP_FIXES:,} fixes, the limit in a driver's folder; split it into trips")
    if not batches:
        raise InputError(NO_ROWS)
    if len(drivers := sorted(set().union(*(rows.drivers.named() for rows in batches)))) > 1:
        raise InputError(
            f"holds several drivers ({drivers[0]}, {drivers[1]}) but is filed under one; pass it as a table "
            "by itself, or ignore that column with --columns driver="
        )
    return batches
