"""Finding the fixes of one trip that do not say where the car was at that time."""

from collections import Counter

import numpy as np

from pipeline.errors import InputError
from pipeline.readers.cleaning.fixes import DRIVING_MPS, GRIP_MPS2, NOISE_M, Track, impossible, norm, steps, typical

SLOWEST_REFRESH_S = 5.0  # loggers that write faster than their receiver hold a fix this long
PULL_AWAY_MPS2 = 4.0  # a brisk start from rest, or a firm stop
BURST_FIXES = 10  # a receiver that is far off recovers within this many fixes
MAX_FAR_OFF_SHARE = 0.3  # beyond this they are not one vehicle's fixes
COARSE_CLOCK_S = 30.0  # several positions for each time, with times this far apart, means a clock without seconds


def drop_faults(track: Track, cleaned: Counter[str]) -> Track:
    """The fixes to keep, with the others counted in `cleaned`. Raises InputError where too few can be trusted."""
    total, elsewhere = len(track), _check_shared_times(track)
    for kind, find in (("repeated", _repeated), ("stale", _stale), ("far off", _spikes), ("far off", _bursts)):
        if len(track) > 1 and (faulty := find(track)) is not None and faulty.any():
            cleaned[kind] += int(faulty.sum())
            track = Track(track.time_s[~faulty], track.world_m.compress(~faulty, axis=1))
    if cleaned["far off"] + elsewhere > max(MAX_FAR_OFF_SHARE * total, 1) or not len(track):
        raise InputError(
            "the positions jump about faster than a car can drive; if the rows are of several vehicles or trips, "
            "name their column with --columns driver=NAME or trip=NAME"
        )
    return _steady_clock(track)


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
    """All but the first fix of each time."""
    return np.concatenate(([False], track.step_s == 0))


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
    violent = size_mps > (before_s + after_s) * (GRIP_MPS2 / 2 + NOISE_M / (before_s * after_s))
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
    """Receivers fix on whole seconds and apps stamp them a little late: round the times if that smooths the ride."""
    written_s = track.time_s - track.time_s[0]
    rounded_s = np.rint(written_s)
    if (rounded_s == written_s).all() or not steps(rounded_s).all():
        return track
    return min(track, Track(rounded_s, track.world_m), key=lambda t: norm(steps(t.step_m / t.step_s)).sum())
