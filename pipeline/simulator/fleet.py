"""Who drives where and when: one folder's trips, its driver's and others'."""

from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from pipeline.simulator.driving import SHORTEST_S, Habits, draw_habits, drive
from pipeline.simulator.logger import Logger, draw_logger, record
from pipeline.simulator.roads import BLOCK_M, SIDE, Junction, build_town, find_route, junction_near

Journey = tuple[Junction, ...]  # waypoints

USUAL_JOURNEYS = 16
PARKED_SHARE = 0.03
ONE_OFF_SHARE = 0.24  # far from home; this leaves three trips in four sharing a road with another
ERRAND_SHARE = 0.12  # from a usual place to a new one, so overlapping usual journeys in part
FROM_HOME_SHARE = 0.7  # the other usual journeys go on from where an earlier one ends
DETOUR_SHARE = 0.5
ONE_OFF_RANGE_M = 18_000.0
REACH_M = 2700.0  # median crow's flight of a journey
CROW_FLIGHT_M = (1.5 * BLOCK_M, 18_000.0)  # always to another junction, and mostly within the longest trip's time

FIRST_MONDAY = np.datetime64("2024-01-01T00:00:00")
HOUR_S, DAY_S = 3600, 86_400
USUAL_HOURS = np.array([8.0, 13.0, 17.5])
WEEKDAY_WEIGHTS = np.array([4, 4, 4, 4, 4, 2, 1])
TRIPS_A_WEEK = 10
FEWEST_WEEKS = 13
SHORTEST_PAUSE_S = 1200  # long enough that a reader which splits at pauses finds the same trips


@dataclass(frozen=True)
class Fleet:
    """Everything that decides a folder's trips, besides its number."""

    trips: int
    foreign_share: float
    household: bool
    seed: int


@dataclass(frozen=True)
class Driver:
    habits: Habits
    hours: np.ndarray  # of the day, around which trips begin
    weekdays: np.ndarray  # 0 is Monday; a day is listed as often as it is favoured
    logger: Logger
    reach_m: float
    journeys: list[Journey]  # the first begins at home


@dataclass(frozen=True)
class Drive:
    """A logged trip, with the truth about it."""

    own: bool
    start: np.datetime64
    seconds: np.ndarray  # since the start
    fixes_m: np.ndarray


def draw_folder(fleet: Fleet, rng: np.random.Generator) -> list[Drive]:
    """One folder's trips, in an order that tells nothing."""
    town = build_town(fleet.seed)
    route = cache(partial(find_route, town))
    owner, other = _draw_driver(rng), _draw_driver(rng)
    housemate = replace(owner, habits=other.habits, hours=other.hours, weekdays=other.weekdays)
    foreign = int(fleet.trips * fleet.foreign_share + rng.random())  # rounded at random: right on average
    weeks = max(FEWEST_WEEKS, fleet.trips // TRIPS_A_WEEK)
    drives = []
    for own in (rng.permutation(fleet.trips) >= foreign).tolist():
        driver = owner if own else housemate if fleet.household else _draw_driver(rng)
        journey = _choose_journey(driver, rng)
        if rng.random() < PARKED_SHARE:
            true_m = np.full(rng.integers(SHORTEST_S, 3 * SHORTEST_S), town.junction_m[journey[0]])
        else:
            true_m = drive(route(journey), driver.habits, rng)
        drives.append(Drive(own, _draw_start(driver, weeks, rng), *record(true_m, driver.logger, rng)))
    return _one_at_a_time(drives)


def _draw_driver(rng: np.random.Generator) -> Driver:
    home = (int(rng.integers(1, SIDE - 1)), int(rng.integers(1, SIDE - 1)))
    reach_m = REACH_M * rng.lognormal(0, 0.3)
    journeys = [_draw_journey(home, reach_m, rng)]
    while len(journeys) < USUAL_JOURNEYS:
        start = home if rng.random() < FROM_HOME_SHARE else journeys[rng.integers(len(journeys))][-1]
        journeys.append(_draw_journey(start, reach_m, rng))
    hours = rng.normal(USUAL_HOURS, 1.5)
    weekdays = np.repeat(np.arange(7), 1 + rng.poisson(WEEKDAY_WEIGHTS))
    return Driver(draw_habits(rng), hours, weekdays, draw_logger(rng), reach_m, journeys)


def _draw_journey(start: Junction, reach_m: float, rng: np.random.Generator) -> Journey:
    distance_m = min(max(reach_m * rng.lognormal(0, 0.85), CROW_FLIGHT_M[0]), CROW_FLIGHT_M[1])
    offset_m = distance_m * np.exp(2j * np.pi * rng.random())
    end = junction_near(start, offset_m)
    if rng.random() < DETOUR_SHARE:
        return start, junction_near(start, offset_m * complex(0.5, rng.normal(0, 0.55))), end
    return start, end


def _choose_journey(driver: Driver, rng: np.random.Generator) -> Journey:
    journey = driver.journeys[int(USUAL_JOURNEYS * rng.random() ** 2)]  # the first few make up most of the repeats
    kind = rng.random()
    if kind < ONE_OFF_SHARE:
        far = junction_near(journey[0], ONE_OFF_RANGE_M * complex(*rng.normal(size=2)))
        journey = _draw_journey(far, driver.reach_m, rng)
    elif kind < ONE_OFF_SHARE + ERRAND_SHARE:
        journey = _draw_journey(journey[0], driver.reach_m, rng)
    return journey[::-1] if rng.random() < 0.5 else journey


def _draw_start(driver: Driver, weeks: int, rng: np.random.Generator) -> np.datetime64:
    """Everyone draws from the same weeks, so a date says nothing beyond its weekday."""
    day = 7 * rng.integers(weeks) + driver.weekdays[rng.integers(len(driver.weekdays))]
    hour = rng.normal(driver.hours[rng.integers(len(driver.hours))], 0.8) % 24
    return FIRST_MONDAY + np.timedelta64(int(day * DAY_S + hour * HOUR_S), "s")


def _one_at_a_time(drives: list[Drive]) -> list[Drive]:
    """Put off each trip that would begin before the one before it is over."""
    drives, free = list(drives), FIRST_MONDAY
    for index in np.argsort([trip.start for trip in drives], kind="stable"):
        trip = drives[index] = replace(drives[index], start=max(drives[index].start, free))
        free = trip.start + trip.seconds[-1] + SHORTEST_PAUSE_S
    return drives
