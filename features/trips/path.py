"""A trip as a road: a point every ten metres, whatever the speed."""

import numpy as np
from numba import njit

from features.trips.ragged import Ragged
from features.trips.signals import as_complex, steps

STEP_M = 10.0
JITTER_M = 6.0  # a position nearer than this to the last one kept adds no road
LONGEST_JUMP_M = 2000.0  # a longer jump is a fault, not a tunnel, and is closed up
BEND_REACH = 4  # points each way over which a turn is measured
WOBBLE_RAD = 0.03  # GPS noise turns a straight road this much
PATH_POINT = np.dtype([("at_m", np.complex64), ("speed_mps", np.float32)])


def paths(xy_m: Ragged) -> Ragged:
    """Each trip's points, as `PATH_POINT` records with x + iy positions."""
    _, step_m, hyperjump = steps(xy_m)
    room = int(np.nansum(np.minimum(step_m, 2 * LONGEST_JUMP_M)) / STEP_M) + 2 * len(xy_m)
    points, offsets = np.zeros(room, PATH_POINT), np.zeros(len(xy_m) + 1, np.int64)
    _resample(as_complex(xy_m.values), hyperjump, xy_m.offsets, points, offsets)
    return Ragged(points[: offsets[-1]], offsets)


def bendiness(roads: Ragged) -> np.ndarray:
    """How much each point tells of which road this is: nothing on a straight, about 4 over a street corner.

    The square root favours a long, gently winding road over one sharp turn, which fits any other sharp turn.
    """
    at_m = np.ascontiguousarray(roads.values["at_m"])
    chords = at_m[BEND_REACH:] - at_m[:-BEND_REACH]
    turn_rad = np.zeros(len(at_m), np.float32)
    turn_rad[BEND_REACH:-BEND_REACH] = np.abs(np.angle(chords[BEND_REACH:] * chords[:-BEND_REACH].conj()))
    near_ends = (roads.offsets[:, None] + np.arange(-BEND_REACH, BEND_REACH)).ravel()
    turn_rad[near_ends[(near_ends >= 0) & (near_ends < len(at_m))]] = 0
    return np.sqrt(np.maximum(turn_rad - WOBBLE_RAD, 0) / BEND_REACH).astype(float)


@njit(cache=True, error_model="numpy")
def _resample(
    position: np.ndarray, hyperjump: np.ndarray, seconds: np.ndarray, points: np.ndarray, offsets: np.ndarray
) -> None:
    count = 0
    for trip in range(len(seconds) - 1):
        kept, closed_up, next_m = seconds[trip], 0j, 0.0  # the next point lies `next_m` beyond the position last kept
        for i in range(seconds[trip] + 1, seconds[trip + 1]):
            step = position[i] - position[kept]
            step_m = np.sqrt(step.real**2 + step.imag**2)
            out_and_back = hyperjump[i] and i + 1 < seconds[trip + 1] and hyperjump[i + 1]
            if step_m < JITTER_M or out_and_back:
                continue
            if step_m > LONGEST_JUMP_M:
                closed_up += step
            else:
                origin, heading, speed_mps = position[kept] - closed_up, step * (1 / step_m), step_m / (i - kept)
                while next_m < step_m:
                    points[count].at_m, points[count].speed_mps = origin + heading * next_m, speed_mps
                    count, next_m = count + 1, next_m + STEP_M
                next_m -= step_m
            kept = i
        offsets[trip + 1] = count
