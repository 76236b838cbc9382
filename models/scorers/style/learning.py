"""What a style model learns from."""

from dataclasses import dataclass

import numpy as np

from models.comparison import Forest

FOLDS = 5


@dataclass(frozen=True)
class Examples:
    """Rows of the folder's and then of strangers'. The first `scored` need a score from a fit that did not see them."""

    x: np.ndarray
    is_own: np.ndarray
    groups: np.ndarray  # numbers from 0: what is held out together
    scored: int
    forest: Forest = Forest(0, 0, 0)
    seed: int = 0

    @property
    def folds(self) -> np.ndarray:
        """A fold for each row. Groups are dealt out in turn, so that each fold has its part of the folder."""
        return self.groups % FOLDS


@dataclass(frozen=True)
class Scale:
    """Puts scores in deviations above the probes' mean, in which they compare across drivers."""

    centre: float
    spread: float

    @classmethod
    def of(cls, scores: np.ndarray, own: int) -> "Scale":
        probes = scores[own:]
        return cls(float(probes.mean()), float(max(probes.std(), 0.1 * scores.std(), 1e-6)))

    def columns(self, scores: np.ndarray, moving_s: np.ndarray) -> dict[str, np.ndarray]:
        return {"score": (scores - self.centre) / self.spread, "log_moving_s": np.log1p(moving_s[: len(scores)])}
