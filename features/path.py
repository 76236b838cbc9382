"""A trip as a road: a point every ten metres, whatever the speed."""

from itertools import pairwise

import numpy as np
from numba import njit

from features.ragged import Ragged
from features.signals import steps

STEP_M = 10.0
JITTER_M = 6.0  # a position nearer than this to the last one kept adds no road
LONGEST_JUMP_M = 2000.0  # a longer jump is a fault, not a tunnel, and is closed up
BEND_REACH = 4  # points each way over which a turn is measured
WOBBLE_RAD = 0.03  # GPS noise turns a straight road this much
PATH_POINT = np.dtype([("at_m", np.complex64), ("speed_mps", np.float32)])


def paths(xy_m: Ragged) -> Ragged:
    """Each trip's points, as `PATH_POINT` records with x + iy positions."""
    position, (_, _, hyperjump) = xy_m.values[:, 0] + 1j * xy_m.values[:, 1], steps(xy_m)
    roads = []
    for first, end in pairwise(xy_m.offsets):
        seconds, corners = _road_corners(position[first:end], hyperjump[first:end])
        along_m = np.r_[0, np.cumsum(np.abs(np.diff(corners)))]
        grid_m = np.arange(0, along_m[-1], STEP_M)
        road = np.zeros(len(grid_m), PATH_POINT)
        if len(road):
            road["at_m"] = np.interp(grid_m, along_m, corners)
            road["speed_mps"] = np.interp(grid_m, along_m[1:], np.diff(along_m) / np.diff(seconds))
        roads.append(road)
    return Ragged.of(roads)


def bendiness(roads: Ragged) -> np.ndarray:
    """How much each point tells of which road this is: nothing on a straight, about 4 over a street corner.

    The square root favours a long, gently winding road over one sharp turn, which fits any other sharp turn.
    """
    at_m = roads.values["at_m"]
    turn_rad = np.abs(np.angle((np.roll(at_m, -BEND_REACH) - at_m) * (at_m - np.roll(at_m, BEND_REACH)).conj()))
    turn_rad[np.minimum(*roads.distances_to_ends()) < BEND_REACH] = 0
    return np.sqrt(np.maximum(turn_rad - WOBBLE_RAD, 0) / BEND_REACH).astype(float)


@njit(cache=True)
def _road_corners(position: np.ndarray, hyperjump: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    seconds, corners = np.empty(len(position)), np.empty(len(position), np.complex128)
    kept, closed_up = 0, 0j
    for i in range(len(position)):
        if hyperjump[i] and i + 1 < len(position) and hyperjump[i + 1]:
            continue  # out and back
        here = position[i] - closed_up
        step_m = abs(here - corners[kept - 1]) if kept else JITTER_M
        if step_m > LONGEST_JUMP_M:
            closed_up += here - corners[kept - 1]
        elif step_m >= JITTER_M:
            seconds[kept], corners[kept] = i, here
            kept += 1
    return seconds[:kept], corners[:kept]
