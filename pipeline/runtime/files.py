"""Writing files so that a reader sees all of one or none of it."""

import os
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline.errors import InputError
from pipeline.runtime.protected import check_not_a_fleet, check_outside
from pipeline.runtime.scratch import scratch_beside

if TYPE_CHECKING:
    import pandas as pd

BATCH_CELLS = 2_000_000
FORMULA_START = r"[=+\-@\t\r]"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a private scratch file near `path`, which takes its place if the block ends well."""
    path = path.resolve()  # through a link, the file is replaced and not the link
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with scratch_beside(path) as scratch:
            draft = scratch / path.name
            draft.touch(0o600)
            yield draft
            with draft.open("rb+") as written:
                os.fsync(written.fileno())  # some file systems report a full disk only now
            draft.replace(path)
    except OSError as error:
        error.filename = error.filename or str(path)
        raise


@contextmanager
def replacing_folder(
    output: Path,
    inputs: Sequence[object],
    cache: Path,
    what: str,
    written: Callable[[Path], Collection[str]] = lambda _: (),
    mode: int = 0o700,
) -> Iterator[Path]:
    """Check `output`, then yield a private scratch folder beside it, which takes its place if the block ends well.

    `written` names the files that an earlier `what` left in a folder. A folder that holds any others is refused.
    """
    target = output.expanduser().resolve()

    def check_replaceable() -> None:
        if not target.exists():
            return
        if not target.is_dir():
            raise InputError(f"{output}: is not a folder; give --output a new or empty folder")
        ours = written(target)
        if others := [path.name for path in target.iterdir() if path.name not in ours or not path.is_file()]:
            raise InputError(
                f"{output}: holds {min(others)}, which would be lost; move it, or give --output a new folder"
            )
        for path in target.iterdir():
            check_not_a_fleet(path, "--output")

    check_outside(target, inputs, "--output", replaced=list(target.glob("*")))
    if Path.cwd().is_relative_to(target) or os.path.ismount(target) or cache.is_relative_to(target):
        cause = "is the current folder, a mount point or the cache's home, and so cannot be replaced"
        raise InputError(f"{output}: {cause}; give --output a new folder inside it")
    try:
        check_replaceable()
        target.parent.mkdir(parents=True, exist_ok=True)
        with scratch_beside(target) as scratch:
            new, old = scratch / "new", scratch / "old"
            new.mkdir(mode)
            yield new
            check_replaceable()  # again: minutes may have passed
            try:
                if target.exists():
                    target.rename(old)
                new.rename(target)
            finally:
                if old.exists() and not target.exists():
                    old.rename(target)
    except OSError as error:
        raise InputError(
            f"{output}: cannot write the {what} ({error}); put that right, or name another place with --output"
        ) from error


def write_table(table: "pd.DataFrame | Iterable[pd.DataFrame]", path: Path) -> None:
    """Write a CSV for people to open: text that a spreadsheet would run as a formula gets a leading apostrophe.

    A name that ends in .gz or .parquet gets that format. A large table may come in parts.
    """
    import pandas as pd
    import pyarrow as pa
    from pyarrow import parquet

    parts = iter([table] if isinstance(table, pd.DataFrame) else table)
    first = next(parts)
    with replacing(path) as scratch, scratch.open("wb") as file:
        if path.suffix.lower() == ".parquet":
            schema = pa.Schema.from_pandas(first, preserve_index=False)
            with parquet.ParquetWriter(file, schema) as writer:
                for part in chain([first], parts):
                    writer.write_table(pa.Table.from_pandas(part, schema, preserve_index=False))
            return
        with pa.output_stream(file, "gzip" if path.suffix.lower() == ".gz" else None) as stream:
            stream.write(first.iloc[:0].to_csv(index=False, lineterminator="\n").encode())
            for part in chain([first], parts):
                _write_rows(part, stream)


def _write_rows(table: "pd.DataFrame", stream: object) -> None:
    import pyarrow as pa
    from pyarrow import csv

    text = {
        name: cells.astype(str).where(cells.notna(), "").str.replace(f"^(?={FORMULA_START})", "'", regex=True)
        for name, cells in table.select_dtypes(exclude="number").items()
    }
    # Arrow writes numbers ten times as fast as pandas, but quotes either all text or none.
    quoted = any(cells.str.contains('[",\r\n]').any() for cells in text.values())
    options = csv.WriteOptions(include_header=False, quoting_style="needed" if quoted else "none")
    step = BATCH_CELLS // table.shape[1]
    for start in range(0, len(table), step):
        cells = [pa.array(text.get(name, table[name]).iloc[start : start + step]) for name in table]
        csv.write_csv(pa.table(cells, list(map(str, table))), stream, options)


def unescaped(text: "pd.Series") -> "pd.Series":
    """Text as it was before `write_table`."""
    return text.str.replace(f"^'(?={FORMULA_START})", "", regex=True)


def check_writable(path: Path, inputs: Sequence[object], option: str, *, may_replace_fleet: bool = False) -> None:
    """Refuse, before the work and not after it, a file that cannot or must not be written."""
    check_outside(path, inputs, option)
    target = Path(os.path.realpath(path))  # still a link only if links go round in a circle
    folder = next((parent for parent in target.parents if parent.exists()), path)
    if (path.exists() or target.is_symlink()) and not path.is_file():
        raise InputError(f"{path}: is not a plain file; give {option} a file's name")
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"{path}: cannot write in {folder}; name another place with {option}")
    if not may_replace_fleet:
        check_not_a_fleet(path, option)
