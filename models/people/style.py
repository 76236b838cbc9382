"""Whether two groups of a folder's trips differ in style by more than their journeys explain.

A trip's embedding is its driver's mean, plus what its route and its part of the year add to every trip like it,
plus noise. So twenty repeats of a commute count for far fewer than twenty different journeys.
"""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import inv

from models.people.folder import Folder, Style

# Shares of the variance, from the products of the embeddings of one vehicle's trips.
ROUTE_SHARE = 0.17
DRIFT_SHARE, DRIFT_TRIPS = 0.03, 15
LONG_TRIP_NOISE, NOISY_S = 0.6, 140.0  # a trip's noise is about LONG_TRIP_NOISE + NOISY_S / its seconds
NOISE_DIRECTIONS = 20  # that guess counts as this many directions beside the trip's own scatter
LEAST_BETWEEN = 0.05  # a new person differs a little along every direction
MEAN_TRUST = 0.7  # the rest of a folder's mean is its roads', which a second person may share
FEWEST_TRIPS = 4


@dataclass(frozen=True)
class StyleModel:
    """One space's trips. Its mean is unknown, so nothing is learned from comparing spaces."""

    rows: np.ndarray
    scores: np.ndarray  # (rows, directions), centred and scaled to the folder's own scatter
    mean: np.ndarray  # (directions,): the folder's, from the fleet's
    between: np.ndarray  # (directions,): the variance of people's means
    precision: np.ndarray  # (rows, rows)
    weighted: np.ndarray  # precision @ scores
    scatter: float  # the folder's variance, where the fleet's is about 1
    distinctness: np.ndarray  # these three as in `StyleSpace`
    novelty: float
    mixing: float
    oddness: np.ndarray  # (rows,): each trip's noise over that expected of its length

    @classmethod
    def of(cls, style: Style, folder: Folder, same_route: np.ndarray) -> "StyleModel":
        rows, own_mean = style.rows, style.embedding.mean(axis=0)
        centred = style.embedding - own_mean
        scatter = (float(np.median((centred**2).sum(axis=0))) + 1) / (len(rows) + 1)
        scores, between = centred / scatter**0.5, style.space.between / scatter + LEAST_BETWEEN
        usual = LONG_TRIP_NOISE + NOISY_S / np.maximum(folder.seconds[rows], NOISY_S)
        trust = 1 / (1 + between)  # along a direction that tells people apart, being far off is not noise
        noise = (NOISE_DIRECTIONS * usual + scores**2 @ trust) / (NOISE_DIRECTIONS + trust.sum())
        fading = np.exp(-np.arange(len(folder), dtype=np.float32) / DRIFT_TRIPS)[np.abs(rows[:, None] - rows)]
        drift = fading * (np.maximum(rows[:, None], rows) < folder.timed)
        covariance = ROUTE_SHARE * same_route[rows][:, rows] + DRIFT_SHARE * drift
        np.fill_diagonal(covariance, ROUTE_SHARE + DRIFT_SHARE + (1 - ROUTE_SHARE - DRIFT_SHARE) * noise)
        precision = inv(covariance, check_finite=False)
        of_mean = precision.sum(axis=1)
        precision -= np.outer(of_mean, of_mean / of_mean.sum())
        mean = MEAN_TRUST * len(rows) / (len(rows) + 10) * own_mean / scatter**0.5
        in_fleet = style.space.distinctness(own_mean), style.space.novelty(own_mean), style.space.mixing
        return cls(rows, scores, mean, between, precision, precision @ scores, scatter, *in_fleet, noise / usual)

    @property
    def telling(self) -> np.ndarray:
        """Each direction's weight, from 0 to 1, in telling two people apart."""
        return self.between / (0.5 + self.between)

    def contrast(self, groups: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For (trips, splits) chances of being inside: the weighted sum of scores inside, and its variance."""
        inside = groups[self.rows]
        doubt = self.precision.diagonal() @ (inside * (1 - inside))
        variance = np.maximum((inside * (self.precision @ inside)).sum(axis=0) + doubt, 0)
        return inside.T @ self.weighted, variance[:, None]

    def expected(self, share: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The mean and variance of inside less outside, for two people of the fleet who together have this mean.

        The one with fewer trips is expected to be the more ordinary, since the folder's mean says less about them.
        """
        unevenness = (share**2 + (1 - share) ** 2)[..., None]
        return (2 * share[..., None] - 1) / unevenness * self.mean, self.between / unevenness

    def gains(self, groups: np.ndarray) -> np.ndarray:
        """Shape (splits, directions): the log likelihood ratio of two means against one."""
        sums, variance = self.contrast(groups)
        mean, apart = self.expected(groups[self.rows].mean(axis=0))
        surprise = (sums - variance * mean) ** 2 * apart / (1 + variance * apart)
        return mean * (sums - variance * mean / 2) + (surprise - np.log1p(variance * apart)) / 2

    def evidence(self, groups: np.ndarray) -> np.ndarray:
        """Shape (rows, splits): the log likelihood ratio that a trip belongs inside, judged from the other trips."""
        inside = groups[self.rows]
        sums, variance = self.contrast(groups)
        mean, apart = self.expected(inside.mean(axis=0))
        doubt = apart / (1 + variance * apart)
        difference = doubt * (sums + mean / apart)
        own_part = (0.5 - inside) * (self.weighted**2 @ doubt.T)
        added_variance = 2 * self.precision @ inside + (1 - 2 * inside) * self.precision.diagonal()[:, None]
        return self.weighted @ difference.T + own_part - added_variance * (difference**2 + doubt).sum(axis=1) / 2


def style_models(folder: Folder, same_route: np.ndarray) -> list[StyleModel]:
    return [StyleModel.of(style, folder, same_route) for style in folder.styles if len(style.rows) >= FEWEST_TRIPS]
