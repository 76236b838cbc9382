"""What turns a trip's evidence into its probability against a one-off stranger."""

from abc import ABC, abstractmethod
from dataclasses import dataclass

import numpy as np

from models.evidence import Evidence
from models.fusion.curves import auc, roc
from models.fusion.shares import Share

ALL, STYLE, ROUTE = "all", "style", "route"  # the views: style and routes stay visible, so neither hides the other
LEAST_SHARE = 0.001
# On real trips even the worst scores are only this much commoner among strangers' trips than among a driver's own,
# and too few strangers reach the best ones to measure more than this.
LIKELIHOOD_RATIO_BOUNDS = (1 / 50, 1000.0)
ROC_POINTS = 201


@dataclass(frozen=True)
class Judgement:
    """A value for each trip; NaN where there is no evidence."""

    prob: dict[str, np.ndarray]  # by view
    likelihood_ratio: np.ndarray  # own against a stranger; free of the share, and not yet bounded
    cautious_prob: dict[str, np.ndarray]  # if the fleet is as clean as it may be, by which false findings are counted


@dataclass(frozen=True)
class Estimates:
    """What a fleet's evidence says of itself, with no labels."""

    share: Share
    is_bound: bool  # the share is only an upper limit
    trusted: bool  # there were enough other drivers for the figures to hold
    filed_auc: float  # of the trips as filed, foreign ones among them, against strangers
    roc: list[float]
    signal: bool

    @classmethod
    def of(
        cls, scores: np.ndarray, filed: np.ndarray, weights: np.ndarray, share: Share, *, is_bound: bool, trusted: bool
    ) -> "Estimates":
        """There is a signal if the AUC is clear of 0.5, by three standard errors and by enough to matter."""
        area, curve = auc(scores, filed, weights), roc(scores, filed, weights)
        standard_error = np.sqrt((1 / filed.sum() + 1 / (~filed).sum()) / 12)
        points = np.interp(np.linspace(0, 1, ROC_POINTS), *curve).round(4).tolist()
        return cls(share, is_bound, trusted, area, points, bool(area > 0.5 + max(3 * standard_error, 0.03)))


def clean_auc(filed_auc: float, share: float) -> float:
    """Foreign trips score as strangers do, so the filed trips' AUC is (1 - share) * AUC + share / 2."""
    return min((filed_auc - share / 2) / (1 - share), 1)


@dataclass(frozen=True)
class Judge(ABC):
    share: float  # of trips by one-off strangers, as the probabilities assume it
    estimates: Estimates

    @abstractmethod
    def log_ratios(self, evidence: Evidence, folds: np.ndarray) -> dict[str, np.ndarray]:
        """By view, a value for each trip that rises with the evidence for its driver."""

    @abstractmethod
    def judge(self, evidence: Evidence, folds: np.ndarray) -> Judgement:
        """`folds` are from `folds_of`, or `UNSEEN`."""
