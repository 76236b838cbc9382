"""ROC curves and the area under them, with weights and ties."""

import numpy as np

INTERVAL = (0.025, 0.975)


def roc(scores: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weighted shares of negatives and of positives at or above each score, from (0, 0) to (1, 1)."""
    return _roc_of_levels(levels(scores), positive, weights)


def levels(scores: np.ndarray) -> np.ndarray:
    """0 for the highest score, 1 for the next, and so on."""
    return np.unique(-scores, return_inverse=True)[1]


def _roc_of_levels(level: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    false, true = (np.r_[0, np.bincount(level, weights * side).cumsum()] for side in (~positive, positive))
    return false / false[-1], true / true[-1]


def auc(scores: np.ndarray, positive: np.ndarray, weights: np.ndarray | None = None) -> float:
    return auc_of_levels(levels(scores), positive, np.ones(len(scores)) if weights is None else weights)


def auc_of_levels(level: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> float:
    false, true = _roc_of_levels(level, positive, weights)
    return float(np.trapezoid(true, false))
