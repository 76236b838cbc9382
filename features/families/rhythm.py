"""How driving unfolds in time: persistence on the pedals, pulling away, stopping, and a trip's two ends."""

from collections.abc import Iterator

import numpy as np

from features.families.summaries import Column, Series, column, mean, ratio
from features.trips.ragged import Ragged
from features.trips.signals import MOVING_MPS, Signals, shifted

ROLLING_MPS = 1.0
UNDER_WAY_MPS = 4.0  # a start that never gets this fast is a creep in a queue
MANOEUVRE_S = 8


def rhythm(s: Signals) -> Iterator[Column]:
    since_start, until_end = Ragged(s.speed_mps, s.offsets).distances_to_ends()

    def earlier(values: np.ndarray, lag: int) -> np.ndarray:
        return np.where((since_start >= lag) & (until_end >= -lag), shifted(values, lag), np.nan)

    pedal = np.where(s.speed_mps > 3, s.acceleration_mps2, np.nan)
    for lag in (1, 2, 3, 4, 6, 8, 12, 20):
        before = earlier(pedal, lag)
        agreement = ratio(mean(pedal * before, s.offsets), mean((pedal**2 + before**2) / 2, s.offsets))
        yield column(
            f"acceleration_autocorrelation_{lag}", "", f"autocorrelation of acceleration at {lag} s", agreement
        )

    rolling = s.speed_mps >= ROLLING_MPS
    for name, words, way in (("after_start", "after pulling away", 1), ("before_stop", "before stopping", -1)):
        event = rolling & (earlier(s.speed_mps, way) < ROLLING_MPS)
        event &= earlier(s.speed_mps, -way * MANOEUVRE_S) > UNDER_WAY_MPS
        for lag in (0, 1, 2, 4, 7, 11):
            speed = Series("speed", "speed", "mps", earlier(s.speed_mps, -way * lag), s.offsets)
            yield speed.where(event, f"{lag + 1}s_{name}", f"{lag + 1} s {words}").mean()

    at_rest = (s.speed_mps < MOVING_MPS) & (earlier(s.speed_mps, 2) < MOVING_MPS)
    jitter = Series("jitter", "drift at rest", "mps", s.speed_mps, s.offsets).where(at_rest)
    yield jitter.mean()
    yield from jitter.profile([0, 0.01, 0.12, 0.25])

    speed = Series("speed", "speed", "mps", s.speed_mps, s.offsets)
    turn = Series("turn", "turn in a second", "deg", np.degrees(np.abs(s.turn_rad)), s.offsets)
    for end, clock in (("first", since_start), ("last", until_end)):
        for span in (5, 20, 60):
            yield speed.where(clock <= span, f"{end}_{span}s", f"in the {end} {span} s").mean()
        yield turn.where(clock <= 30, f"{end}_30s", f"in the {end} 30 s").mean()
