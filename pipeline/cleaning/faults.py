"""Finding the fixes of one trip that do not say where the car was at that time.

Throughout, `time_s` is (n,) and in order, and `world_m` is (3, n).
"""

from collections import Counter

import numpy as np

from pipeline.cleaning.fixes import DRIVING_MPS, NOISE_M, TOP_SPEED_MPS, norm, steps, typical
from pipeline.errors import InputError

SLOWEST_REFRESH_S = 5.0  # loggers that write faster than their receiver hold a fix this long
PULL_AWAY_MPS2 = 4.0  # a brisk start from rest, or a firm stop
GRIP_MPS2 = 12.0  # more than tyres can give
BURST_FIXES = 10  # a receiver that is far off recovers within this many fixes
MAX_FAR_OFF_SHARE = 0.3  # beyond this they are not one vehicle's fixes
COARSE_CLOCK_S = 30.0  # several positions for each time, with times this far apart, means a clock without seconds


def drop_faults(time_s: np.ndarray, world_m: np.ndarray, cleaned: Counter[str]) -> tuple[np.ndarray, np.ndarray]:
    """The fixes to keep, with the others counted in `cleaned`. Raises InputError where too few can be trusted."""
    total = len(time_s)
    elsewhere = _check_shared_times(time_s, world_m)
    finders = (("repeated", _repeated), ("stale", _stale), ("far off", _spikes), ("far off", _bursts))
    for kind, find in finders:
        if len(time_s) > 1 and (count := np.count_nonzero(faulty := find(time_s, world_m))):
            cleaned[kind] += int(count)
            time_s, world_m = time_s[~faulty], world_m[:, ~faulty]
    if cleaned["far off"] + elsewhere > max(MAX_FAR_OFF_SHARE * total, 1) or not len(time_s):
        raise InputError(
            "the positions jump about faster than a car can drive; if the rows are of several vehicles or trips, "
            "name their column with --columns driver=NAME or trip=NAME"
        )
    return _steady_clock(time_s, world_m), world_m


def impossible(step_s: np.ndarray, step_m: np.ndarray) -> np.ndarray:
    return step_m > TOP_SPEED_MPS * step_s + NOISE_M


def _check_shared_times(time_s: np.ndarray, world_m: np.ndarray) -> int:
    """How many fixes put the car in two places at once."""
    step_s = steps(time_s)
    if step_s.all():
        return 0
    apart_m = norm(steps(world_m))[step_s == 0]
    ticks_s = step_s[step_s > 0]
    if np.count_nonzero(apart_m) > max(len(ticks_s), 2) and (not len(ticks_s) or typical(ticks_s) >= COARSE_CLOCK_S):
        raise InputError(
            "many different positions share one time, as when a spreadsheet drops the seconds; "
            "export the times again, with seconds"
        )
    return int(np.count_nonzero(impossible(np.ones(1), apart_m)))


def _repeated(time_s: np.ndarray, world_m: np.ndarray) -> np.ndarray:
    """All but the first fix of each time."""
    return np.concatenate(([False], steps(time_s) == 0))


def _stale(time_s: np.ndarray, world_m: np.ndarray) -> np.ndarray:
    """Repeats of a position that the car had left. Those of a car standing still are kept."""
    step_m = norm(steps(world_m))
    fresh = np.concatenate(([True], step_m > 0))
    firsts = np.flatnonzero(fresh)
    if len(firsts) in (1, len(time_s)):
        return np.zeros(len(time_s), bool)
    # Each run of one position, but the last, is held for a while and left by a step.
    held_s, left_m = steps(time_s[firsts]), step_m[firsts[1:] - 1]
    refresh_s = min(typical(held_s), SLOWEST_REFRESH_S)
    leaving_s = np.maximum(time_s[firsts[1:]] - time_s[firsts[1:] - 1], refresh_s)
    moving = (
        (held_s < 2 * refresh_s)
        | ((left_m > DRIVING_MPS * held_s) & (leaving_s <= SLOWEST_REFRESH_S))
        | (left_m > PULL_AWAY_MPS2 / 2 * leaving_s**2 + NOISE_M)
    )
    ends_moving = left_m[-1] / held_s[-1] > PULL_AWAY_MPS2 / 2 * refresh_s + DRIVING_MPS
    run = np.cumsum(fresh) - 1
    until_fresh_s = np.append(time_s[firsts[1:]], np.inf)[run] - time_s
    too_soon = np.minimum(until_fresh_s, time_s - time_s[firsts][run]) < 0.9 * refresh_s
    stale = ~fresh & (np.append(moving, ends_moving)[run] | too_soon)
    # A log that opens part-way through a hold does not say when its first position was taken.
    if held_s[0] < 0.75 * refresh_s and 2 * np.count_nonzero(stale) > len(stale):
        stale[0] = True
    return stale


def _spikes(time_s: np.ndarray, world_m: np.ndarray) -> np.ndarray:
    """Single fixes that the path goes out to and straight back from."""
    step_s = steps(time_s)
    turn_mps = steps(steps(world_m) / step_s)
    size_mps = norm(turn_mps)
    before_s, after_s = step_s[:-1], step_s[1:]
    spikes = np.zeros(len(time_s), bool)
    spikes[1:-1] = size_mps > (before_s + after_s) * (GRIP_MPS2 / 2 + NOISE_M / (before_s * after_s))
    if spikes.any():
        against = -np.einsum("ij,ij->j", turn_mps[:, 1:], turn_mps[:, :-1])
        recoil = np.minimum(np.r_[0, against], np.r_[against, 0])
        around_mps = np.pad(size_mps, 1)
        spikes[1:-1] &= (recoil > 0.1 * size_mps**2) & (size_mps >= np.maximum(around_mps[:-2], around_mps[2:]))
    return spikes


def _bursts(time_s: np.ndarray, world_m: np.ndarray) -> np.ndarray:
    """Stretches that no car could reach: short ones, and longer ones that the path comes back from."""
    cuts = np.flatnonzero(impossible(steps(time_s), norm(steps(world_m)))) + 1
    if not len(cuts):
        return np.zeros(len(time_s), bool)
    sizes = np.diff(np.r_[0, cuts, len(time_s)])
    far_off = sizes <= BURST_FIXES
    out, back = cuts[:-1], cuts[1:]
    skipped_m = norm(world_m[:, back] - world_m[:, out - 1])
    returns = skipped_m < norm(world_m[:, out] - world_m[:, out - 1]) / 2
    far_off[1:-1] |= returns & (sizes[1:-1] < sizes[:-2] + sizes[2:])
    far_off[sizes.argmax()] &= len(cuts) > 2
    return np.repeat(far_off, sizes)


def _steady_clock(time_s: np.ndarray, world_m: np.ndarray) -> np.ndarray:
    """Receivers fix on whole seconds and apps stamp them a little late: round the times if that smooths the ride."""
    time_s = time_s.round(3)
    rounded_s = time_s[0] + np.round(time_s - time_s[0])
    if (rounded_s == time_s).all() or not steps(rounded_s).all():
        return time_s
    step_m = steps(world_m)
    return min(time_s, rounded_s, key=lambda clock_s: norm(steps(step_m / steps(clock_s))).sum())
