"""A folder's people, with the names that its labels give them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from features.trips.tripset import TripSet
from models.comparison import like
from models.people import People, find_people
from models.pool import LoggerSpace
from models.scorers.style import style_rows

MOST_AT_ONCE = 2000  # every pair of trips is compared, so a larger folder is taken in random parts
NAMED = 0  # the named driver's number


@dataclass(frozen=True)
class Household:
    people: People
    names: list[str]  # for each column of `people.membership`
    labels: np.ndarray  # for each drive, its confirmed person's number, or -1

    @property
    def confirmed(self) -> bool:
        """Whether the labels name somebody else."""
        return bool((self.labels > NAMED).any())

    @property
    def standing(self) -> tuple[float, float] | None:
        """The log ratio and the honest tail, from which to tell how common second drivers are.

        None if labels settle it, since those are seldom a fair sample.
        """
        return None if self.confirmed or not len(self.labels) else (self.people.log_ratio, self.people.honest_tail)


def find_household(drives: TripSet, spaces: Sequence[LoggerSpace], driver: str, labels: Mapping[int, str]) -> Household:
    """`labels` gives the person of some of the drives."""
    names = [driver, *sorted(set(labels.values()) - {driver})]
    numbers = np.full(len(drives), -1)
    numbers[list(labels)] = [names.index(person) for person in labels.values()]
    parts = np.array_split(np.argsort(drives.key), max(-(-len(drives) // MOST_AT_ONCE), 1))
    parts = [np.union1d(part, np.flatnonzero(numbers >= 0)[:MOST_AT_ONCE]) for part in parts]
    found = [_people(drives.take(part), spaces, numbers[part]) for part in parts]

    columns = max(people.membership.shape[1] for people in found)
    membership, unknown = np.zeros((len(drives), columns), np.float32), np.zeros(len(drives), np.float32)
    for part, people in zip(parts, found, strict=True):
        membership[part] = np.pad(people.membership, ((0, 0), (0, columns - people.membership.shape[1])))
        unknown[part] = people.unknown
    rows: dict[str, Any] = {
        name: int(np.r_[parts[0], -1][getattr(found[0], name)]) for name in ("since", "new_places", "moved")
    }
    unnamed = (name for number in range(2, 2 * columns + 2) if (name := f"person {number}") not in names)
    names += [next(unnamed) for _ in range(columns - len(names))]
    return Household(replace(found[0], membership=membership, unknown=unknown, **rows), names, numbers)


def keeping_its_driver(household: Household, before: Household) -> Household:
    """With more drives, after those of `before`. However many they are, the named driver stays who they were."""
    people, was_named = household.people, before.people.membership[:, NAMED]
    same = int((was_named @ people.membership[: len(was_named)]).argmax())
    if same == NAMED or (household.labels >= 0).any():
        return household
    order = np.arange(people.membership.shape[1])
    order[[NAMED, same]] = same, NAMED
    membership = people.membership[:, order]
    draws = (people.share_draws + people.membership[:, NAMED].mean() - membership[:, NAMED].mean()).clip(0, 1)
    return replace(household, people=replace(people, membership=membership, share_draws=draws, ambiguous=False))


def _people(drives: TripSet, spaces: Sequence[LoggerSpace], labels: np.ndarray) -> People:
    """Each drive is put in the first space whose kind of logger it has."""
    styles, waiting = [], np.ones(len(drives), bool)
    for each in spaces:
        rows = np.flatnonzero(waiting & like(drives, each.loggers))
        if len(rows) and len(each.space.between):
            waiting[rows] = False
            styles.append((each.space, rows, each.space.project(style_rows(drives, list(each.loggers)).values[rows])))
    return find_people(drives, styles, drives.instant_s, labels)
