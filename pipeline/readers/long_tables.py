"""Tables that hold many trips, in files or in memory, to folders."""

import hashlib
import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from features.trips.trip import Trip
from pipeline.errors import InputError
from pipeline.readers.account import Account
from pipeline.readers.cleaning import check_folder_size, clean_trips
from pipeline.readers.cleaning.fixes import FIX, Label
from pipeline.readers.dealing import DealtTable, Job, LongTable, MapFunction
from pipeline.readers.folder import BACKGROUND_TRIPS, NO_ROWS, Contents, Folder, blaming
from pipeline.readers.options import ReadOptions
from pipeline.readers.parts import Piece, Span, cut
from pipeline.readers.segments import Owner, intact_part, read_segments, unpacked, writing_part
from pipeline.readers.sources import File, natural, stem
from pipeline.runtime.digests import digest
from pipeline.runtime.scratch import sweep

if TYPE_CHECKING:
    import pandas as pd

    from pipeline.readers.rows import Cells

READABLE = "readable"  # an empty file, which says that the table was found to hold a trip


@dataclass(frozen=True)
class Request:
    """What `open_folders` was asked for."""

    workspace: Path
    options: ReadOptions
    background: bool
    run: MapFunction


@dataclass(frozen=True)
class TableFolder:
    """A driver whose trips are segments of a table's working copy."""

    driver: str
    named: bool
    directory: Path
    segments: bytes
    pause_s: float
    one_trip_id: bool  # in the whole table
    problems: tuple[tuple[str, str], ...] = ()
    account: str = Account().to_json()

    def fingerprint(self) -> str:
        checks = b"".join(segment.check for segment in unpacked(self.segments)).hex()
        return digest(self.driver, self.pause_s, self.one_trip_id, self.problems, self.account, checks)

    def read(self) -> Contents:
        with blaming(f"driver {self.driver}"):
            check_folder_size(0, sum(segment.rows for segment in unpacked(self.segments)))
        fixes, keys = read_segments(self.directory, self.segments)
        labels = [label.as_only_id() if self.one_trip_id else label for label, _ in keys]
        labels += [Label.of_file(name) for name, _ in self.problems]
        with blaming(f"driver {self.driver}"):
            check_folder_size(len(labels), 0)
            trips, fates = clean_trips(fixes, dict(enumerate(labels)), self.pause_s)
        trips += [Trip(name, problem=problem) for name, problem in self.problems]
        return Contents(
            sorted(trips, key=lambda trip: natural(trip.name)),
            Account.total([Account(fates), Account.from_json(self.account)]),
        )


def open_files(files: Sequence[File], source: Path, name: str, request: Request, account: Account) -> list[Folder]:
    tables = []
    for file in files:
        cells, essential = partial(_file_cells, file, request.options), len(files) == 1 or file.kind == "parquet"
        tables.append(LongTable(str(file), stem(file.name), cells, essential, file))
    content = [(file.name, file.digest()) for file in files]
    return _open(tables, cut(files), content, str(source), name, request, account)


def _file_cells(file: File, options: ReadOptions, account: Account, span: Span | None) -> "Iterator[Cells]":
    from pipeline.readers.rows import file_cells

    return file_cells(file, options, account, span)


def open_frame(frame: "pd.DataFrame", request: Request) -> list[Folder]:
    from pipeline.readers.rows import table_cells
    from pipeline.readers.tables import frame_table
    from pipeline.readers.values import content_bytes

    digest, label = hashlib.sha256(), "the DataFrame"
    with blaming(label):
        cells = partial(table_cells, table := frame_table(frame), request.options)
        for column in table.sample:
            digest.update(content_bytes(column))
        for batch in cells(Account()):
            digest.update(repr((batch.columns, [column.type for column in batch.by_role.values()])).encode())
            for column in batch.by_role.values():
                digest.update(content_bytes(column))
    whole = LongTable(label, "trip", lambda account, _: cells(account), essential=True)
    return _open([whole], [[Piece(0)]], digest.hexdigest(), label, "table", request, Account())


