"""How familiar a trip's roads, ends and hour are to the folder; and, where it has neighbours, to them.

Familiarity needs no stranger, so it means the same in any town. What it is worth is known to the reference model.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from features.trips.describe import CELL_M
from features.trips.trip import POSITION
from features.trips.tripset import TripSet
from models.comparison import FEWEST_TRIPS, Comparison
from models.evidence import Evidence
from models.scorers.places.nearness import END_SCALES_M, HOUR_SCALES, Ends, cell_users, near_ends
from models.scorers.scorer import BEST_MATCH, Available, Scorer

if TYPE_CHECKING:
    from models.reasons.question import Question, Topic

# Whoever drove somewhere also drove back, so trips this close in time do not vouch for each other.
OUTING_S = 4 * 3600
FLOOR = 0.002  # the use assumed of a place that nobody was seen at, as a share of trips
HOUR_FLOOR = 0.01
TIMED_SHARE = 0.5  # with fewer clock times than this, a folder has no usual hours
ROAD_PER_CELL_M = CELL_M * 2 / 3  # the mean chord of a cube
MATCH_M = 1000.0  # this much road in common, and half of the shorter trip, is a match in the details
CUT_OFF_MPS = 3.0  # a recording that ends faster than this was cut off, if the folder's usually end slower
NEIGHBOURS = "neighbours_"  # starts the name of a column that is blank where there are none


class Places(Scorer):
    view = "route"
    evidence = ("usual_cells",)
    habit = "usual_cells"
    details = ("matched_trips", BEST_MATCH, "shared_m")
    probed = reads_strangers_seconds = False

    def suits(self, available: Available) -> bool:
        return available.places

    def accepts(self, trips: TripSet, channels: Sequence[str]) -> np.ndarray:
        return trips.located

    def fit(self, comparison: Comparison) -> tuple[Evidence, dict[str, float]]:
        own = comparison.own
        columns = _columns(own, comparison, _may_see(own, own, ~np.eye(len(own), dtype=bool)))
        totals = {name: columns[name].sum(dtype=float) for name in FOLDER_MEANS}
        of_the_others = {f"folder_{name}": (total - columns[name]) / (len(own) - 1) for name, total in totals.items()}
        return columns | of_the_others, {f"folder_{name}": float(total / len(own)) for name, total in totals.items()}

    def score(self, comparison: Comparison, fit: dict[str, float], new: TripSet) -> Evidence:
        everyone = np.ones((len(new), len(comparison.own)), bool)
        columns = _columns(new, comparison, _may_see(new, comparison.own, everyone))
        return columns | {name: np.full(len(new), mean) for name, mean in fit.items()}

    def explain(self, name: str, question: "Question") -> "list[Topic]":
        from models.scorers.places.words import whereabouts

        return whereabouts(question, name)


# How much of a creature of habit the driver is says how odd a new road or place is.
FOLDER_MEANS = ("known_cells", "nearest_route", "one_place_30", "one_place_120", "both_places_120", "both_places_600")


def _may_see(trips: TripSet, own: TripSet, others: np.ndarray) -> np.ndarray:
    """`others`, less those of the same outing; unless the folder has next to nothing else."""
    start_s, end_s = trips.instant_s.T[:, :, None]
    apart = others & ~((start_s < own.instant_s[:, 1] + OUTING_S) & (own.instant_s[:, 0] < end_s + OUTING_S))
    return np.where(apart.sum(axis=1, keepdims=True) >= FEWEST_TRIPS - 1, apart, others)


def _columns(trips: TripSet, comparison: Comparison, may_see: np.ndarray) -> Evidence:
    own, neighbours, seen = comparison.own, comparison.strangers, may_see.sum(axis=1)
    ends = near_ends(trips, own, may_see)
    users, shared = cell_users(trips.cells, own.cells, may_see)
    use = np.log(users / seen[trips.cells.item_of_value] + FLOOR)
    # The end that is the better known comes first, whichever way the trip ran.
    order = np.argsort(-ends.place[:, 1], axis=1, kind="stable")
    columns = (
        _context(trips, own, seen, order)
        | _roads(trips, own, users, use, shared)
        | _ends(trips, own, ends, seen, order)
    )
    for name, nearest_m in zip(("one_place", "both_places"), _in_order(ends.nearest_m[:, :2], order), strict=True):
        columns[f"{name}_nearness"] = -np.log(nearest_m + 5)
    columns["same_places_nearness"] = -np.log(ends.nearest_m[:, 2] + 5)
    if len(neighbours):
        everyone, count = np.ones((len(trips), len(neighbours)), bool), np.full(len(trips), len(neighbours))
        theirs = _ends(trips, neighbours, near_ends(trips, neighbours, everyone), count, order)
        their_use = np.log(cell_users(trips.cells, neighbours.cells, everyone)[0] / len(neighbours) + FLOOR)
        contrast = {name: columns[name] - values for name, values in theirs.items() if "same_end" not in name}
        contrast["usual_cells"] = _over_cells(trips, use - their_use)
        contrast["most_usual_cell"] = np.maximum.reduceat(use - their_use, trips.cells.offsets[:-1])
        contrast["private_cells"] = _over_cells(trips, (users > 0) & (their_use < np.log(2 * FLOOR)))
        contrast["log_trips"] = np.log(count)
        columns |= {NEIGHBOURS + name: values for name, values in contrast.items()}
    return columns


def _context(trips: TripSet, own: TripSet, seen: np.ndarray, order: np.ndarray) -> Evidence:
    interval_s = trips.logging[POSITION][:, 0] if POSITION in trips.logging else np.full(len(trips), np.nan)
    return {
        "log_trips": np.log(seen),
        "log_cells": np.log(trips.cells.lengths),
        "log_displacement": np.log(np.linalg.norm(trips.ends_m[:, 1] - trips.ends_m[:, 0], axis=1) + 100),
        "log_interval": np.log(np.fmax(interval_s, 3)),  # fixes any closer than this show the same cells
        "cut_off": 1.0 * (_last_speed_mps(trips) > CUT_OFF_MPS) * (np.median(_last_speed_mps(own)) < CUT_OFF_MPS),
        "starts_at_better_known": 1.0 * (order[:, 0] == 0),
    }


def _last_speed_mps(trips: TripSet) -> np.ndarray:
    last = trips.track_cm.offsets[1:] - 1
    return np.linalg.norm(trips.track_cm.values[last] - trips.track_cm.values[last - 2], axis=1) / 200


def _ends(trips: TripSet, others: TripSet, ends: Ends, seen: np.ndarray, order: np.ndarray) -> Evidence:
    def log_share(count: np.ndarray, floor: float = FLOOR) -> np.ndarray:
        return np.log(count / seen + floor)

    columns = Evidence()
    for i, scale_m in enumerate(END_SCALES_M):
        for kind, counts in (("place", ends.place), ("same_end", ends.same_end)):
            better, less = _in_order(counts[:, i], order)
            columns[f"one_{kind}_{scale_m}"], columns[f"both_{kind}s_{scale_m}"] = log_share(better), log_share(less)
        columns[f"same_places_{scale_m}"] = log_share(ends.journey[:, i])
    timed_share = np.isfinite(others.week_hour).mean()
    timed = np.where(np.isfinite(trips.week_hour) & (timed_share >= TIMED_SHARE), timed_share, np.nan)
    for i, scale in enumerate(HOUR_SCALES):
        columns[f"usual_hour_{scale}"] = log_share(ends.hour[:, i] / timed, HOUR_FLOOR)
        columns[f"usual_hour_there_{scale}"] = log_share(ends.hour_and_place[:, i] / timed)
    return columns


def _roads(trips: TripSet, own: TripSet, users: np.ndarray, use: np.ndarray, shared: np.ndarray) -> Evidence:
    sizes, their_sizes = trips.cells.lengths[:, None], own.cells.lengths
    overlap = shared / (sizes + their_sizes - shared)
    matched = (shared * ROAD_PER_CELL_M >= MATCH_M) & (2 * shared >= np.minimum(sizes, their_sizes))
    best_match = np.where(matched.any(axis=1), (overlap * matched).argmax(axis=1), -1)
    third, second, first = np.sort(overlap, axis=1)[:, -3:].T
    return {
        "usual_cells": _over_cells(trips, use),
        "most_usual_cell": np.maximum.reduceat(use, trips.cells.offsets[:-1]),
        "least_usual_cell": np.minimum.reduceat(use, trips.cells.offsets[:-1]),
        "known_cells": _over_cells(trips, users > 0),
        "well_known_cells": _over_cells(trips, users > 2),
        "nearest_route": first,
        "second_route": second,
        "third_route": third,
        "within_route": (shared / sizes).max(axis=1),
        "holds_route": (shared / (their_sizes + 10)).max(axis=1),
        "matched_trips": matched.sum(axis=1),
        BEST_MATCH: best_match,
        "shared_m": (shared[np.arange(len(trips)), best_match] * ROAD_PER_CELL_M * (best_match >= 0)).round(-1),
    }


def _over_cells(trips: TripSet, values: np.ndarray) -> np.ndarray:
    return np.add.reduceat(values.astype(float), trips.cells.offsets[:-1]) / trips.cells.lengths


def _in_order(pairs: np.ndarray, order: np.ndarray) -> np.ndarray:
    return np.take_along_axis(pairs, order, axis=1).T


SCORER = Places()
