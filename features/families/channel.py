"""Any recorded channel, whatever it measures and in whatever unit, set against what the car was doing."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from features.families.manoeuvres import manoeuvres
from features.families.pedals import phases
from features.families.reductions import ratio, sums_of_products
from features.families.summaries import Column, Series, States, column
from features.trips.signals import MOVING_MPS, Motion, shifted

SPEED_BANDS_MPS = (0.5, 3, 7, 12, 20, 75)


@dataclass(frozen=True)
class Channel:
    name: str
    values: np.ndarray  # second by second with `motion`
    motion: Motion

    def series(self, name: str, words: str, values: np.ndarray) -> Series:
        """`words` has a place for the channel's name."""
        return Series(name, words.format(self.name), "", values, self.motion.offsets)


def levels_and_changes(c: Channel) -> Iterator[Column]:
    m = c.motion
    change = c.values - shifted(c.values, 1)
    level = c.series("level", "{}", c.values)
    movement = c.series("movement", "movement of {} in a second", np.abs(change))
    jolt = c.series("jolt", "unevenness of {}", np.abs(change - shifted(change, 1)))
    signed = c.series("change", "signed change of {} in a second", change)
    moving, at_rest = m.speed_mps >= MOVING_MPS, m.speed_mps < MOVING_MPS
    yield from level.where(moving).quantiles(3, 25, 50, 75, 97)
    yield from signed.where(moving).quantiles(2, 10, 25, 75, 90, 98)
    rest = States.of(("at_rest", "at rest", at_rest))
    for states in (States.speed_bands(m.smooth_speed_mps, SPEED_BANDS_MPS), phases(m), rest):
        levels = level.within(states)
        yield from levels.means()
        yield from levels.deviations()
        yield from levels.quantiles(10, 90)
        yield from movement.within(states).means()
        yield from jolt.within(states).means()
    yield from signed.persistence(1, 2, 3, 5)


def timing(c: Channel) -> Iterator[Column]:
    m = c.motion
    for lag_s in (0, 1, 2, 4):
        agreement = correlation(m.acceleration_mps2, c.values, m.offsets, lag_s)
        meaning = f"correlation of {c.name} with acceleration {lag_s} s later"
        yield column(f"acceleration_correlation_{lag_s}", "", meaning, agreement)
    for lag_s in (1, 2, 4, 8):
        agreement = correlation(c.values, c.values, m.offsets, lag_s)
        yield column(f"level_autocorrelation_{lag_s}", "", f"autocorrelation of {c.name} at {lag_s} s", agreement)
    for kind in manoeuvres(m):
        yield from kind.course(c.series("level", "{}", c.values), (1, 2, 4, 7))


def correlation(a: np.ndarray, b: np.ndarray, offsets: np.ndarray, lag_s: int) -> np.ndarray:
    """Each trip's correlation of `a` with `b` `lag_s` before."""
    count, sum_a, sum_b, sum_aa, sum_bb, sum_ab = sums_of_products(a, b, offsets, lag_s)
    spreads = np.maximum(count * sum_aa - sum_a**2, 0) * np.maximum(count * sum_bb - sum_b**2, 0)
    return ratio(count * sum_ab - sum_a * sum_b, np.sqrt(spreads))
