"""Everything that is known of some trips, as columns with a row for each trip."""

import hashlib
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np

from features.trips.path import paths
from features.trips.ragged import Ragged
from features.trips.recordings import Recordings


@dataclass(frozen=True)
class TripSet(Recordings):
    """Recordings, and what `describe` derives from them."""

    key: np.ndarray  # uint64 hash of the recording. Ordering and sampling by it keeps names and order out of scores
    marks: np.ndarray  # uint64 (trips, MARKS): hashes that a copy shares, however it was cut
    group: np.ndarray  # uint64, equal for trips filed under one driver
    usable: np.ndarray  # long enough, and went somewhere
    moving_s: np.ndarray  # seconds seen moving, which is what style is read from
    distance_m: np.ndarray
    logger: dict[str, np.ndarray]  # by channel: its kind of logger, or NaN where the channel shows no style
    features: dict[str, np.ndarray]  # by channel, (trips, features)
    cells: Ragged  # the map cells visited; empty where the true place is unknown
    ends_m: np.ndarray  # (trips, 2, 3): first and last place, or NaN
    week_hour: np.ndarray  # start, in local hours from Monday 00:00, or NaN

    # These depend on the fleet, and are empty until a run fills them in.
    style: dict[str, np.ndarray]  # the features, rank-normalised
    part_style: dict[str, Ragged]  # the same for each part of a trip, where folders have few and long trips
    prepared: dict[str, Any]  # by scorer: what `Scorer.prepare` made

    @property
    def derived(self) -> dict[str, Any]:
        given = {field.name for field in fields(Recordings)}
        return {name: column for name, column in self.columns().items() if name not in given}

    @property
    def has_style(self) -> np.ndarray:
        return np.any([np.zeros(len(self), bool), *map(np.isfinite, self.logger.values())], axis=0)

    @property
    def located(self) -> np.ndarray:
        return self.usable & (self.cells.lengths > 0)

    @cached_property
    def paths(self) -> Ragged:
        return paths(self.xy_m)

    def without_seconds(self) -> "TripSet":
        """The trips less their bulk: the values second by second."""
        nothing = np.zeros(len(self), int)
        track_cm, observed = (Ragged.from_lengths(each.values[:0], nothing) for each in (self.track_cm, self.observed))
        return replace(self, track_cm=track_cm, observed=observed, recorded={})


def key_of(*arrays: np.ndarray) -> int:
    return int.from_bytes(hashlib.sha256(b"".join(array.tobytes() for array in arrays)).digest()[:8])


def shuffled_keys(keys: np.ndarray, seed: int) -> np.ndarray:
    """A random number for each trip that depends on the trip and the seed alone."""
    multiplier = np.random.default_rng(seed).integers(2**63, dtype=np.uint64) * np.uint64(2) + np.uint64(1)
    return keys * multiplier
