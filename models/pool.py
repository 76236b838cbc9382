"""A pool: a sample of a region's trips, and what was learned from the fleet to prepare any others as they were."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from features.trips.parts import PART_S, part_features
from features.trips.ragged import Ragged
from features.trips.tripset import TripSet
from models.people import StyleSpace
from models.ranks import Ranks, normal_scores
from models.scorers import scorer_named

Lessons = Mapping[str, Sequence[Any]]  # by scorer: what it learned from the whole fleet

FEW_TRIPS, LONG_S = 20, 3 * PART_S


@dataclass(frozen=True)
class LoggerSpace:
    """The directions in which the styles of people with one kind of logger differ."""

    loggers: dict[str, float]
    space: StyleSpace


@dataclass(frozen=True)
class Pool:
    trips: TripSet
    ranks: dict[str, Ranks]  # by channel
    spaces: list[LoggerSpace]
    lessons: Lessons

    def prepared(self, trips: TripSet, *, new: bool = False) -> TripSet:
        """`new` trips can be scored, but not fitted to."""
        return styled(with_lessons(trips, self.lessons, new=new), self.ranks, in_parts=bool(self.trips.part_style))


def styled(trips: TripSet, ranks: Mapping[str, Ranks], *, in_parts: bool) -> TripSet:
    style = {name: normal_scores(table, ranks[name]) for name, table in trips.features.items() if name in ranks}
    parts = part_features(trips) if in_parts and len(trips) else {}
    part_style = {n: Ragged(normal_scores(p.values, ranks[n]), p.offsets) for n, p in parts.items() if n in ranks}
    return replace(trips, style=style, part_style=part_style)


def with_lessons(trips: TripSet, lessons: Lessons, *, new: bool = False) -> TripSet:
    prepared = {name: scorer_named(name).prepare(trips, learned, new=new) for name, learned in lessons.items()}
    return replace(trips, prepared=prepared)


def few_and_long(seconds: np.ndarray) -> bool:
    """Whether a folder with trips this long is better learned from their parts."""
    return bool(0 < len(seconds) < FEW_TRIPS and seconds.mean() >= LONG_S)
