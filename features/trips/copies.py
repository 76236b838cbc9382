"""Recognising one drive that was filed twice, so that neither copy vouches for the other.

Two exports of a drive may be trimmed, cut, rounded or turned differently. They are still in one place at one time or,
with no clock, still speed up and slow down together.
"""

import numpy as np
from numba import njit

from features.trips.earth import to_world
from features.trips.ragged import Ragged
from features.trips.trip import SPEED
from features.trips.tripset import TripSet

SHORTEST_OVERLAP_S = 20
SAME_M = 100.0  # two receivers in one car, or sparse and dense fixes of one drive, agree this well
CLOCK_CHECKS = 9

CHORD_S = 8  # progress is compared over this long, in which rounded positions err little
SAME_CHORD_M = 1.6  # positions rounded to a metre move a chord by less
MEAN_CHORD_ERROR_M = 0.6
LEAST_VARIATION_M = 5.0  # any two steady cruises are alike
SHORTEST_LIKENESS_S = 80  # on the move. One driver pulls away from two red lights much alike
LOOKUP_STEPS_S = (0, 16, 32)  # the chords by which a moment is looked up
LOOKUP_CELL_M = 4.0
MOVING_CHORD_M = 15.0
SAMPLED_AT = (0.1, 0.45, 0.8)  # of each trip, so that a part is found wherever it was cut

MARKS = 4
MARK_EVERY_S, MARK_SPAN_S, MARK_CELL_M = 30, 60, 25.0
SHARED_MARKS = 2  # two cars may follow each other for a minute
MIXERS = np.array([0x9E3779B97F4A7C15, 0xC2B2AE3D27D4EB4F, 0x165667B19E3779F9], np.uint64)


def drive_numbers(trips: TripSet) -> np.ndarray:
    """A number for each of one driver's trips, shared by copies of one drive."""
    _, first, same_key = np.unique(trips.key, return_index=True, return_inverse=True)
    distinct = trips.take(np.sort(first))
    row_of_key = np.argsort(np.argsort(first))
    pairs = [*_together(distinct), *_moving_alike(distinct)]
    return _components(len(distinct), np.array(pairs, np.int64).reshape(-1, 2))[row_of_key[same_key]]


def representatives(trips: TripSet) -> tuple[np.ndarray, np.ndarray]:
    """The row of each usable drive's longest copy, in the order of keys; and each trip's place among those, or -1."""
    drive, usable = drive_numbers(trips), np.flatnonzero(trips.usable)
    longest_first = usable[np.lexsort((trips.key[usable], -trips.seconds[usable]))]
    rows = longest_first[np.unique(drive[longest_first], return_index=True)[1]]
    rows = rows[np.argsort(trips.key[rows], kind="stable")]
    place_of_drive = np.full(len(trips), -1)
    place_of_drive[drive[rows]] = np.arange(len(rows))
    return rows, np.where(trips.usable, place_of_drive[drive], -1)


def marks_of(key: np.uint64, start_s: float, world_m: np.ndarray | None) -> np.ndarray:
    """The lowest few hashes of "here at this half minute, and there a minute later". The key fills any gap."""
    marks = np.full(MARKS, key)
    if world_m is None or np.isnan(start_s):
        return marks
    first_s = round(start_s)
    seconds = np.arange(-first_s % MARK_EVERY_S, len(world_m) - MARK_SPAN_S, MARK_EVERY_S)
    here, there = (np.floor(world_m[seconds + later] / MARK_CELL_M).astype(np.int64) for later in (0, MARK_SPAN_S))
    moved = np.abs(there - here).sum(axis=1) > 3  # cars that stand in one depot are no copies
    hashes = (here.view(np.uint64) @ MIXERS) * MIXERS[0] + there.view(np.uint64) @ MIXERS
    hashes = (hashes + (first_s + seconds).view(np.uint64)) * MIXERS[1]
    lowest = np.sort(((hashes ^ (hashes >> np.uint64(29))) * MIXERS[2])[moved])[:MARKS]
    marks[: len(lowest)] = lowest
    return marks


def among(marks: np.ndarray, other_marks: np.ndarray) -> np.ndarray:
    """Which trips have a copy among the others. It finds copies across a whole fleet without their positions."""
    return np.isin(marks, other_marks).sum(axis=1) >= SHARED_MARKS


def _together(trips: TripSet) -> list[tuple[int, int]]:
    """Pairs of trips that were in the same places at the same times."""
    rows = np.flatnonzero(trips.located & np.isfinite(trips.instant_s[:, 0]))
    rows = rows[np.argsort(trips.instant_s[rows, 0], kind="stable")]
    start_s = trips.instant_s[:, 0]
    end_s = start_s + trips.track_cm.lengths - 1
    pairs: list[tuple[int, int]] = []
    under_way: list[int] = []
    for row in rows.tolist():
        under_way = [other for other in under_way if end_s[other] >= start_s[row] + SHORTEST_OVERLAP_S]
        for other in under_way[-CLOCK_CHECKS:]:  # more at once than this are no single car's
            instants_s = np.linspace(start_s[row], min(end_s[row], end_s[other]), CLOCK_CHECKS)
            apart_m = np.linalg.norm(_places(trips, row, instants_s) - _places(trips, other, instants_s), axis=1)
            if np.median(apart_m) < SAME_M:
                pairs.append((other, row))
        under_way.append(row)
    return pairs


