"""Evidence from the trunks' embeddings. Each trip is scored through the trunk that never trained on it."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from features.trips.driving import driving_signals
from features.trips.ragged import Ragged
from features.trips.series import channels as series_of
from features.trips.trip import POSITION, SPEED
from features.trips.tripset import TripSet
from models.comparison import Comparison
from models.evidence import Evidence
from models.ranks import learn_ranks, normal_scores
from models.scorers.scorer import Scorer
from models.scorers.style import kernel
from models.scorers.style.learning import Examples, Scale

if TYPE_CHECKING:
    from models.reasons.question import Question, Topic

NAME = "convnet"
TRUNKS = 4  # each trains on three quarters of the trips
MOST_SECONDS = 1500  # of one trip, in training


@dataclass(frozen=True)
class Affine:
    weight: np.ndarray
    bias: np.ndarray


@dataclass(frozen=True)
class Trained:
    """A trunk's weights, and the projection of its activations pooled by speed band."""

    weights: list[Affine]  # each layer's, then the head's
    centre: np.ndarray
    spread: np.ndarray
    components: np.ndarray


@dataclass(frozen=True)
class ConvNetFit:
    ridges: list[kernel.Ridge]  # one for each trunk
    scale: Scale


def unseen_by(keys: np.ndarray) -> np.ndarray:
    """For each trip, the trunk that must not train on it."""
    return (keys % np.uint64(TRUNKS)).astype(int)


class ConvNet(Scorer):
    context = ("log_moving_s",)
    lessons = TRUNKS
    needs = ("torch", "convnet")

    def accepts(self, trips: TripSet, channels: Sequence[str]) -> np.ndarray:
        """It reads recorded speed wherever there is one, so that must be what was compared."""
        if SPEED in channels:
            return trips.has_style
        by_positions = trips.recorded[SPEED].lengths == 0 if SPEED in trips.recorded else True
        return trips.has_style & by_positions & (POSITION in channels)

    def examples(self, trips: TripSet) -> TripSet:
        series = series_of(driving_signals(trips))
        shortened = Ragged.of([series[trip][:MOST_SECONDS] for trip in range(len(series))])
        return replace(trips.without_seconds(), prepared={NAME: shortened})

    def learn(self, examples: TripSet, lesson: int, seed: int, progress: Callable[[range], Iterable[int]]) -> Trained:
        from models.scorers.convnet.training import train

        seen = examples.take((unseen_by(examples.key) != lesson) & (examples.prepared[NAME].lengths > 0))
        named = seen.group != seen.key
        driver = np.full(len(seen), -1)
        driver[named] = np.unique(seen.group[named], return_inverse=True)[1]
        tables = {name: table for name, table in seen.features.items() if name in (POSITION, SPEED)}
        style = np.hstack([normal_scores(table, learn_ranks(table, name)) for name, table in tables.items()])
        return train(seen.prepared[NAME], style, driver, seed * TRUNKS + lesson, progress)

    def prepare(self, trips: TripSet, learned: Sequence[Trained], *, new: bool) -> np.ndarray:
        """Shape (trips, TRUNKS, values). `new` trips are only scored, so each needs just its own trunk."""
        from models.scorers.convnet.embedding import HABITS, SIZE, embeddings

        series = series_of(driving_signals(trips))
        if not new:
            return embeddings(series, learned)
        result = np.zeros((len(trips), TRUNKS, SIZE + HABITS), np.float32)
        for trunk, trained in enumerate(learned):
            rows = np.flatnonzero(unseen_by(trips.key) == trunk)
            result[rows, trunk] = embeddings(series.take(rows), [trained])[:, 0]
        return result

    def fit(self, comparison: Comparison) -> tuple[Evidence, ConvNetFit]:
        own, strangers, embedding = comparison.own, comparison.strangers, _embeddings(comparison)
        trunk_of = unseen_by(np.r_[own.key, strangers.key])[: comparison.scored]
        scores, ridges = np.zeros(comparison.scored), []
        for trunk in range(TRUNKS):
            examples = Examples(embedding[:, trunk], comparison.is_own, comparison.groups, comparison.scored)
            held_out, ridge = kernel.learn(examples)
            scores[trunk_of == trunk] = held_out[trunk_of == trunk]
            ridges.append(ridge)
        scale = Scale.of(scores, comparison)
        return scale.columns(scores, np.r_[own.moving_s, strangers.moving_s]), ConvNetFit(ridges, scale)

    def score(self, comparison: Comparison, fit: ConvNetFit, new: TripSet) -> Evidence:
        embedding, scores = _embeddings(comparison), np.zeros(len(new))
        for trunk, ridge in enumerate(fit.ridges):
            rows = unseen_by(new.key) == trunk
            scores[rows] = kernel.apply(embedding[:, trunk], ridge, new.prepared[NAME][rows, trunk])
        return fit.scale.columns(scores, new.moving_s)

    def explain(self, name: str, question: "Question") -> "list[Topic]":
        from models.scorers.style.words import driving

        return driving(question, name, "Its driving, as a neural network reads it,", reads_features=False)


def _embeddings(comparison: Comparison) -> np.ndarray:
    return np.concatenate([comparison.own.prepared[NAME], comparison.strangers.prepared[NAME]])


SCORER = ConvNet()
