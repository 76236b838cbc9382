"""Dealing the parts of a long table out by driver, on any number of workers.

Parts are first read apart. One that turns out to need the others, for the order of day and month or for a tag that
was swiped earlier, is read again with what they showed. A part that was finished by an earlier run is kept.
"""

import json
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import asdict, dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from pipeline.errors import InputError
from pipeline.readers.account import Account
from pipeline.readers.cleaning.fixes import ELAPSED, Label
from pipeline.readers.folder import NO_ROWS, blaming
from pipeline.readers.options import ReadOptions
from pipeline.readers.parts import Piece, Span
from pipeline.readers.segments import (
    Catalogue,
    Owner,
    PartSummary,
    PartWriter,
    check_drivers,
    intact_part,
    writing_part,
)
from pipeline.readers.sources import File, holds_no_trips, printable

if TYPE_CHECKING:
    from pipeline.readers.rows import Cells, FixBatch, RowReader

MapFunction = Callable[[Callable[[Any], Any], Sequence[Any]], Iterable[Any]]  # gives results in order, as `map` does


class LongTable(NamedTuple):
    path: str  # for messages
    name: str  # of its trip, if it has neither trip ids nor clock times
    cells: "Callable[[Account, Span | None], Iterator[Cells]]"
    essential: bool  # whether the run must stop if it cannot be read
    file: File | None = None


class _Part(NamedTuple):
    number: int
    pieces: list[tuple[Piece, LongTable]]


@dataclass
class _Findings:
    """What a part showed, besides its fixes."""

    account: str = ""
    day_first: bool | None = None
    tags: str = ""  # those that last beyond it, in JSON
    bulk: bool = False  # whether some file holds several drivers or trips
    trip_ids: list[str] = field(default_factory=list)  # two at most
    started: list[int] = field(default_factory=list)  # the tables that gave rows
    faults: list[tuple[int, str, bool]] = field(default_factory=list)  # a table, why, and whether it holds no trips


class _UnknownDateOrderError(InputError):
    """The part must wait for a date that can be read only one way."""


class _UnknownTagsError(InputError):
    """The part must wait for those before it."""


@dataclass(frozen=True)
class Job:
    directory: Path
    options: ReadOptions
    background: bool

    def reader(self) -> "RowReader":
        from pipeline.readers.rows import RowReader

        return RowReader(self.options, one_driver=("driver", "") in self.options.columns)


def _deal_part(job: Job, day_first: bool | None, tags: str | None, part: _Part) -> PartSummary | InputError:
    """`tags` are those that last from earlier parts, if they are known. Returns, unraised, the reason to wait."""
    if (kept := intact_part(job.directory, part.number)) and not _contradicts(kept, day_first):
        return kept
    from pyarrow import default_memory_pool

    reader, findings, account = job.reader(), _Findings(), Account()
    reader.times.day_first = reader.times.day_first if day_first is None else day_first
    for role, last in json.loads(tags or "{}").items():
        reader.tags[role].last = last
    try:
        with writing_part(job.directory, part.number) as writer:
            for piece, table in part.pieces:
                for rows in _rows(piece, table, reader, account, findings):
                    if tags is None and part.number and any(each.met_blank for each in reader.tags.values()):
                        raise _UnknownTagsError
                    with blaming(table.path):
                        _add(job, writer, rows, table, findings)
            findings.account, findings.day_first = account.to_json(), reader.times.day_first
            if lasting := {role: each.last for role, each in reader.tags.items() if each.last}:
                findings.tags = json.dumps(lasting)
            return writer.finish(asdict(findings))
    except (_UnknownDateOrderError, _UnknownTagsError) as reason:
        return type(reason)(*reason.args)  # without its traceback, which holds the rows
    finally:
        default_memory_pool().release_unused()  # or a worker would hold it for the rest of the run


def _contradicts(summary: PartSummary, day_first: bool | None) -> bool:
    return {summary.facts["day_first"], day_first} == {True, False}


def _rows(
    piece: Piece, table: LongTable, reader: "RowReader", account: Account, findings: _Findings
) -> "Iterator[FixBatch]":
    from pipeline.readers.times import AmbiguousDatesError

    started = False
    try:
        for rows in map(reader.read, table.cells(account, piece.span)):
            if len(rows.fixes):
                started = True
                yield rows
    except AmbiguousDatesError as error:
        raise _UnknownDateOrderError(f"{table.path}: {error}") from None
    except InputError as error:
        if table.essential or started or not table.file:
            raise InputError(f"{table.path}: {error}") from None
        findings.faults.append((piece.table, str(error), holds_no_trips(table.file, error)))
    findings.started += [piece.table] * started


