"""Recognising one drive that was filed twice, so that neither copy vouches for the other."""

from datetime import datetime

import numpy as np
from scipy import sparse
from scipy.sparse.csgraph import connected_components
from scipy.spatial import cKDTree

from features.trips.tripset import TripSet

# Two exports of a drive may be cut or rounded differently, but they begin or end this near each other.
SAME_S, SAME_M = 30.0, 100.0
EPOCH = datetime(1970, 1, 1)


def drive_numbers(trips: TripSet) -> np.ndarray:
    """A number for each trip, shared by trips with the same positions, or the same time and place at one end."""
    _, first, copy_of = np.unique(trips.key, return_index=True, return_inverse=True)
    pairs = [np.empty((0, 2), int)]
    timed = np.flatnonzero(trips.located[first] & (trips.start[first] != ""))
    for end, times in enumerate((trips.start, trips.end) if len(timed) else ()):
        seconds = np.array(
            [(datetime.fromisoformat(t).replace(tzinfo=None) - EPOCH).total_seconds() for t in times[first[timed]]]
        )
        tree = cKDTree(np.c_[seconds / SAME_S, trips.ends_m[first[timed], end] / SAME_M])
        pairs.append(timed[tree.query_pairs(1, np.inf, output_type="ndarray")])
    links = np.concatenate(pairs).T
    graph = sparse.coo_array((np.ones(links.shape[1]), tuple(links)), (len(first), len(first)))
    return connected_components(graph, directed=False)[1][copy_of]
