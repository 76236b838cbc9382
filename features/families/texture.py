"""The fine grain of a signal: how much, how often and how abruptly it moves, from one second to several.

Traffic decides when a driver speeds up or brakes. How the foot moves meanwhile is the driver's own, and every second
of a trip shows it, so these settle on a shorter trip than any other features do.
"""

from collections.abc import Iterator
from itertools import combinations

import numpy as np

from features.families.reductions import ratio
from features.families.summaries import Column, Series, States, column
from features.trips.signals import Motion, shifted

UNDER_WAY_MPS = 1.5  # slower is creeping
PUSHING_MPS2 = 0.3  # less either way is holding a speed, or coasting
SCALES_S = (1, 2, 4)
LEAST_MOVE = 0.1  # in standard deviations of the signal over the trip; a smaller change is not a move


def under_way(m: Motion) -> States:
    return States.of(("", "", m.smooth_speed_mps > UNDER_WAY_MPS))


def phases(m: Motion) -> States:
    pedal, moving = m.smooth_acceleration_mps2, m.smooth_speed_mps > UNDER_WAY_MPS
    return States.of(
        ("accelerating", "while accelerating", moving & (pedal > PUSHING_MPS2)),
        ("steady", "at a steady speed", moving & (np.abs(pedal) <= PUSHING_MPS2)),
        ("braking", "while braking", moving & (pedal < -PUSHING_MPS2)),
    )


def texture(signal: Series, m: Motion) -> Iterator[Column]:
    whole, by_phase = under_way(m), phases(m)
    yield from _ripples(signal, whole, by_phase)
    yield from _moves(signal, whole, by_phase)
    yield from _turning_points(signal, whole)


def _ripples(signal: Series, whole: States, by_phase: States) -> Iterator[Column]:
    """What each of a cascade of ever wider averages takes out of the signal."""
    values, sizes = signal.values, {}
    for scale_s in SCALES_S:
        average = (shifted(values, scale_s) + 2 * values + shifted(values, -scale_s)) / 4
        ripple = signal.derived(f"ripple_{scale_s}s", f"ripple over {scale_s} s in {{}}", np.abs(values - average))
        (sizes[scale_s],) = ripple.within(whole).means()
        yield sizes[scale_s]
        yield from ripple.within(by_phase).means()
        values = average
    for fine_s, coarse_s in combinations(SCALES_S, 2):
        meaning = f"ripple in {signal.words} over {fine_s} s against that over {coarse_s} s"
        balance = ratio(sizes[fine_s].values, sizes[coarse_s].values)
        yield column(f"{signal.name}_ripple_{fine_s}s_to_{coarse_s}s", "", meaning, balance)


def _moves(signal: Series, whole: States, by_phase: States) -> Iterator[Column]:
    change = signal.values - shifted(signal.values, 1)
    before, size = shifted(change, 1), np.abs(change)
    (deviation,) = signal.deviations()
    least = LEAST_MOVE * np.repeat(deviation.values, np.diff(signal.offsets))
    moved = size > least
    for states in (whole, by_phase):
        movement = signal.derived("change", "change of {} in a second", size).within(states)
        yield from movement.means()
        yield from movement.evenness()
        yield from signal.derived("jolt", "jolts in {}", np.abs(change - before)).within(states).evenness()
        yield from movement.share(moved, "moves", "share of seconds with a clear {}")
        yield from movement.where(moved).share(change > 0, "rises", "share of rises in clear {}")
        yield from movement.where(moved).share(change * before < 0, "reversals", "share of reversals in clear {}")
    for name, signed in (("rise", change), ("fall", -change)):
        step = signal.derived(name, f"{name} of {{}} in a second", signed)
        yield from step.within(whole).where(signed > least).quantiles(25, 50, 75, 90)
    yield from signal.derived("change", "change of {}", change).within(whole).persistence(1, 2, 3)
    yield from signal.derived("change", "change of {}", change).within(by_phase).persistence(1, 2, 3)


def _turning_points(signal: Series, whole: States) -> Iterator[Column]:
    arriving, leaving = (signal.values - shifted(signal.values, lag) for lag in (1, -1))
    sharpness = signal.derived("sharpness", "sharpness of {}", np.abs(arriving + leaving)).within(whole)
    for name, turns in (("peaks", (arriving > 0) & (leaving >= 0)), ("dips", (arriving < 0) & (leaving <= 0))):
        at_turns = States.of((f"at_{name}", f"at its {name}", turns & (whole.numbers > 0)))
        yield from signal.within(whole).share(turns, name, f"{name} of {{}} a second")
        yield from signal.within(at_turns).means()
        yield from sharpness.within(at_turns).means()
