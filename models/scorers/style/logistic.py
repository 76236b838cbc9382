"""Ridge-penalised logistic regression, scored out of fold."""

import numpy as np
from sklearn.linear_model import LogisticRegression

from models.case import Case, State
from models.scorers.style.folds import FOLDS, folds

INVERSE_PENALTY = 0.01  # hundreds of correlated features against a hundred or two trips


def fit(x: np.ndarray, case: Case) -> tuple[np.ndarray, State]:
    fold, lines = folds(case), np.zeros((FOLDS, x.shape[1] + 1))
    for k in range(FOLDS):
        model = LogisticRegression(C=INVERSE_PENALTY, tol=1e-3, max_iter=500).fit(x[fold != k], case.is_own[fold != k])
        lines[k] = np.r_[model.intercept_, model.coef_[0]]
    scores = lines[fold, 0] + (lines[fold, 1:] * x).sum(axis=1)
    return scores[: case.scored], {"line": lines.mean(axis=0)}


def score(x: np.ndarray, state: State, new: np.ndarray) -> np.ndarray:
    return state["line"][0] + new @ state["line"][1:]
