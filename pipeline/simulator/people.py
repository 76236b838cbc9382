"""People: how they drive, where they go and when, and what changes when their life does."""

from dataclasses import dataclass, replace

import numpy as np

from pipeline.simulator.driving import Habits, draw_habits
from pipeline.simulator.logger import Logger, draw_logger
from pipeline.simulator.roads import BLOCK_M, SIDE, Junction, junction_near
from pipeline.simulator.towns import Town

Journey = tuple[Junction, ...]  # waypoints

USUAL_JOURNEYS = 16
ONE_OFF_SHARE = 0.24  # away from home; this leaves three trips in four sharing a road with another
ERRAND_SHARE = 0.12  # from a usual place to a new one, so overlapping usual journeys in part
FROM_HOME_SHARE = 0.7  # the other usual journeys go on from where an earlier one ends
DETOUR_SHARE = 0.5
REACH_M = 2700.0  # median crow's flight of a journey
CROW_FLIGHT_M = (1.5 * BLOCK_M, 18_000.0)  # always to another junction, and mostly within the longest trip's time
CENTRE = (SIDE // 2, SIDE // 2)
MOVE_M = 4000.0  # to another district, but near enough to keep the job
HOLIDAY_M = 22_000.0  # from the centre: roads that nobody in the town uses
JOB_JOURNEYS = 2  # the most frequent ones, a third of all repeats

USUAL_HOURS = np.array([8.0, 13.0, 17.5])
HOLIDAY_HOURS = np.array([10.5, 15.0, 19.0])
WEEKDAY_WEIGHTS = np.array([4, 4, 4, 4, 4, 2, 1])


@dataclass(frozen=True)
class Person:
    habits: Habits
    hours: np.ndarray  # of the day, around which trips begin
    weekdays: np.ndarray  # 0 is Monday; a day is listed as often as it is favoured
    logger: Logger
    reach_m: float
    journeys: list[Journey]  # the most frequent first; that one begins at home

    @property
    def home(self) -> Junction:
        return self.journeys[0][0]


def draw_person(town: Town, rng: np.random.Generator) -> Person:
    if town.homes_m:
        home = junction_near(CENTRE, town.homes_m * complex(*rng.normal(size=2)))
    else:
        home = (int(rng.integers(1, SIDE - 1)), int(rng.integers(1, SIDE - 1)))
    reach_m = REACH_M * rng.lognormal(0, 0.3)
    journeys = _usual_journeys(home, reach_m, rng)
    hours = rng.normal(USUAL_HOURS, 1.5)
    weekdays = np.repeat(np.arange(7), 1 + rng.poisson(WEEKDAY_WEIGHTS))
    return Person(draw_habits(rng), hours, weekdays, draw_logger(rng), reach_m, journeys)


def moved_in(person: Person, host: Person, rng: np.random.Generator) -> Person:
    """`person` at the host's address. Every other journey is the host's too, but not the host's most frequent."""
    journeys = _usual_journeys(host.home, person.reach_m, rng)
    journeys[1::2] = host.journeys[1::2]
    return replace(person, journeys=journeys)


def after_change(person: Person, change: str, rng: np.random.Generator) -> Person:
    """The same person, who drives as before, after a "move", in a "new_job" or on "holiday"."""
    direction = np.exp(2j * np.pi * rng.random())
    if change == "holiday":
        journeys = _usual_journeys(junction_near(CENTRE, HOLIDAY_M * direction), person.reach_m, rng)
        return replace(person, journeys=journeys, hours=HOLIDAY_HOURS, weekdays=np.arange(7))
    if change == "new_job":
        commutes = [draw_journey(person.home, person.reach_m, rng) for _ in range(JOB_JOURNEYS)]
        return replace(person, journeys=commutes + person.journeys[JOB_JOURNEYS:], hours=rng.normal(USUAL_HOURS, 1.5))
    home = junction_near(person.home, MOVE_M * direction)
    journeys = _usual_journeys(home, person.reach_m, rng)
    for rank, (*_, workplace) in enumerate(person.journeys[:JOB_JOURNEYS]):
        if workplace != home:
            journeys[rank] = (home, workplace)
    return replace(person, journeys=journeys)


def choose_journey(person: Person, town: Town, rng: np.random.Generator) -> Journey:
    journey = person.journeys[int(USUAL_JOURNEYS * rng.random() ** 2)]  # the first few make up most of the repeats
    kind = rng.random()
    if kind < ONE_OFF_SHARE:
        far = junction_near(journey[0], town.one_off_range_m * complex(*rng.normal(size=2)))
        journey = draw_journey(far, person.reach_m, rng)
    elif kind < ONE_OFF_SHARE + ERRAND_SHARE:
        journey = draw_journey(journey[0], person.reach_m, rng)
    return either_way(journey, rng)


def either_way(journey: Journey, rng: np.random.Generator) -> Journey:
    return journey[::-1] if rng.random() < 0.5 else journey


def draw_journey(start: Junction, reach_m: float, rng: np.random.Generator) -> Journey:
    distance_m = min(max(reach_m * rng.lognormal(0, 0.85), CROW_FLIGHT_M[0]), CROW_FLIGHT_M[1])
    offset_m = distance_m * np.exp(2j * np.pi * rng.random())
    end = junction_near(start, offset_m)
    if rng.random() < DETOUR_SHARE:
        return start, junction_near(start, offset_m * complex(0.5, rng.normal(0, 0.55))), end
    return start, end


def _usual_journeys(home: Junction, reach_m: float, rng: np.random.Generator) -> list[Journey]:
    journeys = [draw_journey(home, reach_m, rng)]
    while len(journeys) < USUAL_JOURNEYS:
        start = home if rng.random() < FROM_HOME_SHARE else journeys[rng.integers(len(journeys))][-1]
        journeys.append(draw_journey(start, reach_m, rng))
    return journeys
