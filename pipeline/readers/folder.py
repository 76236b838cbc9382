"""The handle on one driver's trips that the coordinator gives to a worker."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Protocol

from pipeline.errors import InputError

if TYPE_CHECKING:
    from features.trip import Trip

NO_ROWS = "has no rows with a position; export it again"
BACKGROUND_TRIPS = 200  # in one unnamed folder: about as much work as a driver


class Folder(Protocol):
    """Small and picklable, and readable on any machine that shares the storage."""

    @property
    def driver(self) -> str:
        """The driver's name or, where the data names none, the file's or the folder's."""

    @property
    def named(self) -> bool:
        """Whether the data named the driver."""

    def fingerprint(self) -> str:
        """A hex digest of all that decides what `read` returns. Parses nothing."""

    def read(self) -> "list[Trip]":
        """A trip that cannot be read has a `problem`. Raises InputError only for a folder past a limit."""


@cache
def _code_digest() -> str:
    pipeline = Path(__file__).parents[1]
    sources = sorted(path for package in ("readers", "cleaning") for path in (pipeline / package).glob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()


def digest_of(*facts: object) -> str:
    """A hex digest of `facts` and of the code that reads and cleans."""
    return hashlib.sha256(repr((_code_digest(), facts)).encode()).hexdigest()


@contextmanager
def blaming(culprit: object) -> Iterator[None]:
    """Put the name of a file or a driver in front of any InputError."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{culprit}: {error}") from None
