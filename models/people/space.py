"""The few directions of style in which a fleet's drivers differ more than one driver's trips do."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky, solve_triangular

DIRECTIONS = 64  # further ones tell new drivers apart no better
FEWEST_TRIPS = 5  # the mean of fewer is mostly noise
MOST_TRIPS = 30_000  # more do not change the directions
RIDGE = 0.5  # of each feature's variance. With less, the directions suit only the drivers that made them
FOLDS = 4


@dataclass(frozen=True)
class StyleSpace:
    directions: np.ndarray  # (features, size). One driver's trips have a variance of about 1 along each
    centre: np.ndarray  # (size,): the mean driver, along each
    between: np.ndarray  # (size,): the variance along each of the means of drivers that it was not learned from

    def project(self, style: np.ndarray) -> np.ndarray:
        """(trips, features) to (trips, size)."""
        return style @ self.directions - self.centre


def learn_style_space(styles: Sequence[np.ndarray]) -> StyleSpace:
    """Linear discriminants of folders, each a (trips, features) matrix that is mostly one driver's.

    Fewer than two folders of `FEWEST_TRIPS` give a space of size 0, which is no evidence.
    """
    features = styles[0].shape[1] if len(styles) else 0
    folders = [style for style in styles if len(style) >= FEWEST_TRIPS]
    if len(folders) < 2 or not features:
        return StyleSpace(np.zeros((features, 0), np.float32), *np.zeros((2, 0), np.float32))
    means = np.array([style.mean(axis=0, dtype=float) for style in folders])
    sizes = np.array([len(style) for style in folders])
    most = max(MOST_TRIPS // len(folders), FEWEST_TRIPS)
    centred = [_thinned(style, most) - mean for style, mean in zip(folders, means, strict=True)]
    spread = np.concatenate(centred, dtype=np.float32)
    within = (spread.T @ spread).astype(float) / len(spread)
    variance = np.maximum(within.diagonal(), within.diagonal().mean() / 4) + 1e-9
    shrunk = within + np.diag(variance * (RIDGE + features / len(spread)))
    root = cholesky(shrunk, lower=True)
    white = solve_triangular(root, (means - means.mean(axis=0)).T, lower=True).T
    size = min(DIRECTIONS, len(folders) - 1, features)
    directions = solve_triangular(root.T, _axes(white, sizes, size))
    # The median folder sets the scale, so that it does not depend on how many of the folders are shared.
    along = np.split(spread @ directions.astype(np.float32), np.cumsum(np.minimum(sizes, most))[:-1])
    scale = np.sqrt(np.median([(own**2).sum(axis=0) / (len(own) - 1) for own in along], axis=0) + 1e-6)
    parts = directions / scale, means.mean(axis=0) @ directions / scale, _unseen_variance(white, sizes, size) / scale**2
    return StyleSpace(*(part.astype(np.float32) for part in parts))


def _thinned(style: np.ndarray, most: int) -> np.ndarray:
    """At most this many trips, whatever order they came in."""
    return style[np.argsort(np.sin(1e3 * style.sum(axis=1, dtype=float)))[:most]]


def _axes(means: np.ndarray, sizes: np.ndarray, size: int) -> np.ndarray:
    """The principal axes of the means, as columns. Small folders' means count for less."""
    weighted = (means - means.mean(axis=0)) * np.sqrt(sizes / (sizes + 20))[:, None]
    axes = weighted.T @ np.linalg.eigh(weighted @ weighted.T)[1][:, ::-1][:, :size]
    return axes / np.maximum(np.linalg.norm(axes, axis=0), 1e-9)


def _unseen_variance(means: np.ndarray, sizes: np.ndarray, size: int) -> np.ndarray:
    """The axes flatter the folders that made them, so each folder is measured on the axes of the others."""
    if len(means) < 2 * FOLDS:
        return np.full(size, 0.3)
    fold = np.argsort(np.argsort(np.linalg.norm(means, axis=1))) % FOLDS
    squares = np.zeros((len(means), size))
    for held in fold == np.arange(FOLDS)[:, None]:
        known = min(size, int(np.count_nonzero(~held)) - 1)
        along = (means[held] - means[~held].mean(axis=0)) @ _axes(means[~held], sizes[~held], known)
        squares[held] = np.pad(along**2, ((0, 0), (0, size - known)), mode="edge")
    return np.sort(squares.mean(axis=0))[::-1]
