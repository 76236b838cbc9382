"""Rank-normalising features, so that no unit or outlier outweighs the rest."""

import numpy as np
from scipy.special import ndtri

from features.families.table import feature_weights

KNOTS = 65


def rank_knots(features: np.ndarray) -> np.ndarray:
    """Shape (2, features, KNOTS): each feature's quantiles, and their weighted normal scores. Ties share one."""
    knots = np.zeros((2, features.shape[1], KNOTS))
    for i, column in enumerate(features.T):
        known = np.sort(column[np.isfinite(column)])
        if len(known):
            values = known[((np.arange(KNOTS) + 0.5) / KNOTS * len(known)).astype(int)]
            middle_rank = (np.searchsorted(known, values, "left") + np.searchsorted(known, values, "right")) / 2
            knots[:, i] = values, ndtri(middle_rank / len(known))
    knots[1] *= feature_weights()[:, None]
    return knots


def normal_scores(features: np.ndarray, knots: np.ndarray) -> np.ndarray:
    """A blank feature gets the middle score, 0."""
    scores = [np.interp(column, *knots[:, i]) for i, column in enumerate(features.T)]
    return np.nan_to_num(np.column_stack(scores)).astype(np.float32)