def _places(trips: TripSet, row: int, instants_s: np.ndarray) -> np.ndarray:
    seconds = (instants_s - trips.instant_s[row, 0]).astype(int)
    return to_world(trips.origin_m[row], trips.track_cm[row][seconds] / 100)


def _moving_alike(trips: TripSet) -> list[tuple[int, int]]:
    """Pairs of trips that made the same progress, second by second, for as long as both lasted."""
    rows = np.flatnonzero(trips.usable)
    if len(rows) < 2:
        return []
    chords = Ragged.of([_chords_m(trips, row) for row in rows.tolist()])
    return [(rows[a], rows[b]) for a, b in _matching_chords(chords.values, chords.offsets)]


def _chords_m(trips: TripSet, row: int) -> np.ndarray:
    if len(track_cm := trips.track_cm[row]):
        moved_m = (track_cm[CHORD_S:] - track_cm[:-CHORD_S]).astype(np.float32) / 100
        return np.sqrt(moved_m[:, 0] ** 2 + moved_m[:, 1] ** 2)
    along_m = np.nancumsum(trips.recorded[SPEED][row], dtype=float)
    return (along_m[CHORD_S:] - along_m[:-CHORD_S]).astype(np.float32)


@njit(cache=True)
def _matching_chords(chords_m: np.ndarray, offsets: np.ndarray) -> list[tuple[int, int]]:
    """A few moments of each trip go into a hash table, in which every moment of every trip is then looked up."""
    trips, span_s = len(offsets) - 1, LOOKUP_STEPS_S[-1]
    corners = 2 ** len(LOOKUP_STEPS_S)
    room = corners * len(SAMPLED_AT) * trips
    latest, earlier = np.full(8 * room + 1, -1), np.empty(room, np.int64)
    moment, owner, count = np.empty(room, np.int64), np.empty(room, np.int64), 0
    for trip in range(trips):
        last = offsets[trip + 1] - span_s
        for share in SAMPLED_AT:
            at = offsets[trip] + int(share * max(last - offsets[trip], 0))
            while at < last and chords_m[at] < MOVING_CHORD_M:
                at += 1
            for corner in range(corners if at < last else 0):
                bucket = _bucket(chords_m, at, corner, SAME_CHORD_M) % len(latest)
                if latest[bucket] < 0 or moment[latest[bucket]] != at:
                    moment[count], owner[count], earlier[count] = at, trip, latest[bucket]
                    latest[bucket], count = count, count + 1

    pairs, paired_with = [(0, 0)][:0], np.full(trips, -1)
    for trip in range(trips):
        for at in range(offsets[trip], offsets[trip + 1] - span_s):
            entry = latest[_bucket(chords_m, at, 0, 0.0) % len(latest)]
            while entry >= 0:
                other, there = owner[entry], moment[entry]
                if other != trip and paired_with[other] != trip:
                    before = min(at - offsets[trip], there - offsets[other])
                    after = min(offsets[trip + 1] - at, offsets[other + 1] - there)
                    if _alike(chords_m[at - before : at + after], chords_m[there - before : there + after]):
                        pairs.append((trip, other))
                        paired_with[other] = trip
                entry = earlier[entry]
    return pairs


@njit(cache=True, inline="always")
def _bucket(chords_m: np.ndarray, at: int, corner: int, slack_m: float) -> int:
    bucket = 0
    for axis in range(len(LOOKUP_STEPS_S)):
        chord_m = chords_m[at + LOOKUP_STEPS_S[axis]] + (slack_m if corner >> axis & 1 else -slack_m)
        bucket = bucket * 1009 + int(min(chord_m, 4000.0) / LOOKUP_CELL_M + 1)
    return bucket


@njit(cache=True)
def _alike(a_m: np.ndarray, b_m: np.ndarray) -> bool:
    allowed_m, error_m = MEAN_CHORD_ERROR_M * len(a_m), 0.0
    for i in range(len(a_m)):
        error_m += abs(a_m[i] - b_m[i])
        if error_m > allowed_m:
            return False
    moving_m = a_m[a_m >= MOVING_CHORD_M]
    return len(moving_m) >= SHORTEST_LIKENESS_S and moving_m.std() > LEAST_VARIATION_M


def _components(count: int, pairs: np.ndarray) -> np.ndarray:
    if not len(pairs):
        return np.arange(count)
    from scipy import sparse

    graph = sparse.coo_array((np.ones(len(pairs)), tuple(pairs.T)), (count, count))
    return sparse.csgraph.connected_components(graph, directed=False)[1]
