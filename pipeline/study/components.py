"""The singular value decomposition of the fleet's v-a heatmaps."""

from dataclasses import dataclass

import numpy as np

COMPONENTS = 3  # as in the paper
DUST = 1e-9  # shares and singular values are of order 1 or far above this, unless they are rounding error


@dataclass(frozen=True)
class Components:
    singular_values: np.ndarray  # all that are not zero
    vectors: np.ndarray  # (components, speeds, accelerations): the leading right-singular vectors
    scores: np.ndarray  # (drivers, components); NaN for a driver without a heatmap


def decompose(heatmaps: np.ndarray) -> Components:
    """Of heatmaps, shape (drivers, speeds, accelerations), each cell standardised over the drivers."""
    known = ~np.isnan(heatmaps).any(axis=(1, 2))
    x = heatmaps[known].reshape(known.sum(), heatmaps[0].size)
    if len(x):
        x = (x - x.mean(axis=0)) / np.where(x.std(axis=0) > DUST, x.std(axis=0), np.inf)
    _, values, vectors = np.linalg.svd(x, full_matrices=False)
    values = values[values > DUST]
    vectors = vectors[: min(COMPONENTS, len(values))]
    # A singular vector's sign is arbitrary. Let a higher score mean more time at hard acceleration and braking.
    hardness = np.abs(np.linspace(-1, 1, heatmaps.shape[2]))
    lean = vectors @ np.tile(hardness - hardness.mean(), heatmaps.shape[1])
    vectors = vectors * np.where(lean < 0, -1, 1)[:, None]
    scores = np.full((len(heatmaps), len(vectors)), np.nan)
    scores[known] = x @ vectors.T
    return Components(values, vectors.reshape(len(vectors), *heatmaps.shape[1:]), scores)
