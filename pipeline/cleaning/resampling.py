"""Irregular fixes to one position a second."""

import numpy as np

from pipeline.cleaning.faults import impossible
from pipeline.cleaning.fixes import DRIVING_MPS, norm, steps, typical

GAP_S = 5.5  # a whole braking manoeuvre fits in a longer silence
SPARSE_S = 6.0  # fixes further apart than this show the route, but not how it was driven
STANDING_M = 30.0  # loggers that write only on movement wake within this distance
STANDING_S = 300.0  # after a longer silence in one place the engine was off
GENTLE_MPS2 = 1.5  # an ordinary start from rest
STOPPING_MPS2 = 3.0  # the firmest ordinary stop
MAX_TANGENT = 3.0  # times a step's mean speed: beyond it a cubic overshoots and runs backward


def resample(time_s: np.ndarray, world_m: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Positions (3, seconds), which of them were observed, and the usual seconds between fixes.

    The curve is a cubic through the fixes whose speed is limited as PCHIP's is. The limit is on the velocity's
    length, not on each axis, so that the result does not depend on which way the road points.
    """
    if len(time_s) == 1:
        return world_m, np.ones(1, bool), 1.0
    time_s = time_s - time_s[0]
    interval_s = typical(steps(time_s))
    gap_s = max(GAP_S, 1.5 * interval_s)
    time_s, world_m, standing = _with_stops(time_s, world_m, interval_s, gap_s)
    step_s, step_m = steps(time_s), steps(world_m)
    length_m = norm(step_m)
    silent = (step_s > gap_s) & ~standing
    seen = ~(silent | impossible(step_s, length_m))

    seconds = np.arange(int(time_s[-1] + 1e-6) + 1)
    step = np.minimum(np.searchsorted(time_s, seconds, "right"), len(step_s)) - 1
    part = (seconds - time_s[step]) / step_s[step]
    leave_m, arrive_m = _tangents(step_s, step_m, length_m, seen)
    cubic_m = leave_m + arrive_m - 2 * step_m
    terms = np.stack((cubic_m, step_m - leave_m - cubic_m, leave_m, world_m[:, :-1])).take(step, axis=2)
    path_m = ((terms[0] * part + terms[1]) * part + terms[2]) * part + terms[3]

    observed = seen[step]
    if not seen.all():  # the fix before a silence is itself observed
        observed |= (part == 0) & (silent & np.r_[False, seen[:-1]])[step]
    return path_m, observed & (interval_s <= SPARSE_S), interval_s


def _with_stops(
    time_s: np.ndarray, world_m: np.ndarray, interval_s: float, gap_s: float
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where a logger fell silent because the car stood still, add a fix at the moment of pulling away.

    Also returns which steps are such stops.
    """
    step_s = steps(time_s)
    if step_s.max() <= gap_s or interval_s > SPARSE_S:
        return time_s, world_m, np.zeros(len(step_s), bool)
    length_m = norm(steps(world_m))
    could_stop = length_m / step_s <= STOPPING_MPS2 * np.minimum(step_s, GAP_S) + DRIVING_MPS
    away_s = np.clip(np.sqrt(2 * length_m / GENTLE_MPS2), interval_s, GAP_S)
    standing = (step_s > gap_s) & (length_m <= STANDING_M) & np.r_[True, could_stop[:-1]]
    stops = np.flatnonzero(standing & (step_s >= 2 * away_s))
    return (
        np.insert(time_s, stops + 1, time_s[stops + 1] - away_s[stops]),
        np.insert(world_m, stops + 1, world_m[:, stops], axis=1),
        np.insert(np.zeros(len(step_s), bool), stops, step_s[stops] <= STANDING_S),
    )


def _tangents(
    step_s: np.ndarray, step_m: np.ndarray, length_m: np.ndarray, seen: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The velocity at the start and at the end of each step, times the step's duration."""
    mean_mps, speed_mps = step_m / step_s, length_m / step_s
    # These weights give the parabola through three fixes. A gap has next to no say in its neighbours' speed.
    weight = np.where(seen, 1, 1e-9) / step_s
    pull = mean_mps * weight
    inner_mps = (pull[:, :-1] + pull[:, 1:]) / (weight[:-1] + weight[1:])
    at_fix_mps = np.concatenate((mean_mps[:, :1], inner_mps, mean_mps[:, -1:]), axis=1)
    size_mps = np.maximum(norm(at_fix_mps), 1e-12)
    limit_mps = np.concatenate(([np.inf], np.where(seen, speed_mps, np.inf), [np.inf]))
    leave = np.minimum(MAX_TANGENT * np.minimum(limit_mps[:-2], speed_mps) / size_mps[:-1], 1)
    arrive = np.minimum(MAX_TANGENT * np.minimum(limit_mps[2:], speed_mps) / size_mps[1:], 1)
    return at_fix_mps[:, :-1] * (leave * step_s), at_fix_mps[:, 1:] * (arrive * step_s)
