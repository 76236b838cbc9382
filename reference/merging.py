"""Folders whose people are known, made by merging real vehicles' trips."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TypeVar

import numpy as np

from features.trips.describe import CELL_M
from features.trips.ragged import Ragged
from models.people.folder import Folder, Style
from models.people.habits import Habits
from models.people.space import StyleSpace, learn_style_space
from pipeline.fleet.regions import SPACE_TRIPS
from reference.ved import Vehicles

Rng = np.random.Generator
T = TypeVar("T")
OWNER, SECOND, THIRD, STRANGER = 0, 1, 2, -1
WEEK_S = 7 * 86400
FEWEST_TRIPS, FEWEST_SECOND = 15, 5
CELL_STEPS = np.array([1, 2**21, 2**42])

# How often each is drawn. These are the reference's prior on what shared and honest folders are like.
SHARED = {0.02: 0.25, 0.25: 0.3, 0.55: 0.45}  # of a fleet's folders
PLACES = {"own": 0.7, "same home": 0.14, "same roads": 0.16}
TIMES = {"mixed": 0.66, "handover": 0.3, "spell": 0.04}
SOME_ROADS = 0.4  # of second people with places of their own, who also make some of the owner's journeys
LIVES = {"settled": 0.69, "move": 0.2, "holiday": 0.07, "roaming": 0.04}
THIRD_PERSON, WITH_STRANGERS, LABELLED = 0.07, 0.35, 0.3
LOGGERS = {"speed": 0.5, "position": 0.42, "sparse": 0.08}
KNOWN = {"all": 0.8, "times": 0.07, "nothing": 0.1, "places": 0.03}
FLEET_SIZES = {100: 0.3, 25: 0.2, 10: 0.25, 4: 0.25}
LEFT_OUT = 0.2  # of fleets, whose style spaces were learned from only some of the folders
CLEARER = 0.35  # of fleets, whose drivers differ more than these do, as with finer loggers or more channels
LATER_TRIPS = 0.2  # of fleets, whose newest trips came after the style spaces were learned


@dataclass(frozen=True)
class Part:
    """Trips of the dataset: each takes its style from one row and its places and hour from another, or the same."""

    style_row: np.ndarray
    place_row: np.ndarray
    start_s: np.ndarray
    shift: np.ndarray  # (trips, 3) whole cells
    person: np.ndarray

    @classmethod
    def of(cls, data: Vehicles, rows: np.ndarray, person: int) -> "Part":
        return cls(rows, rows, data.start_s[rows], np.zeros((len(rows), 3), int), np.full(len(rows), person))

    def __len__(self) -> int:
        return len(self.person)

    def take(self, rows: np.ndarray) -> "Part":
        return Part(*(column[rows] for column in vars(self).values()))

    def plus(self, other: "Part") -> "Part":
        both = Part(*(np.concatenate(pair) for pair in zip(vars(self).values(), vars(other).values(), strict=True)))
        return both.take(np.argsort(both.start_s))


@dataclass(frozen=True)
class Example:
    folder: Folder
    person: np.ndarray
    side: np.ndarray  # the labels given
    owner: int
    prevalence: float  # of shared folders in its fleet
    places: str  # one of PLACES, or "" for an honest folder
    times: str  # one of TIMES or of LIVES

    @property
    def new_places(self) -> bool:
        return self.times not in ("mixed", "settled", "roaming") and self.places != "same roads"


def examples(data: Vehicles, vehicles: np.ndarray, count: int, rng: Rng) -> Iterator[Example]:
    """Fleet after fleet, each with its own style spaces, which second people have no folder in."""
    sizes = np.array([len(data.rows[vehicle]) for vehicle in vehicles])
    vehicles, sizes = vehicles[sizes >= FEWEST_TRIPS], sizes[sizes >= FEWEST_TRIPS]
    while count > 0:
        turns = rng.permutation(len(vehicles)) / np.minimum(sizes, 100) ** 2
        prevalence = _draw(SHARED, rng)
        owners, drawn = _fleet(data, vehicles[np.argsort(turns)], prevalence, rng)
        styles = [{"position": data.position[part.style_row], "speed": data.both[part.style_row]} for part, *_ in drawn]
        if rng.random() < CLEARER:
            _set_apart(data, styles, [part for part, *_ in drawn], vehicles[sizes >= np.median(sizes)], rng)
        for (part, places, _), style in zip(drawn, styles, strict=True):
            if places.startswith("same"):
                _into_one_car(style, part.person, rng)
        spaces = _spaces(styles, rng)
        for owner, (part, places, times), style in zip(owners, drawn, styles, strict=True):
            loggers = [_draw(LOGGERS, rng) for _ in range(1 + (rng.random() < 0.15))]
            logged = np.split(np.arange(len(part)), [int(len(part) * rng.uniform(0.2, 0.8))][: len(loggers) - 1])
            embedded = [
                Style(spaces[name], rows, spaces[name].project(style[name][rows]))
                for name, rows in zip(loggers, logged, strict=True)
                if name in spaces
            ]
            folder = _as_logged(data, part, embedded, _draw(KNOWN, rng) if embedded else "all")
            order = folder.order()
            person = part.person[order]
            yield Example(folder.take(order), person, _labels(person, rng), owner, prevalence, places, times)
        count -= len(owners)


def _spaces(styles: list[dict[str, np.ndarray]], rng: Rng) -> dict[str, StyleSpace]:
    learned = styles[:: 2 if rng.random() < LEFT_OUT and len(styles) > 4 else 1]
    stored = rng.uniform(0.7, 0.95) if rng.random() < LATER_TRIPS else 1.0
    rows = [rng.permutation(int(stored * len(style["speed"])))[:SPACE_TRIPS] for style in learned]
    pairs = list(zip(learned, rows, strict=True))
    return {name: learn_style_space([style[name][some] for style, some in pairs]) for name in styles[0]}


def _fleet(
    data: Vehicles, turns: np.ndarray, prevalence: float, rng: Rng
) -> tuple[list[int], list[tuple[Part, str, str]]]:
    """Vehicles become owners in turn, unless one has already been taken as somebody's second person."""
    owners: list[int] = []
    drawn, taken, size = [], set(), _draw(FLEET_SIZES, rng)
    for owner in turns[: int(0.65 * len(turns))].tolist():
        if owner not in taken and len(owners) < size:
            owners.append(owner)
            drawn.append(_folder(data, owner, np.setdiff1d(turns, owners), rng.random() < prevalence, rng))
            part = drawn[-1][0]
            taken.update(data.vehicle[part.style_row[part.person > OWNER]].tolist())
    return owners, drawn


