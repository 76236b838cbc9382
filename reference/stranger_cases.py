"""Folders made up from real trips, with strangers of each kind scored against them."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.interpolate import PchipInterpolator

from features.trips.describe import describe
from features.trips.moving import from_doorsteps
from features.trips.trip import POSITION, SPEED, Logging, Trip
from features.trips.tripset import TripSet
from models.assessment import Assessor
from models.comparison import Forest, Plan, Strangers
from models.evidence import Evidence, column_of, rows_of, stacked
from models.fusion.reference import KINDS
from models.pool import styled
from models.ranks import favouring_the_telling, learn_ranks

OWN = 0  # a row's label; a stranger's is 1 more than its place in KINDS, and ROAMING follow
WITH_SPEED, POSITIONS, EVERY_10_S, EVERY_30_S, CUT_SHORT = range(5)  # the versions of each trip
LOGGER_CHANCES = (0.4, 0.4, 0.1, 0.1)
CHANGED_LOGGER, CUT_SHARE = 0.2, 0.12
# VED's trips all end on the move, so whether a logger would show that one was cut off is drawn by these chances.
SEEN_CUT, SEEMS_CUT = 0.4, 0.01
FEWEST_TRIPS, MOST_TRIPS = 5, 300
STRANGER_TRIPS, NEGATIVE_TRIPS = 40, 100  # of one vehicle, so that no few vehicles stand for all
SCORED_STRANGERS, KEPT_OWN = 20, 80  # rows from one folder, of each kind
MOST_PLANTED = (0.06, 0.13, 0.09)  # of a folder, for each kind
PARKING_M = 5.0
SHORTEST_S = 100
WEEK_S = 7 * 86_400


@dataclass(frozen=True)
class Stock:
    """Trip `i` as version `v` is row `v * len(vehicle) + i` of `versions`."""

    versions: TripSet
    vehicle: np.ndarray

    @classmethod
    def of(cls, vehicles: dict[str, list[Trip]], rng: np.random.Generator) -> "Stock":
        vehicles = {name: [trip for trip in each if len(trip.xy_m) >= SHORTEST_S] for name, each in vehicles.items()}
        trips = [trip for each in vehicles.values() for trip in each]
        with_speed, cut = describe(trips), describe([_cut_short(trip, rng) for trip in trips])
        positions = replace(with_speed, logger={POSITION: with_speed.logger[POSITION]})
        sparse = [describe([_logged_every(interval_s, trip) for trip in trips]) for interval_s in (10, 30)]
        ranks = {name: learn_ranks(table, name) for name, table in with_speed.features.items()}
        vehicle = np.repeat(np.arange(len(vehicles)), [len(each) for each in vehicles.values()])
        ranks = {
            name: favouring_the_telling(ranks[name], table, vehicle) for name, table in with_speed.features.items()
        }
        versions = [styled(each, ranks, in_parts=False) for each in (with_speed, positions, *sparse, cut)]
        joined = TripSet.join([replace(each, features={}, recorded={}) for each in versions])
        return cls(replace(joined, group=np.tile(vehicle, len(versions)).astype(np.uint64) + 1), vehicle)

    def take(self, trips: np.ndarray, version: np.ndarray | int) -> TripSet:
        return self.versions.take(version * len(self.vehicle) + trips)

    @property
    def usable(self) -> np.ndarray:
        return np.logical_and.reduce(self.versions.located.reshape(-1, len(self.vehicle)))


def folder_case(stock: Stock, owner: int, others: np.ndarray, rng: np.random.Generator) -> tuple[Evidence, np.ndarray]:
    """Evidence and labels for some of a folder's own trips and for strangers', who supply none of its negatives."""
    outsiders, insiders = np.split(rng.permutation(others), [len(others) * 2 // 5])
    outside = _some_of_each(stock, outsiders, STRANGER_TRIPS, rng)
    insiders = insiders if rng.random() < 0.75 else insiders[: rng.integers(8, len(insiders))]
    own = _own_trips(stock, owner, outside, rng)
    outside = np.setdiff1d(outside, own)
    # Where the car stood is known from trips that are left out, so that it is no nearer to the rest than they would be.
    spared = rng.permutation(len(own))[: max(len(own) // 8, 1)]
    parked_m, own = stock.versions.ends_m[own[spared]].reshape(-1, 3), np.delete(own, spared)

    loggers = rng.choice(len(LOGGER_CHANCES), 2 if rng.random() < CHANGED_LOGGER else 1, p=LOGGER_CHANCES)
    folder = _as_logged(stock, own, loggers[np.arange(len(own)) * len(loggers) // len(own)], rng)
    # A neighbour's trips vouch for each other, so those that are scored must find some of their kind in the folder.
    counts = SCORED_STRANGERS + rng.binomial(len(own), rng.uniform(0, MOST_PLANTED) * (rng.random() < 0.9))
    strangers = [
        _strangers(stock, kind, count, folder, parked_m, outside, loggers, rng) for kind, count in enumerate(counts)
    ]
    scored = TripSet.join([each.take(np.arange(SCORED_STRANGERS)) for each in strangers])
    filed = TripSet.join([folder, *(each.take(np.arange(SCORED_STRANGERS, len(each))) for each in strangers)])

    inside = np.setdiff1d(_some_of_each(stock, insiders, NEGATIVE_TRIPS, rng), own)
    inside = rng.permutation(inside)[:1000]
    pool = TripSet.join([stock.take(inside, logger).without_seconds() for logger in np.unique(loggers)])
    plan = Plan(("kernel", "places"), 1000, 250, Forest(0, 0, 0), 0)
    assessor = Assessor(filed, Strangers.of(pool, filed, 0, int(rng.integers(2**30))), plan)
    kept = rng.permutation(len(folder))[:KEPT_OWN]
    parts = [(rows_of(assessor.assess().evidence, kept), len(kept)), (assessor.score(scored), len(scored))]
    cut = np.r_[folder.prepared["cut"][kept], scored.prepared["cut"]]
    seen_cut = {"places.cut_off": (rng.random(len(cut)) < np.where(cut, SEEN_CUT, SEEMS_CUT)).astype(np.float32)}
    return stacked(parts) | seen_cut, np.r_[np.full(len(kept), OWN), np.arange(len(KINDS)).repeat(SCORED_STRANGERS) + 1]


def with_roaming(evidence: Evidence, labels: np.ndarray, rng: np.random.Generator) -> tuple[Evidence, np.ndarray]:
    """The strangers' rows twice more, each with the style score of an own trip of like length.

    First that is one of the third of the folder whose roads are the least known, and then any.
    """
    strangers, scores = np.flatnonzero(labels != OWN), column_of(evidence, "kernel.score", len(labels))
    own = np.flatnonzero((labels == OWN) & np.isfinite(scores))
    own = own[np.argsort(evidence["places.nearest_route"][own])]
    parts, log_cells = [(evidence, len(labels))], evidence["places.log_cells"]
    for donors in (own[: -(-len(own) // 3)], own):
        roaming = rows_of(evidence, strangers)
        if len(donors):
            unlike = np.abs(log_cells[strangers, None] - log_cells[donors]) + rng.random((len(strangers), len(donors)))
            roaming["kernel.score"] = np.where(
                np.isnan(scores[strangers]), np.nan, scores[donors[unlike.argmin(axis=1)]]
            )
        parts.append((roaming, len(strangers)))
    first = len(KINDS) + np.where(labels[strangers] == 1 + KINDS.index("town"), 1, 2)
    return stacked(parts), np.r_[labels, first, first + 2]


def _own_trips(stock: Stock, owner: int, outside: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """In order of time. Some drivers seldom go anywhere twice, and some folders are nobody's."""
    trips, draw = np.flatnonzero((stock.vehicle == owner) & stock.usable), rng.random()
    size = MOST_TRIPS if rng.random() < 0.5 else int(np.exp(rng.uniform(np.log(FEWEST_TRIPS), np.log(len(trips)))))
    if draw < 0.03:
        trips = rng.permutation(outside)[: min(size, len(trips))]
    elif draw < 0.12:
        districts = np.sort(np.floor(stock.versions.ends_m[trips] / 700) @ [1, 1e5, 1e10], axis=1)
        once = trips[np.unique(districts, axis=0, return_index=True)[1]]
        trips = once if len(once) >= FEWEST_TRIPS else trips
    trips = trips[np.argsort(stock.versions.instant_s[trips, 0])]
    if rng.random() < 0.3:  # a short period, and not a thin sample of a long one
        return trips[rng.integers(max(len(trips) - size, 0) + 1) :][:size]
    return trips[np.sort(rng.permutation(len(trips))[:size])]


