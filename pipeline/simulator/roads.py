"""An invented town: a warped lattice of curving roads, and the quickest way through it.

Positions are complex numbers, metres east + 1j * metres north of the town's centre.
"""

from dataclasses import dataclass
from functools import lru_cache
from itertools import pairwise

import numpy as np
from numba import njit
from scipy.ndimage import gaussian_filter

Junction = tuple[int, int]

SIDE = 150  # junctions a side: about one stranger's trip in twenty then shares a road with a driver's
BLOCK_M = 400.0
STEP_M = 4.0  # spacing of a route's points: a street corner takes several
CORNER_POINTS = 5  # averaging this many points rounds a right angle to the radius of a street corner
BLOCK_POINTS = 40

# One entry for each class of road: street, avenue, main road, highway.
ROAD_SHARE = np.array([0.62, 0.24, 0.10, 0.04])
LIMIT_MPS = np.array([10.0, 13.0, 17.5, 24.5])
STOP_CHANCE = np.array([0.34, 0.27, 0.15, 0.02])  # at each junction
BEND_M = np.array([36.0, 20.0, 8.0, 2.0])  # faster roads are built straighter
JUNCTION_SHIFT_M = np.array([70.0, 55.0, 35.0, 22.0])

_T = np.arange(BLOCK_POINTS) / BLOCK_POINTS
# Catmull-Rom weights of four junctions in a row, so that a road runs through its junctions without a kink.
_SPLINE = np.array([-_T * (1 - _T) ** 2, 2 - 5 * _T**2 + 3 * _T**3, _T + 4 * _T**2 - 3 * _T**3, _T**3 - _T**2]) / 2
_BENDS = np.sin(np.pi * _T) * np.sin(np.pi * np.outer([1, 2, 3], _T)) / np.array([[1], [2], [4]])


@dataclass(frozen=True)
class Roads:
    """Block [axis, i, j] leads from junction (i, j) to the next one along that axis."""

    junction_m: np.ndarray  # (SIDE, SIDE)
    road_class: np.ndarray  # (2, SIDE, SIDE)
    limit_mps: np.ndarray  # (2, SIDE, SIDE)
    bend_m: np.ndarray  # (2, SIDE, SIDE, 3)


@dataclass(frozen=True)
class Route:
    """A path with a point every STEP_M, and what a driver meets along it."""

    path_m: np.ndarray
    limit_mps: np.ndarray
    curvature_per_m: np.ndarray
    junction_at_m: np.ndarray  # distance from the start
    stop_chance: np.ndarray  # for each junction


@lru_cache(maxsize=16)
def build_roads(seed: int, layout: int = 0) -> Roads:
    """The same roads for the same numbers, so that each worker builds its own and none is sent them."""
    rng = np.random.default_rng([seed, 0, layout] if layout else seed)
    east_west, north_south = rng.choice(len(ROAD_SHARE), (2, SIDE), p=ROAD_SHARE)
    road_class = np.array(np.broadcast_arrays(east_west[None, :], north_south[:, None]))
    # A broad warp sweeps whole districts round, so that roads cross at all angles.
    warp = gaussian_filter(rng.normal(size=road_class.shape), (0, 3, 3))
    shift_m = BLOCK_M * warp / warp.std() + JUNCTION_SHIFT_M[road_class[::-1]] * rng.normal(size=road_class.shape)
    east_m, north_m = BLOCK_M * (np.indices((SIDE, SIDE)) - SIDE / 2) + shift_m
    limit_mps = LIMIT_MPS[road_class] * rng.lognormal(0, 0.1, road_class.shape)
    bend_m = BEND_M[road_class, None] * rng.normal(size=(*road_class.shape, len(_BENDS)))
    return Roads(east_m + 1j * north_m, road_class, limit_mps, bend_m)


