"""Grow each candidate along both paths, under a rigid alignment refitted on the way, until the paths part."""

import numpy as np
from numba import njit

from features.trips.path import STEP_M
from features.trips.ragged import Ragged
from models.scorers.routes.rays import Rays, candidates

PARTED_M = 16.0  # wider than lanes and GPS noise, narrower than the next street
SLIPPED_M = 22.0  # along the road, where a cut corner adds to the gap
STRIDE = 3  # every third point is enough to follow a road
PATIENCE = 1  # points in a row that may stray, as on a cut corner, before the paths count as parted
FIRST_FIT = 20  # the chord across this many points gives the first alignment
SEED_ANGLE_RAD = 0.04  # how far that alignment may be out
SEED_SHIFT_M = 7.0
NOISE_M = 5.7  # of one point across the road; generous, since neighbours err together
DRIFT_M = 0.3  # of GPS from one point to the next
SHORTEST = 25  # points; shorter stretches fit by chance

# Points are indices into the paths' values. `last` is inclusive, and `target_first` lies opposite `first`.
# `aligned` lays a query's positions over the target's.
STRETCH = np.dtype(
    [(name, np.int64) for name in ("query", "target", "first", "last", "target_first", "target_last", "mirror")]
    + [("misfit_m", float), ("speed_gap_mps", float), ("rotation", complex), ("shift_m", complex)]
)


def shared_stretches(queries: Ragged, query_rays: Rays, targets: Ragged, target_rays: Rays) -> np.ndarray:
    """`STRETCH` records, grouped by query and then target. A set of paths matched with itself skips each trip's own."""
    seeds = candidates(query_rays, target_rays, same_trips=queries is targets)
    stretches = np.empty(len(seeds), STRETCH)
    count = _grow_all(seeds, queries.values, queries.offsets, targets.values, targets.offsets, stretches)
    return stretches[:count]


def aligned(at_m: np.ndarray, stretch: np.ndarray) -> np.ndarray:
    """Positions of the query, x + iy, in the frame of the target."""
    return stretch["rotation"] * (at_m.real + 1j * stretch["mirror"] * at_m.imag) + stretch["shift_m"]


@njit(cache=True)
def _grow_all(
    seeds: np.ndarray,
    queries: np.ndarray,
    query_offsets: np.ndarray,
    targets: np.ndarray,
    target_offsets: np.ndarray,
    stretches: np.ndarray,
) -> int:
    count = 0
    for n in range(len(seeds)):
        seed = seeds[n]
        query, target, i, j = seed[0], seed[1], seed[2], seed[3]
        covered, k = False, count - 1
        while k >= 0 and stretches[k].query == query and stretches[k].target == target and not covered:
            old = stretches[k]
            opposite = old.target_first + (i - old.first) * (1 if old.target_last > old.target_first else -1)
            covered = old.first <= i <= old.last and abs(opposite - j) <= 10 + (i - old.first) // 20
            k -= 1
        if not covered:
            bounds = (
                query_offsets[query],
                query_offsets[query + 1],
                target_offsets[target],
                target_offsets[target + 1],
            )
            _grow(seed, queries, targets, bounds, stretches[count])
            count += stretches[count].last - stretches[count].first >= SHORTEST
    return count


@njit(cache=True, fastmath=True, error_model="numpy")
def _grow(
    seed: np.ndarray, queries: np.ndarray, targets: np.ndarray, bounds: tuple[int, int, int, int], out: np.record
) -> None:
    seed_i, seed_j, direction, mirror, lead = seed[2], seed[3], seed[4], seed[5], seed[6]
    origin = queries[seed_i].at_m
    p = queries[seed_i + FIRST_FIT * lead].at_m - origin
    q = targets[seed_j + FIRST_FIT * lead * direction].at_m - targets[seed_j].at_m
    rotation, shift = q * complex(p.real, -mirror * p.imag), complex(targets[seed_j].at_m)

    rotation *= 1 / np.sqrt(_square(rotation) + 1e-12)

    # A Kalman filter over (angle, x, y). Each point tells only its distance across the road, so a slip along a
    # straight is put right at the next bend. These are the six entries of the filter's covariance.
    aa, xx, yy, ax, ay, xy = SEED_ANGLE_RAD**2, SEED_SHIFT_M**2, SEED_SHIFT_M**2, 0.0, 0.0, 0.0
    squares, speed_gaps, points = 0.0, 0.0, 0
    for way in (lead, -lead):
        i, j, j_step, strays, stride = seed_i, seed_j, way * direction, 0, STRIDE
        end_i, end_j = i, j
        while strays <= PATIENCE:
            i, j = i + STRIDE * way, j + stride * j_step
            if not (bounds[0] <= i < bounds[1] and bounds[2] <= j + j_step < bounds[3]):
                break
            here, there = queries[np.uint64(i)], targets[np.uint64(j)]  # unsigned indices need no check for wrapping
            p = here.at_m - origin
            arm = rotation * complex(p.real, mirror * p.imag)
            segment = targets[np.uint64(j + j_step)].at_m - there.at_m  # shorter than a step on a tight turn
            heading = segment * (np.float32(1) / np.sqrt(_square(segment) + np.float32(1e-6)))
            gap = (arm + shift - there.at_m) * heading.conjugate()  # along the road, and across it
            # A point that lies beyond its segment, or short of it, changes the target's next stride.
            stride = STRIDE + (gap.real > STEP_M) - (gap.real < 0)
            hx, hy, ha = -heading.imag, heading.real, (arm * heading.conjugate()).real
            ka, kx, ky = aa * ha + ax * hx + ay * hy, ax * ha + xx * hx + xy * hy, ay * ha + xy * hx + yy * hy
            doubt = ka * ha + kx * hx + ky * hy
            if gap.imag**2 > PARTED_M**2 + 2 * doubt or abs(gap.real - STEP_M / 2) > SLIPPED_M:
                strays += 1
                continue
            gain = 1 / (doubt + NOISE_M**2)
            angle = -ka * gain * gap.imag
            rotation *= complex(1 - angle * angle / 2, angle)  # stays a unit without a square root
            shift -= complex(kx, ky) * (gain * gap.imag)
            aa, xx, yy = aa - ka * ka * gain, xx - kx * kx * gain + DRIFT_M**2, yy - ky * ky * gain + DRIFT_M**2
            ax, ay, xy = ax - ka * kx * gain, ay - ka * ky * gain, xy - kx * ky * gain
            squares += gap.imag**2 * gain * NOISE_M**2
            speed_gaps += abs(here.speed_mps - there.speed_mps)
            end_i, end_j, strays, points = i, j, 0, points + 1
        if way > 0:
            out.last, out.target_last = end_i, end_j
        else:
            out.first, out.target_first = end_i, end_j
    out.query, out.target, out.mirror = seed[0], seed[1], mirror
    out.rotation, out.shift_m = rotation, shift - rotation * complex(origin.real, mirror * origin.imag)
    out.misfit_m, out.speed_gap_mps = np.sqrt(squares / max(points, 1)), speed_gaps / max(points, 1)


@njit(cache=True, inline="always")
def _square(z: complex) -> float:
    return z.real * z.real + z.imag * z.imag
