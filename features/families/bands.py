"""Like against like: pedals and cornering at a given speed, and speed through a given bend."""

from collections.abc import Iterator
from itertools import pairwise

import numpy as np

from features.families.summaries import Column, Series, States
from features.trips.signals import Signals, positive

SPEED_BANDS_MPS = (0.5, 3, 6, 10, 14, 19, 25, 75)
RADIUS_BANDS_M = (5, 15, 30, 60, 150, 400)


def bands(s: Signals) -> Iterator[Column]:
    pedal = s.smooth_acceleration_mps2
    by_speed = States.speed_bands(s.smooth_speed_mps, SPEED_BANDS_MPS)
    for name, words, unit, values, percents in (
        ("acceleration", "signed acceleration", "mps2", s.acceleration_mps2, (3, 15, 50, 85, 97)),
        ("smooth_acceleration", "sustained acceleration", "mps2", positive(pedal), (50, 90)),
        ("smooth_deceleration", "sustained braking", "mps2", positive(-pedal), (50, 90)),
        ("centripetal", "cornering force", "mps2", s.smooth_centripetal_mps2, (25, 60, 95)),
        ("jerk", "jerk", "mps3", np.abs(s.jerk_mps3), (20, 50, 90)),
        ("smooth_jerk", "sustained signed jerk", "mps3", s.smooth_jerk_mps3, (10, 90)),
        ("side_jerk", "sideways jerk", "mps3", np.abs(s.side_jerk_mps3), (25, 75)),
    ):
        yield from Series(name, words, unit, values, s.offsets, by_speed).quantiles(*percents)

    speed = Series("speed", "speed", "mps", s.smooth_speed_mps, s.offsets)
    acceleration = Series("acceleration", "signed acceleration", "mps2", pedal, s.offsets)
    for tight, wide in pairwise(RADIUS_BANDS_M):
        inside = (s.curvature_pm <= 1 / tight) & (s.curvature_pm > 1 / wide)
        label = f"radius_{tight}_to_{wide}", f"in bends of radius {tight} to {wide} m"
        yield from speed.where(inside, *label).quantiles(50, 90)
        yield from acceleration.where(inside, *label).means()
