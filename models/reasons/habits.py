"""Habits of driving that can be said in a sentence.

The models' own features are too fine to quote: second by second, GPS jitter passes for acceleration, and a slow logger
for short stops. These are taken over several seconds, in which both wash out.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from features.families.reductions import sort_by_state, total
from features.paper.urban import KMH_PER_MPS
from features.trips.driving import driving_signals
from features.trips.signals import Signals, shifted
from features.trips.trip import POSITION, SPEED
from features.trips.tripset import TripSet

SPAN_S = 5  # speeds are averaged over this long, and compared this far apart. No habit is read from a slower logger
FEWEST_S = 20  # of a state, for a figure about it
MOVING_KMH, CRUISING_KMH, CHANGING_KMH = 5.0, 30.0, 5.0
CORNER_RAD = np.pi / 4  # turned within the span
FIRM = 0.9  # the quantile that stands for a trip's firmer moments, clear of the odd glitch
FROM_REST_S = 8
FEWEST_MANOEUVRES = 2


@dataclass(frozen=True)
class Habit:
    name: str
    measure: str  # what the figure is, to follow "its" or to head a row
    unit: str
    less: str  # opens a sentence about a low figure
    more: str
    features: str  # a pattern for the models' features that it stands for
    values: np.ndarray  # for each trip, or NaN
    channel: np.ndarray  # for each trip, the one that it was read from
    logger: np.ndarray  # and a number that is equal where that was logged alike

    @property
    def smallest_step(self) -> float:
        """That is worth remarking on. Nothing is known of a channel's unit."""
        return 1.5 if self.unit else 0.0


