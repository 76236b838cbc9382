"""Where two paths may share a road: look up the shape of the road that leads away from each bend."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from features.trips.path import STEP_M
from features.trips.ragged import Ragged
from models.scorers.routes.neighbours import DIMENSIONS, nearest

# Lengths are in path points. Corners are found over a short reach and motorway curves over a long one.
# A ray of a few hundred metres would fit every other street corner, at great cost and for nothing.
# Each row: the reach, the least offset from the chord (m) that makes a bend, and the rays' lengths.
SCALES = ((5, 3.0, (56, 140)), (24, 6.0, (80,)))
STRAIGHT_M = 10.0  # a ray that stays this near its chord fits any road
RADIUS_M = 28.0  # between descriptors: about 10 m in each of their seven numbers
NEIGHBOURS = 5  # a fixed number of candidates for each ray keeps the cost linear in kilometres
KIND_GAP_M = 1e4  # keeps rays of different scales and lengths apart in one search


@dataclass(frozen=True)
class Rays:
    """`anchors` holds (trip, point, direction, side of the bend) and `shapes` a descriptor, a row for each ray."""

    anchors: np.ndarray
    shapes: np.ndarray


def rays(paths: Ragged) -> Rays:
    """Descriptors are the same under rotation and mirroring, and rays leave a bend both ways to cover reversal."""
    at_m = np.ascontiguousarray(paths.values["at_m"])
    anchors: list[np.ndarray] = []
    shapes: list[np.ndarray] = []
    for reach, least_m, lengths in SCALES:
        bends = _bends(at_m, paths.offsets, reach, least_m)
        for length in lengths:
            anchor, shape = np.empty((2 * len(bends), 4), np.int64), np.empty((2 * len(bends), DIMENSIONS), np.float32)
            count = _describe(at_m, paths.offsets, bends, reach, length, anchor, shape)
            shape[:count, 0] += KIND_GAP_M * len(shapes)
            anchors.append(anchor[:count])
            shapes.append(shape[:count])
    return Rays(np.concatenate(anchors), np.concatenate(shapes))


def candidates(queries: Rays, targets: Rays, *, same_trips: bool) -> np.ndarray:
    """Rows of (query trip, target trip, query point, target point, direction, mirror, way of the ray).

    They come by pair of trips, and the nearest of a pair first.
    """
    if not len(queries.shapes) or not len(targets.shapes):
        return np.empty((0, 7), np.int64)
    # A ray finds itself first, so it gets one more try than a stranger's.
    squares, found = nearest(queries.shapes, targets.shapes, NEIGHBOURS + same_trips, RADIUS_M)
    query_trip, target_trip = queries.anchors[:, :1], targets.anchors[:, 0].take(found)
    kept = np.flatnonzero((found >= 0) & (query_trip != target_trip) if same_trips else found >= 0)
    pair = query_trip * (target_trip.max() + 1) + target_trip
    kept = kept[np.argsort(pair.take(kept) * RADIUS_M**2 + squares.take(kept))]
    query, target = queries.anchors.take(kept // found.shape[1], 0).T, targets.anchors.take(found.take(kept), 0).T
    return np.array([query[0], target[0], query[1], target[1], *(query[2:] * target[2:]), query[2]]).T


@njit(cache=True, fastmath=True, error_model="numpy")
def _bends(at_m: np.ndarray, offsets: np.ndarray, reach: int, least_m: float) -> np.ndarray:
    """Rows of (trip, point, side) for the points that stand furthest from the chord across `reach` points each way."""
    bends, offset_m, count = np.empty((len(at_m), 3), np.int64), np.zeros(len(at_m), np.float32), 0
    for trip in range(len(offsets) - 1):
        first, end = offsets[trip] + reach, offsets[trip + 1] - reach
        behind, here, ahead, found_m = at_m[first - reach :], at_m[first:], at_m[first + reach :], offset_m[first:]
        for i in range(end - first):
            chord = ahead[i] - behind[i]
            chord_m = np.sqrt(max(chord.real**2 + chord.imag**2, np.float32(1)))
            found_m[i] = ((here[i] - behind[i]) * chord.conjugate()).imag / chord_m
        for i in range(first, end):
            side, away = 1 if offset_m[i] > 0 else -1, 1
            height_m = offset_m[i] * side
            if height_m > least_m:
                while away <= reach and max(offset_m[i - away] * side, offset_m[i + away] * side) <= height_m:
                    away += 1
                if away > reach:
                    bends[count, 0], bends[count, 1], bends[count, 2] = trip, i, side
                    count += 1
    return bends[:count]


@njit(cache=True, fastmath=True, error_model="numpy")
def _describe(
    at_m: np.ndarray,
    offsets: np.ndarray,
    bends: np.ndarray,
    reach: int,
    length: int,
    anchors: np.ndarray,
    shapes: np.ndarray,
) -> int:
    """Fill in the rays of one length, and return how many there are.

    A shape is the ray's chord; then, in the chord's frame, the point `reach` behind the bend and the offsets at
    each fifth of the ray.
    """
    count = 0
    for k in range(len(bends)):
        trip, bend = bends[k, 0], bends[k, 1]
        for direction in (1, -1):
            if not offsets[trip] <= bend + direction * length < offsets[trip + 1]:
                continue
            chord, side = at_m[bend + direction * length] - at_m[bend], bends[k, 2] * direction
            chord_m = np.sqrt(chord.real**2 + chord.imag**2)
            if chord_m <= 0.25 * length * STEP_M:  # a ray that goes nowhere is a parked car's jitter
                continue
            frame = chord.conjugate() * (1 / chord_m)
            behind = (at_m[bend - direction * reach] - at_m[bend]) * frame
            shapes[count, 0], shapes[count, 1], shapes[count, 2] = chord_m, behind.real, behind.imag * side
            widest_m = 0.0
            for fifth in range(1, 5):
                offset_m = ((at_m[bend + direction * (fifth * length // 5)] - at_m[bend]) * frame).imag
                shapes[count, 2 + fifth] = offset_m * side
                widest_m = max(widest_m, abs(offset_m) if fifth > 1 else 0.0)
            anchors[count, 0], anchors[count, 1], anchors[count, 2], anchors[count, 3] = trip, bend, direction, side
            count += widest_m > STRAIGHT_M
    return count
