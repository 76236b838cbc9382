"""What the car's own record of speed shows: how its driver speeds up, slows down and holds a speed."""

from collections.abc import Iterator

import numpy as np

from features.families.manoeuvres import manoeuvres
from features.families.summaries import Column, Series, States
from features.trips.signals import MOVING_MPS, Motion, positive

SPEED_BANDS_MPS = (0.5, 2, 4, 6, 8, 10, 12, 14, 17, 20, 25, 75)
WIDE_BANDS_MPS = (0.5, 4, 9, 15, 22, 75)
PUSHING_MPS2 = 0.3  # less either way is holding a speed, or coasting


def phases(m: Motion) -> States:
    pedal, moving = m.smooth_acceleration_mps2, m.speed_mps >= MOVING_MPS
    return States.of(
        ("accelerating", "while accelerating", moving & (pedal > PUSHING_MPS2)),
        ("steady", "at a steady speed", moving & (np.abs(pedal) <= PUSHING_MPS2)),
        ("braking", "while braking", moving & (pedal < -PUSHING_MPS2)),
    )


def pedals(m: Motion) -> Iterator[Column]:
    pedal = m.smooth_acceleration_mps2
    by_speed = States.speed_bands(m.smooth_speed_mps, SPEED_BANDS_MPS)
    signed = Series("acceleration", "signed acceleration", "mps2", pedal, m.offsets)
    yield from signed.within(by_speed).quantiles(3, 20, 50, 80, 97)
    for name, words, values in (("push", "acceleration", positive(pedal)), ("braking", "braking", positive(-pedal))):
        series = Series(name, words, "mps2", values, m.offsets)
        yield from series.within(by_speed).means()
        yield from series.quantiles(25, 50, 75, 90, 98)


def smoothness(m: Motion) -> Iterator[Column]:
    by_speed, by_phase = States.speed_bands(m.smooth_speed_mps, WIDE_BANDS_MPS), phases(m)
    for name, words, values in (("jerk", "jerk", m.jerk_mps3), ("smooth_jerk", "sustained jerk", m.smooth_jerk_mps3)):
        size = Series(name, words, "mps3", np.abs(values), m.offsets)
        for i, (phase, during) in enumerate(by_phase.labels, 1):
            series = Series(f"{name}_{phase}", f"{words} {during}", "mps3", size.values, m.offsets, by_speed)
            yield from series.where(by_phase.numbers == i).means()
    signed = Series("signed_jerk", "sustained signed jerk", "mps3", m.smooth_jerk_mps3, m.offsets)
    yield from signed.within(by_phase).quantiles(3, 20, 50, 80, 97)

    pedal = np.where(m.speed_mps > 3, m.acceleration_mps2, np.nan)
    yield from Series("acceleration", "acceleration", "mps2", pedal, m.offsets).persistence(1, 2, 3, 4, 6, 8, 12, 20)
    jerk = np.where(m.speed_mps > 3, m.smooth_jerk_mps3, np.nan)
    yield from Series("smooth_jerk", "sustained jerk", "mps3", jerk, m.offsets).persistence(1, 2, 3, 4, 6)


def starts_and_stops(m: Motion) -> Iterator[Column]:
    for kind in manoeuvres(m):
        yield from kind.course(Series("speed", "speed", "mps", m.speed_mps, m.offsets), (1, 2, 3, 5, 8, 12))
        pedal = Series("acceleration", "signed acceleration", "mps2", m.acceleration_mps2, m.offsets)
        yield from kind.course(pedal, (1, 2, 3, 4, 6))
    speed = Series("speed", "moving speed", "mps", m.speed_mps, m.offsets).where(m.speed_mps >= MOVING_MPS)
    yield from speed.quantiles(10, 25, 50, 75, 90, 98)
    yield from speed.profile([0.5, 1, 1.5, 2, 3, 4, 6])
