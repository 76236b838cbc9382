"""What a style model learns from."""

from dataclasses import dataclass

import numpy as np

from models.comparison import Comparison, Forest

FOLDS = 5
TELLING_DRIVERS = 6  # with this many, the probes count as much as what is usual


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
    def of(cls, scores: np.ndarray, comparison: Comparison, usual: "Scale | None" = None) -> "Scale":
        """Probes of a few drivers only show how those few score, so the scale then leans on the `usual` one."""
        probes = scores[len(comparison.own) :]
        centre, spread = probes.mean(), max(probes.std(), 0.1 * scores.std(), 1e-6)
        if usual:
            drivers = len(np.unique(comparison.strangers.group[: comparison.probes]))
            trust = drivers**2 / (drivers**2 + TELLING_DRIVERS**2)
            centre, spread = trust * centre + (1 - trust) * usual.centre, trust * spread + (1 - trust) * usual.spread
        return cls(float(centre), float(spread))

    def columns(self, scores: np.ndarray, moving_s: np.ndarray) -> dict[str, np.ndarray]:
        return {"score": (scores - self.centre) / self.spread, "log_moving_s": np.log1p(moving_s[: len(scores)])}
