"""A driver's trips as the coordinator holds them: an index, and the means for a worker to load the rest."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import numpy as np

from features.trips.describe import describe
from features.trips.tripset import TripSet, key_of
from pipeline.errors import InputError
from pipeline.readers import Account, Folder
from pipeline.runtime.cache import Arrays, remembered
from pipeline.runtime.digests import digest

INDEX = np.dtype(
    [("key", np.uint64)]
    + [(name, bool) for name in ("usable", "has_style", "located", "on_grid", "unreadable")]
    + [(name, object) for name in ("name", "note", "start", "end")]
)


@dataclass(frozen=True)
class Filed:
    """Trips filed under one driver. `parts` are (a loader, the rows to take from what it loads)."""

    driver: str
    named: bool
    index: np.ndarray
    parts: tuple[tuple[Callable[[], TripSet], np.ndarray], ...]
    digest: str  # of all that `load` depends on
    cleaned: Counter[str] = field(default_factory=Counter)
    account: Account = field(default_factory=Account)  # of reading it in this run

    @classmethod
    def of(cls, driver: str, named: bool, trips: TripSet, load: Callable[[], TripSet], digest: str) -> "Filed":
        index = np.zeros(len(trips), INDEX)
        for name in INDEX.names or ():
            index[name] = trips.track_cm.lengths == 0 if name == "unreadable" else getattr(trips, name)
        return cls(driver, named, index, ((load, np.arange(len(trips))),), digest)

    def __len__(self) -> int:
        return len(self.index)

    @property
    def group(self) -> int:
        """Stands for the driver wherever drivers are ordered or sampled, and owes nothing to names."""
        return key_of(np.unique(self.index["key"][self.index["usable"]]))

    def load(self) -> TripSet:
        return TripSet.join([load().take(rows) for load, rows in self.parts])

    def where(self, keep: np.ndarray) -> "Filed":
        """The trips where this mask holds."""
        masks = np.split(keep, np.cumsum([len(rows) for _, rows in self.parts])[:-1])
        parts = tuple((load, rows[mask]) for (load, rows), mask in zip(self.parts, masks, strict=True) if mask.any())
        return replace(self, index=self.index[keep], parts=parts, digest=digest(self.digest, keep.tobytes()))

    def plus(self, others: Sequence["Filed"]) -> "Filed":
        every = [self, *others]
        index, parts = np.concatenate([f.index for f in every]), tuple(part for f in every for part in f.parts)
        return replace(self, index=index, parts=parts, digest=digest(*(f.digest for f in every)))


def file_folder(cache: Path, location: bool, folder: Folder) -> Filed:
    """Read, clean and describe a folder, unless the cache already has it."""
    entry = _Entry(cache, location, folder, folder.fingerprint())
    arrays = entry.arrays()
    filed = Filed.of(folder.driver, folder.named, TripSet.from_arrays(arrays), entry.load, entry.name)
    account = Account.from_json(str(arrays["account"]))
    return replace(filed, cleaned=Counter(json.loads(str(arrays["cleaned"]))), account=account)


@dataclass(frozen=True)
class _Entry:
    """A folder's place in the cache. It keeps the folder, so that whoever finds it damaged can make it again."""

    cache: Path
    location: bool
    folder: Folder
    fingerprint: str

    @property
    def name(self) -> str:
        return digest(self.fingerprint, self.location)

    def load(self) -> TripSet:
        return TripSet.from_arrays(self.arrays())

    def arrays(self) -> Arrays:
        return remembered(self.cache / "trips" / f"{self.name}.npz", self._make)

    def _make(self) -> Arrays:
        trips, account = self.folder.read()
        if self.folder.fingerprint() != self.fingerprint:
            raise InputError(f"the files of {self.folder.driver} changed during the run; run the same command again")
        cleaned = json.dumps(sum((Counter(trip.cleaned) for trip in trips), Counter()), default=int)
        counts = {"cleaned": np.array(cleaned), "account": np.array(account.to_json())}
        return describe(trips, location=self.location).to_arrays() | counts
