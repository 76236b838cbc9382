"""Irregular fixes to one position a second."""

import numpy as np

from pipeline.readers.cleaning.fixes import DRIVING_MPS, Track, steps, typical

GAP_S = 5.5  # a whole braking manoeuvre fits in a longer silence
SPARSE_S = 6.0  # fixes further apart than this show the route, but not how it was driven
STANDING_M = 30.0  # loggers that write only on movement wake within this distance
STANDING_S = 300.0  # after a longer silence in one place the engine was off
GENTLE_MPS2 = 1.5  # an ordinary start from rest
STOPPING_MPS2 = 3.0  # the firmest ordinary stop


def resample(track: Track) -> tuple[np.ndarray, np.ndarray]:
    """Positions (3, seconds) along a cubic through the fixes, and which of them were observed."""
    from pipeline.readers.cleaning.loops import cubic_through, seen_steps

    if len(track) == 1:
        return track.world_m, np.ones(1, bool)
    interval_s = typical(track.step_s)
    silent = track.step_s > max(GAP_S, 1.5 * interval_s)
    if interval_s <= SPARSE_S and np.count_nonzero(silent):
        track, silent = _with_stops(track, silent, interval_s)
    seen = seen_steps(track.step_s, track.length_m, silent)

    time_s = np.rint(1e6 * (track.time_s - track.time_s[0])) / 1e6  # float dust must not lose the last second
    path_m, step = cubic_through(time_s, np.ascontiguousarray(track.world_m), seen)
    observed = seen[step]
    if np.count_nonzero(silent):  # the fix before a silence is itself observed
        after_seen = np.concatenate(([False], seen[:-1]))
        observed |= (time_s[step] == np.arange(len(step))) & (silent & after_seen)[step]
    return path_m, observed & (interval_s <= SPARSE_S)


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
