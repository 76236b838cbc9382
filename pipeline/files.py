"""Writing files so that a reader sees all of one or none of it."""

import glob
import os
import tempfile
import time
from collections.abc import Callable, Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

ABANDONED_S = 60  # a file that is being written changes more often than this
FORMULA_START = r"[=+\-@\t\r]"


@contextmanager
def replacing(path: Path, *, durable: bool = True) -> Iterator[Path]:
    """Yield a private scratch file beside `path`, which takes its place if the block ends well."""
    path = path.resolve()  # through a link, the file is replaced and not the link
    path.parent.mkdir(parents=True, exist_ok=True)
    if durable:
        _sweep(path)
    handle, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.", suffix=".partial")
    os.close(handle)
    try:
        yield Path(name)
        if durable:
            with Path(name).open("rb+") as written:
                os.fsync(written.fileno())  # some file systems report a full disk only now
        Path(name).replace(path)
    except OSError as error:
        error.filename = error.filename or str(path)
        raise
    finally:
        Path(name).unlink(missing_ok=True)


def _sweep(path: Path) -> None:
    """Remove scratch files that a killed run left beside `path`: they may hold positions."""
    for left in path.parent.glob(f".{glob.escape(path.name)}.*.partial"):
        with suppress(OSError):
            if time.time() - left.stat().st_mtime > ABANDONED_S:
                left.unlink()


@contextmanager
def replacing_folder(
    output: Path, inputs: Sequence[object], cache: Path, what: str, written: Callable[[Path], Collection[str]]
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
                f"{output}: holds {min(others)}, which no {what} wrote; move it, or give --output a new folder"
            )

    check_outside(target, inputs, "--output")
    if Path.cwd().is_relative_to(target) or target.is_mount() or cache.is_relative_to(target):
        cause = "is the current folder, a mount point or the cache's home, and so cannot be replaced"
        raise InputError(f"{output}: {cause}; give --output a new folder inside it")
    try:
        check_replaceable()
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=f".{what}.", suffix=".partial") as scratch:
            new, old = Path(scratch) / "new", Path(scratch) / "old"
            new.mkdir(0o700)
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


def write_table(table: "pd.DataFrame", path: Path) -> None:
    """Write a CSV for people to open: text that a spreadsheet would run as a formula gets a leading apostrophe.

    A name that ends in .gz or .parquet gets that format.
    """
    if path.suffix.lower() == ".parquet":
        with replacing(path) as scratch:
            table.to_parquet(scratch, index=False)
        return
    gzip = {"method": "gzip", "mtime": 0} if path.suffix.lower() == ".gz" else None
    text = table.select_dtypes(exclude=["number", "bool"])
    inert = {
        name: text[name].fillna("").astype(str).str.replace(f"^(?={FORMULA_START})", "'", regex=True) for name in text
    }
    with replacing(path) as scratch, scratch.open("wb") as file:
        table.assign(**inert).to_csv(file, index=False, lineterminator="\n", compression=gzip)


def unescaped(text: "pd.Series") -> "pd.Series":
    """Text as it was before `write_table`."""
    return text.str.replace(f"^'(?={FORMULA_START})", "", regex=True)


def check_outside(path: Path, inputs: Sequence[object], option: str) -> None:
    for source in inputs:
        if (
            isinstance(source, str | Path)
            and source
            and path.resolve().is_relative_to(Path(source).expanduser().resolve())
        ):
            raise InputError(f"{path}: would be written into the input {source}; name another place with {option}")


def check_writable(path: Path, inputs: Sequence[object], option: str) -> None:
    """Refuse, before the work and not after it, a file that cannot or must not be written."""
    check_outside(path, inputs, option)
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if path.exists() and not path.is_file():
        raise InputError(f"{path}: is not a plain file; give {option} a file's name")
    if not folder.is_dir() or not os.access(folder, os.W_OK):
        raise InputError(f"{path}: cannot write in {folder}; name another place with {option}")