def _strangers(
    stock: Stock,
    kind: int,
    count: int,
    folder: TripSet,
    parked_m: np.ndarray,
    outside: np.ndarray,
    loggers: np.ndarray,
    rng: np.random.Generator,
) -> TripSet:
    doorsteps_m = rng.choice(parked_m if KINDS[kind] == "doorstep" else folder.ends_m.reshape(-1, 3), count)
    doorsteps_m += rng.normal(0, PARKING_M, (count, 3))
    if KINDS[kind] == "town":
        trips = rng.choice(outside, count, replace=False)
    else:
        # The more trips there are to choose from, the nearer the nearest ends.
        choice = np.exp(rng.uniform(np.log(60 if KINDS[kind] == "neighbourhood" else 300), np.log(1000), (count, 1)))
        away_m = np.linalg.norm(stock.versions.ends_m[outside] - doorsteps_m[:, None, None], axis=3).min(axis=2)
        cost = (
            np.log(away_m + 50) + rng.random(away_m.shape) / 2 + 99 * (rng.random(away_m.shape) > choice / len(outside))
        )
        trips = np.empty(count, int)
        for i in range(count):
            trips[i], cost[:, cost[i].argmin()] = outside[cost[i].argmin()], np.inf
    found = _as_logged(stock, trips, rng.choice(loggers, count), rng)
    found = from_doorsteps(found, doorsteps_m) if KINDS[kind] == "doorstep" else found
    weeks = np.round((rng.choice(folder.instant_s[:, 0], count) - found.instant_s[:, 0]) / WEEK_S)
    return replace(found, instant_s=found.instant_s + weeks[:, None] * WEEK_S)