def _open(
    tables: list[LongTable],
    parts: list[list[Piece]],
    content: object,
    source: str,
    name: str,
    request: Request,
    account: Account,
) -> list[Folder]:
    options, background = request.options, request.background
    directory = request.workspace.absolute() / "tables" / digest(content, parts, options, background)
    try:
        directory.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        directory.mkdir(mode=0o700, exist_ok=True)
        os.utime(directory)
        sweep(directory)
        dealt = DealtTable(Job(directory, options, background), tables, parts, request.run)
        folders = _folders(dealt, name, account)
        if not (directory / READABLE).exists():
            _check_readable(source, folders, request.run if len(parts) > 1 else map)
            (directory / READABLE).touch()
    except OSError as error:
        raise InputError(
            f"{directory.parent}: cannot write a working copy of the table ({error.strerror or error}); "
            f"it needs {FIX.itemsize} or more bytes a row: free some space, or move the cache"
        ) from None
    return list(folders)


def _folders(dealt: DealtTable, name: str, account: Account) -> list[TableFolder]:
    job, packed, one_trip_id = dealt.job, dealt.catalogue.packed, dealt.one_trip_id
    owners = sorted(packed, key=lambda owner: tuple(map(natural, owner)))
    loose = [owner for owner in owners if not owner.driver]
    unnamed: list[bytes] = []
    if job.background and Owner("") in packed:
        unnamed += _divided_log(job, bytes(packed[loose.pop(0)]), len(dealt.findings))
    for start in range(0, len(loose), BACKGROUND_TRIPS):
        unnamed.append(b"".join(packed[owner] for owner in loose[start : start + BACKGROUND_TRIPS]))
    shares = [("", segments) for segments in unnamed or [b""] * bool(dealt.problems)]
    shares += [(owner.driver, bytes(packed[owner])) for owner in owners if owner.driver]
    folders = [
        TableFolder(driver or name, bool(driver), job.directory, segments, job.options.pause_s, one_trip_id)
        for driver, segments in shares
    ]
    if folders:
        total = Account.total([account, dealt.account]).to_json()
        folders[0] = replace(folders[0], problems=tuple(dealt.problems.items()), account=total)
    return folders


def _divided_log(job: Job, segments: bytes, part: int) -> list[bytes]:
    """A background's fixes of no driver and no trip, dealt again into one more part and cut at pauses."""
    if not (summary := intact_part(job.directory, part)):
        fixes, trips = read_segments(job.directory, segments)
        ordered_ms = np.sort(fixes["time_ms"])
        starts_ms = ordered_ms[1:][np.diff(ordered_ms) > 1000 * job.options.pause_s]
        cuts_ms = starts_ms[BACKGROUND_TRIPS - 1 :: BACKGROUND_TRIPS]
        owners = [Owner("", str(number)) for number in range(len(cuts_ms) + 1)]
        with writing_part(job.directory, part) as writer:
            writer.add(fixes, trips, np.searchsorted(cuts_ms, fixes["time_ms"], "right"), owners)
            summary = writer.finish(None)
    return [packed for _, packed in summary.segments()]


def _check_readable(source: str, folders: list[TableFolder], run: MapFunction) -> None:
    """Refuse a table without one readable trip. As a rule the first driver settles it.

    A large table's first two go to the workers, which have to load the code that cleans trips anyway.
    """
    first = 1 if run is map else 2
    with blaming(source):
        problems = []
        for problem in chain(list(run(_problem, folders[:first])), map(_problem, folders[first:])):
            if not problem:
                return
            problems.append(problem)
        raise InputError(problems[0] if problems else NO_ROWS)


def _problem(folder: TableFolder) -> str:
    """The first trip's, unless some trip has none."""
    problems = [trip.problem for trip in folder.read().trips] or [NO_ROWS]
    return problems[0] if all(problems) else ""