def _draw(chances: dict[T, float], rng: Rng) -> T:
    return list(chances)[rng.choice(len(chances), p=list(chances.values()))]


def _some(rows: np.ndarray, count: int, rng: Rng) -> np.ndarray:
    """A run of these rows, or a sample from all over them."""
    count = min(count, len(rows))
    first = rng.integers(len(rows) - count + 1)
    return rows[first : first + count] if rng.random() < 0.5 else np.sort(rng.choice(rows, count, replace=False))


def _folder(data: Vehicles, owner: int, others: np.ndarray, shared: bool, rng: Rng) -> tuple[Part, str, str]:
    size = min(
        len(data.rows[owner]), int(rng.uniform(60, 400) if rng.random() < 0.75 else rng.uniform(FEWEST_TRIPS, 60))
    )
    near = others[np.argsort(-data.nearness[owner, others])]
    if shared:
        places, times = _draw(PLACES, rng), _draw(TIMES, rng)
        share = rng.uniform(0.1, 0.5)
        if times == "handover":
            share = rng.choice([share, share, rng.uniform(7, 20) / size, rng.uniform(0.5, 0.85)])
        count = int(np.clip(share * size, FEWEST_SECOND, size - FEWEST_SECOND))
        second = _neighbour(data, near, count, rng)
        rows = _some(data.rows[second], count, rng)
        own = _some(data.rows[owner], max(int(len(rows) * size / count), len(rows) + FEWEST_SECOND), rng)
        part = _joined(Part.of(data, own, OWNER), _housed(data, rows, owner, second, places, SECOND, rng), times, rng)
        if times == "mixed" and rng.random() < THIRD_PERSON / TIMES["mixed"] and len(rows) >= 2 * FEWEST_SECOND:
            rows = _some(data.rows[_neighbour(data, near[near != second], 1, rng)], int(len(rows) * 0.7), rng)
            part = part.plus(_among(Part.of(data, rows, THIRD), part.start_s, rng))
    else:
        places, times = "", _draw(LIVES, rng)
        part = Part.of(data, _some(data.rows[owner], size, rng), OWNER)
        if times == "roaming":  # a taxi, or a trade
            roads = np.concatenate([rng.permutation(data.rows[v])[:8] for v in others])
            part = _on_roads_of(data, part, roads, rng)
        elif times != "settled":
            part = _new_life(data, part, owner, near, times, rng)
    if rng.random() < WITH_STRANGERS:
        part = part.plus(_among(_strangers(data, part, others, rng), part.start_s, rng))
    return part, places, times


