"""What the forest and the boosted trees share: coarse bins, and trees grown on gradients of our choosing."""

from collections.abc import Callable
from functools import cache
from typing import Any

import lightgbm
import numpy as np

from models.boosters import REPEATABLE

LEVELS = 16  # finer bins cost time and gain nothing
SPAN = 5  # the deviations that they cover
DATASET = REPEATABLE | {
    "min_data_in_bin": 1,
    "feature_pre_filter": False,
    "enable_bundle": False,
    "is_enable_sparse": False,
}


def binned(x: np.ndarray, examples: np.ndarray) -> np.ndarray:
    """Normal scores, cut into equal steps of the examples' deviation, whatever their weight."""
    steps = x * (LEVELS / SPAN / np.maximum(examples.std(axis=0), 1e-6))
    return np.clip(np.floor(steps + LEVELS / 2), 0, LEVELS - 1)


def dataset(x: np.ndarray) -> lightgbm.Dataset:
    return lightgbm.Dataset(binned(x, x), params=DATASET, reference=_bins(x.shape[1])).construct()


@cache
def _bins(features: int) -> lightgbm.Dataset:
    """The bins are the same for every driver, so LightGBM need find them only once."""
    return lightgbm.Dataset(np.tile(np.arange(LEVELS, dtype="f4")[:, None], features), params=DATASET).construct()


def grow(
    data: lightgbm.Dataset,
    params: dict[str, Any],
    trees: int,
    gradients: Callable[[int, np.ndarray], tuple[np.ndarray, np.ndarray]],
) -> tuple[lightgbm.Booster, np.ndarray]:
    """Grow trees on `gradients(tree, sum so far)`. Also returns the running sum for every row, shape (trees + 1, rows).

    A row with no gradient and no hessian has no say in a tree, so one dataset serves every bag and fold.
    """
    booster = lightgbm.Booster(DATASET | params | {"objective": "none"}, data)
    sums: list[np.ndarray] = []

    def objective(so_far: np.ndarray, _: lightgbm.Dataset) -> tuple[np.ndarray, np.ndarray]:
        sums.append(so_far.copy())
        return gradients(len(sums) - 1, so_far) if len(sums) <= trees else (0 * so_far, 0 * so_far)

    for _ in range(trees + 1):  # the last call only reads the final sum
        booster.update(fobj=objective)
    return booster, np.array(sums)