def habits_of(trips: TripSet) -> list[Habit]:
    s = driving_signals(trips)
    speed_kmh = steady_speed_kmh(trips, s)
    gain_kmh = shifted(speed_kmh, -(SPAN_S // 2 + 1)) - shifted(speed_kmh, SPAN_S // 2)
    gain_kmh[np.isnan(speed_kmh)] = np.nan  # the two could lie in different trips
    habits = [*_of_speed(trips, s, speed_kmh, gain_kmh)]
    for channel in sorted(trips.recorded.keys() - {SPEED}):
        habits += _of_channel(trips, channel, s.offsets, speed_kmh, gain_kmh)
    return [habit for habit in habits if np.isfinite(habit.values).any()]


def steady_speed_kmh(trips: TripSet, s: Signals) -> np.ndarray:
    """For each second, the mean around it. Steps are added as arrows, so that jitter cancels."""
    recorded = np.repeat(has_recorded_speed(trips), np.diff(s.offsets))
    return np.where(recorded, _averaged(s.speed_mps), np.abs(_averaged(s.velocity_mps))) * KMH_PER_MPS


def has_recorded_speed(trips: TripSet) -> np.ndarray:
    return trips.recorded[SPEED].lengths > 0 if SPEED in trips.recorded else np.zeros(len(trips), bool)


def _of_speed(trips: TripSet, s: Signals, speed_kmh: np.ndarray, gain_kmh: np.ndarray) -> Iterator[Habit]:
    recorded = has_recorded_speed(trips)
    logger = np.where(recorded, -1 - _logger(trips, SPEED), _logger(trips, POSITION))
    channel, heading = np.where(recorded, SPEED, POSITION), _averaged(s.velocity_mps)
    turn_rad = np.abs(np.angle(shifted(heading, -3) * shifted(heading, 2).conj()))
    moving = speed_kmh >= MOVING_KMH
    under_way = moving & (shifted(speed_kmh, -3) >= MOVING_KMH) & (shifted(speed_kmh, 2) >= MOVING_KMH)

    def figure(values: np.ndarray, where: np.ndarray, level: float = 0.5, fewest: int = FEWEST_S) -> np.ndarray:
        return np.where(np.isnan(logger), np.nan, _quantile(values, where, s.offsets, level, fewest))

    def from_rest(way: int) -> np.ndarray:
        """The speed some seconds after pulling away or, for -1, before stopping."""
        edge = moving & (shifted(speed_kmh, way) < MOVING_KMH) & (shifted(speed_kmh, -way * 4) >= MOVING_KMH)
        then_kmh = shifted(speed_kmh, -way * FROM_REST_S)
        return figure(then_kmh, edge & (then_kmh >= MOVING_KMH), fewest=FEWEST_MANOEUVRES)

    def habit(name: str, measure: str, less: str, more: str, features: str, values: np.ndarray) -> Habit:
        return Habit(name, measure, "km/h", less, more, features, values, channel, logger)

    yield habit(
        "braking",
        f"loss of speed in {SPAN_S} s of firm braking",
        "Brakes more gently",
        "Brakes harder",
        "deceleration|braking|p3_acceleration",
        figure(-gain_kmh, gain_kmh <= -CHANGING_KMH, FIRM),
    )
    yield habit(
        "acceleration",
        f"gain of speed in {SPAN_S} s of firm acceleration",
        "Speeds up more gently",
        "Speeds up harder",
        "(?<!p3_)acceleration|push",
        figure(gain_kmh, gain_kmh >= CHANGING_KMH, FIRM),
    )
    yield habit(
        "pulling away",
        f"speed {FROM_REST_S} s after pulling away",
        "Pulls away more slowly",
        "Pulls away faster",
        "after_start",
        from_rest(1),
    )
    yield habit(
        "stopping",
        f"speed {FROM_REST_S} s before a stop",
        "Comes up to stops more slowly",
        "Comes up to stops faster",
        "before_stop",
        from_rest(-1),
    )
    yield habit(
        "cornering",
        "speed through corners",
        "Corners more slowly",
        "Corners faster",
        "radius|centripetal|cross|cornering|turn",
        figure(speed_kmh, under_way & (turn_rad >= CORNER_RAD), fewest=FEWEST_S // 2),
    )
    yield habit(
        "steadiness",
        f"typical change of speed in {SPAN_S} s of cruising",
        "Holds a steadier speed",
        "Holds a less steady speed",
        "jerk|autocorrelation",
        figure(np.abs(gain_kmh), speed_kmh >= CRUISING_KMH),
    )
    yield habit(
        "speed",
        "speed on the faster stretches",
        "Drives more slowly",
        "Drives faster",
        "speed(?!.*(after_start|before_stop|radius))",
        figure(speed_kmh, moving, FIRM),
    )


def _of_channel(
    trips: TripSet, channel: str, offsets: np.ndarray, speed_kmh: np.ndarray, gain_kmh: np.ndarray
) -> Iterator[Habit]:
    readings, logger = trips.recorded[channel], _logger(trips, channel)
    level = np.full(len(speed_kmh), np.nan)
    level[np.repeat(readings.lengths > 0, np.diff(offsets))] = readings.values
    named, source = f"“{channel}”", np.full(len(trips), channel)
    for state, where in (
        ("while speeding up", gain_kmh >= CHANGING_KMH),
        ("while slowing down", gain_kmh <= -CHANGING_KMH),
        ("at a steady speed", (np.abs(gain_kmh) < CHANGING_KMH) & (speed_kmh >= MOVING_KMH)),
    ):
        values = np.where(np.isnan(logger), np.nan, _quantile(level, where, offsets, 0.5, FEWEST_S))
        words = f"typical {named} {state}", "", f"{named} is lower", f"{named} is higher"
        yield Habit(f"{named} {state}", *words, f"^{re.escape(channel)}_.*level", values, source, logger)
    change = np.abs(level - shifted(level, 1))
    values = np.where(np.isnan(logger), np.nan, _quantile(change, speed_kmh >= MOVING_KMH, offsets, FIRM, FEWEST_S))
    words = f"brisk change of {named} in a second", "", f"{named} changes more gently", f"{named} changes more sharply"
    yield Habit(f"changes of {named}", *words, f"^{re.escape(channel)}_", values, source, logger)


def _logger(trips: TripSet, channel: str) -> np.ndarray:
    """NaN where the channel shows no style, or was read too seldom."""
    interval_s = trips.logging[channel][:, 0] if channel in trips.logging else np.zeros(len(trips))
    return np.where(interval_s > SPAN_S, np.nan, trips.logger.get(channel, np.nan))


def _averaged(values: np.ndarray) -> np.ndarray:
    """Every trip starts with a NaN, so no average reaches into the next."""
    around = [shifted(values, seconds) for seconds in range(-(SPAN_S // 2), SPAN_S // 2 + 1) if seconds]
    return sum(around, values) / SPAN_S


def _quantile(values: np.ndarray, where: np.ndarray, offsets: np.ndarray, level: float, fewest: int) -> np.ndarray:
    where = where & np.isfinite(values)
    found = sort_by_state(values, offsets, where.astype(np.int8), 1).quantiles(np.array([level]))
    return np.where(total(where, offsets) >= fewest, found.ravel(), np.nan)
