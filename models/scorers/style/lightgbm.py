"""Boosted, extremely randomised trees, scored out of fold."""

from functools import partial

import numpy as np
from scipy.special import expit, logit

from models.boosters import packed, raw_scores, unpacked
from models.scorers.style import StyleScorer
from models.scorers.style.learning import FOLDS, Examples
from models.scorers.style.trees import binned, dataset, grow

ROUNDS = 100
# Small trees on few features, since each driver has few trips and some of their labels are wrong.
PARAMS = {
    "learning_rate": 0.08,
    "num_leaves": 8,
    "feature_fraction": 0.06,
    "extra_trees": True,
    "min_data_in_leaf": 0,
    "min_sum_hessian_in_leaf": 0.5,
    "lambda_l2": 3.0,
}


def learn(examples: Examples) -> tuple[np.ndarray, list[np.ndarray]]:
    data, fold, is_own = dataset(examples.x), examples.folds, examples.is_own
    scores, boosters, prior = np.zeros(len(fold)), [], logit(is_own.mean())

    def gradients(seen: np.ndarray, _: int, so_far: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        probability = expit(prior + so_far)
        return seen * (probability - is_own), seen * probability * (1 - probability)

    for k in range(FOLDS):
        booster, sums = grow(data, PARAMS | {"seed": examples.seed + k}, ROUNDS, partial(gradients, fold != k))
        scores[fold == k] = sums[-1][fold == k]
        boosters.append(packed(booster))
    return scores[: examples.scored], boosters


def apply(x: np.ndarray, boosters: list[np.ndarray], new: np.ndarray) -> np.ndarray:
    return np.mean([raw_scores(unpacked(booster), binned(new, x)) for booster in boosters], axis=0)


SCORER = StyleScorer(learn, apply)
