"""The two passes over the whole fleet, a driver at a time: describing each, and allocating each one's trips."""

from dataclasses import dataclass

import numpy as np

from features.paper.heatmap import heatmap
from features.paper.urban import STATISTICS, urban_windows, window_statistics
from features.trips.driving import driving_signals
from features.trips.tripset import TripSet
from models.paper_net import Weights, probabilities
from pipeline.fleet.folders import IndexedFolder


@dataclass(frozen=True, eq=False)
class Driver:
    folder: IndexedFolder
    urban_trips: int
    statistics: np.ndarray  # `STATISTICS`, averaged over the urban trips; NaN without any
    heatmap: np.ndarray

    @property
    def name(self) -> str:
        return self.folder.driver


@dataclass(frozen=True)
class Allocation:
    """A driver's urban trips, the archetype that the network gives each to, and how sure it is."""

    trip: np.ndarray
    archetype: np.ndarray
    probability: np.ndarray


def styled_trips(folder: IndexedFolder) -> TripSet:
    """The trips seen second by second, in the order of their keys. A copy could land on both sides of a split."""
    trips = folder.load()
    rows = np.flatnonzero(trips.has_style)
    return trips.take(rows[np.unique(trips.key[rows], return_index=True)[1]])


def describe_driver(folder: IndexedFolder) -> tuple[int, np.ndarray, np.ndarray]:
    """The rest of a `Driver`: the coordinator has the folder already."""
    s = driving_signals(styled_trips(folder))
    each = window_statistics(urban_windows(s).series)
    return len(each), each.mean(axis=0) if len(each) else np.full(len(STATISTICS), np.nan), heatmap(s)


def allocate(weights: Weights, folder: IndexedFolder) -> Allocation:
    trips = styled_trips(folder)
    windows = urban_windows(driving_signals(trips))
    chances = probabilities(weights, windows.series)
    return Allocation(trips.name[windows.trips], chances.argmax(axis=1), chances.max(axis=1))
