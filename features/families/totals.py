"""How long, how far and how often stopped."""

from collections.abc import Iterator

import numpy as np

from features.families.reductions import ratio, total
from features.families.summaries import Column, column
from features.trips.signals import MOVING_MPS, Signals, shifted

HARD_MPS2 = 3.0  # the usual telematics threshold for a harsh event


def totals(s: Signals) -> Iterator[Column]:
    seconds = np.diff(s.offsets)
    # A jump out and back adds no distance: each of its steps counts as the last sound step before it.
    last_sound = np.maximum.accumulate(np.where(s.hyperjump, 0, np.arange(len(s.step_m))))
    distance = total(s.step_m[last_sound], s.offsets)
    displacement = np.zeros(len(seconds))
    first, end = s.offsets[:-1][seconds > 0], s.offsets[1:][seconds > 0]
    displacement[seconds > 0] = np.hypot(*(s.xy_m[end - 1] - s.xy_m[first]).T)
    moving, stopped = total(s.speed_mps >= MOVING_MPS, s.offsets), total(s.speed_mps < MOVING_MPS, s.offsets)
    stops = total((s.speed_mps < MOVING_MPS) & (shifted(s.speed_mps, 1) >= MOVING_MPS), s.offsets)

    yield column("duration", "s", "duration, gaps included", np.maximum(seconds - 1, 0))
    yield column("distance", "m", "distance driven", distance)
    yield column("displacement", "m", "straight-line distance from start to end", displacement)
    yield column("directness", "", "displacement over distance", ratio(displacement, distance))
    yield column("moving", "s", "time seen moving", moving)
    yield column("stopped", "s", "time seen stopped", stopped)
    yield column("stopped_share", "", "share of the time spent stopped", ratio(stopped, moving + stopped))
    yield column("stops", "", "number of stops", stops)
    yield column("mean_stop", "s", "stopped time for each stop", ratio(stopped, stops))
    yield column("hyperjumps", "", "number of GPS jumps filtered out", total(s.hyperjump, s.offsets))
    for name, words, count in (
        ("stops", "stops", stops),
        ("hard_acceleration_s", "seconds of hard acceleration", total(s.acceleration_mps2 > HARD_MPS2, s.offsets)),
        ("hard_braking_s", "seconds of hard braking", total(s.acceleration_mps2 < -HARD_MPS2, s.offsets)),
        ("cornering_s", "seconds of cornering above 1 m/s²", total(s.centripetal_mps2 > 1, s.offsets)),
    ):
        yield column(f"{name}_per_km", "", f"{words} per km", ratio(count, distance / 1000))