def junction_near(start: Junction, offset_m: complex) -> Junction:
    """The junction about `offset_m` from `start`; an offset that would leave the town is turned back."""

    def move(index: int, metres: float) -> int:
        blocks = round(metres / BLOCK_M)
        moved = index + blocks if 1 <= index + blocks <= SIDE - 2 else index - blocks
        return min(max(moved, 1), SIDE - 2)  # the spline needs a junction beyond each end

    return move(start[0], offset_m.real), move(start[1], offset_m.imag)


def find_route(roads: Roads, waypoints: tuple[Junction, ...]) -> Route:
    """The quickest roads through the waypoints, of which at least two must differ."""
    legs = [_quickest(roads.limit_mps, *a, *b)[1:] for a, b in pairwise(waypoints)]
    junctions = np.concatenate([np.array(waypoints[:1]), *legs])
    step = np.diff(junctions, axis=0)
    axis, low = np.abs(step[:, 1]), np.minimum(junctions[:-1], junctions[1:])
    block = (axis, low[:, 0], low[:, 1])

    # Each block is drawn from its low end, whichever way it is driven, so that it has one shape.
    in_a_row = low[:, None] + np.abs(step)[:, None] * np.arange(-1, 3)[:, None]
    knots_m = roads.junction_m[in_a_row[..., 0], in_a_row[..., 1]]
    sideways = 1j * (knots_m[:, 2] - knots_m[:, 1]) / BLOCK_M
    points_m = np.c_[knots_m @ _SPLINE + sideways[:, None] * (roads.bend_m[block] @ _BENDS), knots_m[:, 2]]
    points_m = np.where(step.sum(axis=1, keepdims=True) > 0, points_m, points_m[:, ::-1])[:, 1:].ravel()

    along_m = np.cumsum(np.abs(np.diff(points_m, prepend=points_m[0])))
    path_m = np.interp(np.arange(0, along_m[-1], STEP_M), along_m, points_m)
    path_m = np.convolve(path_m, np.full(CORNER_POINTS, 1 / CORNER_POINTS), "valid")
    heading = np.diff(path_m)
    curvature_per_m = np.abs(np.angle(heading[1:] * heading[:-1].conj())) / STEP_M
    junction_at_m = along_m[BLOCK_POINTS - 1 : -1 : BLOCK_POINTS]
    block_of_point = np.searchsorted(junction_at_m, STEP_M * np.arange(len(curvature_per_m)))
    stop_chance = STOP_CHANCE[roads.road_class[block][:-1]]
    return Route(path_m[1:-1], roads.limit_mps[block][block_of_point], curvature_per_m, junction_at_m, stop_chance)


@njit(cache=True)
def _quickest(limit_mps: np.ndarray, i0: int, j0: int, i1: int, j1: int) -> np.ndarray:
    """Junctions (n, 2) of the quickest way that never heads away from (i1, j1)."""
    di, dj = (1 if i1 > i0 else -1), (1 if j1 > j0 else -1)
    rows, columns = abs(i1 - i0), abs(j1 - j0)
    time_s = np.empty((rows + 1, columns + 1))
    came_along_i = np.empty((rows + 1, columns + 1), np.bool_)
    for a in range(rows + 1):
        for b in range(columns + 1):
            i, j = i0 + a * di, j0 + b * dj
            along_i_s = time_s[a - 1, b] + BLOCK_M / limit_mps[0, min(i, i - di), j] if a else np.inf
            along_j_s = time_s[a, b - 1] + BLOCK_M / limit_mps[1, i, min(j, j - dj)] if b else np.inf
            time_s[a, b] = min(along_i_s, along_j_s) if a or b else 0.0
            came_along_i[a, b] = along_i_s < along_j_s
    junctions = np.empty((rows + columns + 1, 2), np.int64)
    a, b = rows, columns
    for n in range(rows + columns, -1, -1):
        junctions[n, 0], junctions[n, 1] = i0 + a * di, j0 + b * dj
        a, b = (a - 1, b) if came_along_i[a, b] else (a, b - 1)
    return junctions
