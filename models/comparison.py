"""Whom a folder is compared with: other drivers of the same region, whose trips were logged alike."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from features.trips.copies import among
from features.trips.loggers import logged_alike
from features.trips.tripset import TripSet

# Leaving out a driver who supplies more of the negatives than this would leave too few to learn from.
LARGEST_GROUP_SHARE = 0.7
FEWEST_TRIPS = 3  # with fewer on either side, nothing is left to learn from once one is held out
# A further channel is worth more than further trips, down to this many on each side.
ENOUGH_OWN, ENOUGH_STRANGERS = 20, 100
ENOUGH_DRIVERS = 5  # for a region to supply the negatives by itself
NEIGHBOUR_M = 15_000.0  # drivers who live this near each other use the same main roads
REGION_M = 60_000.0  # and this near, the same kind of road


@dataclass(frozen=True)
class Forest:
    trees: int
    depth: int
    leaf: int


@dataclass(frozen=True)
class Plan:
    """All that decides a driver's evidence, besides the trips."""

    scorers: tuple[str, ...]
    negatives: int
    probes: int
    forest: Forest
    seed: int


@dataclass(frozen=True)
class Comparison:
    """A folder's trips against other drivers'. The first `probes` strangers are scored as the folder's trips are."""

    own: TripSet
    strangers: TripSet
    probes: int
    channels: tuple[str, ...]  # those that both sides logged alike
    plan: Plan

    @property
    def scored(self) -> int:
        return len(self.own) + self.probes

    @property
    def is_own(self) -> np.ndarray:
        return np.arange(len(self.own) + len(self.strangers)) < len(self.own)

    @cached_property
    def groups(self) -> np.ndarray:
        """Numbers from 0 for the folder's trips and then the strangers: what is held out together.

        A real foreign trip's driver is seldom among the negatives, so a probe's must not be either.
        """
        driver = np.unique(self.strangers.group, return_inverse=True)[1]
        label = np.where(_dominant(self.strangers.group), len(driver) + np.arange(len(driver)), driver)
        return np.r_[np.arange(len(self.own)), len(self.own) + np.unique(label, return_inverse=True)[1]]


def held_out_by_driver(trips: TripSet, rows: np.ndarray) -> np.ndarray:
    """For each of these strangers, whether its driver is known and can be held out with it."""
    return (trips.group[rows] != trips.key[rows]) & ~_dominant(trips.group[rows])


def _dominant(group: np.ndarray) -> np.ndarray:
    _, driver, size = np.unique(group, return_inverse=True, return_counts=True)
    return size[driver] > LARGEST_GROUP_SHARE * len(driver)


def home_of(ends_m: np.ndarray) -> np.ndarray:
    """The middle of where some trips start and end. NaN if none is located."""
    places_m = ends_m[np.isfinite(ends_m[:, 0, 0])].reshape(-1, 3)
    return np.median(places_m, axis=0) if len(places_m) else np.full(3, np.nan)


@dataclass(frozen=True)
class Strangers:
    """The trips of a pool that one folder may be compared with."""

    pool: TripSet
    rows: np.ndarray  # in random order
    away_m: np.ndarray  # for each of those, from the folder's home to its nearer end; NaN if either is unknown

    @classmethod
    def of(cls, pool: TripSet, own: TripSet, group: int, seed: int) -> "Strangers":
        others = (pool.group != np.uint64(group)) & ~among(pool.marks, own.marks)
        rows = np.random.default_rng([seed, group]).permutation(np.flatnonzero(others))
        return cls(pool, rows, np.linalg.norm(pool.ends_m[rows] - home_of(own.ends_m), axis=2).min(axis=1))

    def neighbours(self, count: int) -> np.ndarray:
        """Rows of trips by people who live near. Too few of them would only show where those few go, so then none."""
        rows = self.rows[self.away_m < NEIGHBOUR_M]
        return rows[:count] if self._enough(rows) else rows[:0]

    def negatives(self, loggers: Mapping[str, float], count: int) -> np.ndarray:
        """Rows of trips that were logged so: of the folder's region where it has enough, else of the whole pool."""
        alike = like(self.pool, loggers)[self.rows]
        regional = self.rows[alike & (self.away_m < REGION_M)]
        return (regional if self._enough(regional) else self.rows[alike])[:count]

    def _enough(self, rows: np.ndarray) -> bool:
        return len(rows) >= ENOUGH_STRANGERS and len(np.unique(self.pool.group[rows])) >= ENOUGH_DRIVERS


def like(trips: TripSet, loggers: Mapping[str, float]) -> np.ndarray:
    """Which trips have all these channels, from these kinds of logger."""
    absent = np.full(len(trips), np.nan)
    alike = [logged_alike(trips.logger.get(channel, absent), kind) for channel, kind in loggers.items()]
    return np.all([trips.usable, *alike], axis=0)


def logger_groups(trips: TripSet, own: TripSet, strangers: Strangers) -> list[tuple[dict[str, float], np.ndarray]]:
    """`trips` sorted by the channels on which they can be compared: each channel's kind of logger, and the rows."""
    channels = sorted(trips.logger)
    kinds = np.column_stack([np.zeros(len(trips)), *(np.nan_to_num(trips.logger[c], nan=-1) for c in channels)])
    distinct, which = np.unique(kinds, axis=0, return_inverse=True)
    groups: dict[tuple[tuple[str, float], ...], list[int]] = {}
    for i, row in enumerate(distinct[:, 1:].tolist()):
        logged = {channel: kind for channel, kind in zip(channels, row, strict=True) if kind >= 0}
        groups.setdefault(tuple(_comparable(logged, own, strangers).items()), []).append(i)
    return [(dict(loggers), np.flatnonzero(np.isin(which, members))) for loggers, members in groups.items()]


def _comparable(logged: dict[str, float], own: TripSet, strangers: Strangers) -> dict[str, float]:
    """As many of a trip's channels as enough trips on both sides have logged alike."""

    def supply(loggers: Mapping[str, float]) -> float:
        ours, theirs = like(own, loggers).sum(), like(strangers.pool, loggers)[strangers.rows].sum()
        return min(ours / ENOUGH_OWN, theirs / ENOUGH_STRANGERS, 1) if min(ours, theirs) >= FEWEST_TRIPS else 0

    alone = {channel: supply({channel: kind}) for channel, kind in logged.items()}
    chosen: dict[str, float] = {}
    for channel in sorted(alone, key=lambda channel: -alone[channel]):
        if alone[channel] and supply(chosen | {channel: logged[channel]}) >= max(alone.values()) / 2:
            chosen[channel] = logged[channel]
    return dict(sorted(chosen.items()))
