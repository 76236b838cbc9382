"""What the search for people knows of a folder's trips, in an order that owes nothing to how they came."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from features.trips.ragged import Ragged
from models.people.space import StyleSpace

OUTING_STOP_S = 45 * 60  # an errand; after a longer stop somebody else may well take the car
OUTING_STOP_M = 1000.0  # a receiver may need this far to find itself again
OUTING_S = 4 * 3600  # a longer chain of trips is a working car's day, which may hold a change of shift


@dataclass(frozen=True)
class Style:
    """The trips of one kind of logger, in that kind's space."""

    space: StyleSpace
    rows: np.ndarray
    embedding: np.ndarray


@dataclass(frozen=True)
class Folder:
    seconds: np.ndarray
    cells: Ragged
    ends_m: np.ndarray  # (trips, 2, 3), NaN where the place is unknown
    week_hour: np.ndarray
    instant_s: np.ndarray  # (trips, 2), NaN where unknown
    styles: Sequence[Style]

    def __len__(self) -> int:
        return len(self.seconds)

    def take(self, rows: np.ndarray) -> "Folder":
        new_row = np.full(len(self), -1)
        new_row[rows] = np.arange(len(rows))
        styles = []
        for style in self.styles:
            kept = np.argsort(new_row[style.rows])[np.count_nonzero(new_row[style.rows] < 0) :]
            styles.append(Style(style.space, new_row[style.rows[kept]], style.embedding[kept]))
        columns = self.seconds[rows], self.cells.take(rows), self.ends_m[rows], self.week_hour[rows]
        return Folder(*columns, self.instant_s[rows], styles)

    def order(self) -> np.ndarray:
        """The rows with a start of their own first, by time, and then the rest by what they hold."""
        first_score = np.zeros(len(self))
        for style in self.styles:
            first_score[style.rows] = style.embedding[:, 0]
        ends_m = np.nan_to_num(self.ends_m).reshape(-1, 6).T
        return np.lexsort((*ends_m, self.week_hour, first_score, self.seconds, self._own_start_s))

    @cached_property
    def _own_start_s(self) -> np.ndarray:
        """Trips stamped with one time, as when a source gives only dates, have no known order."""
        _, kind, counts = np.unique(self.instant_s[:, 0], return_inverse=True, return_counts=True)
        return np.where(counts[kind] == 1, self.instant_s[:, 0], np.nan)

    @cached_property
    def timed(self) -> int:
        """Once the trips are in `order`, this many at the front are in order of time."""
        return int(np.isfinite(self._own_start_s).sum())

    @cached_property
    def located(self) -> np.ndarray:
        return np.isfinite(self.ends_m).all(axis=(1, 2))

    @cached_property
    def outing(self) -> np.ndarray:
        """For trips in `order`, a rising number that the trips of one outing share."""
        start_s, end_s = self._own_start_s, self.instant_s[:, 1]
        elsewhere = np.linalg.norm(self.ends_m[1:, 0] - self.ends_m[:-1, 1], axis=1) > OUTING_STOP_M
        begins = np.r_[True, ~(start_s[1:] - end_s[:-1] <= OUTING_STOP_S) | elsewhere]
        chain = np.cumsum(begins) - 1
        lasts_s = end_s[np.r_[begins[1:], True]] - start_s[begins]
        return np.cumsum(begins | (lasts_s > OUTING_S)[chain]) - 1

    def by_outing(self, values: np.ndarray, power: float) -> np.ndarray:
        """Each row of (trips, columns) becomes the sum over its outing, divided by the outing's size to this power."""
        sizes = np.bincount(self.outing)
        sums = np.add.reduceat(values, np.cumsum(sizes) - sizes, axis=0)
        return (sums / sizes[:, None].astype(values.dtype) ** power)[self.outing]
