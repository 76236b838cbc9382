"""Finding the fixes of one trip that do not say where the car was at that time."""

from collections.abc import Callable

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pipeline.errors import InputError
from pipeline.readers.cleaning.fixes import DRIVING_MPS, GRIP_MPS2, NOISE_M, Track, impossible, norm, steps, typical
from pipeline.readers.cleaning.logs import Log

SLOWEST_REFRESH_S = 5.0  # loggers that write faster than their receiver hold a fix this long
PULL_AWAY_MPS2 = 4.0  # a brisk start from rest, or a firm stop
BURST_FIXES = 10  # a receiver that is far off recovers within this many fixes
MAX_FAR_OFF_SHARE = 0.3  # beyond this they are not one vehicle's fixes
COARSE_CLOCK_S = 30.0  # several positions for each time, with times this far apart, means a clock without seconds
SWERVE_MPS = 50.0  # however slow the tracker, no car changes its velocity by this much and at once changes it back
FASTEST_STEADY_S = 0.75  # a logger with a shorter interval does not fix on whole seconds
LATE_S = 1.5  # the most by which a busy phone stamps a fix late


def drop_faults(track: Track, log: Log) -> Track:
    """The fixes to keep, with the others marked in the log. Raises InputError where too few can be trusted."""
    total, elsewhere = len(track), _check_shared_times(track)
    if not track.step_s.all():  # stamps cut to whole seconds may fall on their neighbours
        track = _steady_clock(track)
    track = _drop(_drop(track, log, "repeated", _repeated), log, "stale", _stale)
    fresh = len(track)
    track = _drop(_drop(track, log, "far off", _spikes), log, "far off", _bursts)
    if fresh - len(track) + elsewhere > max(MAX_FAR_OFF_SHARE * total, 1) or not len(track):
        raise InputError(
            "the positions jump about faster than a car can drive; if the rows are of several vehicles or trips, "
            "name their column with --columns driver=NAME or trip=NAME"
        )
    return _drop(_steady_clock(track), log, "repeated", _repeated)


def _drop(track: Track, log: Log, fault: str, find: Callable[[Track], np.ndarray | None]) -> Track:
    if len(track) < 2 or (faulty := find(track)) is None or not faulty.any():
        return track
    log.mark(track.rows[faulty], fault)
    return track.without(faulty)


def _check_shared_times(track: Track) -> int:
    """How many fixes put the car in two places at once."""
    step_s = track.step_s
    if step_s.all():
        return 0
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


def _spikes(track: Track) -> np.ndarray | None:
    """Single fixes that the path goes out to and straight back from."""
    turn_mps = steps(track.step_m / track.step_s)
    size_mps = norm(turn_mps)
    if size_mps.max(initial=0) <= GRIP_MPS2:
        return None
    before_s, after_s = track.step_s[:-1], track.step_s[1:]
    both_s = before_s + after_s
    violent = size_mps > np.minimum(both_s * GRIP_MPS2 / 2, SWERVE_MPS) + both_s * NOISE_M / (before_s * after_s)
    against = -np.einsum("ij,ij->j", turn_mps[:, 1:], turn_mps[:, :-1])
    recoils = np.minimum(np.r_[0, against], np.r_[against, 0]) > 0.1 * size_mps**2
    around_mps = np.r_[0, size_mps, 0]
    return np.r_[False, violent & recoils & (size_mps >= np.maximum(around_mps[:-2], around_mps[2:])), False]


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
    """Receivers fix on whole seconds and apps stamp them late or early: restore those, if that smooths the ride."""
    written_s = track.time_s - track.time_s[0]
    if len(track) < 3 or (track.step_s.all() and (np.rint(written_s) == written_s).all()):
        return track
    if (interval_s := typical(track.step_s)) < FASTEST_STEADY_S:
        return track
    phase_s = np.angle(np.exp(2j * np.pi * written_s).sum()) / (2 * np.pi)
    guesses_s = [np.rint(written_s - phase_s)]
    if round(interval_s) == 1:
        guesses_s.append(_counted_s(written_s - phase_s, track.length_m))
    near_s = [time_s - time_s[0] for time_s in guesses_s if np.abs(time_s - written_s).max() < 2 * LATE_S]
    return min([track, *(Track(s + track.time_s[0], track.world_m, track.rows) for s in near_s)], key=_roughness_mps)


def _counted_s(written_s: np.ndarray, length_m: np.ndarray) -> np.ndarray:
    """Times for fixes that come once a second, where a step twice as long as its neighbours shows a lost one."""
    usual_m = np.sort(sliding_window_view(np.pad(length_m, 2, "reflect"), 5))[:, 2]
    step_s = np.rint(length_m / np.maximum(usual_m, DRIVING_MPS))
    told = (usual_m > DRIVING_MPS) & (np.abs(step_s - steps(written_s)) <= LATE_S)
    # The stamps then only say when each run of such steps was.
    counted_s, run = np.r_[0, np.cumsum(step_s)], np.r_[0, np.cumsum(~told)]
    offset_s = np.rint(np.bincount(run, written_s - counted_s) / np.bincount(run))
    return np.maximum.accumulate(counted_s + offset_s[run])


def _roughness_mps(track: Track) -> float:
    if not track.step_s.all():
        track = track.without(_repeated(track))
    return float(norm(steps(track.step_m / track.step_s)).sum())
