"""Driving style in words: how the whole of it fits the driver, and the habits that differ."""

import re
from dataclasses import replace

import numpy as np

from features.families.table import feature_columns
from features.trips.ragged import Ragged
from features.trips.trip import POSITION, SPEED
from models.assessment import Assessor
from models.evidence import column_name, column_of
from models.reasons.habits import Habit
from models.reasons.question import FEWEST_USUAL, Question, Reason, Topic, listed, usual_span
from models.reasons.standing import standing

MOST_HABITS = 3
CLEAR_MARGIN = 0.15  # of the usual span: a figure nearer to it than this would not convince a reader
MINOR_SHARE = 0.15  # of the largest cost: a smaller one did not decide the score
FEW_NEGATIVES = 300  # costs are only compared with each other, so the model that is asked may be rough
SOURCES = {POSITION: "by GPS", SPEED: "by recorded speed"}


def driving(question: Question, scorer: str, subject: str, *, reads_features: bool) -> list[Topic]:
    """A habit counts against a trip only if the model, when asked, holds it so. Otherwise it is description."""
    reasons, habits = standing(question, scorer, "score", subject), question.habits
    spans = np.array([_spans(habit, question.usual) for habit in habits]).reshape(len(habits), 2, len(question.trips))
    values = np.array([habit.values for habit in habits]).reshape(len(habits), len(question.trips))
    low, high = spans[:, 0], spans[:, 1]
    beyond = np.maximum(low - values, values - high)
    steps = np.array([habit.smallest_step for habit in habits])[:, None]
    clear = beyond > np.maximum(CLEAR_MARGIN * (high - low), steps)
    oddness = np.where(clear, beyond / (high - low + 1e-9), 0)

    doubted = [row for row in question.closely.tolist() if row in reasons and reasons[row][0].side != "for"]
    doubted = [row for row in doubted if reads_features and clear[:, row].any()]
    costs = dict(zip(doubted, _costs(question, scorer, doubted), strict=True)) if doubted else {}
    for row, said in reasons.items():
        cost = costs.get(row, np.zeros(len(habits))) * clear[:, row]
        held = cost > MINOR_SHARE * cost.max(initial=0)
        for h in np.lexsort((-oddness[:, row], -cost * held))[: min(MOST_HABITS, clear[:, row].sum())]:
            said.append(Reason("against" if held[h] else "neither", _sentence(habits[h], row, *spans[h, :, row])))
        if alike := [habits[h].name for h in np.flatnonzero(beyond[:, row] <= 0)]:
            said.append(Reason("for" if said[0].side == "for" else "neither", f"Usual in {listed(alike)}."))
    return [Topic("driving", ("score",), reasons)]


def _spans(habit: Habit, usual: np.ndarray) -> np.ndarray:
    """Shape (2, trips): for each trip, the span of the usual ones that were logged as it was."""
    spans = np.full((2, len(habit.values)), np.nan)
    for logger in np.unique(habit.logger[np.isfinite(habit.logger)]):
        alike = habit.logger == logger
        spans[:, alike] = np.array(usual_span(habit.values[usual[alike[usual]]]))[:, None]
    return spans


def _costs(question: Question, scorer: str, rows: list[int]) -> np.ndarray:
    """Shape (rows, habits): how far each trip's score rises when all of a habit's features are made usual.

    The model is fitted again to the usual trips alone, or the doubted ones would vouch for themselves.
    """
    habits, whole = question.habits, question.assessor
    trips = replace(question.trips.without_seconds(), features={})
    usual = trips.take(np.setdiff1d(question.usual, rows))
    if len(usual) < FEWEST_USUAL:
        return np.zeros((len(rows), len(habits)))
    plan = replace(whole.plan, scorers=(scorer,), negatives=min(whole.plan.negatives, FEW_NEGATIVES), probes=0)
    variants = trips.take(np.repeat(rows, 1 + len(habits)))
    changed = np.tile(np.arange(-1, len(habits)), len(rows))  # each trip as it is, and then with each habit made usual
    style, part_style = {}, {}
    for channel, table in variants.style.items():
        logged = np.isfinite(usual.logger[channel])
        middle = np.median(usual.style[channel][logged], axis=0) if logged.any() else np.zeros_like(table[0])
        where = _features_of(habits, channel)[changed]
        style[channel] = np.where(where, middle, table)
        if (parts := variants.part_style.get(channel)) is not None:
            part_style[channel] = Ragged(np.where(where[parts.item_of_value], middle, parts.values), parts.offsets)
    found = Assessor(usual, whole.strangers, plan).score(replace(variants, style=style, part_style=part_style))
    scores = column_of(found, column_name(scorer, "score"), len(variants)).reshape(len(rows), -1)
    return np.nan_to_num(scores[:, 1:] - scores[:, :1])


def _features_of(habits: list[Habit], channel: str) -> np.ndarray:
    """Shape (habits + 1, features), with none in the last row. Related features must move together, or each would
    cover for the others."""
    names = list(feature_columns(channel))
    table = np.zeros((len(habits) + 1, len(names)), bool)
    for row, habit in enumerate(habits):
        if channel == habit.channel[0] or channel in SOURCES and habit.channel[0] in SOURCES:
            table[row] = list(map(bool, map(re.compile(habit.features).search, names)))
    return table


def _sentence(habit: Habit, row: int, low: float, high: float) -> str:
    value, *span = figures(habit.values[row], low, high, whole=bool(habit.unit))
    source = SOURCES.get(habit.channel[row])
    opening = f"{habit.less if habit.values[row] < low else habit.more}{f', {source}' if source else ''}"
    amount = f"{value} {habit.unit}".strip()
    return f"{opening}: its {habit.measure} is {amount}, usually {' to '.join(dict.fromkeys(span))}."


def figures(value: float, *others: float, whole: bool) -> list[str]:
    """With two figures' worth of decimals, or more where the first would otherwise seem to equal another."""
    largest = max(map(abs, (value, *others))) or 1
    fewest = 0 if whole else max(1 - int(np.floor(np.log10(largest))), 0)
    for decimals in range(fewest, fewest + 4):
        first, *rest = (f"{figure:z,.{decimals}f}" for figure in (value, *others))
        if first not in rest:
            break
    return [first, *rest]
