"""Roads, ends and hour in words. Each is counted against the usual trips, so that a reader can check it on the map."""

import re

import numpy as np
from scipy.spatial import KDTree

from models.reasons.question import FEWEST_USUAL, Question, Reason, Side, Topic, usual_span
from models.scorers.places.nearness import cell_users

SAME_PLACE_M = 200.0  # as far as anyone parks from a door
NEW_PLACE_M = 500.0  # nearer than this, it may be the next car park
CLEARLY_LESS = 0.1  # of a trip's road: a smaller shortfall would not convince a reader
KNOWN_TRIPS = 3  # fewer may be one outing, there and back
SAME_TIME_H = 1.0
RARE_TIME, COMMON_TIME = 0.03, 0.15  # of the usual trips. Trips at random hours of the day would give about 0.09
MOSTLY = 0.5
CHUNK = 1000  # trips compared at once, which bounds memory
TOPICS = {"hour": "hour", "places": "place|same_end", "roads": "cell|route"}  # a column is of the first that it matches


def whereabouts(question: Question, scorer: str) -> list[Topic]:
    located = question.trips.located
    usual, asked = (rows[located[rows]] for rows in (question.usual, question.asked))
    columns: dict[str, list[str]] = {name: [] for name in TOPICS}
    for column in question.columns(scorer):
        topic = next((name for name, pattern in TOPICS.items() if re.search(pattern, column)), None)
        if topic and not column.startswith(("folder", "log_")):
            columns[topic].append(column)
    said = {"roads": _roads, "places": _ends, "hour": _hours}
    enough = len(usual) > 1 and len(asked)
    return [
        Topic(name, tuple(columns[name]), say(question, usual, asked) if enough else {}) for name, say in said.items()
    ]


def _roads(question: Question, usual: np.ndarray, asked: np.ndarray) -> dict[int, list[Reason]]:
    cells, known = question.trips.cells, np.full(len(question.trips), np.nan)
    rows, usual_cells = np.union1d(usual, asked), cells.take(usual)
    for chunk in np.split(rows, range(CHUNK, len(rows), CHUNK)):
        ours = cells.take(chunk)
        users = cell_users(ours, usual_cells, question.drive[chunk, None] != question.drive[usual])[0]
        known[chunk] = np.bincount(ours.item_of_value, users > 0) / ours.lengths
    low, high = usual_span(known[usual])
    span = " to ".join(dict.fromkeys(f"{share:.0%}" for share in (low, high)))
    context = f"; for those trips it is {span}" if np.isfinite(low) else ""

    def side(share: float) -> Side:
        if share < low - CLEARLY_LESS:
            return "against"
        return "for" if share >= np.fmax(low, MOSTLY) else "neither"

    return {
        row: [Reason(side(share), f"{share:.0%} of its route is on roads that usual trips take{context}.")]
        for row, share in zip(asked.tolist(), known[asked].tolist(), strict=True)
    }


def _ends(question: Question, usual: np.ndarray, asked: np.ndarray) -> dict[int, list[Reason]]:
    ends_m, drive = question.trips.ends_m, question.drive
    tree, drive_of_end = KDTree(ends_m[usual].reshape(-1, 3)), np.repeat(drive[usual], 2)

    def gaps_m(rows: np.ndarray) -> np.ndarray:
        """From each end to the nearest of another usual trip. The two nearest of all may be the trip's own."""
        away_m, nearest = tree.query(ends_m[rows], k=3)
        return np.where(drive_of_end[nearest] == drive[rows, None, None], np.inf, away_m).min(axis=2)

    usual_gaps_m, reasons = gaps_m(usual).max(axis=1), {}
    around = tree.query_ball_point(ends_m[asked], SAME_PLACE_M, return_sorted=False)

    def reason(verb: str, visitors: set[int], gap_m: float) -> Reason:
        if count := len(visitors):
            visits = f"{count:,} usual trips start or end" if count > 1 else "1 usual trip starts or ends"
            text = f"{verb} within {SAME_PLACE_M:.0f} m of where {visits}."
            return Reason("for" if count >= KNOWN_TRIPS else "neither", text)
        text = f"{verb} {gap_m / 1000:,.1f} km from any place where a usual trip starts or ends"
        if len(usual) < FEWEST_USUAL:
            return Reason("neither", f"{text}.")
        as_far = int(np.sum(usual_gaps_m >= gap_m))
        side: Side = "against" if gap_m > NEW_PLACE_M and as_far < MOSTLY * len(usual) else "neither"
        return Reason(side, f"{text}; an end so far from the rest is seen on {as_far:,} of those {len(usual):,} trips.")

    for row, its_around, its_gaps_m in zip(asked.tolist(), around, gaps_m(asked).tolist(), strict=True):
        visitors = [set(drive_of_end[near].tolist()) - {drive[row]} for near in its_around]
        reasons[row] = list(map(reason, ("Starts", "Ends"), visitors, its_gaps_m))
    return reasons


def _hours(question: Question, usual: np.ndarray, asked: np.ndarray) -> dict[int, list[Reason]]:
    hours, reasons = question.trips.week_hour, {}
    usual, weekend = usual[np.isfinite(hours[usual])], hours >= 5 * 24
    for row in asked[np.isfinite(hours[asked])].tolist() if len(usual) >= FEWEST_USUAL else ():
        others = usual[question.drive[usual] != question.drive[row]]
        apart_h = 12 - np.abs((hours[others] - hours[row]) % 24 - 12)
        count = int(np.sum((apart_h <= SAME_TIME_H) & (weekend[others] == weekend[row])))
        share, minute = count / len(others), int(hours[row] * 60 + 1e-6) % (24 * 60)
        when = f"{minute // 60:02}:{minute % 60:02} {'at a weekend' if weekend[row] else 'on a weekday'}"
        alike = f"{count:,} of {len(others):,} usual trips start{'s' * (count == 1)}"
        text = f"Starts at {when}; {alike} within an hour of that on such a day."
        side: Side = "against" if share < RARE_TIME else "for" if share > COMMON_TIME else "neither"
        reasons[row] = [Reason(side, text)]
    return reasons
