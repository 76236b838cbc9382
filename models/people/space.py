"""The few directions of style in which a fleet's drivers differ more than one driver's trips do."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.linalg import cholesky, solve_triangular

DIRECTIONS = 64  # further ones tell new drivers apart no better
FEWEST_TRIPS = 5  # the mean of fewer is mostly noise
MOST_TRIPS = 30_000  # more do not change the directions
RIDGE = 0.5  # of each feature's variance. With less, the directions suit only the drivers that made them
RIDGE_FOLDERS = 30  # this over the number of folders is added, or a second driver would pass for a small fleet's noise
NOVELTY_SCALE = 6.0  # a quarter more trips move a folder's mean by about a sixth of its length
FOLDS, FEW_FOLDERS = 4, 12  # with fewer folders than this, each is a fold
STRETCH_LEVELS = (0.4, 0.85)  # in a mixed fleet, the folder at the first is still honest and that at the second shared
USUAL_BETWEEN = 0.3  # assumed where two folders are all there is
LEARNED_FROM_COSINES = (
    0.6,
    0.9,
)  # two drivers' means are less alike than the first, and a folder's parts more than the second


@dataclass(frozen=True)
class StyleSpace:
    directions: np.ndarray  # (features, size). One driver's trips have a variance of about 1 along each
    centre: np.ndarray  # (size,): the mean driver, along each
    between: np.ndarray  # (size,): the variance along each of the means of drivers that it was not learned from
    means: np.ndarray  # (folders, size): those that it was learned from, which it sets further apart than others
    mixing: float  # rises with the share of those that hold two people, who then make every folder look purer

    def project(self, style: np.ndarray) -> np.ndarray:
        """(trips, features) to (trips, size)."""
        return style @ self.directions - self.centre

    def novelty(self, mean: np.ndarray) -> float:
        """0 for the mean of a folder that the space was learned from, rising to 1 as it holds other trips."""
        nearest = np.linalg.norm(self.means - mean, axis=1).min()
        return float(np.tanh(NOVELTY_SCALE * nearest / (np.linalg.norm(mean) + 1e-9)))

    def distinctness(self, mean: np.ndarray) -> np.ndarray:
        """Along each direction, the square of a folder's mean over what is usual. Two people's mean is ordinary."""
        lengths = np.linalg.norm(self.means, axis=1) * np.linalg.norm(mean) + 1e-9
        learned_from = np.interp((self.means @ mean / lengths).max(), LEARNED_FROM_COSINES, (0, 1))
        return mean**2 / (learned_from * (self.means**2).mean(axis=0) + (1 - learned_from) * self.between + 1e-6)


def learn_style_space(styles: Sequence[np.ndarray]) -> StyleSpace:
    """Linear discriminants of folders, each a (trips, features) matrix that is mostly one driver's.

    Fewer than two folders of `FEWEST_TRIPS` give a space of size 0, which is no evidence.
    """
    features = styles[0].shape[1] if len(styles) else 0
    folders = [style for style in styles if len(style) >= FEWEST_TRIPS]
    if len(folders) < 2 or not features:
        return StyleSpace(np.zeros((features, 0)), np.zeros(0), np.zeros(0), np.zeros((0, 0)), 0.0)
    means = np.array([style.mean(axis=0, dtype=float) for style in folders])
    sizes = np.array([len(style) for style in folders])
    most = max(MOST_TRIPS // len(folders), FEWEST_TRIPS)
    centred = [_thinned(style, most) - mean for style, mean in zip(folders, means, strict=True)]
    spread = np.concatenate(centred, dtype=np.float32)
    within = (spread.T @ spread).astype(float) / len(spread)
    variance = np.maximum(within.diagonal(), within.diagonal().mean() / 4) + 1e-9
    shrunk = within + np.diag(variance * (RIDGE + RIDGE_FOLDERS / len(folders) + features / len(spread)))
    root = cholesky(shrunk, lower=True)
    white = solve_triangular(root, (means - means.mean(axis=0)).T, lower=True).T
    size = min(DIRECTIONS, len(folders) - 1, features)
    directions = solve_triangular(root.T, _axes(white, sizes, size))
    # The median folder sets the scale, so that it does not depend on how many of the folders are shared.
    along = np.split(spread @ directions.astype(np.float32), np.cumsum(np.minimum(sizes, most))[:-1])
    scale = np.sqrt(np.median([(own**2).sum(axis=0) / (len(own) - 1) for own in along], axis=0) + 1e-6)
    directions, between = directions / scale, _unseen_variance(white, sizes, size) / scale**2
    centre = means.mean(axis=0) @ directions
    mixing = _mixing([own / scale * np.sqrt(between / (1 + between)) for own in along])
    means = means @ directions - centre
    return StyleSpace(directions.astype("f4"), centre.astype("f4"), between.astype("f4"), means.astype("f4"), mixing)


def _mixing(folders: Sequence[np.ndarray]) -> float:
    """Two people stretch a folder along one direction. This is how far the more stretched ones exceed the rest."""
    spreads = np.array([np.linalg.eigvalsh(own.T @ own) for own in folders]) + 1e-6
    usual, high = np.quantile(np.log(spreads[:, -1] / spreads.sum(axis=1)), STRETCH_LEVELS)
    return float(high - usual) * len(folders) / (len(folders) + FEW_FOLDERS)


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
    if len(means) == 2:
        return np.full(size, USUAL_BETWEEN)
    folds = len(means) if len(means) < FEW_FOLDERS else FOLDS
    fold = np.argsort(np.argsort(np.linalg.norm(means, axis=1))) % folds
    squares = np.zeros((len(means), size))
    for held in fold == np.arange(folds)[:, None]:
        known = min(size, int(np.count_nonzero(~held)) - 1)
        along = (means[held] - means[~held].mean(axis=0)) @ _axes(means[~held], sizes[~held], known)
        squares[held] = np.pad(along**2, ((0, 0), (0, size - known)), mode="edge")
    return np.sort(squares.mean(axis=0))[::-1]
