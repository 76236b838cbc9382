"""Driving style: a small model for each driver that tells the folder's trips from the negatives.

A scorer is a module with two functions. `fit(x, case)` returns a held-out score for the folder's trips and the
probes, and a state. `score(x, state, new)` scores more rows. `x` has the folder's rows, then the strangers'.
"""

from functools import partial
from importlib import import_module

import numpy as np

from features.families.table import feature_columns
from features.trips.tripset import TripSet
from models.case import Case, Columns, Source, State, mean_of_others


def style_source(scorer: str) -> Source:
    """Evidence from the features, by the scorer module of this name."""
    fit, score = partial(_fit, scorer), partial(_score, scorer)
    return Source("style", ("style",), "log_moving_s", "style_separation", lambda trips: trips.has_style, fit, score)


def _fit(scorer: str, case: Case) -> tuple[Columns, State]:
    scores, state = import_module(f"{__name__}.{scorer}").fit(case.stacked("style"), case)
    scores, state["scale"] = standardised(scores, len(case.own))
    return style_columns("style", scores, mean_of_others(scores, len(case.own)), case.stacked("features")), state


def _score(scorer: str, case: Case, state: State, new: TripSet) -> Columns:
    centre, spread, separation = state["scale"]
    scores = import_module(f"{__name__}.{scorer}").score(case.stacked("style"), state, new.style)
    return style_columns("style", (scores - centre) / spread, np.full(len(new), separation), new.features)


def standardised(scores: np.ndarray, own: int) -> tuple[np.ndarray, np.ndarray]:
    """Scores in deviations above the probes' mean, which compare across drivers; and (mean, deviation, folder mean)."""
    probes = scores[own:]
    centre, spread = probes.mean(), max(probes.std(), 0.1 * scores.std(), 1e-6)
    scores = (scores - centre) / spread
    return scores, np.array([centre, spread, scores[:own].mean()])


def style_columns(name: str, scores: np.ndarray, separation: np.ndarray, features: np.ndarray) -> Columns:
    moving_s = features[: len(scores), list(feature_columns()).index("moving_s")]
    return {name: scores, f"{name}_separation": separation, "log_moving_s": np.log1p(moving_s)}
