"""Finding the fixes of one trip that do not say where the car was at that time."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pipeline.errors import InputError
from pipeline.readers.cleaning.fixes import DRIVING_MPS, NOISE_M, Track, impossible, norm, steps, typical
from pipeline.readers.cleaning.logs import Log

SLOWEST_REFRESH_S = 5.0  # loggers that write faster than their receiver hold a fix this long
PULL_AWAY_MPS2 = 4.0  # a brisk start from rest, or a firm stop
BURST_FIXES = 10  # a receiver that is far off recovers within this many fixes
MAX_FAR_OFF_SHARE = 0.3  # beyond this they are not one vehicle's fixes
COARSE_CLOCK_S = 30.0  # several positions for each time, with times this far apart, means a clock without seconds
COUNTABLE_S = (0.75, 2.5)  # faster loggers do not fix on whole seconds; a slower one's steps do not show their seconds
COUNTING_GAIN = 1.3  # counting fits any stamps a little better, and has to beat them by this much
CREEPING_MPS = 1.0  # a slower step may be all noise
LATE_S = 1.5  # the most by which a busy phone stamps a fix late


def drop_faults(track: Track, log: Log) -> Track:
    """The fixes to keep, with the others marked in the log. Raises InputError where too few can be trusted."""
    total, elsewhere = len(track), 0
    if np.count_nonzero(track.step_s) < total - 1:
        elsewhere = _check_shared_times(track)
        track = _drop(_steady_clock(track), log, "repeated", _repeated)  # a stamp may have fallen on its neighbour
    track = _drop(track, log, "stale", _stale)
    fresh = len(track)
    track = _drop(_drop(track, log, "far off", _spikes), log, "far off", _bursts)
    if fresh - len(track) + elsewhere > max(MAX_FAR_OFF_SHARE * total, 1) or not len(track):
        raise InputError(
            "the positions jump about faster than a car can drive; if the rows are of several vehicles or trips, "
            "name their column with --columns driver=NAME or trip=NAME"
        )
    steady = _steady_clock(track)
    return steady if np.count_nonzero(steady.step_s) == len(steady) - 1 else _drop(steady, log, "repeated", _repeated)


def _drop(track: Track, log: Log, fault: str, find: Callable[[Track], np.ndarray | None]) -> Track:
    if len(track) < 2 or (faulty := find(track)) is None or not np.count_nonzero(faulty):
        return track
    log.mark(track.rows[faulty], fault)
    return track.without(faulty)


def _check_shared_times(track: Track) -> int:
    """How many fixes put the car in two places at once."""
    step_s = track.step_s
    apart_m = track.length_m[step_s == 0]
    ticks_s = step_s[step_s > 0]
    if np.count_nonzero(apart_m) > max(len(ticks_s), 2) and (not len(ticks_s) or typical(ticks_s) >= COARSE_CLOCK_S):
        raise InputError(
            "many different positions share one time, as when a spreadsheet drops the seconds; "
            "export the times again, with seconds"
        )
    return int(np.count_nonzero(impossible(np.ones(1), apart_m)))


def _repeated(track: Track) -> np.ndarray:
    """All but one fix of each time: the first or, of a lone pair, the one more in line with the fixes around it."""
    repeated = np.concatenate(([False], track.step_s == 0))
    if repeated.any():
        time_s, world_m = track.time_s, track.world_m
        first = np.flatnonzero(~repeated[1:-2] & repeated[2:-1] & ~repeated[3:]) + 1
        first = first[~repeated[first - 1]]
        part = (time_s[first] - time_s[first - 1]) / (time_s[first + 2] - time_s[first - 1])
        due_m = world_m[:, first - 1] * (1 - part) + world_m[:, first + 2] * part
        worse = first[norm(world_m[:, first] - due_m) > norm(world_m[:, first + 1] - due_m) + 0.5]
        repeated[worse], repeated[worse + 1] = True, False
    return repeated


def _stale(track: Track) -> np.ndarray | None:
    """Repeats of a position that the car had left. Those of a car standing still are kept."""
    leaves = track.length_m.nonzero()[0]
    if len(leaves) in (0, len(track) - 1):
        return None
    # Each run of one position, but the last, is held for a while and left by a step.
    time_s, fresh = track.time_s, np.concatenate(([True], track.length_m > 0))
    fresh_s, left_m = time_s[fresh], track.length_m[leaves]
    held_s = steps(fresh_s)
    refresh_s = min(typical(held_s), SLOWEST_REFRESH_S)
    leaving_s = np.maximum(track.step_s[leaves], refresh_s)
    moving = (
        (held_s < 2 * refresh_s)
        | ((left_m > DRIVING_MPS * held_s) & (leaving_s <= SLOWEST_REFRESH_S))
        | (left_m > PULL_AWAY_MPS2 / 2 * leaving_s**2 + NOISE_M)
    )
    ends_moving = left_m[-1] / held_s[-1] > PULL_AWAY_MPS2 / 2 * refresh_s + DRIVING_MPS
    run = fresh.cumsum() - 1
    next_s = np.concatenate((fresh_s[1:], [np.inf]))[run]
    too_soon = np.minimum(next_s - time_s, time_s - fresh_s[run]) < 0.9 * refresh_s
    stale = ~fresh & (np.concatenate((moving, [ends_moving]))[run] | too_soon)
    # A log that opens part-way through a hold does not say when its first position was taken.
    if held_s[0] < 0.75 * refresh_s and 2 * np.count_nonzero(stale) > len(stale):
        stale[0] = True
    return stale


def _spikes(track: Track) -> np.ndarray:
    from pipeline.readers.cleaning.loops import spikes

    return spikes(track.step_s, np.ascontiguousarray(track.step_m))


def _bursts(track: Track) -> np.ndarray | None:
    """Stretches that no car could reach: short ones, and longer ones that the path comes back from."""
    cuts = impossible(track.step_s, track.length_m).nonzero()[0] + 1
    if not len(cuts):
        return None
    sizes = steps(np.r_[0, cuts, len(track)])
    far_off = sizes <= BURST_FIXES
    out, back = cuts[:-1], cuts[1:]
    returns = norm(track.world_m[:, back] - track.world_m[:, out - 1]) < track.length_m[out - 1] / 2
    far_off[1:-1] |= returns & (sizes[1:-1] < sizes[:-2] + sizes[2:])
    far_off[sizes.argmax()] &= len(cuts) > 2
    return np.repeat(far_off, sizes)


def _steady_clock(track: Track) -> Track:
    """Receivers fix on whole seconds and apps stamp them late: restore those, if that smooths the ride."""
    if len(track) < 3 or not np.count_nonzero(steps(track.step_s)):
        return track
    interval_s, written_s = typical(track.step_s), track.time_s - track.time_s[0]
    countable = interval_s < COUNTABLE_S[1]
    if interval_s < COUNTABLE_S[0] or not (countable or np.count_nonzero(written_s % 1)):
        return track
    phase_s = np.angle(np.exp(2j * np.pi * written_s).sum()) / (2 * np.pi)

    def retimed(time_s: np.ndarray) -> Track:
        return Track(time_s - time_s[0] + track.time_s[0], track.world_m, track.rows)

    guesses = [(track, 1.0), (retimed(np.rint(written_s - phase_s)), 1.0)]
    if countable:
        usual_s = max(round(np.minimum(track.step_s, COUNTABLE_S[1] + 0.5).mean()), 1)
        guesses.append((retimed(_counted_s(written_s - phase_s, track.length_m, usual_s)), COUNTING_GAIN))
    return min(guesses, key=lambda guess: _roughness_mps(guess[0]) * guess[1])[0]


def _counted_s(written_s: np.ndarray, length_m: np.ndarray, usual_s: int) -> np.ndarray:
    """Whole seconds for fixes, by how many seconds' worth of driving each step is."""
    usual_mps = np.sort(sliding_window_view(np.pad(length_m / usual_s, 3, "reflect"), 7))[:, 3]
    step_s = np.rint(length_m / np.maximum(usual_mps, CREEPING_MPS))
    told = (usual_mps > CREEPING_MPS) & (np.abs(step_s - steps(written_s)) <= LATE_S) & (step_s < COUNTABLE_S[1] + 1)
    # The stamps then only say when each run of such steps was.
    counted_s, run = np.r_[0, np.cumsum(step_s)], np.r_[0, np.cumsum(~told)]
    counted_s += np.rint(np.bincount(run, written_s - counted_s) / np.bincount(run))[run]
    return np.maximum.accumulate(counted_s) if np.abs(counted_s - written_s).max() < 2 * LATE_S else np.rint(written_s)


def _roughness_mps(track: Track) -> float:
    if np.count_nonzero(track.step_s) < len(track) - 1:
        track = track.without(_repeated(track))
    return float(norm(steps(track.step_m / track.step_s)).sum())
