"""Evidence from the trunks' embeddings. Each trip is scored through the trunk that never trained on it."""

import numpy as np

from features.trips.tripset import TripSet
from models.case import Case, Columns, Source, State, mean_of_others
from models.scorers.style import kernel, standardised, style_columns

TRUNKS = 4  # each trains on three quarters of the trips


def unseen_by(keys: np.ndarray) -> np.ndarray:
    """For each trip, the trunk that must not train on it."""
    return (keys % np.uint64(TRUNKS)).astype(int)


def _fit(case: Case) -> tuple[Columns, State]:
    embedding, trunk_of = case.stacked("embedding"), unseen_by(case.stacked("key"))[: case.scored]
    scores, state = np.zeros(case.scored), State()
    for trunk in range(TRUNKS):
        held_out, fitted = kernel.fit(embedding[:, trunk], case)
        scores[trunk_of == trunk] = held_out[trunk_of == trunk]
        state |= {f"{name}{trunk}": value for name, value in fitted.items()}
    scores, state["scale"] = standardised(scores, len(case.own))
    return style_columns("convnet", scores, mean_of_others(scores, len(case.own)), case.stacked("features")), state


def _score(case: Case, state: State, new: TripSet) -> Columns:
    embedding, scores = case.stacked("embedding"), np.zeros(len(new))
    for trunk in range(TRUNKS):
        rows = unseen_by(new.key) == trunk
        fitted = {name: state[f"{name}{trunk}"] for name in ("weights", "gamma")}
        scores[rows] = kernel.score(embedding[:, trunk], fitted, new.embedding[rows, trunk])
    centre, spread, separation = state["scale"]
    return style_columns("convnet", (scores - centre) / spread, np.full(len(new), separation), new.features)


CONVNET = Source("style", ("convnet",), "log_moving_s", "convnet_separation", lambda t: t.has_style, _fit, _score)
