"""Writing files so that a reader sees all of one or none of it."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline.errors import InputError

if TYPE_CHECKING:
    import pandas as pd

FORMULA_START = r"[=+\-@\t\r]"


@contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """Yield a private scratch file beside `path`, which takes its place if the block ends well."""
    path.parent.mkdir(parents=True, exist_ok=True)
    handle, name = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.", suffix=".partial")
    os.close(handle)
    try:
        yield Path(name)
        Path(name).replace(path)
    finally:
        Path(name).unlink(missing_ok=True)


def write_table(table: "pd.DataFrame", path: Path) -> None:
    """Write a CSV for people to open: text that a spreadsheet would run as a formula gets a leading apostrophe."""
    text = table.select_dtypes(exclude=["number", "bool"])
    inert = {
        name: text[name].fillna("").astype(str).str.replace(f"^(?={FORMULA_START})", "'", regex=True) for name in text
    }
    with replacing(path) as scratch:
        table.assign(**inert).to_csv(scratch, index=False, lineterminator="\n")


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
