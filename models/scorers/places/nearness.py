"""How near some trips are to others: in their ends, their hours and their roads."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from features.trips.ragged import Ragged
from features.trips.tripset import TripSet

END_SCALES_M = (30, 120, 600)  # the same parking space, street, district
HOUR_SCALES = (0.3, 1.5)  # the same errand, the same part of the day
SAME_WEEKDAY, SAME_KIND_OF_DAY, OTHER_DAY = 1.0, 0.7, 0.1


@dataclass(frozen=True)
class Ends:
    """For each trip, sums over the others that it may see. A last axis of 2 is the start and the end."""

    place: np.ndarray  # (trips, END_SCALES_M, 2): near either end of theirs
    same_end: np.ndarray  # (trips, END_SCALES_M, 2): starts near their starts, ends near their ends
    journey: np.ndarray  # (trips, END_SCALES_M): both ends near theirs, either way round
    hour: np.ndarray  # (trips, HOUR_SCALES)
    hour_and_place: np.ndarray  # (trips, HOUR_SCALES)
    nearest_m: np.ndarray  # (trips, 3): to any of their ends from the start and the end, and to any of their journeys


def near_ends(trips: TripSet, others: TripSet, may_see: np.ndarray) -> Ends:
    centre_m = trips.ends_m[0, 0]  # single precision is enough near it
    ours_m = (trips.ends_m - centre_m).astype(np.float32)
    theirs_m = np.ascontiguousarray((others.ends_m - centre_m).transpose(1, 2, 0), np.float32)
    return Ends(*_near_ends(ours_m, trips.week_hour, theirs_m, others.week_hour, may_see.astype(np.float32)))


@njit(cache=True)
def _near_ends(
    ours_m: np.ndarray, our_hours: np.ndarray, theirs_m: np.ndarray, their_hours: np.ndarray, may_see: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    trips, others, scales = len(ours_m), len(their_hours), len(END_SCALES_M)
    place, same_end, journey = np.zeros((trips, scales, 2)), np.zeros((trips, scales, 2)), np.zeros((trips, scales))
    hour, hour_and_place = np.zeros((trips, len(HOUR_SCALES))), np.zeros((trips, len(HOUR_SCALES)))
    nearest_m2, squares = np.full((trips, 3), 1e12), np.empty((2, 2, others), np.float32)
    their_days, their_clocks = np.floor(their_hours / 24), their_hours % 24
    near_place = np.empty(others, np.float32)
    for trip in range(trips):
        for ours in range(2):
            for theirs in range(2):
                _squared_distances(ours_m[trip, ours], theirs_m[theirs], squares[ours, theirs])
        for scale in range(scales):
            sums = _closeness(squares, may_see[trip], np.float32(END_SCALES_M[scale] ** -2.0), near_place)
            place[trip, scale, 0], place[trip, scale, 1], same_end[trip, scale, 0] = sums[:3]
            same_end[trip, scale, 1], journey[trip, scale] = sums[3:]
        day, clock = np.floor(our_hours[trip] / 24), our_hours[trip] % 24
        for other in range(others):
            if not may_see[trip, other]:
                continue
            ss, se, es, ee = squares[0, 0, other], squares[0, 1, other], squares[1, 0, other], squares[1, 1, other]
            nearest_m2[trip, 0] = min(nearest_m2[trip, 0], ss, se)
            nearest_m2[trip, 1] = min(nearest_m2[trip, 1], es, ee)
            nearest_m2[trip, 2] = min(nearest_m2[trip, 2], ss + ee, se + es)
            hours_apart = 12 - abs(abs(clock - their_clocks[other]) - 12)
            if np.isnan(hours_apart):
                continue
            same_kind = (day >= 5) == (their_days[other] >= 5)
            days = SAME_WEEKDAY if day == their_days[other] else SAME_KIND_OF_DAY if same_kind else OTHER_DAY
            for scale in range(len(HOUR_SCALES)):
                near_time = days / (1 + (hours_apart / HOUR_SCALES[scale]) ** 2) ** 2
                hour[trip, scale] += near_time
                hour_and_place[trip, scale] += near_time * near_place[other]  # at the widest scale, which came last
    return place, same_end, journey, hour, hour_and_place, np.sqrt(nearest_m2)


@njit(cache=True, fastmath=True)
def _squared_distances(place_m: np.ndarray, places_m: np.ndarray, out: np.ndarray) -> None:
    x_m, y_m, z_m = places_m[0], places_m[1], places_m[2]
    for i in range(len(out)):
        out[i] = (x_m[i] - place_m[0]) ** 2 + (y_m[i] - place_m[1]) ** 2 + (z_m[i] - place_m[2]) ** 2


@njit(cache=True, fastmath=True, error_model="numpy")
def _closeness(
    squares: np.ndarray, may_see: np.ndarray, inverse_m2: np.float32, near_place: np.ndarray
) -> tuple[np.float32, ...]:
    one, farthest = np.float32(1), np.float32(1e6)  # beyond this, products would be too small for fast arithmetic
    start = end = same_start = same_end = journey = np.float32(0)
    for i in range(len(may_see)):
        ss, se = one + min(squares[0, 0, i] * inverse_m2, farthest), one + min(squares[0, 1, i] * inverse_m2, farthest)
        es, ee = one + min(squares[1, 0, i] * inverse_m2, farthest), one + min(squares[1, 1, i] * inverse_m2, farthest)
        ss, se, es, ee = may_see[i] / (ss * ss), may_see[i] / (se * se), may_see[i] / (es * es), may_see[i] / (ee * ee)
        start, end = start + max(ss, se), end + max(es, ee)
        same_start, same_end = same_start + ss, same_end + ee
        journey += max(ss * ee, se * es)
        near_place[i] = max(ss, ee)
    return start, end, same_start, same_end, journey


def cell_users(cells: Ragged, others: Ragged, may_see: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """For each cell of each trip, how many of the others that it may see go there; and the cells each pair shares."""
    known, number = np.unique(cells.values, return_inverse=True)
    their_number = np.searchsorted(known, others.values).clip(max=len(known) - 1)
    wanted = np.flatnonzero(known[their_number] == others.values)
    by_cell = wanted[np.argsort(their_number[wanted], kind="stable")]
    visitors = Ragged.from_lengths(
        others.item_of_value[by_cell], np.bincount(their_number[wanted], minlength=len(known))
    )
    return _cell_users(cells.offsets, number, visitors.offsets, visitors.values, may_see)


@njit(cache=True)
def _cell_users(
    offsets: np.ndarray, cells: np.ndarray, visitor_offsets: np.ndarray, visitors: np.ndarray, may_see: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    users, shared = np.zeros(len(cells), np.int32), np.zeros(may_see.shape, np.int32)
    for trip in range(len(offsets) - 1):
        for i in range(offsets[trip], offsets[trip + 1]):
            count = 0
            for visitor in visitors[visitor_offsets[cells[i]] : visitor_offsets[cells[i] + 1]]:
                count += may_see[trip, visitor]
                shared[trip, visitor] += may_see[trip, visitor]
            users[i] = count
    return users, shared
