"""The logger's own speed: its unit, and whether to believe it."""

from typing import NamedTuple

import numpy as np

from features.trips.trip import Logging
from pipeline.readers.cleaning.cadence import usual_interval_s
from pipeline.readers.cleaning.channels import Readings
from pipeline.readers.cleaning.fixes import DRIVING_MPS, GRIP_MPS2, TOP_SPEED_MPS, norm, steps, typical
from pipeline.readers.cleaning.resampling import SPARSE_S

UNITS_MPS = np.array([1.0, 1 / 3.6, 0.44704, 1852 / 3600])  # m/s, km/h, mph, knots
STRETCH_S = 20  # compared with the positions at once: long enough that a lag of a few seconds hardly matters
SLACK_MPS, SLACK_SHARE = 2.0, 0.15  # how far such a stretch's two mean speeds may differ
MOST_DISAGREEING = 0.4  # of the stretches
SCALE_SLACK = 1.25  # tyres, speedometers and cut corners explain less than this
CHORD_S = 60.0  # between positions further apart, the distance driven is unknown
FEWEST_CHANGES = 10  # to tell how often a value is refreshed


class UnfitSpeedError(Exception):
    """Its text completes the sentence "the recorded speed ..."."""


class Speed(NamedTuple):
    values_mps: np.ndarray  # one a second
    logging: Logging


def checked_speed(readings: Readings, in_mps: bool, seconds: np.ndarray, driven_m: np.ndarray | None) -> Speed:
    """`driven_m` is the distance that the positions show from each second to the next, NaN where they show none."""
    if not np.count_nonzero(steps(readings.values)):
        raise UnfitSpeedError("never changes")
    readings = _refreshed(readings)
    interval_s = readings.logging.interval_s
    if interval_s > SPARSE_S:
        raise UnfitSpeedError(f"is renewed only every {interval_s:.0f} s")
    values = readings.each_second(seconds)
    recorded, travelled_mps = _stretches(values, driven_m)
    moving = (travelled_mps > DRIVING_MPS) & (recorded > 0)
    scale = None
    if np.count_nonzero(moving):  # the faster stretches, which a lag and cut corners bend least
        moving &= travelled_mps >= typical(travelled_mps[moving])
        scale = typical(travelled_mps[moving] / recorded[moving])
    if not in_mps and scale is None:
        raise UnfitSpeedError(
            "has no unit, and no positions show it; end its column's name in one, as in speed_kmh, speed_mph, speed_mps"
        )
    unit_mps = 1.0 if in_mps or scale is None else float(UNITS_MPS[np.abs(np.log(UNITS_MPS / scale)).argmin()])
    if np.count_nonzero(moving) > 2 and scale and not 1 / SCALE_SLACK < unit_mps / scale < SCALE_SLACK:
        raise UnfitSpeedError(f"is {unit_mps / scale:.2g} times what the positions show")

    recorded_mps, values_mps = recorded * unit_mps, values * np.float32(unit_mps)
    fastest_mps = np.maximum(recorded_mps, travelled_mps)
    differs = np.abs(recorded_mps - travelled_mps) > SLACK_MPS + SLACK_SHARE * fastest_mps
    if disagreeing := np.count_nonzero(differs):
        if disagreeing > max(MOST_DISAGREEING * np.count_nonzero(fastest_mps > DRIVING_MPS), 1):
            raise UnfitSpeedError("disagrees with the positions")
        values_mps[_stuck(values_mps, differs)] = np.nan
    values_mps[_glitches(values_mps)] = np.nan
    if 2 * np.count_nonzero(values > TOP_SPEED_MPS / unit_mps) > np.count_nonzero(values > 0):
        raise UnfitSpeedError("is faster than a car, so its unit may be wrong")
    return Speed(values_mps, Logging(interval_s, float(f"{readings.logging.resolution * unit_mps:.3g}")))


def driven_each_second(path_m: np.ndarray, fix_s: np.ndarray) -> np.ndarray:
    """The length of each step of a path (3, seconds) that was drawn through fixes at these times."""
    driven_m = norm(steps(path_m))
    gap_s = steps(fix_s)
    if gap_s.max(initial=0) > CHORD_S:
        driven_m[gap_s[np.searchsorted(fix_s, np.arange(len(driven_m)) + 0.5) - 1] > CHORD_S] = np.nan
    return driven_m


def _refreshed(readings: Readings) -> Readings:
    """Without the repeats of a logger that writes more often than it reads the speed."""
    time_s, values, logging = readings
    fresh = np.flatnonzero(steps(values)) + 1
    if len(fresh) < FEWEST_CHANGES:
        return readings
    held_s = np.sort(steps(time_s[fresh]))
    refresh_s = usual_interval_s(held_s[: len(held_s) // 2])
    if refresh_s < 2 * logging.interval_s or held_s[len(held_s) // 10] < 0.7 * refresh_s:
        return readings
    # A value that moves by one rounding step at a time is not held: it is changing slowly.
    if typical(np.abs(values[fresh] - values[fresh - 1])) <= 1.5 * logging.resolution:
        return readings
    run = np.searchsorted(fresh, np.arange(len(values)), "right")
    since_s = time_s - time_s[np.r_[0, fresh]][run]
    until_s = np.r_[time_s[fresh], np.inf][run] - time_s
    due = np.diff(since_s // refresh_s, prepend=0) > 0  # a longer hold is the same value read again
    kept = (since_s == 0) | (due & (until_s > refresh_s / 2))
    return Readings(time_s[kept], values[kept], Logging(refresh_s, logging.resolution))


def _stretches(values: np.ndarray, driven_m: np.ndarray | None) -> tuple[np.ndarray, np.ndarray]:
    """The mean of the recorded speed, and of the positions', in each stretch. NaN where either is mostly unknown."""
    if driven_m is None or not len(driven_m):
        return np.empty(0), np.empty(0)
    pairs = np.array([(values[1:] + values[:-1]) / 2, driven_m])
    known = np.isfinite(pairs[0] + pairs[1])
    firsts = np.arange(0, len(driven_m), STRETCH_S)
    counts = np.add.reduceat(known, firsts, dtype=int)
    means = np.add.reduceat(np.where(known, pairs, 0), firsts, axis=1) / np.where(
        counts > STRETCH_S / 2, counts, np.nan
    )
    return means[0], means[1]


def _stuck(values_mps: np.ndarray, differs: np.ndarray) -> np.ndarray:
    """Runs of one value that fill a whole stretch in which the positions say otherwise."""
    run = np.r_[0, np.cumsum(steps(values_mps) != 0)]
    firsts = np.flatnonzero(differs) * STRETCH_S
    lasts = np.minimum(firsts + STRETCH_S, len(run) - 1)
    return np.isin(run, run[firsts][run[firsts] == run[lasts]])


def _glitches(values_mps: np.ndarray) -> np.ndarray:
    """Codes for "no reading", such as 255: values past a car's speed, and both sides of a change past its grip."""
    leap = np.abs(steps(values_mps)) > GRIP_MPS2
    glitch = values_mps > TOP_SPEED_MPS
    if np.count_nonzero(leap):
        run = np.r_[0, np.cumsum(steps(values_mps) != 0)]
        glitch |= np.isin(run, np.intersect1d(run[1:][leap], run[:-1][leap]))
        glitch |= np.r_[leap, False] & ~np.roll(glitch, -1) & ~glitch
    return glitch
