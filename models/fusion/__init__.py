"""Fusion without labels: one small monotone model, over all folders, that tells folder trips from probes."""

import numpy as np
from scipy.special import expit

from models.boosters import packed, raw_scores, trained, unpacked
from models.case import Columns, State
from models.rows import Rows

FOLDS = 5
MANY_DRIVERS = 20  # from here folds are of whole drivers; a smaller fleet cannot spare any, and folds its trips
MOST_ROWS = 40_000  # a few hundred numbers are being learned; more rows only cost time
LINE_PENALTY = 3.0  # in trips: pulls the line toward equal weights where there is little to learn from
LINE_SHARE = 0.5  # the trees can only add to a rising line, so they are left room
FULL_TREES_TRIPS = 4000  # with fewer folder trips than this, the line takes over from the trees
ROUNDS = 120
TREES = {
    "objective": "binary",
    "learning_rate": 0.12,
    "num_leaves": 6,
    "min_data_in_leaf": 40,
    "lambda_l2": 1.0,
    "feature_fraction": 0.6,
    "extra_trees": True,
    "max_bin": 63,
}


def fit_fusion(
    columns: Columns, rows: Rows, evidence: list[str], trip_context: list[str], folder_context: list[str], seed: int
) -> tuple[np.ndarray, State]:
    """For each row, log r: how much denser folder trips are there than strangers'. No row's model has seen it."""
    drivers, driver = np.unique(rows.driver, return_inverse=True)
    by_driver = len(drivers) >= MANY_DRIVERS
    fold = (driver if by_driver else np.arange(len(driver))) % FOLDS
    # Within a few folders, a folder's own statistics could only teach the model which trips they came from.
    names = evidence + trip_context + (folder_context if by_driver else [])
    spread = np.array([max(columns[name].std(), 1e-6) for name in names])
    state = {
        "names": np.array(names),
        "centre": np.array([columns[name].mean() for name in names]),
        "spread": spread,
        "coarse": np.isin(names, folder_context),
    }
    x, weights, rng = _standardised(columns, state), rows.weights, np.random.default_rng(seed)
    trees_share = min(rows.is_own.sum() / FULL_TREES_TRIPS, 1)
    params = TREES | {"seed": seed, "monotone_constraints": [int(name in evidence) for name in names]}
    params["num_iterations"] = max(int(ROUNDS * trees_share), 1)
    log_odds = np.zeros(len(x))
    for k in range(FOLDS):
        seen = np.sort(rng.permutation(np.flatnonzero(fold != k))[:MOST_ROWS])
        line = _rising_line(x[seen, : len(evidence)], rows.is_own[seen], weights[seen], LINE_PENALTY)
        line *= 1 - (1 - LINE_SHARE) * trees_share
        booster = trained(
            params, x[seen], label=rows.is_own[seen], weight=weights[seen], init_score=_on_line(x[seen], line)
        )
        state[f"line{k}"], state[f"trees{k}"] = line, packed(booster)
        log_odds[fold == k] = _on_line(x[fold == k], line) + raw_scores(booster, x[fold == k])
    # Held-out odds are often a little too bold or too shy. Where there is no signal, this flattens them.
    state["temper"] = _rising_line(log_odds[:, None], rows.is_own, weights, 0.1)
    return _on_line(log_odds[:, None], state["temper"]), state


def apply_fusion(columns: Columns, state: State) -> np.ndarray:
    """Log r for new rows, from the mean of the folds' models."""
    x = _standardised(columns, state)
    folds = [_on_line(x, state[f"line{k}"]) + raw_scores(unpacked(state[f"trees{k}"]), x) for k in range(FOLDS)]
    return _on_line(np.mean(folds, axis=0)[:, None], state["temper"])


def _standardised(columns: Columns, state: State) -> np.ndarray:
    x = np.column_stack([columns[name] for name in state["names"]])
    x = ((x - state["centre"]) / state["spread"]).astype(np.float32)
    x[:, state["coarse"]] = np.round(2 * x[:, state["coarse"]])  # too coarse to tell one folder from the next
    return x


def _on_line(x: np.ndarray, line: np.ndarray) -> np.ndarray:
    return line[0] + x[:, : len(line) - 1] @ line[1:]


def _rising_line(x: np.ndarray, is_own: np.ndarray, weights: np.ndarray, penalty: float) -> np.ndarray:
    """Logistic regression whose slopes are positive and drawn toward a sum of 1: the intercept, then the slopes."""
    from scipy.optimize import minimize

    x, even = x.astype(float), 1 / x.shape[1]

    def loss(line: np.ndarray) -> tuple[float, np.ndarray]:
        log_odds, pull = _on_line(x, line), line[1:] - even
        error = weights * (expit(log_odds) - is_own)
        value = weights @ (np.logaddexp(0, log_odds) - is_own * log_odds) + penalty * pull @ pull / 2
        return value / weights.sum(), np.r_[error.sum(), error @ x + penalty * pull] / weights.sum()

    bounds = [(None, None)] + [(1e-3, None)] * x.shape[1]
    return minimize(loss, np.r_[0, np.full(x.shape[1], even)], jac=True, bounds=bounds, tol=1e-6).x
