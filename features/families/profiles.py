"""Histograms and statistics of each signal over the whole trip."""

from collections.abc import Iterator

import numpy as np

from features.families.reductions import highest
from features.families.summaries import Column, Series, column
from features.trips.signals import MOVING_MPS, Signals

PEDAL_EDGES_MPS2 = np.r_[0:1:0.1, 1:2:0.25, 2, 2.5, 3]
CRUISING_MPS2 = 0.2


def profiles(s: Signals) -> Iterator[Column]:
    moving = s.speed_mps >= MOVING_MPS
    pedal = s.acceleration_mps2
    for name, words, unit, values, keep, edges in (
        ("speed", "moving speed", "mps", s.speed_mps, moving, np.r_[0.5, 2:37]),
        ("acceleration", "acceleration", "mps2", pedal, pedal > 0, PEDAL_EDGES_MPS2),
        ("deceleration", "braking", "mps2", -pedal, pedal < 0, PEDAL_EDGES_MPS2),
        ("jerk", "jerk", "mps3", np.abs(s.jerk_mps3), moving, [0, 0.05, 0.1, 0.2, 0.3, 0.5, 0.75, 1, 1.5, 2, 3]),
        ("turn", "turn in a second", "deg", np.degrees(np.abs(s.turn_rad)), moving, [0, 0.5, 1, 2, 5, 10, 20, 30, 60]),
        ("centripetal", "cornering force", "mps2", s.centripetal_mps2, moving, np.r_[0, 0.05, PEDAL_EDGES_MPS2[1:]]),
        ("cross", "cross product of successive steps", "m2ps2", s.cross_m2ps2, moving, [0, 1, 2, 5, 10, 20, 30, 40]),
    ):
        series = Series(name, words, unit, values, s.offsets).where(keep)
        yield from series.means()
        yield from series.deviations()
        yield from series.quantiles(10, 25, 50, 75, 90, 97)
        yield column(f"max_{name}", unit, f"highest {words}", highest(values * keep, s.offsets))  # 0 if it never did
        yield from series.profile(edges)

    yield from (
        Series("signed_jerk", "signed jerk", "mps3", s.jerk_mps3, s.offsets).where(moving).quantiles(5, 25, 75, 95)
    )
    cruising = Series("cruising_speed", "cruising speed", "mps", s.smooth_speed_mps, s.offsets)
    cruising = cruising.where((np.abs(s.smooth_acceleration_mps2) < CRUISING_MPS2) & (s.smooth_speed_mps > 5))
    yield from cruising.quantiles(25, 50, 90)
    yield from cruising.profile(np.r_[5:36:2])
