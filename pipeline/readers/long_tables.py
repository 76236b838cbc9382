"""Tables that hold many trips, in files or in memory, to folders."""

import hashlib
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from pipeline.errors import InputError
from pipeline.readers.cleaning.fixes import ELAPSED, Label
from pipeline.readers.folder import NO_ROWS, Folder, blaming
from pipeline.readers.options import ReadOptions
from pipeline.readers.sources import File, stem
from pipeline.readers.spill import Dealer, SpillFolder, spilled
from pipeline.runtime.digests import digest

if TYPE_CHECKING:
    import pandas as pd

    from pipeline.readers.rows import Rows
    from pipeline.readers.tables import Cells
    from pipeline.readers.times import TimeReader


class _Table(NamedTuple):
    path: str  # for messages
    name: str  # of its trip, if it has neither trip ids nor clock times
    cells: "Callable[[], Iterator[Cells]]"
    essential: bool  # whether the run must stop if it cannot be read


def open_files(
    files: Sequence[File], source: Path, name: str, workspace: Path, options: ReadOptions, background: bool
) -> list[Folder]:
    def cells(file: File) -> "Iterator[Cells]":
        from pipeline.readers.tables import file_cells

        return file_cells(file, options)

    tables = [
        _Table(str(file), stem(file.name), partial(cells, file), len(files) == 1 or file.kind == "parquet")
        for file in files
    ]
    content = [(file.name, file.digest()) for file in files]
    return _open(tables, content, str(source), name, workspace, options, background)


def open_frame(frame: "pd.DataFrame", workspace: Path, options: ReadOptions, background: bool) -> list[Folder]:
    from pipeline.readers.tables import frame_cells
    from pipeline.readers.values import content_bytes

    digest, label = hashlib.sha256(), "the DataFrame"
    with blaming(label):
        for columns, by_role, crs in frame_cells(frame, options):
            digest.update(repr((columns, str(crs), [cells.type for cells in by_role.values()])).encode())
            for cells in by_role.values():
                digest.update(content_bytes(cells))
    table = _Table(label, "trip", partial(frame_cells, frame, options), essential=True)
    return _open([table], digest.hexdigest(), label, "table", workspace, options, background)


def _open(
    tables: list[_Table],
    content: object,
    source: str,
    name: str,
    workspace: Path,
    options: ReadOptions,
    background: bool,
) -> list[Folder]:
    directory = workspace.absolute() / "tables" / digest(content, options, background)
    deal, check = partial(_deal, tables, options), partial(_check_readable, source)
    return list(spilled(directory, deal, check, name=name, pause_s=options.pause_s, background=background))


def _deal(tables: list[_Table], options: ReadOptions, dealer: Dealer) -> None:
    from pipeline.readers.times import AmbiguousDatesError, TimeReader

    times, bulk = TimeReader(options.time_format), False
    failed: list[tuple[_Table, str]] = []
    for table in tables:
        started = False
        try:
            for rows in _settled_rows(table, tables, times):
                started = True
                bulk = bulk or len(rows.named("driver")) > 1 or len(rows.named("trip")) > 1
                dated = np.any(rows.fixes["zone"] != ELAPSED)
                dealer.add(rows, Label.of_column("") if dated else Label.of_file(table.name))
        except InputError as error:
            if table.essential or started or isinstance(error, AmbiguousDatesError):
                raise InputError(f"{table.path}: {error}") from None
            failed.append((table, str(error)))
        else:
            if not (started or table.essential):
                failed.append((table, NO_ROWS))
    # Where each file is one trip, a bad file is one bad trip. Among larger tables it is an unknown loss.
    for table, problem in failed:
        if not bulk:
            dealer.add_problem(table.name, f"{Path(table.path).name}: {problem}")
        elif problem != NO_ROWS:
            raise InputError(f"{table.path}: {problem}; if it holds no trips, move it out of the folder")


def _settled_rows(table: _Table, tables: list[_Table], times: "TimeReader") -> "Iterator[Rows]":
    from pipeline.readers.rows import read_rows
    from pipeline.readers.times import AmbiguousDatesError

    for cells in table.cells():
        try:
            yield from read_rows([cells], times)
        except AmbiguousDatesError:
            _look_ahead(tables, times)
            yield from read_rows([cells], times)


def _look_ahead(tables: list[_Table], times: "TimeReader") -> None:
    """Read on until some date shows the order of day and month."""
    from pipeline.readers.rows import read_rows

    for table in tables:
        with suppress(InputError):
            for cells in table.cells():
                with suppress(InputError):
                    list(read_rows([cells], times))
                if times.day_first is not None:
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
