"""What the car's own record of speed shows: how its driver speeds up, slows down and holds a speed."""

from collections.abc import Iterator

import numpy as np

from features.families.manoeuvres import manoeuvres
from features.families.summaries import Column, Series, States
from features.families.texture import phases, texture, under_way
from features.trips.signals import MOVING_MPS, Motion, positive

SPEED_BANDS_MPS = (0.5, 2, 4, 6, 8, 10, 12, 14, 17, 20, 25, 75)
WIDE_BANDS_MPS = (1.5, 5, 11, 18, 75)
EFFORT_EDGES_MPS2 = (-12, -1.5, -0.8, -0.4, -0.15, 0.15, 0.4, 0.8, 1.3)


def effort(m: Motion) -> Iterator[Column]:
    """How hard, at each speed."""
    pedal = m.smooth_acceleration_mps2
    by_speed = States.speed_bands(m.smooth_speed_mps, SPEED_BANDS_MPS)
    signed = Series("acceleration", "signed acceleration", "mps2", pedal, m.offsets)
    yield from signed.within(by_speed).quantiles(3, 25, 75, 97)
    yield from signed.within(States.speed_bands(m.smooth_speed_mps, WIDE_BANDS_MPS)).profile(EFFORT_EDGES_MPS2)
    for name, words, values in (("push", "acceleration", positive(pedal)), ("braking", "braking", positive(-pedal))):
        series = Series(name, words, "mps2", values, m.offsets)
        yield from series.within(by_speed).means()
        yield from series.quantiles(25, 50, 75, 90, 98)


def starts_and_stops(m: Motion) -> Iterator[Column]:
    speed = Series("speed", "speed", "mps", m.speed_mps, m.offsets)
    for kind in manoeuvres(m):
        yield from kind.course(speed, (1, 2, 3, 5, 8, 12))
    moving = Series("speed", "moving speed", "mps", m.speed_mps, m.offsets).where(m.speed_mps >= MOVING_MPS)
    yield from moving.quantiles(10, 25, 50, 75, 90, 98)
    yield from moving.profile([0.5, 1, 1.5, 2, 3, 4, 6])


def smoothness(m: Motion) -> Iterator[Column]:
    acceleration = Series("acceleration", "acceleration", "mps2", m.acceleration_mps2, m.offsets)
    yield from texture(acceleration, m)
    yield from acceleration.within(under_way(m)).persistence(1, 2, 3, 4, 6, 8, 12)

    by_speed, by_phase = States.speed_bands(m.smooth_speed_mps, WIDE_BANDS_MPS), phases(m)
    size = np.abs(m.jerk_mps3)
    for number, (phase, during) in enumerate(by_phase.labels, 1):
        jerk = Series(f"jerk_{phase}", f"jerk {during}", "mps3", size, m.offsets, by_speed)
        yield from jerk.where(by_phase.numbers == number).means()
    signed = Series("smooth_jerk", "sustained signed jerk", "mps3", m.smooth_jerk_mps3, m.offsets)
    yield from signed.within(by_phase).quantiles(3, 20, 50, 80, 97)
    yield from signed.within(under_way(m)).persistence(1, 2, 3, 4, 6)
