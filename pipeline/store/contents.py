"""What a store of any format holds."""

import sqlite3
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from features.trips.recordings import Recordings
from models.verdicts import Cutoffs
from pipeline.errors import InputError
from pipeline.fleet.fitting import Fitted
from pipeline.runtime.records import DAMAGE

FORMAT = 2


@dataclass(frozen=True)
class GivenFolder:
    driver: str
    named: bool
    scored: bool  # or else it is background
    name: str  # a digest of its trips
    load: Callable[[], Recordings]
    labels: dict[str, str]


@dataclass(frozen=True)
class Stored:
    path: Path
    revision: str  # changes with the contents
    settings: dict[str, Any]
    folders: list[GivenFolder]
    derived: tuple[Fitted, Cutoffs] | None  # None if other code derived it, and it has to be built again


def check_format(path: Path, number: int) -> None:
    if number > FORMAT:
        raise InputError(f"{path}: has format {number}, from a later whodrove; upgrade to read it")


@contextmanager
def reading(path: Path) -> Iterator[None]:
    if not path.is_file():
        raise InputError(f"{path}: no such file; give --fleet a file that `fit` wrote")
    try:
        yield
    except InputError:
        raise
    except (*DAMAGE, TypeError, sqlite3.Error) as error:
        raise InputError(
            f"{path}: is not a whole stored fleet, or was replaced since it was opened ({error}); "
            "run again, restore it or `fit` anew"
        ) from None
