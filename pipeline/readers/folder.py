"""The handle on one driver's trips that the coordinator gives to a worker."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, NamedTuple, Protocol

from pipeline.errors import InputError
from pipeline.readers.account import Account

if TYPE_CHECKING:
    from features.trips.trip import Trip

NO_ROWS = "has no rows with a position or a speed; export it again"
BACKGROUND_TRIPS = 200  # in one unnamed folder: about as much work as a driver


class NotTripsError(InputError):
    """A table of something else, such as another sensor's log. Beside trips it is passed over, by name."""


class Contents(NamedTuple):
    trips: "list[Trip]"
    account: Account  # a source's first folder also answers for the rows and files that are no driver's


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

    def read(self) -> Contents:
        """A trip that cannot be read has a `problem`. Raises InputError only for a folder past a limit."""


@contextmanager
def blaming(culprit: object) -> Iterator[None]:
    """Put the name of a file or a driver in front of any InputError."""
    try:
        yield
    except InputError as error:
        raise type(error)(f"{culprit}: {error}") from None