def _neighbour(data: Vehicles, near: np.ndarray, trips: int, rng: Rng) -> int:
    """Mostly one of the nearest, among those with about enough trips."""
    sizes = np.array([len(data.rows[vehicle]) for vehicle in near])
    enough = near[sizes >= min(trips * 0.6, np.median(sizes))]
    return int(enough[min(rng.geometric(0.65 if rng.random() < 0.85 else 0.1), len(enough)) - 1])


def _housed(data: Vehicles, rows: np.ndarray, owner: int, second: int, places: str, person: int, rng: Rng) -> Part:
    part = Part.of(data, rows, person)
    if places == "same roads":
        return _on_roads_of(data, part, data.rows[owner], rng)
    if places == "same home":
        cells = ((data.home_m[owner] - data.home_m[second]) / CELL_M).round().astype(int)
        part = replace(part, shift=part.shift + cells)
    common = rng.random(len(part)) < rng.uniform(0, 0.4) * (rng.random() < SOME_ROADS)
    return part.take(~common).plus(_on_roads_of(data, Part.of(data, rows[common], person), data.rows[owner], rng))


def _on_roads_of(data: Vehicles, part: Part, rows: np.ndarray, rng: Rng) -> Part:
    """Each trip takes the places of one of these, of about the same rank in length."""
    theirs = rng.choice(rows, len(part), replace=len(part) > len(rows))
    place_row = theirs[np.argsort(data.seconds[theirs])][np.argsort(np.argsort(data.seconds[part.style_row]))]
    return replace(part, place_row=place_row, start_s=_in_week_of(data.start_s[place_row], part.start_s))


def _in_week_of(start_s: np.ndarray, target_s: np.ndarray) -> np.ndarray:
    return start_s + WEEK_S * np.round((target_s - start_s) / WEEK_S)


