"""A driver's trips as the coordinator holds them: an index, and the means for a worker to load the rest."""

from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from features.trips.copies import MARKS
from features.trips.earth import on_grid
from features.trips.recordings import local_clock
from features.trips.tripset import TripSet, key_of
from models.comparison import home_of
from pipeline.readers import Account, account_lines
from pipeline.runtime.digests import digest

INDEX = np.dtype(
    [("key", "u8"), ("marks", "u8", MARKS), ("logger", "u2"), ("seconds", "u4"), ("distance_m", "f4")]
    + [("instant_s", "f8", 2), ("utc_offset_min", "f2", 2), ("note", "u2")]
    + [(name, bool) for name in ("usable", "has_style", "has_positions", "located", "on_grid")]
)


@dataclass(frozen=True)
class Listing:
    """A few numbers for each trip. A portfolio has millions of trips, so they are packed tightly."""

    names: np.ndarray
    index: np.ndarray  # `INDEX` records
    notes: list[str]  # the distinct ones, which `index` counts
    home_m: np.ndarray

    @classmethod
    def of(cls, trips: TripSet) -> "Listing":
        index = np.zeros(len(trips), INDEX)
        for name in ("key", "marks", "seconds", "distance_m", "instant_s", "usable", "has_style", "located"):
            index[name] = getattr(trips, name)
        index["utc_offset_min"], index["has_positions"] = trips.utc_offset_s / 60, trips.track_cm.lengths > 0
        index["on_grid"] = trips.located & on_grid(trips.origin_m)
        for channel, kinds in trips.logger.items():
            salt = key_of(np.frombuffer(channel.encode(), np.uint8)) % 2**15 * 2 + 1
            index["logger"] += (np.nan_to_num(kinds + 1).astype(np.int64) * salt).astype(np.uint16)
        notes, index["note"] = np.unique(trips.note, return_inverse=True)
        return cls(trips.name, index, notes.tolist(), home_of(trips.ends_m[trips.usable]))

    def trip_notes(self) -> np.ndarray:
        return np.array(self.notes, object)[self.index["note"]]


@dataclass(frozen=True)
class IndexedFolder:
    """Trips filed under one driver."""

    driver: str
    named: bool  # whether the data named the driver
    listing: Listing
    load: Callable[[], TripSet]
    digest: str  # of all that `load` depends on
    labels: dict[str, str] = field(default_factory=dict)  # for a trip whose driver is confirmed, the person
    cleaned: Counter[str] = field(default_factory=Counter)
    account: Account = field(default_factory=Account)  # of reading it in this run

    def __len__(self) -> int:
        return len(self.index)

    @property
    def index(self) -> np.ndarray:
        return self.listing.index

    @property
    def names(self) -> np.ndarray:
        return self.listing.names

    @property
    def group(self) -> int:
        """Stands for the driver wherever drivers are ordered or sampled, and owes nothing to names."""
        return key_of(np.unique(self.index["key"][self.index["usable"]]))

    def where(self, keep: np.ndarray) -> "IndexedFolder":
        """The trips where this mask holds."""
        if keep.all():
            return self
        listing = replace(self.listing, names=self.names[keep], index=self.index[keep])
        labels = {name: self.labels[name] for name in self.labels.keys() & set(listing.names.tolist())}
        load, name = _Chosen(self.load, np.flatnonzero(keep)), digest(self.digest, keep.tobytes())
        return replace(self, listing=listing, load=load, digest=name, labels=labels)


@dataclass(frozen=True)
class _Chosen:
    load: Callable[[], TripSet]
    rows: np.ndarray

    def __call__(self) -> TripSet:
        return self.load().take(self.rows)


def indexes(folders: Sequence[IndexedFolder], column: str) -> np.ndarray:
    """One column of all these folders' indexes."""
    return np.concatenate([np.empty(0, INDEX)[column], *(folder.index[column] for folder in folders)])


def clock_texts(index: np.ndarray) -> dict[str, np.ndarray]:
    """The trips' "start" and "end" in ISO 8601, or as empty text."""
    offsets_s, texts = 60 * index["utc_offset_min"].astype(float), {}
    for end, name in enumerate(("start", "end")):
        clocks = map(local_clock, index["instant_s"][:, end].tolist(), offsets_s[:, end].tolist())
        texts[name] = np.array([clock.isoformat() if clock else "" for clock in clocks], object)
    return texts


def reading_lines(folders: Sequence[IndexedFolder]) -> list[str]:
    """What became of the rows that these folders were read from."""
    return account_lines(Account.total(folder.account for folder in folders).summary())
