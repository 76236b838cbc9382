"""Logistic regression whose slopes are positive."""

import numpy as np
from scipy.special import expit

LINE_PENALTY = 3.0  # in trips: pulls a line toward equal weights where there is little to learn from


def on_line(x: np.ndarray, line: np.ndarray) -> np.ndarray:
    return line[0] + x[:, : len(line) - 1] @ line[1:]


def rising_line(x: np.ndarray, is_own: np.ndarray, weights: np.ndarray, penalty: float = LINE_PENALTY) -> np.ndarray:
    """The intercept, then the slopes, which are drawn toward a sum of 1."""
    from scipy.optimize import minimize

    x, even = x.astype(float), 1 / x.shape[1]

    def loss(line: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds, pull = on_line(x, line), line[1:] - even
        error = weights * (expit(log_odds) - is_own)
        value = weights @ (np.logaddexp(0, log_odds) - is_own * log_odds) + penalty * pull @ pull / 2
        return value / weights.sum(), np.r_[error.sum(), error @ x + penalty * pull] / weights.sum()

    bounds = [(None, None)] + [(1e-3, None)] * x.shape[1]
    return minimize(loss, np.r_[0, np.full(x.shape[1], even)], jac=True, bounds=bounds, tol=1e-6).x
