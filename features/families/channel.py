"""Any recorded channel, whatever it measures and in whatever unit, set against what the car was doing."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from features.families.manoeuvres import manoeuvres
from features.families.reductions import ratio, sums_of_products
from features.families.summaries import Column, Series, States, column
from features.families.texture import phases, texture, under_way
from features.trips.signals import MOVING_MPS, Motion, shifted

SPEED_BANDS_MPS = (0.5, 3, 7, 12, 20, 75)


@dataclass(frozen=True)
class Channel:
    level: Series  # second by second with `motion`
    motion: Motion


def levels(c: Channel) -> Iterator[Column]:
    m = c.motion
    movement = c.level.derived(
        "change", "change of {} in a second", np.abs(c.level.values - shifted(c.level.values, 1))
    )
    yield from c.level.within(under_way(m)).quantiles(3, 25, 50, 75, 97)
    by_speed = States.speed_bands(m.smooth_speed_mps, SPEED_BANDS_MPS)
    at_rest = States.of(("at_rest", "at rest", m.speed_mps < MOVING_MPS))
    for states in (by_speed, phases(m), at_rest):
        level = c.level.within(states)
        yield from level.means()
        yield from level.deviations()
        yield from level.quantiles(10, 90)
    for states in (by_speed, at_rest):
        yield from movement.within(states).means()
    for kind in manoeuvres(m):
        yield from kind.course(c.level, (1, 2, 4, 7))


def handling(c: Channel) -> Iterator[Column]:
    m, values, words = c.motion, c.level.values, c.level.words
    yield from texture(c.level, m)
    change = values - shifted(values, 1)
    for name, meaning, first, then, lags_s in (
        ("acceleration_correlation", f"{words} with acceleration", values, m.acceleration_mps2, (0, 1, 2, 4)),
        ("jerk_correlation", f"change of {words} with jerk", change, m.jerk_mps3, (0, 1, 2)),
        ("level_autocorrelation", f"{words} with itself", values, values, (1, 2, 4, 8)),
    ):
        for lag_s in lags_s:
            agreement = _correlation(then, first, m.offsets, lag_s)
            yield column(f"{name}_{lag_s}", "", f"correlation of {meaning} {lag_s} s later", agreement)


def _correlation(a: np.ndarray, b: np.ndarray, offsets: np.ndarray, lag_s: int) -> np.ndarray:
    """Each trip's correlation of `a` with `b` `lag_s` before."""
    count, sum_a, sum_b, sum_aa, sum_bb, sum_ab = sums_of_products(a, b, offsets, lag_s)
    spreads = np.maximum(count * sum_aa - sum_a**2, 0) * np.maximum(count * sum_bb - sum_b**2, 0)
    return ratio(count * sum_ab - sum_a * sum_b, np.sqrt(spreads))
