"""A driver's trips as the coordinator holds them: an index, and the means for a worker to load the rest."""

import json
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np

from features.describe import describe
from features.tripset import TripSet, key_of
from pipeline.cache import Arrays, code_digest, digest, remembered
from pipeline.readers import Folder

INDEX = np.dtype(
    [("key", np.uint64)]
    + [(name, bool) for name in ("usable", "has_style", "located", "unreadable")]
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
    name = digest(folder.fingerprint(), location, code_digest("features/**/*.py", "pipeline/folders.py"))
    entry = cache / "trips" / f"{name}.npz", location, folder
    arrays = _described(*entry)
    filed = Filed.of(folder.driver, folder.named, TripSet.from_arrays(arrays), partial(_load, *entry), name)
    return replace(filed, cleaned=Counter(json.loads(str(arrays["cleaned"]))))


def _load(path: Path, location: bool, folder: Folder) -> TripSet:
    return TripSet.from_arrays(_described(path, location, folder))


def _described(path: Path, location: bool, folder: Folder) -> Arrays:
    def make() -> Arrays:
        trips = folder.read()
        cleaned = sum((Counter(trip.cleaned) for trip in trips), Counter())
        return describe(trips, location=location).to_arrays() | {"cleaned": np.array(json.dumps(cleaned, default=int))}

    return remembered(path, make)
