"""Who drives one car, where and when: a folder's trips, its driver's and others'."""

from dataclasses import dataclass, replace
from functools import cache, partial

import numpy as np

from pipeline.simulator.book import LIFE_CHANGES, SECOND_DRIVERS, Book, Car
from pipeline.simulator.driving import SHORTEST_S, drive
from pipeline.simulator.logger import draw_speed_factor, record, reported_speed_kmh
from pipeline.simulator.people import (
    Journey,
    Person,
    after_change,
    choose_journey,
    draw_journey,
    draw_person,
    either_way,
    moved_in,
)
from pipeline.simulator.roads import build_roads, find_route

PARKED_SHARE = 0.03
SOLD_SHARE = 0.5  # of handovers; the other cars pass to someone at the same address
CHANGED_SHARE = (0.25, 0.6)  # of the time, which follows a move or a new job
HOLIDAY_DAYS = 14

FIRST_MONDAY = np.datetime64("2024-01-01T00:00:00")
HOUR_S, DAY_S = 3600, 86_400
TRIPS_A_WEEK = 10
FEWEST_WEEKS = 13
SHORTEST_PAUSE_S = 1200  # long enough that a reader which splits at pauses finds the same trips


@dataclass(frozen=True)
class Spell:
    """A person, and the days on which they have the car."""

    name: str  # "owner", "second", or "stranger", who is someone new for each trip
    person: Person
    days: np.ndarray  # a flag for each day
    changed: bool = False  # after a handover or a change of life


@dataclass(frozen=True)
class Drive:
    """A logged trip, with the truth about it."""

    person: str  # a spell's name, or "doorstep" for a stranger who starts or ends at the owner's home
    changed: bool
    start: np.datetime64  # by the local clock
    seconds: np.ndarray  # since the start
    fixes_m: np.ndarray
    speed_kmh: np.ndarray

    @property
    def own(self) -> bool:
        return self.person == "owner"


def days_covered(book: Book) -> int:
    return 7 * max(FEWEST_WEEKS, book.trips // TRIPS_A_WEEK)


def draw_folder(book: Book, car: Car, rng: np.random.Generator) -> list[Drive]:
    """One folder's trips, in an order that tells nothing."""
    roads = build_roads(book.seed, car.town.layout)
    route = cache(partial(find_route, roads))
    # The cases draw from a stream of their own, so that a setting changes no more of the fleet than it must.
    [case_rng] = rng.spawn(1)
    owner = draw_person(car.town, rng)
    usual, other, other_share = _spells(book, car, owner, draw_person(car.town, rng), case_rng)
    speed_factor = draw_speed_factor(case_rng)
    other_trips = int(book.trips * other_share + rng.random())  # rounded at random: right on average
    drives = []
    for place in rng.permutation(book.trips):
        spell = other if place < other_trips else usual
        name, person = spell.name, spell.person
        if name == "stranger":
            person = draw_person(car.town, rng)
            name = "doorstep" if case_rng.random() < book.doorstep_share else name
        journey = _journey(name, person, owner, car, rng)
        if rng.random() < PARKED_SHARE:
            true_m = np.full(rng.integers(SHORTEST_S, 3 * SHORTEST_S), roads.junction_m[journey[0]])
        else:
            true_m = drive(route(journey), person.habits, rng)
        start = _draw_start(person, spell.days, rng)
        # A plain fleet's strangers are planted trips, as the competition's were. Everyone else drives this car.
        logger = person.logger if book.plain and name == "stranger" else owner.logger
        seconds, fixes_m = record(true_m, logger, rng)
        speed_kmh = reported_speed_kmh(true_m, speed_factor, case_rng)[seconds]
        drives.append(Drive(name, spell.changed, start, seconds, fixes_m, speed_kmh))
    return one_at_a_time(drives)


def _spells(book: Book, car: Car, owner: Person, other: Person, rng: np.random.Generator) -> tuple[Spell, Spell, float]:
    """The owner's usual life, the car's other use, and the share of the trips that this takes."""
    days = np.arange(days_covered(book))
    always = np.ones(len(days), bool)
    if car.kind in LIFE_CHANGES:
        if car.kind == "holiday":
            first = rng.integers(HOLIDAY_DAYS, len(days) - 2 * HOLIDAY_DAYS)
            changed = (days >= first) & (days < first + HOLIDAY_DAYS)
        else:
            changed = days >= len(days) * (1 - rng.uniform(*CHANGED_SHARE))
        later = Spell("owner", after_change(owner, car.kind, rng), changed, changed=True)
        return Spell("owner", owner, ~changed), later, changed.mean()
    if car.kind not in SECOND_DRIVERS:
        return Spell("owner", owner, always), Spell("stranger", other, always), car.foreign_share

    if book.household:
        other = replace(other, reach_m=owner.reach_m, journeys=owner.journeys)
    elif car.kind == "shared" or rng.random() >= SOLD_SHARE:
        other = moved_in(other, owner, rng)
    if car.kind == "shared":
        return Spell("owner", owner, always), Spell("second", other, always), car.foreign_share
    handed = days >= int(len(days) * (1 - car.foreign_share))
    return Spell("owner", owner, ~handed), Spell("second", other, handed, changed=True), car.foreign_share


def _journey(name: str, person: Person, owner: Person, car: Car, rng: np.random.Generator) -> Journey:
    if name == "doorstep":
        return either_way(draw_journey(owner.home, person.reach_m, rng), rng)
    return choose_journey(person, car.town, rng)


def _draw_start(person: Person, days: np.ndarray, rng: np.random.Generator) -> np.datetime64:
    """A time on one of `days`. No week is favoured, and nobody shuns a weekday altogether."""
    while True:
        day = 7 * rng.integers(len(days) // 7) + person.weekdays[rng.integers(len(person.weekdays))]
        if days[day]:
            break
    hour = rng.normal(person.hours[rng.integers(len(person.hours))], 0.8) % 24
    return FIRST_MONDAY + np.timedelta64(int(day * DAY_S + hour * HOUR_S), "s")


def one_at_a_time(drives: list[Drive]) -> list[Drive]:
    """Put off each trip that would begin before the one before it is over."""
    drives, free = list(drives), min(trip.start for trip in drives)
    for index in np.argsort([trip.start for trip in drives], kind="stable"):
        trip = drives[index] = replace(drives[index], start=max(drives[index].start, free))
        free = trip.start + trip.seconds[-1] + SHORTEST_PAUSE_S
    return drives