def _among(part: Part, start_s: np.ndarray, rng: Rng) -> Part:
    """Moved by whole weeks into this period: in order, day by day, or trip by trip."""
    how = rng.choice(["in order", "by day", "by trip"])
    day = np.arange(len(part)) if how == "by trip" else np.unique(part.start_s // 86400, return_inverse=True)[1]
    target_s = rng.choice(start_s, day.max() + 1)
    return replace(part, start_s=_in_week_of(part.start_s, (np.sort(target_s) if how == "in order" else target_s)[day]))


def _joined(own: Part, second: Part, times: str, rng: Rng) -> Part:
    """The second's trips take the place of as many of the owner's."""
    borrowed = np.isin(own.place_row, second.place_row)  # these go first: one drive is not both people's
    turn = rng.random(len(own)) if times == "mixed" else np.linspace(1, 0, len(own))
    own = own.take(np.sort(np.argsort(turn - borrowed)[len(second) :]))
    if times == "mixed":
        return own.plus(_among(second, own.start_s, rng))
    return _inserted(own, second, len(own) if times == "handover" else int(rng.integers(1, len(own))), rng)


def _inserted(own: Part, block: Part, at: int, rng: Rng) -> Part:
    block = _among(block, own.start_s, rng)
    block_s = block.start_s + WEEK_S * np.ceil((own.start_s[at - 1] - block.start_s.min() + 1) / WEEK_S)
    own_s = own.start_s + (np.arange(len(own)) >= at) * WEEK_S * np.ceil((block_s.max() - own.start_s[at - 1]) / WEEK_S)
    return replace(own, start_s=own_s).plus(replace(block, start_s=block_s))


def _new_life(data: Vehicles, part: Part, owner: int, near: np.ndarray, life: str, rng: Rng) -> Part:
    """Other roads change style too, so the trips that get new places are often those of another part of town."""
    most = len(part) - FEWEST_SECOND
    count = int(np.clip(len(part) * rng.uniform(0.08, 0.7 if life == "move" else 0.3), FEWEST_SECOND, most))
    order = np.arange(len(part))
    how = rng.choice(["a neighbour's", "all", "some"], p=[0.35, 0.35, 0.3])
    if how != "a neighbour's" and rng.random() < 0.8:  # borrowed places would hide that these trips repeat a journey
        links = Habits.of(_as_logged(data, part, [], "all")).links()
        order = np.argsort(np.linalg.matrix_power(links, 3)[rng.integers(len(part))] / (links.sum(axis=1) + 0.1))
    own, block = part.take(np.sort(order[:-count])), part.take(np.sort(order[-count:]))
    if how == "a neighbour's":
        block = _on_roads_of(data, block, data.rows[_neighbour(data, near, count, rng)], rng)
    else:
        ends_m = data.ends_m[block.place_row]
        left_m = np.linalg.norm(ends_m - ends_m[rng.integers(count), 0], axis=2).min(axis=1)
        shifted = left_m <= (np.inf if how == "all" else np.quantile(left_m, 0.7))
        block = replace(block, shift=shifted[:, None] * (rng.normal(size=3) * rng.choice([5, 15, 500])).astype(int))
    return _inserted(own, block, len(own) if life == "move" else int(rng.integers(1, len(own))), rng)


def _strangers(data: Vehicles, part: Part, others: np.ndarray, rng: Rng) -> Part:
    """From anywhere in town, or with an end at one of the folder's places."""
    count = max(1, int(len(part) * rng.uniform(0.03, 0.14)))
    pool = np.concatenate([rng.permutation(data.rows[vehicle])[:30] for vehicle in others])
    rows = rng.choice(pool, count, replace=False)
    if rng.random() < 0.5:
        parked_m = data.ends_m[rng.choice(part.place_row, count), rng.integers(2, size=count)]
        away_m = np.linalg.norm(data.ends_m[pool] - parked_m[:, None, None], axis=3).min(axis=2)
        rows = np.unique(pool[np.argmin(np.log(away_m + 50) + rng.random(away_m.shape), axis=1)])
    return Part.of(data, rows, STRANGER)


def _set_apart(
    data: Vehicles, styles: list[dict[str, np.ndarray]], parts: list[Part], donors: np.ndarray, rng: Rng
) -> None:
    """Each vehicle's style gains a random blend of other vehicles' mean styles."""
    donors = rng.permutation(donors)[: rng.choice([6, len(donors)])]  # people may differ in few ways, or in many
    blends = rng.normal(size=(len(data.rows), len(donors))) * rng.uniform(0.5, 2) / np.sqrt(len(donors))
    gained = blends @ np.array([data.both[data.rows[donor]].mean(axis=0) for donor in donors])
    for style, part in zip(styles, parts, strict=True):
        for table in style.values():
            table += gained[data.vehicle[part.style_row], : table.shape[1]]


def _into_one_car(styles: dict[str, np.ndarray], person: np.ndarray, rng: Rng) -> None:
    """Part of the difference between two vehicles is the car, which a household has in common."""
    lost = rng.uniform(0, 0.35)
    for style in styles.values():
        style[person == SECOND] -= lost * (style[person == SECOND].mean(axis=0) - style[person == OWNER].mean(axis=0))


def _as_logged(data: Vehicles, part: Part, styles: list[Style], known: str) -> Folder:
    cells, seconds = data.cells.take(part.place_row), data.seconds[part.style_row]
    cells = Ragged(cells.values + (part.shift @ CELL_STEPS)[cells.item_of_value], cells.offsets)
    ends_m = data.ends_m[part.place_row] + CELL_M * part.shift[:, None]
    week_hour, instant_s = data.week_hour[part.place_row], np.c_[part.start_s, part.start_s + seconds]
    if known in ("times", "nothing"):
        cells, ends_m = Ragged.from_lengths(cells.values[:0], np.zeros(len(part), int)), ends_m * np.nan
    if known in ("places", "nothing"):
        week_hour, instant_s = week_hour * np.nan, instant_s * np.nan
    return Folder(seconds, cells, ends_m, week_hour, instant_s, styles)


def _labels(person: np.ndarray, rng: Rng) -> np.ndarray:
    side = np.full(len(person), -1)
    if (person == SECOND).any() and not (person == THIRD).any() and rng.random() < LABELLED:
        most = rng.choice([3, 8, 8, 20])
        for who in (OWNER, SECOND) if rng.random() < 0.9 else (SECOND,):
            theirs = np.flatnonzero(person == who)
            side[rng.permutation(theirs)[: min(rng.integers(most // 3, most) + 1, len(theirs) - 2)]] = who
    return side
