"""Handles on records that are too large to hold, or to send with every task."""

import os
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Generic, Protocol, TypeVar

from pipeline.errors import InputError
from pipeline.runtime.records import DAMAGE, decoded, encoded

Record = TypeVar("Record", covariant=True)
SUFFIX = ".zip"


class Kept(Protocol[Record]):
    """Small, and readable on any machine that shares the storage."""

    @property
    def name(self) -> str:
        """A digest of all that the record was made from."""

    def load(self) -> Record: ...


@dataclass(frozen=True)
class Cached(Generic[Record]):
    """It keeps its recipe, so whoever finds it missing or damaged can make it again."""

    folder: Path
    name: str
    make: Callable[[], Record]

    def load(self) -> Record:
        path = self.folder / f"{self.name}{SUFFIX}"
        with suppress(*DAMAGE):
            record: Record = decoded(path.read_bytes())
            os.utime(path)
            return record
        record = self.make()
        _write(path, record)
        return record


@dataclass(frozen=True)
class Shared(Generic[Record]):
    """Written once by the coordinator, for the workers."""

    folder: Path
    name: str

    def load(self) -> Record:
        try:
            record: Record = decoded((self.folder / f"{self.name}{SUFFIX}").read_bytes())
        except FileNotFoundError:
            raise InputError(
                f"{self.folder}: a worker cannot see it; give --cache-dir a folder that all share"
            ) from None
        return record


Content = TypeVar("Content")


def shared(folder: Path, name: str, record: Content) -> Shared[Content]:
    _write(folder / f"{name}{SUFFIX}", record)
    return Shared(folder, name)


_LATEST: dict[str, tuple[str, object]] = {}


def latest(purpose: str, kept: Kept[Content]) -> Content:
    """For a record that many tasks need: each process holds the last one that it loaded for this purpose."""
    if _LATEST.get(purpose, ("",))[0] != kept.name:
        _LATEST.pop(purpose, None)
        _LATEST[purpose] = kept.name, kept.load()
    return _LATEST[purpose][1]  # type: ignore[return-value]


def _write(path: Path, record: object) -> None:
    """In place: whoever meets half a record finds its checksum wrong, and two writers write the same bytes."""
    content = encoded(record)
    try:
        path.parent.mkdir(exist_ok=True)
        path.write_bytes(content)
    except OSError as error:
        error.filename = error.filename or str(path)
        raise
