"""Driving style: a small model for each driver that tells the folder's trips from the negatives."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

import numpy as np

from features.trips.ragged import Ragged
from features.trips.tripset import TripSet
from models.comparison import Comparison
from models.evidence import Evidence
from models.pool import few_and_long
from models.scorers.scorer import Scorer
from models.scorers.style.learning import Examples, Scale

if TYPE_CHECKING:
    from models.reasons.question import Question, Topic

MOST_PARTS_OF_A_STRANGER = 3  # more would cost much, and add few drivers


@dataclass(frozen=True)
class StyleFit:
    model: Any
    scale: Scale
    in_parts: bool


class StyleScorer(Scorer):
    """`learn_model` gives held-out scores and a model. `apply_model` takes the examples, the model and new rows."""

    context = ("log_moving_s",)
    reads_strangers_seconds = False

    def __init__(
        self,
        learn_model: Callable[[Examples], tuple[np.ndarray, Any]],
        apply_model: Callable[[np.ndarray, Any, np.ndarray], np.ndarray],
        usual_scale: Callable[[Examples], Scale | None] = lambda _: None,
    ) -> None:
        self.learn_model, self.apply_model, self.usual_scale = learn_model, apply_model, usual_scale

    def fit(self, comparison: Comparison) -> tuple[Evidence, StyleFit]:
        own, strangers, plan = comparison.own, comparison.strangers, comparison.plan
        in_parts = bool(own.part_style) and few_and_long(own.seconds)
        rows = _training_rows(comparison, in_parts)
        trip, scored = rows.item_of_value, rows.offsets[comparison.scored]
        # A trip's parts are held out together, so that none vouches for another.
        examples = Examples(
            rows.values, comparison.is_own[trip], comparison.groups[trip], scored, plan.forest, plan.seed
        )
        row_scores, model = self.learn_model(examples)
        scores = _trip_means(row_scores, trip[:scored])
        scale = Scale.of(scores, comparison, self.usual_scale(examples))
        return scale.columns(scores, np.r_[own.moving_s, strangers.moving_s]), StyleFit(model, scale, in_parts)

    def score(self, comparison: Comparison, fit: StyleFit, new: TripSet) -> Evidence:
        rows = style_rows(new, comparison.channels, fit.in_parts)
        row_scores = self.apply_model(_training_rows(comparison, fit.in_parts).values, fit.model, rows.values)
        return fit.scale.columns(_trip_means(row_scores, rows.item_of_value), new.moving_s)

    def explain(self, name: str, question: "Question") -> "list[Topic]":
        from models.scorers.style.words import driving

        return driving(question, name, "Its driving as a whole", reads_features=True)


def style_rows(trips: TripSet, channels: Sequence[str], in_parts: bool = False) -> Ragged:
    """These channels' normalised features side by side: a row for each trip, or for each of its parts."""
    if in_parts:
        parts = [trips.part_style[channel] for channel in channels]
        return Ragged(np.hstack([part.values for part in parts]), parts[0].offsets)
    tables = [trips.style[channel] for channel in channels]
    return Ragged(np.hstack(tables) if len(tables) > 1 else tables[0], np.arange(len(trips) + 1))


def _training_rows(comparison: Comparison, in_parts: bool) -> Ragged:
    own, strangers = (
        style_rows(side, comparison.channels, in_parts) for side in (comparison.own, comparison.strangers)
    )
    if in_parts:
        every = -(-strangers.lengths // MOST_PARTS_OF_A_STRANGER)
        strangers = Ragged.of([strangers[trip][::step] for trip, step in enumerate(every)])
    return Ragged.join([own, strangers])


def _trip_means(scores: np.ndarray, trip: np.ndarray) -> np.ndarray:
    return np.bincount(trip, scores) / np.bincount(trip)
