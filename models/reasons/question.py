"""What a scorer is asked to explain, and what it answers."""

from dataclasses import dataclass
from functools import cached_property
from typing import Literal

import numpy as np

from features.trips.tripset import TripSet
from models.assessment import Assessor
from models.evidence import Evidence, column_name, column_of
from models.reasons.habits import Habit, habits_of

Side = Literal["against", "for", "neither"]  # the named driver
USUAL_PERCENTILES = (10, 90)  # the span that is quoted of the usual trips
FEWEST_USUAL = 8  # with fewer usual trips, a span of them says nothing


@dataclass(frozen=True)
class Reason:
    side: Side
    text: str  # a whole sentence


@dataclass(frozen=True)
class Topic:
    """One thing that a scorer looks at, such as the hour."""

    name: str
    columns: tuple[str, ...]  # the scorer's that measure it
    reasons: dict[int, list[Reason]]  # by row of the trips


@dataclass(frozen=True)
class Question:
    """One folder. All but `probes` count the rows of `trips`."""

    trips: TripSet
    evidence: Evidence
    probes: Evidence  # other drivers' trips, scored as the folder's were
    drive: np.ndarray  # equal for copies of one drive
    usual: np.ndarray  # rows: distinct drives that pass for the named driver's
    asked: np.ndarray  # rows to explain
    closely: np.ndarray  # those of them that are worth refitting a model for
    assessor: Assessor  # of the whole folder

    @cached_property
    def habits(self) -> list[Habit]:
        return habits_of(self.trips)

    def column(self, scorer: str, name: str) -> np.ndarray:
        return column_of(self.evidence, column_name(scorer, name), len(self.trips))

    def columns(self, scorer: str) -> list[str]:
        start = column_name(scorer, "")
        return [name.removeprefix(start) for name in self.evidence if name.startswith(start)]


def usual_span(values: np.ndarray) -> tuple[float, float]:
    """NaN if too few are known."""
    known = np.sort(values[np.isfinite(values)])
    if len(known) < FEWEST_USUAL:
        return np.nan, np.nan
    low, high = (float(known[round((len(known) - 1) * percent / 100)]) for percent in USUAL_PERCENTILES)
    return low, high


def listed(words: list[str]) -> str:
    return " and ".join(filter(None, [", ".join(words[:-1]), *words[-1:]]))
