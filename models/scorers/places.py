"""Evidence from true coordinates and clock times: the roads driven, where trips end, and when they start.

Each column compares how near a trip is to the folder's other trips with how near it is to the strangers'.
"""

import numpy as np
from numba import njit
from scipy import sparse
from scipy.spatial.distance import cdist

from features.trips.describe import CELL_M
from features.trips.ragged import Ragged
from features.trips.tripset import TripSet
from models.case import Case, Columns, Source, State, mean_of_others

END_SCALES_M = (30, 120, 600)  # the same parking space, street, district
HOUR_SCALES = (0.3, 1.5)  # the same errand, the same part of the day
FLOOR = 0.002  # the use assumed of a place that nobody was seen at, as a share of trips
TIMED_SHARE = 0.9  # with fewer clock times on either side, having one would itself tell folder from stranger
ROAD_PER_CELL_M = CELL_M * 2 / 3  # the mean chord of a cube
MATCH_M = 1000.0  # this much road in common, and half of the shorter trip, is a match in the details


def _fit(case: Case) -> tuple[Columns, State]:
    known, groups = TripSet.join([case.own, case.strangers]), case.groups
    columns = _columns(case, known.take(np.arange(case.scored)), groups[: case.scored, None] != groups)
    habit = columns["usual_cells"]
    state = {"habit": habit[: len(case.own)].mean()}
    return columns | {"place_habit": mean_of_others(habit, len(case.own))}, state


def _score(case: Case, state: State, new: TripSet) -> Columns:
    columns = _columns(case, new, np.ones((len(new), len(case.is_own)), bool))
    return columns | {"place_habit": np.full(len(new), state["habit"])}


def _columns(case: Case, trips: TripSet, may_see: np.ndarray) -> Columns:
    """`may_see` has a row for each trip and a column for each of the folder's and then the strangers'."""
    own = len(case.own)
    sides = [slice(None, own), slice(own, None)]
    weights = np.hstack([may_see[:, side] / may_see[:, side].sum(axis=1, keepdims=True) for side in sides]).astype("f4")

    def log_ratio(nearness: np.ndarray, floor: float = FLOOR) -> np.ndarray:
        folder, strangers = (np.einsum("ij,ij->i", nearness[:, side], weights[:, side]) for side in sides)
        return np.log((folder + floor) / (strangers + floor))

    columns = _road_columns(trips.cells, Ragged.join([case.own.cells, case.strangers.cells]), weights, own)
    known_ends_m = case.stacked("ends_m")
    squares = np.array(
        [[cdist(trips.ends_m[:, a], known_ends_m[:, b], "sqeuclidean") for b in (0, 1)] for a in (0, 1)], np.float32
    )
    for scale_m in END_SCALES_M:
        near = 1 / (1 + squares / scale_m**2) ** 2
        ratios = [log_ratio(np.maximum(*near[end])) for end in (0, 1)]
        columns[f"one_place_{scale_m}"], columns[f"both_places_{scale_m}"] = np.maximum(*ratios), np.minimum(*ratios)
        journey = np.maximum(near[0, 0] * near[1, 1], near[0, 1] * near[1, 0])
        columns[f"same_places_{scale_m}"] = log_ratio(journey)

    timed = min(np.isfinite(side.week_hour).mean() for side in (case.own, case.strangers)) >= TIMED_SHARE
    day, hour = np.divmod(trips.week_hour.astype("f4")[:, None], 24)
    known_day, known_hour = np.divmod(case.stacked("week_hour").astype("f4"), 24)
    hours_apart = np.nan_to_num(12 - np.abs(np.abs(hour - known_hour) - 12), nan=np.inf)
    like_days = timed * np.where(day == known_day, 1, np.where((day >= 5) == (known_day >= 5), 0.7, 0.1)).astype("f4")
    for scale in HOUR_SCALES:
        same_time = like_days / (1 + (hours_apart.clip(max=1e6) / scale) ** 2) ** 2
        columns[f"usual_hour_{scale}"] = log_ratio(same_time, floor=0.01)
    columns["usual_hour_and_place"] = log_ratio(same_time * np.maximum(near[0, 0], near[1, 1]))
    return columns


def _road_columns(cells: Ragged, known_cells: Ragged, weights: np.ndarray, own: int) -> Columns:
    ids = np.unique(np.r_[cells.values, known_cells.values], return_inverse=True)[1]
    visits, known_visits = (
        sparse.csr_array((np.ones(len(part), "f4"), part, ragged.offsets), (len(ragged), ids.max() + 1))
        for part, ragged in ((ids[: len(cells.values)], cells), (ids[len(cells.values) :], known_cells))
    )
    visitors = known_visits.T.tocsr()
    folder, strangers = _cell_use(visits.indptr, visits.indices, visitors.indptr, visitors.indices, weights, own)
    ratio = np.log((folder + FLOOR) / (strangers + FLOOR))
    starts, sizes = cells.offsets[:-1], cells.lengths

    shared = (visits @ known_visits[:own].T).toarray() * (weights[:, :own] > 0)
    matched = (shared * ROAD_PER_CELL_M >= MATCH_M) & (
        2 * shared >= np.minimum(sizes[:, None], known_cells.lengths[:own])
    )
    overlap = shared / (sizes[:, None] + known_cells.lengths[:own] - shared)
    best_match = np.where(matched.any(axis=1), (overlap * matched).argmax(axis=1), -1)
    return {
        "usual_cells": np.add.reduceat(ratio, starts) / sizes,
        "most_usual_cell": np.maximum.reduceat(ratio, starts),
        "known_cells": np.add.reduceat(1.0 * (folder > 0), starts) / sizes,
        "nearest_route": overlap.max(axis=1),
        "log_cells": np.log(sizes),
        "matched_trips": matched.sum(axis=1),
        "best_match": best_match,
        "shared_m": (shared[np.arange(len(cells)), best_match] * ROAD_PER_CELL_M * (best_match >= 0)).round(-1),
    }


@njit(cache=True)
def _cell_use(
    offsets: np.ndarray,
    cells: np.ndarray,
    visitor_offsets: np.ndarray,
    visitors: np.ndarray,
    weights: np.ndarray,
    own: int,
) -> np.ndarray:
    """For each cell of each trip, the weighted share of the folder's trips and of the strangers' that visit it."""
    use = np.zeros((2, len(cells)))
    for trip in range(len(offsets) - 1):
        for i in range(offsets[trip], offsets[trip + 1]):
            for visitor in visitors[visitor_offsets[cells[i]] : visitor_offsets[cells[i] + 1]]:
                use[int(visitor >= own), i] += weights[trip, visitor]
    return use


PLACES = Source(
    view="route",
    evidence=("usual_cells", "most_usual_cell", "known_cells", "nearest_route", "usual_hour_and_place")
    + tuple(f"{name}_{m}" for m in END_SCALES_M for name in ("one_place", "both_places", "same_places"))
    + tuple(f"usual_hour_{scale}" for scale in HOUR_SCALES),
    trip_context="log_cells",
    folder_context="place_habit",
    accepts=lambda trips: trips.located,
    fit=_fit,
    score=_score,
)
