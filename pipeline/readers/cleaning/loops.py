"""The loops over every fix or second, compiled. Import this only when it is needed: numba is slow to load."""

import numpy as np
from numba import njit

from pipeline.readers.cleaning.fixes import GRIP_MPS2, NOISE_M, TOP_SPEED_MPS

SWERVE_MPS = 50.0  # however slow the tracker, no car changes its velocity by this much and at once changes it back
MAX_TANGENT = 3.0  # times a step's mean speed: beyond it a cubic overshoots and runs backward


@njit(cache=True)
def spikes(step_s: np.ndarray, step_m: np.ndarray) -> np.ndarray:
    """Single fixes that the path goes out to and straight back from."""
    fixes = len(step_s) + 1
    turn_mps, size_mps, spike = np.zeros((3, fixes)), np.zeros(fixes), np.zeros(fixes, np.bool_)
    for i in range(1, fixes - 1):
        for axis in range(3):
            turn_mps[axis, i] = step_m[axis, i] / step_s[i] - step_m[axis, i - 1] / step_s[i - 1]
        size_mps[i] = _length(turn_mps, i)
    for i in range(1, fixes - 1):
        both_s = step_s[i - 1] + step_s[i]
        limit_mps = min(both_s * GRIP_MPS2 / 2, SWERVE_MPS) + both_s * NOISE_M / (step_s[i - 1] * step_s[i])
        if size_mps[i] > limit_mps and size_mps[i] >= max(size_mps[i - 1], size_mps[i + 1]):
            recoil = -max(_dot(turn_mps, i, i - 1), _dot(turn_mps, i, i + 1))
            spike[i] = recoil > 0.1 * size_mps[i] ** 2
    return spike


@njit(cache=True)
def seen_steps(step_s: np.ndarray, length_m: np.ndarray, silent: np.ndarray) -> np.ndarray:
    """All but silences, and jumps for good: steps too fast for any car, or for the step next to them."""
    seen = np.empty(len(step_s), np.bool_)
    for i in range(len(seen)):
        seen[i] = not silent[i] and length_m[i] <= TOP_SPEED_MPS * step_s[i] + NOISE_M
    for i in range(1, len(seen)):
        gain_mps, between_s = length_m[i] / step_s[i] - length_m[i - 1] / step_s[i - 1], (step_s[i - 1] + step_s[i]) / 2
        if abs(gain_mps) > GRIP_MPS2 * between_s + NOISE_M / between_s and not (silent[i - 1] or silent[i]):
            seen[i if gain_mps > 0 else i - 1] = False
    return seen


@njit(cache=True)
def cubic_through(time_s: np.ndarray, world_m: np.ndarray, seen: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Positions (3, seconds) at each whole second from time 0, and the step between fixes that each falls in.

    The speed is limited as PCHIP's is. The limit is on the velocity's length, not on each axis, so that the result
    does not depend on which way the road points. Steps that were not `seen` have no say in their neighbours' speed.
    """
    count = len(seen)
    mean_mps, speed_mps = np.empty((3, count)), np.empty(count)
    for i in range(count):
        for axis in range(3):
            mean_mps[axis, i] = (world_m[axis, i + 1] - world_m[axis, i]) / (time_s[i + 1] - time_s[i])
        speed_mps[i] = _length(mean_mps, i)
    at_fix_mps = np.empty((3, count + 1))
    for i in range(count + 1):
        before, after = max(i - 1, 0), min(i, count - 1)
        # These weights give the parabola through three fixes.
        earlier = (seen[before] + 1e-9) / (time_s[before + 1] - time_s[before])
        later = (seen[after] + 1e-9) / (time_s[after + 1] - time_s[after])
        for axis in range(3):
            at_fix_mps[axis, i] = (earlier * mean_mps[axis, before] + later * mean_mps[axis, after]) / (earlier + later)

    seconds = int(time_s[-1]) + 1
    path_m, step = np.empty((3, seconds)), np.empty(seconds, np.int64)
    for i in range(count):
        leave_mps = min(speed_mps[i], speed_mps[i - 1] if i > 0 and seen[i - 1] else np.inf)
        arrive_mps = min(speed_mps[i], speed_mps[i + 1] if i + 1 < count and seen[i + 1] else np.inf)
        step_s = time_s[i + 1] - time_s[i]
        leave_s = step_s * min(MAX_TANGENT * leave_mps / (_length(at_fix_mps, i) + 1e-12), 1.0)
        arrive_s = step_s * min(MAX_TANGENT * arrive_mps / (_length(at_fix_mps, i + 1) + 1e-12), 1.0)
        for second in range(int(np.ceil(time_s[i])), int(np.ceil(time_s[i + 1])) if i + 1 < count else seconds):
            step[second], part = i, (second - time_s[i]) / step_s
            for axis in range(3):
                step_m, leave_m = world_m[axis, i + 1] - world_m[axis, i], at_fix_mps[axis, i] * leave_s
                cubic_m = leave_m + at_fix_mps[axis, i + 1] * arrive_s - 2 * step_m
                along_m = ((cubic_m * part + step_m - leave_m - cubic_m) * part + leave_m) * part
                path_m[axis, second] = world_m[axis, i] + along_m
    return path_m, step


@njit(cache=True)
def flattened(world_m: np.ndarray, east: np.ndarray, north: np.ndarray) -> np.ndarray:
    """(n, 2) metres along two directions, from the first of (3, n) positions."""
    flat_m = np.empty((world_m.shape[1], 2))
    for i in range(len(flat_m)):
        x, y, z = world_m[0, i] - world_m[0, 0], world_m[1, i] - world_m[1, 0], world_m[2, i] - world_m[2, 0]
        east_m, north_m = east[0] * x + east[1] * y + east[2] * z, north[0] * x + north[1] * y + north[2] * z
        # Far from the start the ground curves away: keep each position's true distance from it.
        stretch = np.sqrt((x * x + y * y + z * z) / max(east_m * east_m + north_m * north_m, 1e-18))
        flat_m[i, 0], flat_m[i, 1] = east_m * stretch, north_m * stretch
    return flat_m


@njit(cache=True)
def _length(vectors: np.ndarray, i: int) -> float:
    return np.sqrt(_dot(vectors, i, i))


@njit(cache=True)
def _dot(vectors: np.ndarray, i: int, j: int) -> float:
    return vectors[0, i] * vectors[0, j] + vectors[1, i] * vectors[1, j] + vectors[2, i] * vectors[2, j]
