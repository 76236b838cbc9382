"""Shared stretches to evidence: how well a trip's roads and ends match the folder's, and how rare they are."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from numba import njit
from scipy.special import expit

from features.families.reductions import total
from features.trips.path import STEP_M, bendiness
from features.trips.ragged import Ragged
from features.trips.tripset import TripSet
from models.comparison import Comparison
from models.evidence import Evidence
from models.scorers.routes.rays import Rays, rays
from models.scorers.routes.stretches import aligned, shared_stretches
from models.scorers.scorer import BEST_MATCH, Available, Scorer

if TYPE_CHECKING:
    from models.reasons.question import Question, Topic

# A stretch's strength is its bendiness, discounted by its misfit. Two corners a block apart make about 8.
WEAKEST = 2.5  # below this a stretch is dropped; a weak one still shows whether the trips' ends coincide
ENDS_STRENGTH = 9.0  # where the trips' ends coincide as well, a weaker stretch will do
FAINT_STRENGTH = 11.0  # a weaker stretch says nothing of the road itself
ROAD_STRENGTH = 13.0  # about as likely real as chance
MATCH_STRENGTH = 16.0  # counted as a match in the details
END_SCALES_M = (40, 200)  # the same car park; the same neighbourhood
END_POINTS = 40
# The use assumed of a road or place that nobody was seen at, as a share of trips.
ROAD_FLOOR, PLACE_FLOOR = 0.004, 0.002


@dataclass(frozen=True)
class _Matches:
    paths: Ragged
    bend: np.ndarray  # for each point of the paths
    stretches: np.ndarray
    strength: np.ndarray
    end_gap_m: np.ndarray  # (2, stretches): from the query's start and end to the nearer end of the target
    target_end: np.ndarray  # (2, stretches): which end that is, numbered 2 * target + (0 or 1)

    def nearness(self, scale_m: float) -> np.ndarray:
        return expit((self.strength - ENDS_STRENGTH) / 2) / (1 + (self.end_gap_m / scale_m) ** 2) ** 2


def _match(queries: Ragged, folder: Ragged, folder_rays: Rays) -> _Matches:
    found = shared_stretches(queries, folder_rays if queries is folder else rays(queries), folder, folder_rays)
    bend = bendiness(queries)
    bent = np.cumsum(bend)
    # The points where two roads part bend, but not alike, so they do not count.
    strength = (bent[found["last"] - 2] - bent[found["first"] + 1]) * 4 / (found["misfit_m"] + 1)
    found, strength = found.compress(strength > WEAKEST), strength[strength > WEAKEST]
    ends_m = aligned(_ends(queries, found["query"]), found)
    to_start_m, to_end_m = (np.abs(ends_m - end_m) for end_m in _ends(folder, found["target"]))
    nearer_end = 2 * found["target"] + (to_end_m < to_start_m)
    return _Matches(queries, bend, found, strength, np.minimum(to_start_m, to_end_m), nearer_end)


def _ends(paths: Ragged, trips: np.ndarray) -> np.ndarray:
    return paths.values["at_m"][np.array([paths.offsets[trips], paths.offsets[trips + 1] - 1])]


@dataclass(frozen=True)
class Users:
    """How many of the probes' drivers use each point of the folder's roads, and each of its trips' ends."""

    roads: np.ndarray
    ends: list[np.ndarray]  # for each of `END_SCALES_M`
    probes: int = 0


class Routes(Scorer):
    view = "route"
    evidence = ("best_stretch", "same_pace", "rare_roads", "usual_roads", "usual_road_at_end") + tuple(
        f"{name}_{m}" for m in END_SCALES_M for name in ("one_end", "both_ends", "rare_end", "same_journey")
    )
    context = ("log_bend",)
    habit = "matched"
    details = ("matched_trips", BEST_MATCH, "shared_m")

    def suits(self, available: Available) -> bool:
        """With true coordinates, shapes are not needed."""
        return available.positions and not available.places

    def accepts(self, trips: TripSet, channels: Sequence[str]) -> np.ndarray:
        return trips.usable & (trips.track_cm.lengths > 0)

    def fit(self, comparison: Comparison) -> tuple[Evidence, Users]:
        """The probes do two jobs: they are scored, and they show which of the folder's roads other drivers use."""
        folder, own = comparison.own.paths, len(comparison.own)
        folder_rays = rays(folder)
        probes = _match(comparison.strangers.take(np.arange(comparison.probes)).paths, folder, folder_rays)
        driver = np.unique(comparison.groups[own : comparison.scored], return_inverse=True)[1][
            probes.stretches["query"]
        ]
        real = probes.strength > ROAD_STRENGTH
        by_driver = np.flatnonzero(real)[np.argsort(driver[real], kind="stable")]
        users = Users(
            _road_users(probes.stretches[by_driver], driver[by_driver], len(folder.values)), [], comparison.probes
        )
        themselves = Users(1.0 * real, [])
        for scale_m in END_SCALES_M:
            visits, visitor = (
                np.zeros((driver.max(initial=0) + 1, 2 * own)),
                np.broadcast_to(driver, probes.target_end.shape),
            )
            np.maximum.at(visits, (visitor, probes.target_end), probes.nearness(scale_m))
            users.ends.append(visits.sum(axis=0))
            themselves.ends.append(visits[driver, probes.target_end])
        of_folder = _columns(_match(folder, folder, folder_rays), own - 1, users)
        of_probes = _columns(probes, own, users, themselves)
        return {name: np.r_[of_folder[name], of_probes[name]] for name in of_folder}, users

    def score(self, comparison: Comparison, fit: Users, new: TripSet) -> Evidence:
        folder = comparison.own.paths
        return _columns(_match(new.paths, folder, rays(folder)), len(comparison.own), fit)

    def explain(self, name: str, question: "Question") -> "list[Topic]":
        from models.scorers.routes.words import routes

        return routes(question, name, self.evidence)


