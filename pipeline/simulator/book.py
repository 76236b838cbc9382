"""The cases that a simulated fleet poses, dealt out to its cars."""

from dataclasses import dataclass

import numpy as np

from pipeline.simulator.logger import FINEST, OTHER_FORMATS, LogFormat
from pipeline.simulator.towns import OPEN_TOWN, TOWNS, Town

MAX_FOREIGN_SHARE = 0.5  # beyond this a folder is no longer its driver's
SECOND_DRIVERS = ("shared", "handover")
LIFE_CHANGES = ("move", "new_job", "holiday")
SECOND_DRIVER_WEIGHTS = (1.5, 4.5)  # a second driver takes this many times the trips that strangers take of a car
CHANGED_LOGGERS = 1 / 3  # of the cars with another format, those that have it for half the time


@dataclass(frozen=True)
class Book:
    """The settings of `simulate` that decide the trips, with every default filled in."""

    drivers: int
    trips: int
    seed: int
    foreign_share: float
    plain: bool
    household: bool
    towns: int  # 0 is the open town
    shared_cars: float
    handovers: float
    clean_cars: float
    life_changes: float
    doorstep_share: float
    mixed_loggers: float
    speed: bool


@dataclass(frozen=True)
class Car:
    """One folder's case."""

    number: int
    kind: str  # "strangers", "clean", or one of SECOND_DRIVERS or LIFE_CHANGES
    foreign_share: float
    town: Town
    formats: tuple[LogFormat, LogFormat]  # for each half of the time


def deal_cars(book: Book) -> list[Car]:
    """Each case goes to its share of the cars, as nearly as whole cars allow, and independently of the other cases."""
    rng = np.random.default_rng([book.seed, 0, 0, 1])  # a stream that no town or car has
    kinds = _deal_kinds(book, rng)
    shares = _foreign_shares(book, kinds, rng)
    towns = _deal_towns(book, rng)
    formats = _deal_formats(book, rng)
    return [Car(i + 1, kinds[i], float(shares[i]), towns[i], formats[i]) for i in range(book.drivers)]


def _deal(shares: dict[str, float], cars: int, rng: np.random.Generator) -> list[str]:
    """A name for each car. The last name takes what the others leave."""
    names, bounds = list(shares), np.cumsum(list(shares.values()))[:-1]
    places = (rng.permutation(cars) + 0.5) / cars
    return [names[index] for index in np.searchsorted(bounds, places)]


def _deal_kinds(book: Book, rng: np.random.Generator) -> list[str]:
    strangers = max(0.0, 1 - book.shared_cars - book.handovers - book.clean_cars)
    shares = {"shared": book.shared_cars, "handover": book.handovers, "strangers": strangers, "clean": book.clean_cars}
    kinds = _deal(shares, book.drivers, rng)
    clean = [car for car, kind in enumerate(kinds) if kind == "clean" or not book.foreign_share]
    changes = dict.fromkeys(LIFE_CHANGES, book.life_changes / len(LIFE_CHANGES)) | {"clean": 1 - book.life_changes}
    for car, kind in zip(clean, _deal(changes, len(clean), rng), strict=True):
        kinds[car] = kind
    return kinds


def _foreign_shares(book: Book, kinds: list[str], rng: np.random.Generator) -> np.ndarray:
    """Each car's share of foreign trips, so that the fleet's is the one asked for and no car's passes the limit."""
    second_weights = 1.0 if book.household else rng.uniform(*SECOND_DRIVER_WEIGHTS, len(kinds))
    weights = np.where(np.isin(kinds, SECOND_DRIVERS), second_weights, np.isin(kinds, "strangers"))
    if not weights.any():
        return weights
    wanted = book.foreign_share * weights / weights.mean()
    shares = np.minimum(wanted, MAX_FOREIGN_SHARE)
    room = np.where(weights > 0, MAX_FOREIGN_SHARE - shares, 0)
    if room.any():
        shares += room * min(1, (wanted - shares).sum() / room.sum())
    return shares


def _deal_towns(book: Book, rng: np.random.Generator) -> list[Town]:
    """Every town has a customer. The first half of the towns share the rest, and the first has the most."""
    if not book.towns:
        return [OPEN_TOWN] * book.drivers
    towns = TOWNS[: book.towns]
    crowded = {town.name: town for town in towns[: (book.towns + 1) // 2]}
    sizes = 1 / np.arange(1, len(crowded) + 1)
    others = _deal(dict(zip(crowded, sizes / sizes.sum(), strict=True)), book.drivers - book.towns, rng)
    homes = [*towns, *(crowded[name] for name in others)]
    return [homes[index] for index in rng.permutation(book.drivers)]


def _deal_formats(book: Book, rng: np.random.Generator) -> list[tuple[LogFormat, LogFormat]]:
    changed = book.mixed_loggers * CHANGED_LOGGERS
    shares = {"changed": changed, "other": book.mixed_loggers - changed, "finest": 1 - book.mixed_loggers}
    formats = []
    for logger in _deal(shares, book.drivers, rng):
        other = OTHER_FORMATS[rng.integers(len(OTHER_FORMATS))]
        change = (FINEST, other) if rng.random() < 0.5 else (other, FINEST)
        formats.append({"changed": change, "other": (other, other), "finest": (FINEST, FINEST)}[logger])
    return formats
