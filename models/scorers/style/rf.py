"""A random forest, scored out of bag. LightGBM grows each tree on its own random bag of trips."""

from dataclasses import dataclass

import numpy as np

from models.boosters import packed, raw_scores, unpacked
from models.scorers.style import StyleScorer
from models.scorers.style.learning import Examples
from models.scorers.style.trees import binned, dataset, grow

LEAST_GAIN = 0.15  # in squared error. Splits that gain less are a fifth of the work, and only fit noise
# The share of trees that see a trip; the rest score it. Negatives outnumber the folder, so each tree gets fewer.
OWN_BAG_SHARE, STRANGER_BAG_SHARE = 0.6, 0.25
MOST_LEAVES = 1024
DULL_WEIGHT = 0.85  # of the median feature's. In a large fleet about a quarter have less


@dataclass(frozen=True)
class Grown:
    booster: np.ndarray
    trees: int


def learn(examples: Examples) -> tuple[np.ndarray, Grown]:
    x, forest, groups, is_own = examples.x[:, _telling(examples.x)], examples.forest, examples.groups, examples.is_own
    share = np.where(is_own, OWN_BAG_SHARE, STRANGER_BAG_SHARE)
    turns = np.tile(np.arange(forest.trees)[:, None], groups.max() + 1)
    in_bag = np.random.default_rng(examples.seed).permuted(turns, axis=0)[:, groups] < forest.trees * share
    params = {
        "learning_rate": 1.0,
        "max_depth": forest.depth,
        "num_leaves": int(np.clip(min(2**forest.depth, share.sum() / forest.leaf), 2, MOST_LEAVES)),
        "min_data_in_leaf": 0,
        "min_sum_hessian_in_leaf": forest.leaf - 0.5,
        "min_gain_to_split": LEAST_GAIN,
        "feature_fraction": x.shape[1] ** -0.5,
        "seed": examples.seed,
    }
    # With these gradients a leaf's value is its share of folder trips, whatever the earlier trees said.
    booster, sums = grow(dataset(x), params, forest.trees, lambda i, _: (-1.0 * in_bag[i] * is_own, 1.0 * in_bag[i]))
    votes = (np.diff(sums, axis=0) * ~in_bag).sum(axis=0) / (~in_bag).sum(axis=0)
    return _spread(votes[: examples.scored]), Grown(packed(booster), forest.trees)


def apply(x: np.ndarray, grown: Grown, new: np.ndarray) -> np.ndarray:
    columns = _telling(x)
    return _spread(raw_scores(unpacked(grown.booster), binned(new[:, columns], x[:, columns])) / grown.trees)


def _telling(x: np.ndarray) -> np.ndarray:
    """Trees are blind to the features' weights, so those with least are left out."""
    spread = x.std(axis=0)
    return spread >= DULL_WEIGHT * np.median(spread)


def _spread(votes: np.ndarray) -> np.ndarray:
    """Strangers' votes crowd near 0; the root evens out their spread."""
    return np.sqrt(np.maximum(votes, 0))


SCORER = StyleScorer(learn, apply)
