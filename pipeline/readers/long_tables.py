"""Tables that hold many trips, in files or in memory, to folders."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pipeline.errors import InputError
from pipeline.readers.account import Account
from pipeline.readers.cleaning.fixes import ELAPSED, Label
from pipeline.readers.folder import NO_ROWS, Folder, blaming
from pipeline.readers.options import ReadOptions
from pipeline.readers.sources import File, holds_no_trips, printable, stem
from pipeline.readers.spill import Dealer, SpillFolder, spilled
from pipeline.runtime.digests import digest

if TYPE_CHECKING:
    import pandas as pd

    from pipeline.readers.rows import Cells, RowReader, Rows


class _Table(NamedTuple):
    path: str  # for messages
    name: str  # of its trip, if it has neither trip ids nor clock times
    cells: "Callable[[Account], Iterator[Cells]]"
    essential: bool  # whether the run must stop if it cannot be read
    file: File | None = None


@dataclass(frozen=True)
class Request:
    """What `open_folders` was asked for."""

    workspace: Path
    options: ReadOptions
    background: bool


def open_files(files: Sequence[File], source: Path, name: str, request: Request, account: Account) -> list[Folder]:
    def cells(file: File, own: Account) -> "Iterator[Cells]":
        from pipeline.readers.rows import file_cells

        return file_cells(file, request.options, own)

    tables = [
        _Table(str(file), stem(file.name), partial(cells, file), len(files) == 1 or file.kind == "parquet", file)
        for file in files
    ]
    return _open(tables, [(file.name, file.digest()) for file in files], str(source), name, request, account)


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
    return _open([_Table(label, "trip", cells, essential=True)], digest.hexdigest(), label, "table", request, Account())


def _open(
    tables: list[_Table], content: object, source: str, name: str, request: Request, account: Account
) -> list[Folder]:
    options, background = request.options, request.background
    directory = request.workspace.absolute() / "tables" / digest(content, options, background, account.to_json())
    deal, check = partial(_deal, tables, options, account), partial(_check_readable, source)
    return list(spilled(directory, deal, check, name=name, pause_s=options.pause_s, background=background))


def _deal(tables: list[_Table], options: ReadOptions, account: Account, dealer: Dealer) -> None:
    from pipeline.readers.rows import RowReader
    from pipeline.readers.tags import owners
    from pipeline.readers.times import AmbiguousDatesError

    reader, bulk, dealer.account = RowReader(options, one_driver=("driver", "") in options.columns), False, account
    stand_in = ("driver", "") not in options.columns
    failed: list[tuple[_Table, InputError]] = []
    for table in tables:
        started = False
        try:
            for rows in _settled_rows(table, tables, reader, account):
                started, drivers = True, owners(rows.drivers, rows.vehicles) if stand_in else rows.drivers
                bulk = bulk or len(drivers.named()) > 1 or len(rows.trip_ids()) > 1
                dated = np.any(rows.fixes["zone"] != ELAPSED)
                dealer.add(rows, drivers, Label.of_column("") if dated else Label.of_file(table.name))
        except InputError as error:
            if table.essential or started or isinstance(error, AmbiguousDatesError):
                raise InputError(f"{table.path}: {error}") from None
            failed.append((table, error))
        else:
            if not (started or table.essential):
                failed.append((table, InputError(NO_ROWS)))
    # Where each file is one trip, a bad file is one bad trip. Among larger tables it is an unknown loss.
    for table, fault in failed:
        empty = bulk and str(fault) == NO_ROWS
        if table.file and len(failed) < len(tables) and (empty or holds_no_trips(table.file, fault)):
            account.pass_over(printable(table.file.name), fault)
        elif bulk:
            raise InputError(f"{table.path}: {fault}; if it holds no trips, move it out of the folder")
        else:
            dealer.add_problem(table.name, f"{Path(table.path).name}: {fault}")


def _settled_rows(table: _Table, tables: list[_Table], reader: "RowReader", account: Account) -> "Iterator[Rows]":
    from pipeline.readers.times import AmbiguousDatesError

    for cells in table.cells(account):
        try:
            rows = reader.read(cells)
        except AmbiguousDatesError:
            _look_ahead(tables, reader)
            rows = reader.read(cells)
        if len(rows.fixes):
            yield rows


def _look_ahead(tables: list[_Table], reader: "RowReader") -> None:
    """Read on until some date shows the order of day and month."""
    for table in tables:
        with suppress(InputError):
            for cells in table.cells(Account()):
                with suppress(InputError):
                    reader.fixes(cells)
                if reader.times.day_first is not None:
                    return


def _check_readable(source: str, folders: list[SpillFolder]) -> None:
    """Refuse a table without one readable trip. As a rule the first driver settles it."""
    problem = ""
    with blaming(source):
        for folder in folders:
            for trip in folder.read().trips:
                if not trip.problem:
                    return
                problem = problem or trip.problem
        raise InputError(problem or NO_ROWS)
