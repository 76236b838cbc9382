"""What every source of evidence is given, and what it gives back."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from features.trips.tripset import TripSet

Columns = dict[str, np.ndarray]  # a value for each trip scored
State = dict[str, np.ndarray]  # what a fit keeps in order to score new trips. Plain arrays, so that it can be stored

# Leaving out a driver who supplies more of the negatives than this would leave too few to learn from.
LARGEST_GROUP_SHARE = 0.7


@dataclass(frozen=True)
class Forest:
    trees: int
    depth: int
    leaf: int


@dataclass(frozen=True)
class Case:
    """One driver's folder against other drivers' trips. The first `probes` strangers are scored as the folder is."""

    own: TripSet
    strangers: TripSet
    probes: int
    forest: Forest
    seed: int

    @property
    def scored(self) -> int:
        return len(self.own) + self.probes

    @property
    def is_own(self) -> np.ndarray:
        return np.arange(len(self.own) + len(self.strangers)) < len(self.own)

    def stacked(self, column: str) -> np.ndarray:
        return np.concatenate([getattr(self.own, column), getattr(self.strangers, column)])

    @property
    def groups(self) -> np.ndarray:
        """Numbers from 0 for the folder's trips and then the strangers: what is held out together.

        A real foreign trip's driver is seldom among the negatives, so a probe's must not be either.
        """
        driver = np.unique(self.strangers.group, return_inverse=True)[1]
        label = np.where(self._dominant, len(driver) + np.arange(len(driver)), driver)
        return np.r_[np.arange(len(self.own)), len(self.own) + np.unique(label, return_inverse=True)[1]]

    @property
    def held_out_by_driver(self) -> np.ndarray:
        """For each stranger, whether its driver is known and can be held out with it."""
        return (self.strangers.group != self.strangers.key) & ~self._dominant

    @property
    def _dominant(self) -> np.ndarray:
        _, driver, size = np.unique(self.strangers.group, return_inverse=True, return_counts=True)
        return size[driver] > LARGEST_GROUP_SHARE * len(driver)


@dataclass(frozen=True)
class Source:
    """One kind of evidence. Higher values speak for the folder's driver.

    `fit` scores the folder's trips and then the probes, each from a fit that did not see it. `score` scores new
    trips on the same scale. Columns that are not named here are for the details.
    """

    view: str  # "style" or "route": the part of the result that it counts toward
    evidence: tuple[str, ...]
    # What says how far to trust the evidence: a long trip that matches nothing is suspect, and the more so in a
    # folder where most trips match.
    trip_context: str
    folder_context: str
    accepts: Callable[[TripSet], np.ndarray]
    fit: Callable[[Case], tuple[Columns, State]]
    score: Callable[[Case, State, TripSet], Columns]


def mean_of_others(values: np.ndarray, own: int) -> np.ndarray:
    """For each row, the mean over the folder (the first `own` rows) without that row, so no trip vouches for itself.

    Probes take the folder's values in turn, or this column alone would tell them apart.
    """
    return np.resize((values[:own].sum() - values[:own]) / (own - 1), len(values))


def prefixed(prefix: str, arrays: State) -> State:
    return {f"{prefix}/{name}": array for name, array in arrays.items()}


def under(prefix: str, arrays: State) -> State:
    return {name.removeprefix(f"{prefix}/"): array for name, array in arrays.items() if name.startswith(f"{prefix}/")}