def _columns(matches: _Matches, folder_size: int, users: Users, themselves: Users | None = None) -> Evidence:
    """`themselves` is what each stretch's own driver added to the counts of `users`."""
    paths, bend, found, strength = matches.paths, matches.bend, matches.stretches, matches.strength
    trips, query = len(paths), found["query"]

    def best(values: np.ndarray) -> np.ndarray:
        highest = np.zeros(trips)
        np.maximum.at(highest, query, values)
        return highest

    def log_ratio(own_users: np.ndarray, weighted_strangers: np.ndarray, floor: float) -> np.ndarray:
        strangers = weighted_strangers / (own_users + 1e-9)
        return np.log((own_users / folder_size + floor) / (strangers / users.probes + floor))

    belief = np.where(strength > FAINT_STRENGTH, expit((strength - ROAD_STRENGTH) / 2), 0)
    itself = themselves.roads if themselves else np.zeros(len(found))
    own_users, strangers, rarity = _along(found, belief, users.roads, itself, len(bend))
    shared = np.flatnonzero(own_users > 0)  # the other points add nothing
    trip = np.searchsorted(paths.offsets, shared, "right") - 1

    def over_points(values: np.ndarray) -> np.ndarray:
        return np.bincount(trip, values, trips)

    road_ratio = log_ratio(own_users[shared], strangers[shared], ROAD_FLOOR)
    total_bend = total(bend, paths.offsets) + 1
    to_ends = shared - paths.offsets[trip], paths.offsets[trip + 1] - 1 - shared
    road_at_ends = [over_points(road_ratio * (steps < END_POINTS)) / END_POINTS for steps in to_ends]
    columns = {
        "best_stretch": np.log1p(best(strength)),
        "same_pace": np.log1p(best(strength / (1 + found["speed_gap_mps"]))),
        "rare_roads": over_points(rarity[shared] * bend[shared]) / total_bend,
        "usual_roads": over_points(road_ratio * bend[shared]) / total_bend,
        "usual_road_at_end": np.maximum(*road_at_ends),
        "log_bend": np.log(total_bend),
    }
    for i, scale_m in enumerate(END_SCALES_M):
        near = matches.nearness(scale_m)
        visitors = np.maximum(users.ends[i][matches.target_end] - (themselves.ends[i] if themselves else 0), 0)
        ratios = [
            log_ratio(
                np.bincount(query, near[end], trips), np.bincount(query, near[end] * visitors[end], trips), PLACE_FLOOR
            )
            for end in (0, 1)
        ]
        columns[f"one_end_{scale_m}"], columns[f"both_ends_{scale_m}"] = np.maximum(*ratios), np.minimum(*ratios)
        columns[f"rare_end_{scale_m}"] = np.log1p(best((strength * near / (1 + visitors)).max(axis=0)))
        columns[f"same_journey_{scale_m}"] = np.sqrt(best(near.prod(axis=0)))
    return columns | _details(found[strength > MATCH_STRENGTH], strength[strength > MATCH_STRENGTH], trips)


def _details(found: np.ndarray, strength: np.ndarray, trips: int) -> Evidence:
    best_match, shared_m = np.full(trips, -1), np.zeros(trips)
    weakest_first = found[np.argsort(strength, kind="stable")]  # so the strongest is written last
    best_match[weakest_first["query"]] = weakest_first["target"]
    shared_m[weakest_first["query"]] = (weakest_first["last"] - weakest_first["first"]) * STEP_M
    pairs = np.unique(found["query"] << 32 | found["target"])
    matches = np.bincount(pairs >> 32, minlength=trips)
    return {"matched_trips": matches, "matched": matches > 0, BEST_MATCH: best_match, "shared_m": shared_m}


@njit(cache=True)
def _road_users(found: np.ndarray, driver: np.ndarray, points: int) -> np.ndarray:
    """How many drivers pass each point of the folder's paths. Stretches come grouped by driver."""
    users, last_driver = np.zeros(points, np.int16), np.full(points, -1)
    for k in range(len(found)):
        ends = found[k].target_first, found[k].target_last
        for point in range(min(ends), max(ends) + 1):
            users[point] += last_driver[point] != driver[k]
            last_driver[point] = driver[k]
    return users


@njit(cache=True)
def _along(
    found: np.ndarray, belief: np.ndarray, road_users: np.ndarray, itself: np.ndarray, points: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """For each query point: the folder's trips there, that sum weighted by strangers, and its rarest match."""
    own_users, strangers, rarity = np.zeros(points), np.zeros(points), np.zeros(points)
    last_target = np.full(points, -1)
    for k in range(len(found)):
        stretch = found[k]
        if belief[k] == 0:
            continue
        slope = (stretch.target_last - stretch.target_first) / (stretch.last - stretch.first)
        for point in range(stretch.first, stretch.last + 1):
            if last_target[point] != stretch.target:
                last_target[point] = stretch.target
                users = max(
                    road_users[int(stretch.target_first + slope * (point - stretch.first) + 0.5)] - itself[k], 0
                )
                own_users[point] += belief[k]
                strangers[point] += belief[k] * users
                rarity[point] = max(rarity[point], belief[k] / (1 + users))
    return own_users, strangers, rarity


SCORER = Routes()
