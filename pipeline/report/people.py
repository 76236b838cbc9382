"""The people in one folder: when they drive, where they go, and how their driving differs."""

from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.spatial import KDTree

from features.trips.earth import from_world
from models.household import NAMED
from models.reasons.habits import Habit
from models.reasons.question import FEWEST_USUAL, usual_span
from models.scorers.places.words import KNOWN_TRIPS, SAME_PLACE_M
from models.scorers.style.words import figures
from pipeline.fleet.tables import NOBODY
from pipeline.report import wording
from pipeline.report.profiles import Profile, profile, profile_data
from pipeline.report.subjects import Dossier

COLOURS = 4  # for people; any more share the last
PLACES_EACH = 3
MOST_ENDS = 2000  # of one person, searched for places
PROFILE_TRIPS = 40  # some seven hours; more hardly moves the lines
CLEAR_ERRORS = 3.0  # a difference of this many standard errors is marked


@dataclass(frozen=True)
class Group:
    name: str
    css: str
    rows: np.ndarray
    regular: bool


def groups_of(dossier: Dossier) -> list[Group]:
    """Every trip is in one."""
    person, scored = dossier.person, dossier.records["has_evidence"]
    names = dossier.household.names if dossier.household else []
    groups = [
        Group("named driver" if i == NAMED else name, f"p{min(i, COLOURS - 1)}", np.flatnonzero(person == i), True)
        for i, name in enumerate(names)
    ]
    groups.append(Group(NOBODY, "stranger", np.flatnonzero(scored & (person < 0)), False))
    groups.append(Group("not scored", "unscored", np.flatnonzero(~scored), False))
    return [group for group in groups if len(group.rows)]


def people_content(
    dossier: Dossier, habits: list[Habit], anchor_m: np.ndarray | None, fleet: Profile | None
) -> tuple[dict[str, Any], dict[str, Any]]:
    """For the `people` macro of parts.html, and for pictures.js."""
    trips, groups = dossier.trips, groups_of(dossier)
    scored = [group for group in groups if group.css != "unscored"]
    measured = [group for group in scored if trips.has_style[group.rows].sum() >= FEWEST_USUAL]
    places = _places(dossier, scored, anchor_m)
    profiles = {"fleet": fleet} | {g.css: profile(trips, g.rows, PROFILE_TRIPS) for g in scored}
    drawn = {css: found for css, found in profiles.items() if found}
    drawn = drawn if drawn.keys() - {"fleet"} else {}
    group_of_trip = np.zeros(len(trips), int)
    for number, group in enumerate(groups):
        group_of_trip[group.rows] = number
    words = {
        "groups": groups,
        "scored": scored,
        "km": [float(np.nansum(trips.distance_m[group.rows])) / 1000 for group in groups],
        "periods": [wording.period(trips.instant_s[g.rows, 0], trips.utc_offset_s[g.rows, 0]) for g in groups],
        "located": anchor_m is not None,
        "places": places,
        "measured": measured,
        "habits": [row for habit in habits if measured and (row := _habit_row(habit, measured))],
        "profiles": list(drawn),
    }
    data = {
        "groups": [{"name": group.name, "css": group.css} for group in groups],
        "clock": wording.clock_kind(trips.origin_m),
        "group": group_of_trip.tolist(),
        "minute": wording.local_minutes(trips.instant_s[:, 0], trips.utc_offset_s[:, 0]),
        "prob": wording.numbers(np.where(dossier.records["has_evidence"], dossier.records["prob"], np.nan), 3),
        "places": [place["at_m"] for place in places],
    }
    return words, data | profile_data(drawn, {"fleet": "A sample of the fleet"} | {g.css: g.name for g in scored})


def _places(dossier: Dossier, groups: list[Group], anchor_m: np.ndarray | None) -> list[dict[str, Any]]:
    """Each regular driver's commonest ends, and how many of everybody's trips start or end there."""
    ends_m, located = dossier.trips.ends_m, dossier.trips.located
    centres_m = np.empty((0, 3))
    for group in (group for group in groups if group.regular):
        left_m = ends_m[group.rows[located[group.rows]]].reshape(-1, 3)[:MOST_ENDS]
        visits = KDTree(left_m).query_ball_point(left_m, SAME_PLACE_M, return_length=True)
        for _ in range(PLACES_EACH):
            visits[(np.linalg.norm(left_m[:, None] - centres_m, axis=2) < 2 * SAME_PLACE_M).any(axis=1)] = 0
            if visits.max(initial=0) >= KNOWN_TRIPS:
                centres_m = np.r_[centres_m, left_m[[visits.argmax()]]]
    if anchor_m is None or not len(centres_m):
        return []
    places = []
    for centre_m, at_m, (text, link) in zip(
        centres_m, from_world(anchor_m, centres_m), wording.places(centres_m), strict=True
    ):
        near = (np.linalg.norm(ends_m - centre_m, axis=2) <= SAME_PLACE_M).any(axis=1)
        counts = [int(near[group.rows].sum()) for group in groups]
        places.append({"text": text, "map": link, "at_m": at_m.round().tolist(), "trips": counts})
    return places


def _habit_row(habit: Habit, groups: list[Group]) -> dict[str, Any] | None:
    """Only trips that were logged in the commonest way are counted, or loggers would pass for people."""
    loggers, counts = np.unique(habit.logger[np.isfinite(habit.values)], return_counts=True)
    counted = np.isfinite(habit.values) & (habit.logger == loggers[counts.argmax()])
    sides = [habit.values[group.rows[counted[group.rows]]] for group in groups]
    named = sides[0] if groups[0].css == f"p{NAMED}" else np.empty(0)
    cells = []
    for values in sides:
        low, high = usual_span(values)
        if np.isnan(low):
            cells.append({"middle": "", "span": "", "differs": ""})
            continue
        middle, *span = (figures(x, whole=bool(habit.unit))[0] for x in (float(np.median(values)), low, high))
        cells.append({"middle": middle, "span": " to ".join(span), "differs": _difference(habit, values, named)})
    title = f"{habit.measure[0].upper()}{habit.measure[1:]}{f' ({habit.unit})' if habit.unit else ''}"
    return {"title": title, "cells": cells} if any(cell["middle"] for cell in cells) else None


def _difference(habit: Habit, values: np.ndarray, named: np.ndarray) -> str:
    if len(named) < 2:
        return ""
    gap, error = np.median(values) - np.median(named), np.sqrt(values.var() / len(values) + named.var() / len(named))
    return "" if abs(gap) <= max(CLEAR_ERRORS * error, habit.smallest_step) else "higher" if gap > 0 else "lower"
