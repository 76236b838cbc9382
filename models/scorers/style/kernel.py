"""Kernel ridge regression, with exact held-out scores from one Cholesky factor."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky, lapack

from models.scorers.style import StyleScorer
from models.scorers.style.learning import Examples, Scale

# The kernel is a broad RBF, for trends across all trips, plus its eighth power, for near neighbours.
SHARPNESS = 0.4  # two typical trips have a broad similarity of exp(-SHARPNESS)
BROAD_WEIGHT, SHARP_WEIGHT = 1.5, 0.6
STRANGERS_CENTRE, STRANGERS_SPREAD = 0.1, 0.38
RIDGE = 1.0  # strong, since about a tenth of the folder's labels are wrong


@dataclass(frozen=True)
class Ridge:
    weights: np.ndarray
    gamma: float


def learn(examples: Examples) -> tuple[np.ndarray, Ridge]:
    x = examples.x
    gamma = SHARPNESS / max(2 * float(x.var(axis=0).sum()), 1e-6)
    target = (examples.is_own - examples.is_own.mean()).astype(np.float32)
    scores, weights = held_out_ridge(_similarity(x, x, gamma), target, examples.groups, examples.scored)
    return scores, Ridge(weights, gamma)


def apply(x: np.ndarray, ridge: Ridge, new: np.ndarray) -> np.ndarray:
    return _similarity(new, x, ridge.gamma) @ ridge.weights


def usual_scale(examples: Examples) -> Scale:
    """How strangers score on real fleets: part of the way to their target, and with part of the targets' spread."""
    share = float(examples.is_own.mean())
    return Scale(-STRANGERS_CENTRE * share, STRANGERS_SPREAD * (share * (1 - share)) ** 0.5)


def held_out_ridge(
    gram: np.ndarray, target: np.ndarray, groups: np.ndarray, rows: int
) -> tuple[np.ndarray, np.ndarray]:
    """Predictions for the first `rows` rows, each as if its group had been left out; and the full fit's weights."""
    gram[np.diag_indices_from(gram)] += RIDGE
    # The transpose of a symmetric matrix is itself in the column order that LAPACK works in.
    root, _ = lapack.strtri(cholesky(gram.T, lower=True, overwrite_a=True, check_finite=False), lower=1, overwrite_c=1)
    weights = root.T @ (root @ target)
    residual = weights / np.einsum("ij,ij->j", root, root)
    for group in np.intersect1d(np.flatnonzero(np.bincount(groups) > 1), groups[:rows]):
        members = np.flatnonzero(groups == group)
        block = root[:, members]
        residual[members] = np.linalg.solve(block.T @ block, weights[members])
    return (target - residual)[:rows].astype(float), weights


def _similarity(a: np.ndarray, b: np.ndarray, gamma: float) -> np.ndarray:
    exponent = a @ b.T
    exponent *= 2 * gamma
    exponent -= gamma * (a * a).sum(axis=1)[:, None]
    exponent -= gamma * (b * b).sum(axis=1)
    broad = np.exp(exponent, out=exponent)
    sharp = np.square(broad)
    for _ in range(2):
        np.square(sharp, out=sharp)
    sharp *= SHARP_WEIGHT
    broad *= BROAD_WEIGHT
    return np.add(broad, sharp, out=broad)


SCORER = StyleScorer(learn, apply, usual_scale)
