"""How driving unfolds in time: persistence on the pedals, pulling away, stopping, and a trip's two ends."""

from collections.abc import Iterator

import numpy as np

from features.families.manoeuvres import manoeuvres
from features.families.summaries import Column, Series
from features.trips.signals import MOVING_MPS, Signals, shifted

END_S = 60  # the longest stretch that is looked at, at either end of a trip


def rhythm(s: Signals) -> Iterator[Column]:
    pedal = Series("acceleration", "acceleration", "mps2", s.acceleration_mps2, s.offsets)
    yield from pedal.where(s.speed_mps > 3).persistence(1, 2, 3, 4, 6, 8, 12, 20)

    for kind in manoeuvres(s):
        yield from kind.course(Series("speed", "speed", "mps", s.speed_mps, s.offsets), (1, 2, 3, 5, 8, 12))

    at_rest = (s.speed_mps < MOVING_MPS) & (shifted(s.speed_mps, 2) < MOVING_MPS)
    at_rest[s.offsets[:-1][np.diff(s.offsets) > 1] + 1] = False  # two seconds before is another trip
    jitter = Series("jitter", "drift at rest", "mps", s.speed_mps, s.offsets).where(at_rest)
    yield from jitter.means()
    yield from jitter.profile([0, 0.01, 0.12, 0.25])

    offsets = np.r_[0, np.minimum(np.diff(s.offsets), END_S + 1).cumsum()]
    clock = np.arange(offsets[-1]) - np.repeat(offsets[:-1], np.diff(offsets))
    for end, origin, way in (("first", s.offsets[:-1], 1), ("last", s.offsets[1:] - 1, -1)):
        seconds = np.repeat(origin, np.diff(offsets)) + way * clock
        speed = Series("speed", "speed", "mps", s.speed_mps[seconds], offsets)
        for span in (5, 20, END_S):
            yield from speed.where(clock <= span, f"{end}_{span}s", f"in the {end} {span} s").means()
        turn = Series("turn", "turn in a second", "deg", np.degrees(np.abs(s.turn_rad[seconds])), offsets)
        yield from turn.where(clock <= 30, f"{end}_30s", f"in the {end} 30 s").means()
