"""Rank-normalising features, so that no unit or outlier outweighs the rest."""

from dataclasses import dataclass, replace

import numpy as np
from numba import njit
from scipy.special import ndtri

from features.families.table import feature_weights
from features.trips.trip import POSITION

LEVELS = 65
DULL_FEATURE = 0.5  # one in which drivers do not differ counts as if they did by this part of the mean


@dataclass(frozen=True)
class Ranks:
    """Both have shape (features, LEVELS)."""

    quantiles: np.ndarray
    scores: np.ndarray  # the quantiles' normal scores, times the feature's weight. Ties share one


def learn_ranks(features: np.ndarray, channel: str = POSITION) -> Ranks:
    quantiles, scores = np.zeros((2, features.shape[1], LEVELS), np.float32)
    for i, column in enumerate(np.ascontiguousarray(features.T)):
        known = np.sort(column[np.isfinite(column)])
        if len(known):
            quantiles[i] = known[((np.arange(LEVELS) + 0.5) / LEVELS * len(known)).astype(int)]
            below, up_to = (np.searchsorted(known, quantiles[i], side) for side in ("left", "right"))
            scores[i] = ndtri((below + up_to) / 2 / len(known))
    return Ranks(quantiles, scores * feature_weights(channel)[:, None].astype(np.float32))


def favouring_the_telling(ranks: Ranks, features: np.ndarray, driver: np.ndarray) -> Ranks:
    """Each feature weighed by how much of its variance lies between drivers. The mean weight stays about 1."""
    _, driver, sizes = np.unique(driver, return_inverse=True, return_counts=True)
    if len(sizes) < 2 or len(driver) < 2 * len(sizes):
        return ranks
    x = normal_scores(features, ranks)[np.argsort(driver, kind="stable")].astype(float)
    sums, total = np.add.reduceat(x, np.cumsum(sizes) - sizes), x.var(axis=0, ddof=1)
    within = (np.einsum("ij,ij->j", x, x) - (1 / sizes) @ sums**2) / (len(x) - len(sizes))
    between = np.where(total > 1e-9, 1 - within / np.maximum(total, 1e-9), 0).clip(0, 1)
    # In a small fleet some features differ by chance, and would flatter the very trips that chose them.
    chance = 10 * np.sqrt(2 * len(sizes)) / len(x)
    weights = between + DULL_FEATURE * between.mean() + max(chance - between.mean(), 0)
    return replace(ranks, scores=(ranks.scores * np.sqrt(weights / weights.mean())[:, None]).astype(np.float32))


def normal_scores(features: np.ndarray, ranks: Ranks) -> np.ndarray:
    """A blank feature gets the middle score, 0."""
    return _interpolated(np.ascontiguousarray(features, np.float32), ranks.quantiles, ranks.scores)


@njit(cache=True)
def _interpolated(features: np.ndarray, quantiles: np.ndarray, scores: np.ndarray) -> np.ndarray:
    result = np.zeros(features.shape, np.float32)
    for column in range(features.shape[1]):
        edges, heights = quantiles[column], scores[column]
        for row in range(len(features)):
            value, passed = features[row, column], 0
            for level in range(LEVELS):
                passed += edges[level] <= value
            if np.isnan(value):
                continue
            if passed in (0, LEVELS):
                result[row, column] = heights[max(passed - 1, 0)]
            else:
                part = (value - edges[passed - 1]) / (edges[passed] - edges[passed - 1])
                result[row, column] = heights[passed - 1] + part * (heights[passed] - heights[passed - 1])
    return result
