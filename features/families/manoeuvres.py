"""Pulling away and stopping, the two manoeuvres that every trip repeats."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from features.families.summaries import Column, Series
from features.trips.signals import Motion

ROLLING_MPS = 1.0
UNDER_WAY_MPS = 4.0  # a start that never gets this fast is a creep in a queue
MANOEUVRE_S = 8


@dataclass(frozen=True)
class Manoeuvres:
    name: str
    words: str
    way: int  # 1 where time is counted on from rest, -1 where it is counted back
    seconds: np.ndarray  # where each rolls next to its rest

    def course(self, series: Series, times_s: Sequence[int]) -> Iterator[Column]:
        """The series' mean at these times from rest."""
        bounds = np.searchsorted(self.seconds, series.offsets)
        for time_s in times_s:
            values = later(series.values, series.offsets, self.seconds, self.way * (time_s - 1))
            name, words = f"{series.name}_{time_s}s_{self.name}", f"{series.words} {time_s} s {self.words}"
            yield from replace(series, name=name, words=words, values=values, offsets=bounds).means()


def manoeuvres(m: Motion) -> Iterator[Manoeuvres]:
    rolling = m.speed_mps >= ROLLING_MPS
    for name, words, way in (("after_start", "after pulling away", 1), ("before_stop", "before stopping", -1)):
        seconds = np.flatnonzero(rolling & ~np.roll(rolling, way))
        from_rest = later(m.speed_mps, m.offsets, seconds, -way) < ROLLING_MPS
        under_way = later(m.speed_mps, m.offsets, seconds, way * MANOEUVRE_S) > UNDER_WAY_MPS
        yield Manoeuvres(name, words, way, seconds[from_rest & under_way])


def later(values: np.ndarray, offsets: np.ndarray, seconds: np.ndarray, lag_s: int) -> np.ndarray:
    """The values `lag_s` after these seconds; NaN where that is outside the trip."""
    trip, wanted = np.searchsorted(offsets, seconds, "right") - 1, seconds + lag_s
    inside = (wanted >= offsets[trip]) & (wanted < offsets[trip + 1])
    return np.where(inside, values.take(wanted, mode="clip"), np.nan)
