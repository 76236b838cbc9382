"""The v-a heatmap: how time at low speeds is shared among pairs of speed and acceleration."""

import numpy as np

from features.paper.urban import CAP_MPS2, capped_series
from features.trips.signals import Signals

# Town and motorway drivers alike pass through these speeds, so the map shows style and not the kind of road.
SPEED_EDGES_KMH = np.linspace(5, 20, 16)
# An odd number of cells gives steady driving a cell of its own.
ACCELERATION_EDGES_MPS2 = np.linspace(-CAP_MPS2, CAP_MPS2, 22)


def heatmap(s: Signals) -> np.ndarray:
    """Shape (speeds, accelerations): shares of all the trips' seconds on the map. NaN if there are none."""
    series = capped_series(s)
    series = series[~np.isnan(series[:, 0])]
    seconds = np.histogram2d(series[:, 0], series[:, 1], (SPEED_EDGES_KMH, ACCELERATION_EDGES_MPS2))[0]
    return seconds / (seconds.sum() or np.nan)
