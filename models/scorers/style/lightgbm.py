"""Boosted, extremely randomised trees, scored out of fold."""

from functools import partial

import numpy as np
from scipy.special import expit, logit

from models.boosters import packed, raw_scores, unpacked
from models.case import Case, State
from models.scorers.style.folds import FOLDS, folds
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


def fit(x: np.ndarray, case: Case) -> tuple[np.ndarray, State]:
    data, fold, is_own = dataset(x), folds(case), case.is_own
    scores, state, prior = np.zeros(len(x)), {}, logit(is_own.mean())

    def gradients(seen: np.ndarray, _: int, so_far: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        probability = expit(prior + so_far)
        return seen * (probability - is_own), seen * probability * (1 - probability)

    for k in range(FOLDS):
        booster, sums = grow(data, PARAMS | {"seed": case.seed + k}, ROUNDS, partial(gradients, fold != k))
        scores[fold == k], state[f"booster{k}"] = sums[-1][fold == k], packed(booster)
    return scores[: case.scored], state


def score(x: np.ndarray, state: State, new: np.ndarray) -> np.ndarray:
    return np.mean([raw_scores(unpacked(state[f"booster{k}"]), binned(new)) for k in range(FOLDS)], axis=0)
