"""Ridge-penalised logistic regression, scored out of fold."""

import numpy as np
from sklearn.linear_model import LogisticRegression

from models.scorers.style import StyleScorer
from models.scorers.style.learning import FOLDS, Examples

INVERSE_PENALTY = 0.01  # hundreds of correlated features against a hundred or two trips


def learn(examples: Examples) -> tuple[np.ndarray, np.ndarray]:
    x, fold = examples.x, examples.folds
    lines = np.zeros((FOLDS, x.shape[1] + 1))
    for k in range(FOLDS):
        model = LogisticRegression(C=INVERSE_PENALTY, tol=1e-3, max_iter=500).fit(
            x[fold != k], examples.is_own[fold != k]
        )
        lines[k] = np.r_[model.intercept_, model.coef_[0]]
    scores = lines[fold, 0] + (lines[fold, 1:] * x).sum(axis=1)
    return scores[: examples.scored], lines.mean(axis=0)


def apply(x: np.ndarray, line: np.ndarray, new: np.ndarray) -> np.ndarray:
    return line[0] + new @ line[1:]


SCORER = StyleScorer(learn, apply)