def _add(job: Job, writer: PartWriter, rows: "FixBatch", table: LongTable, findings: _Findings) -> None:
    from pipeline.readers.tags import owners

    drivers = rows.drivers if ("driver", "") in job.options.columns else owners(rows.drivers, rows.vehicles)
    check_drivers(len(drivers.names) - 1)
    if len(findings.trip_ids) < 2 or not findings.bulk:
        trip_ids = rows.trip_ids()
        findings.bulk = findings.bulk or len(trip_ids) > 1 or len(drivers.named()) > 1
        findings.trip_ids = sorted(trip_ids.union(findings.trip_ids))[:2]
    dated = np.any(rows.fixes["zone"] != ELAPSED)
    unlabelled = Label.of_column("") if dated else Label.of_file(table.name)
    trips = [(Label.of_column(name) if name else unlabelled, device) for name, device in rows.trips]
    owner, names = drivers.codes, list(map(Owner, drivers.names))
    if job.background and (blank := drivers.blank).any():
        owner = np.where(blank, len(names) + rows.fixes["trip"], owner)
        names += [Owner("", label.name, device) for label, device in trips]
    writer.add(rows.fixes, trips, owner, names)


class DealtTable:
    """Deals out the tables, and holds what the coordinator knows of them: no fixes, only where they lie."""

    def __init__(self, job: Job, tables: list[LongTable], parts: list[list[Piece]], run: MapFunction) -> None:
        self.job, self.tables, self.run = job, tables, run
        self.catalogue, self.account = Catalogue(), Account()
        self.findings: dict[int, _Findings] = {}
        self.day_first: bool | None = None
        self.problems: dict[str, str] = {}  # by trip, for files of one trip that cannot be read
        self._deal([_Part(i, [(piece, tables[piece.table]) for piece in part]) for i, part in enumerate(parts)])
        self._judge_faults()

    @property
    def one_trip_id(self) -> bool:
        return len({name for findings in self.findings.values() for name in findings.trip_ids}) == 1

    def _deal(self, parts: list[_Part]) -> None:
        if self._attempt(parts):
            self._attempt([part for part in parts if part.number not in self.findings])
        tags = ""
        for part in parts:
            while part.number not in self.findings:  # again only if the order of dates has just been learned
                self._attempt([part], tags)
            tags = self.findings[part.number].tags or tags

    def _attempt(self, parts: list[_Part], tags: str | None = None) -> bool:
        """Returns whether some part waited for the order of dates, which is now known."""
        task, doubt = partial(_deal_part, self.job, self.day_first, tags), None
        # A lone part may be a DataFrame, which is not worth sending anywhere.
        for part, outcome in zip(parts, (self.run if len(parts) > 1 else map)(task, parts), strict=True):
            if isinstance(outcome, _UnknownDateOrderError):
                doubt = doubt or outcome
            elif isinstance(outcome, PartSummary) and not _contradicts(outcome, self.day_first):
                findings = self.findings[part.number] = _Findings(**outcome.facts)
                self.day_first = findings.day_first if self.day_first is None else self.day_first
                self.account.add(Account.from_json(findings.account))
                with blaming(part.pieces[0][1].path):
                    for owner, packed in outcome.segments():
                        self.catalogue.add(owner, packed)
        if doubt and self.day_first is None:
            self.day_first = self._look_ahead()
            if self.day_first is None:
                raise InputError(str(doubt))
        return bool(doubt)

    def _look_ahead(self) -> bool | None:
        """Read on until some date shows the order of day and month."""
        reader = self.job.reader()
        for table in self.tables:
            with suppress(InputError):
                for cells in table.cells(Account(), None):
                    with suppress(InputError):
                        reader.fixes(cells)
                    if reader.times.day_first is not None:
                        return reader.times.day_first
        return None

    def _judge_faults(self) -> None:
        """Where each file is one trip, a bad file is one bad trip. Among larger tables it is an unknown loss."""
        parts = [self.findings[number] for number in sorted(self.findings)]
        bulk, started = any(part.bulk for part in parts), {table for part in parts for table in part.started}
        faults = {table: (why, no_trips) for part in parts[::-1] for table, why, no_trips in part.faults}
        for number, table in enumerate(self.tables):
            if table.file is None or (number not in faults and (number in started or table.essential)):
                continue
            why, no_trips = faults.get(number) or (NO_ROWS, bulk or holds_no_trips(table.file, InputError(NO_ROWS)))
            if number in started:
                raise InputError(f"{table.path}: {why}")
            if started and no_trips:
                self.account.pass_over(printable(table.file.name), why)
            elif bulk:
                raise InputError(f"{table.path}: {why}; if it holds no trips, move it out of the folder")
            else:
                self.problems[table.name] = f"{Path(table.path).name}: {why}"
