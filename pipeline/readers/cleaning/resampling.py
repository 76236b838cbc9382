"""Irregular fixes to one position a second."""

import numpy as np

from pipeline.readers.cleaning.fixes import DRIVING_MPS, GRIP_MPS2, NOISE_M, Track, impossible, norm, steps, typical

GAP_S = 5.5  # a whole braking manoeuvre fits in a longer silence
SPARSE_S = 6.0  # fixes further apart than this show the route, but not how it was driven
STANDING_M = 30.0  # loggers that write only on movement wake within this distance
STANDING_S = 300.0  # after a longer silence in one place the engine was off
GENTLE_MPS2 = 1.5  # an ordinary start from rest
STOPPING_MPS2 = 3.0  # the firmest ordinary stop
MAX_TANGENT = 3.0  # times a step's mean speed: beyond it a cubic overshoots and runs backward


def resample(track: Track) -> tuple[np.ndarray, np.ndarray]:
    """Positions (3, seconds), and which of them were observed.

    The curve is a cubic through the fixes whose speed is limited as PCHIP's is. The limit is on the velocity's
    length, not on each axis, so that the result does not depend on which way the road points.
    """
    if len(track) == 1:
        return track.world_m, np.ones(1, bool)
    interval_s = typical(track.step_s)
    silent = track.step_s > max(GAP_S, 1.5 * interval_s)
    if interval_s <= SPARSE_S and silent.any():
        track, silent = _with_stops(track, silent, interval_s)
    speed_mps = track.length_m / track.step_s
    seen = ~(silent | _jumps(track, speed_mps, silent))

    time_s = (track.time_s - track.time_s[0]).round(3)
    edges = np.ceil(time_s).astype(int)
    edges[-1] = int(time_s[-1]) + 1
    samples = steps(edges)  # in each step
    part = (np.arange(edges[-1]) - time_s[:-1].repeat(samples)) / track.step_s.repeat(samples)
    leave_m, arrive_m = _tangents(track, speed_mps, seen)
    cubic_m = leave_m + arrive_m - 2 * track.step_m
    path_m = cubic_m.repeat(samples, axis=1)
    for term_m in (track.step_m - leave_m - cubic_m, leave_m, track.world_m[:, :-1]):
        path_m *= part
        path_m += term_m.repeat(samples, axis=1)

    observed = seen.repeat(samples)
    if silent.any():  # the fix before a silence is itself observed
        observed |= (part == 0) & (silent & np.r_[False, seen[:-1]]).repeat(samples)
    return path_m, observed & (interval_s <= SPARSE_S)


def _jumps(track: Track, speed_mps: np.ndarray, silent: np.ndarray) -> np.ndarray:
    """Steps in which the receiver changed its mind for good: too fast for any car, or for the step next to them."""
    jumps, gain_mps = impossible(track.step_s, track.length_m), steps(speed_mps)
    if np.abs(gain_mps).max(initial=0) > GRIP_MPS2:
        between_s = (track.step_s[:-1] + track.step_s[1:]) / 2
        lurch = (np.abs(gain_mps) > GRIP_MPS2 * between_s + NOISE_M / between_s) & ~silent[:-1] & ~silent[1:]
        jumps |= np.r_[False, lurch & (gain_mps > 0)] | np.r_[lurch & (gain_mps < 0), False]
    return jumps


def _with_stops(track: Track, silent: np.ndarray, interval_s: float) -> tuple[Track, np.ndarray]:
    """Where a logger fell silent because the car stood still, add a fix at the moment of pulling away.

    Also returns the steps that are still unexplained silences.
    """
    step_s, length_m = track.step_s, track.length_m
    could_stop = length_m / step_s <= STOPPING_MPS2 * np.minimum(step_s, GAP_S) + DRIVING_MPS
    away_s = np.clip(np.sqrt(2 * length_m / GENTLE_MPS2), interval_s, GAP_S)
    stood = silent & (length_m <= STANDING_M) & (step_s >= 2 * away_s) & np.r_[True, could_stop[:-1]]
    rows = np.arange(len(track)).repeat(np.append(stood, False) + 1)
    added = np.flatnonzero(steps(rows) == 0) + 1
    time_s, silent = track.time_s[rows], (silent & ~(stood & (step_s <= STANDING_S)))[rows[:-1]]
    time_s[added], silent[added] = (track.time_s[1:] - away_s)[stood], False
    return Track(time_s, track.world_m.take(rows, axis=1), track.rows[rows]), silent


def _tangents(track: Track, speed_mps: np.ndarray, seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The velocity at the start and at the end of each step, times the step's duration."""
    step_s = track.step_s
    mean_mps = track.step_m / step_s
    # These weights give the parabola through three fixes. A gap has next to no say in its neighbours' speed.
    weight = (seen + 1e-9) / step_s
    inner_mps = mean_mps[:, :-1] + steps(mean_mps) * (weight[1:] / (weight[:-1] + weight[1:]))
    at_fix_mps = np.concatenate((mean_mps[:, :1], inner_mps, mean_mps[:, -1:]), axis=1)
    size_mps = (norm(at_fix_mps) + 1e-12) / MAX_TANGENT
    limit_mps = np.concatenate(([np.inf], np.where(seen, speed_mps, np.inf), [np.inf]))
    leave = np.minimum(np.minimum(limit_mps[:-2], speed_mps) / size_mps[:-1], 1)
    arrive = np.minimum(np.minimum(limit_mps[2:], speed_mps) / size_mps[1:], 1)
    return at_fix_mps[:, :-1] * (leave * step_s), at_fix_mps[:, 1:] * (arrive * step_s)
