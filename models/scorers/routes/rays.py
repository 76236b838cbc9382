"""Where two paths may share a road: look up the shape of the road that leads away from each bend."""

from dataclasses import dataclass

import numpy as np
from numba import njit
from scipy.spatial import cKDTree

from features.trips.path import STEP_M
from features.trips.ragged import Ragged

# Lengths are in path points. Corners are found over a short reach and motorway curves over a long one.
# Each row: the reach, the least offset from the chord (m) that makes a bend, and the rays' lengths.
SCALES = ((5, 3.0, (24, 56, 140)), (24, 6.0, (80,)))
STRAIGHT_M = 10.0  # a ray that stays this near its chord fits any road
RADIUS_M = 28.0  # between descriptors: about 10 m in each of their seven numbers
NEIGHBOURS = 5  # a fixed number of candidates for each ray keeps the cost linear in kilometres
KIND_GAP_M = 1e4  # keeps rays of different scales and lengths apart in one tree


@dataclass(frozen=True)
class Rays:
    """`anchors` holds (trip, point, direction, side of the bend) and `shapes` a descriptor, a row for each ray."""

    anchors: np.ndarray
    shapes: np.ndarray


def rays(paths: Ragged) -> Rays:
    """Descriptors are the same under rotation and mirroring, and rays leave a bend both ways to cover reversal."""
    at_m, trip = paths.values["at_m"].astype(complex), paths.item_of_value
    anchors: list[np.ndarray] = []
    shapes: list[np.ndarray] = []
    for reach, least_m, lengths in SCALES:
        bends, sides = _bends(at_m, paths.offsets, reach, least_m)
        for length in lengths:
            for direction in (1, -1):
                end = bends + direction * length
                inside = (end >= paths.offsets[trip[bends]]) & (end < paths.offsets[trip[bends] + 1])
                bend, side = bends[inside], sides[inside] * direction
                steps = np.r_[-reach, np.arange(1, 6) * length // 5] * direction
                ray = at_m[bend[:, None] + steps] - at_m[bend, None]
                chord_m = np.abs(ray[:, -1])
                ray *= ray[:, -1:].conj() / np.maximum(chord_m, 1)[:, None]
                # A ray that goes nowhere is a parked car's jitter.
                telling = chord_m > 0.25 * length * STEP_M
                telling &= np.abs(ray.imag[:, 2:]).max(axis=1) > STRAIGHT_M
                kind = np.full(len(bend), KIND_GAP_M * (len(shapes) // 2))
                shape = np.c_[chord_m + kind, ray[:, 0].real, ray.imag[:, :-1] * side[:, None]]
                anchors.append(np.c_[trip[bend], bend, np.full(len(bend), direction), side][telling])
                shapes.append(shape[telling])
    return Rays(np.concatenate(anchors), np.concatenate(shapes))


def candidates(queries: Rays, targets: Rays, *, same_trips: bool) -> np.ndarray:
    """Rows of (query trip, target trip, query point, target point, direction, mirror, way of the ray), by pair."""
    if not len(queries.shapes) or not len(targets.shapes):
        return np.empty((0, 7), np.int64)
    tree = cKDTree(targets.shapes, balanced_tree=False)
    # A ray finds itself first, so it gets one more try than a stranger's.
    distance, nearest = tree.query(queries.shapes, NEIGHBOURS + same_trips, distance_upper_bound=RADIUS_M)
    found = np.isfinite(distance)
    query, target = queries.anchors[np.nonzero(found)[0]], targets.anchors[nearest[found]]
    rows = np.c_[query[:, 0], target[:, 0], query[:, 1], target[:, 1], query[:, 2:] * target[:, 2:], query[:, 2]]
    rows = rows[np.lexsort((distance[found], target[:, 0], query[:, 0]))]
    return rows[rows[:, 0] != rows[:, 1]] if same_trips else rows


@njit(cache=True)
def _bends(at_m: np.ndarray, offsets: np.ndarray, reach: int, least_m: float) -> tuple[np.ndarray, np.ndarray]:
    """The points that stand furthest from the chord across `reach` points each way, and on which side."""
    offset_m = np.zeros(len(at_m))
    for trip in range(len(offsets) - 1):
        for i in range(offsets[trip] + reach, offsets[trip + 1] - reach):
            chord = at_m[i + reach] - at_m[i - reach]
            offset_m[i] = ((at_m[i] - at_m[i - reach]) * chord.conjugate()).imag / max(abs(chord), 1.0)
    bends, sides = np.empty(len(at_m), np.int64), np.empty(len(at_m), np.int64)
    count = 0
    for i in range(reach, len(at_m) - reach):
        is_peak = abs(offset_m[i]) > least_m
        for j in range(i - reach, i + reach + 1):
            if not is_peak:
                break
            is_peak = offset_m[j] / offset_m[i] <= 1
        if is_peak:
            bends[count], sides[count] = i, 1 if offset_m[i] > 0 else -1
            count += 1
    return bends[:count], sides[:count]
