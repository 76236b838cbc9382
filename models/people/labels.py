"""What a few labelled trips say about the rest, in several ways that the reference weighs."""

import numpy as np
from scipy.special import logit

from models.people.habits import END, END_DISTRICT, HOUR, HOUR_AND_PLACE, JOURNEY, NOBODY, ROUTE, START, START_DISTRICT
from models.people.reference import Net
from models.people.splits import Clues, fixed, refined

USUAL_SHARE = 0.3  # of a second person
KERNEL_WEIGHTS = {START: 0.5, END: 0.5, START_DISTRICT: 0.25, END_DISTRICT: 0.25, JOURNEY: 0.5, HOUR: 0.5}
KERNEL_WEIGHTS |= {HOUR_AND_PLACE: 1.0}
STYLE_WEIGHT = 2.0
OWN_LIKENESS = 8.0  # more than any two trips can have, as a label is no law for the trips like it
SPREAD, SPREADINGS = 0.95, 15
ROUNDS, TRUST = 5, 0.8  # labels anchor a split, so it may be refined harder than one that was merely found


def label_measures(clues: Clues, side: np.ndarray, habit: Net) -> np.ndarray:
    """Shape (trips, measures), higher for the second person's trips. Some trip must have `side` 1."""
    labelled = np.flatnonzero(side >= 0)
    likeness = _likeness(clues)
    weights = np.linalg.lstsq(likeness[labelled][:, labelled], side[labelled] - USUAL_SHARE)[0]
    regressed = likeness[:, labelled] @ weights

    named = side == 0 if (side == 0).any() else side < 0
    counts = clues.habits.alike @ np.c_[named / named.sum().clip(1), (side == 1) / (side == 1).sum()].astype(np.float32)
    nearer = np.diff(np.log(counts + NOBODY / 5), axis=2).mean(axis=0)[:, 0]

    start = np.c_[np.full(len(side), USUAL_SHARE), (USUAL_SHARE + 2 * regressed).clip(0, 1)].astype(np.float32)
    chance = refined(clues, start, side, habit, with_habits=2, rounds=ROUNDS, trust=TRUST)
    groups = fixed(chance, side)
    evidence = np.arcsinh([clues.habits.evidence(groups, habit), clues.style_evidence(groups)]).mean(axis=2)
    columns = [regressed, nearer, _spread(likeness, side), *logit(chance.T.clip(1e-3, 1 - 1e-3)), *evidence]
    counted = np.tile(np.log1p([np.sum(side == 0), np.sum(side == 1)]), (len(side), 1))
    return np.c_[np.array(columns).T, np.array(columns).T - np.mean(columns, axis=1), counted]


def _likeness(clues: Clues) -> np.ndarray:
    alike = clues.habits.alike
    likeness = np.sqrt(alike[ROUTE]) + sum(weight * alike[kernel] for kernel, weight in KERNEL_WEIGHTS.items())
    for model in clues.styles:
        scores = model.scores * np.sqrt(model.telling)
        scores /= np.linalg.norm(scores, axis=1, keepdims=True) + 1
        likeness[np.ix_(model.rows, model.rows)] += STYLE_WEIGHT * scores @ scores.T
    np.fill_diagonal(likeness, OWN_LIKENESS)
    return (likeness + likeness.T) / 2


def _spread(likeness: np.ndarray, side: np.ndarray) -> np.ndarray:
    """Labels flow from trip to like trip."""
    links = np.exp(likeness)
    np.fill_diagonal(links, 0)
    links = np.maximum(links - np.median(links), 0)
    links *= (SPREAD * (side < 0) / (links.sum(axis=1) + 1e-6))[:, None]
    given = np.where(side < 0, 0, 2 * side - 1).astype(np.float32)
    votes = given
    for _ in range(SPREADINGS):
        votes = given + links @ votes
    return votes
