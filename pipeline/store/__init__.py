"""A stored fleet: what the user gave, kept apart from what was derived. `docs/stored-fleets.md` gives the format."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from pipeline.errors import InputError
from pipeline.runtime.files import check_writable
from pipeline.runtime.protected import SQLITE_MAGIC, is_stored_fleet
from pipeline.store.contents import Stored, reading
from pipeline.store.database import read_database, write_database
from pipeline.store.format_1 import read_format_1

__all__ = ["Stored", "check_replaceable", "open_store", "write_database", "writing_lock"]


def open_store(path: str | Path) -> Stored:
    """A store of any format. Opening changes nothing in the file."""
    path = Path(path).expanduser().absolute()
    with reading(path):
        with path.open("rb") as file:
            is_database = file.read(len(SQLITE_MAGIC)) == SQLITE_MAGIC
        return read_database(path) if is_database else read_format_1(path)


def check_replaceable(path: Path, inputs: list[object], option: str) -> None:
    check_writable(path, inputs, option, may_replace_fleet=True)
    if path.exists() and path.stat().st_size and not is_stored_fleet(path):
        raise InputError(f"{path}: exists and is not a stored fleet; remove it, or give {option} a new name")


@contextmanager
def writing_lock(path: Path) -> Iterator[None]:
    """Writers take turns, so that each starts from what the last one wrote. Readers need no lock."""
    target = path.resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    with FileLock(target.with_name(f".{target.name}.lock"), is_singleton=True):
        yield
