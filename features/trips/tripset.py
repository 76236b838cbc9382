"""Everything that is known of some trips, as columns with a row for each trip."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, fields
from functools import cached_property
from typing import Any

import numpy as np

from features.trips.path import paths
from features.trips.ragged import Ragged
from features.trips.signals import Signals, signals

EQUATOR_M = 6_378_137


@dataclass(frozen=True)
class TripSet:
    # For people. No scorer reads these.
    name: np.ndarray
    note: np.ndarray
    start: np.ndarray  # ISO 8601, or ""
    end: np.ndarray

    key: np.ndarray  # uint64 hash of the positions. Ordering and sampling by it keeps names and order out of scores
    group: np.ndarray  # uint64, equal for trips filed under one driver
    usable: np.ndarray  # long enough, and went somewhere
    has_style: np.ndarray  # and was seen second by second
    track_cm: Ragged  # int32 (seconds, 2)
    observed: Ragged
    recorded: dict[str, Ragged]  # as `Trip.recorded`; no values for a trip that lacks the channel
    logging: dict[str, np.ndarray]  # by channel, (trips, 2): `Logging`'s interval and resolution, or NaN
    features: np.ndarray  # (trips, features)
    cells: Ragged  # the map cells visited; empty where the true place is unknown
    ends_m: np.ndarray  # (trips, 2, 3): first and last place in the frame of `Trip.world_m`, or NaN
    week_hour: np.ndarray  # start, in hours from Monday 00:00, or NaN

    # These depend on the fleet, and have no columns until a run fills them in.
    style: np.ndarray  # the features, rank-normalised
    embedding: np.ndarray  # (trips, trunks, size), from the ConvNet

    def __len__(self) -> int:
        return len(self.key)

    def _columns(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def take(self, rows: np.ndarray) -> "TripSet":
        """The trips at these row numbers, or where this mask holds."""
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        if np.array_equal(rows, np.arange(len(self))):
            return self
        return TripSet(**{name: _taken(column, rows) for name, column in self._columns().items()})

    @classmethod
    def join(cls, parts: Sequence["TripSet"]) -> "TripSet":
        sizes = [len(part) for part in parts]
        return cls(**{name: _joined([getattr(part, name) for part in parts], sizes) for name in parts[0]._columns()})

    def to_arrays(self) -> dict[str, np.ndarray]:
        arrays: dict[str, np.ndarray] = {}
        columns = self._columns()
        for part in ("recorded", "logging"):
            columns |= {f"{part}/{name}": column for name, column in columns.pop(part).items()}
        for name, column in columns.items():
            ragged = isinstance(column, Ragged)
            arrays |= {name: column.values, f"{name}.offsets": column.offsets} if ragged else {name: column}
        return arrays

    @classmethod
    def from_arrays(cls, arrays: Mapping[str, np.ndarray]) -> "TripSet":
        columns: dict[str, Any] = {name: array for name, array in arrays.items() if not name.endswith(".offsets")}
        for name in columns:
            if f"{name}.offsets" in arrays:
                columns[name] = Ragged(columns[name], arrays[f"{name}.offsets"])
        for part in ("recorded", "logging"):
            columns[part] = {n.partition("/")[2]: c for n, c in columns.items() if n.startswith(f"{part}/")}
        return cls(**{field.name: columns[field.name] for field in fields(cls)})

    @property
    def located(self) -> np.ndarray:
        return self.usable & (self.cells.lengths > 0)

    @property
    def on_grid(self) -> np.ndarray:
        """Located on a projected grid, whose places cannot be compared with latitudes and longitudes."""
        x_m, y_m, z_m = self.ends_m[:, 0].T
        return self.located & (z_m == 0) & ~np.isclose(np.hypot(x_m, y_m), EQUATOR_M, rtol=1e-6)

    @property
    def xy_m(self) -> Ragged:
        return Ragged(self.track_cm.values / 100, self.track_cm.offsets)

    @cached_property
    def paths(self) -> Ragged:
        return paths(self.xy_m)

    def signals(self) -> Signals:
        return signals(self.xy_m, self.observed.values)


def _taken(column: Any, rows: np.ndarray) -> Any:
    if isinstance(column, dict):
        return {name: _taken(values, rows) for name, values in column.items()}
    return column.take(rows) if isinstance(column, Ragged) else column[rows]


def _joined(columns: Sequence[Any], sizes: Sequence[int]) -> Any:
    """A named column that only some parts have is blank in the others."""
    if not isinstance(columns[0], dict):
        return Ragged.join(columns) if isinstance(columns[0], Ragged) else np.concatenate(columns)
    examples = {name: values for column in columns for name, values in column.items()}
    return {
        name: _joined([c[name] if name in c else _blank(like, n) for c, n in zip(columns, sizes, strict=True)], sizes)
        for name, like in sorted(examples.items())
    }


def _blank(like: Any, size: int) -> Any:
    if isinstance(like, Ragged):
        return Ragged.from_lengths(like.values[:0], np.zeros(size, int))
    return np.full((size, *like.shape[1:]), np.nan, like.dtype)


def key_of(*arrays: np.ndarray) -> int:
    return int.from_bytes(hashlib.sha256(b"".join(array.tobytes() for array in arrays)).digest()[:8])


def shuffled_keys(keys: np.ndarray, seed: int) -> np.ndarray:
    """A random number for each trip that depends on the trip and the seed alone."""
    multiplier = np.random.default_rng(seed).integers(2**63, dtype=np.uint64) * np.uint64(2) + np.uint64(1)
    return keys * multiplier