def _as_logged(stock: Stock, trips: np.ndarray, logger: np.ndarray, rng: np.random.Generator) -> TripSet:
    cut = (rng.random(len(trips)) < CUT_SHARE) & (logger <= POSITIONS)
    found = stock.take(trips, np.where(cut, CUT_SHORT, logger))
    speed_logger = np.where(logger == WITH_SPEED, found.logger[SPEED], np.nan)
    return replace(found, logger=found.logger | {SPEED: speed_logger}, prepared={"cut": cut})


def _some_of_each(stock: Stock, vehicles: np.ndarray, most: int, rng: np.random.Generator) -> np.ndarray:
    usable = stock.usable
    return np.concatenate([rng.permutation(np.flatnonzero((stock.vehicle == v) & usable))[:most] for v in vehicles])


def _cut_short(trip: Trip, rng: np.random.Generator) -> Trip:
    end = max(int(len(trip.xy_m) * rng.uniform(0.2, 0.95)), SHORTEST_S)
    recorded = {name: values[:end] for name, values in trip.recorded.items()}
    return replace(trip, xy_m=trip.xy_m[:end], observed=trip.observed[:end], recorded=recorded)


def _logged_every(interval_s: int, trip: Trip) -> Trip:
    seconds = np.arange(0, len(trip.xy_m), interval_s)
    xy_m = PchipInterpolator(seconds, trip.xy_m[seconds])(np.arange(seconds[-1] + 1))
    logging = {POSITION: Logging(interval_s)}
    return replace(trip, xy_m=xy_m, observed=np.zeros(len(xy_m), bool), recorded={}, logging=logging)
