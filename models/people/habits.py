"""How alike a folder's trips are in where they end, the roads they take and when they start."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.distance import cdist

from features.trips.ragged import Ragged
from models.people.folder import Folder
from models.people.reference import Net

KERNELS = ("start", "end", "start_district", "end_district", "journey", "roads", "route", "hour", "hour_and_place")
START, END, START_DISTRICT, END_DISTRICT, JOURNEY, ROADS, ROUTE, HOUR, HOUR_AND_PLACE = range(len(KERNELS))
STREET_M, DISTRICT_M = 100.0, 600.0
HOURS = 0.8  # the same errand
MOST_CELLS = 3000  # a sample of this many measures the overlap of two routes well enough
NOBODY = 0.02  # added to a count of trips, so that none has a logarithm


@dataclass(frozen=True)
class Habits:
    alike: np.ndarray  # (KERNELS, trips, trips), from 0 to 1. A trip is not like itself
    known: np.ndarray  # (2, trips): 1 where a trip has a place, and where it has an hour
    totals: np.ndarray  # (KERNELS, trips): `alike` summed over the other trips

    @classmethod
    def of(cls, folder: Folder) -> "Habits":
        alike = np.zeros((len(KERNELS), len(folder), len(folder)), np.float32)
        alike[HOUR] = _same_hour(folder.week_hour)
        if folder.located.any():
            _fill_ends(alike, folder.ends_m)
            alike[ROADS], alike[ROUTE] = _same_roads(folder.cells)
        alike[:, np.arange(len(folder)), np.arange(len(folder))] = 0
        return cls(alike, np.array([folder.located, np.isfinite(folder.week_hour)], np.float32), alike.sum(axis=2))

    def counts(self, groups: np.ndarray) -> np.ndarray:
        """Shape (2, KERNELS, trips, splits): the trips like each, outside and inside each (trips, splits) group."""
        inside = (self.alike.reshape(-1, len(groups)) @ groups).reshape(len(KERNELS), *groups.shape)
        return np.stack([np.maximum(self.totals[..., None] - inside, 0), inside])

    def inputs(self, groups: np.ndarray) -> np.ndarray:
        """Shape (2, trips, splits, inputs): what the habit network reads, as seen from each side of each split."""
        sides = np.stack([1 - groups, groups])
        sizes = (self.known @ sides)[:, :, None] - self.known[..., None] * sides[:, None]
        logs = np.log(np.concatenate([self.counts(groups) + NOBODY, sizes + 1], axis=1))
        known = np.broadcast_to(self.known[..., None], sizes.shape)
        return np.moveaxis(np.concatenate([logs, logs[::-1], known], axis=1), 1, -1)

    def evidence(self, groups: np.ndarray, net: Net) -> np.ndarray:
        """Shape (trips, splits): the log likelihood ratio that a trip belongs inside, judged from the other trips."""
        if not self.known.any():
            return np.zeros_like(groups)
        outside, inside = net(self.inputs(groups))[..., 0]
        return (inside - outside) * self.known.max(axis=0)[:, None]

    def links(self) -> np.ndarray:
        """A symmetric graph in which each trip has about the same weight, however often its journey is repeated."""
        kernels = [START, END, START_DISTRICT, END_DISTRICT, ROADS]
        shares = sum(self.alike[k] / (self.totals[k, :, None] + 0.5) for k in kernels) / np.float32(len(kernels))
        return (shares + shares.T) / 2


def _same_hour(week_hour: np.ndarray) -> np.ndarray:
    day, hour = np.divmod(week_hour.astype(np.float32), 24)
    hours_apart = 12 - np.abs(np.abs(hour[:, None] - hour) - 12)
    like_days = np.where((day[:, None] >= 5) == (day >= 5), np.float32(1), np.float32(0.2))
    return np.fmax(like_days * _near(hours_apart**2, HOURS), 0)


def _near(squares: np.ndarray, scale: float) -> np.ndarray:
    return 1 / (1 + squares / scale**2) ** 2


def _fill_ends(alike: np.ndarray, ends_m: np.ndarray) -> None:
    def squares(one: int, other: int) -> np.ndarray:
        return np.fmin(cdist(ends_m[:, one], ends_m[:, other], "sqeuclidean"), 1e10).astype(np.float32)

    starts, ends, across = squares(0, 0), squares(1, 1), squares(0, 1)
    for kernels, nearest in (
        ((START, START_DISTRICT), np.minimum(starts, across)),
        ((END, END_DISTRICT), np.minimum(ends, across.T)),
    ):
        alike[kernels[0]], alike[kernels[1]] = _near(nearest, STREET_M), _near(nearest, DISTRICT_M)
    alike[JOURNEY] = _near(np.minimum(starts + ends, across + across.T), DISTRICT_M)
    alike[HOUR_AND_PLACE] = alike[HOUR] * _near(np.minimum(starts, ends), DISTRICT_M)


def _same_roads(cells: Ragged) -> tuple[np.ndarray, np.ndarray]:
    """The share of a trip's cells that another vouches for, with rare cells counting most; and near repeats."""
    _, cell, visitors = np.unique(cells.values, return_inverse=True, return_counts=True)
    shared = np.flatnonzero(visitors > 1)
    step = len(shared) // MOST_CELLS + 1
    column = np.full(len(visitors), -1)
    column[shared[::step]] = np.arange(len(shared[::step]))
    visits = np.zeros((len(cells), len(shared[::step]) + 1), np.float32)
    visits[cells.item_of_value, column[cell]] = 1
    visits = visits[:, :-1]
    sizes = np.maximum(visits.sum(axis=1) + np.bincount(cells.item_of_value, visitors[cell] == 1, len(cells)) / step, 1)
    sizes = sizes.astype(np.float32)
    vouched = (visits / (visitors[shared[::step]] - 1).astype(np.float32)) @ visits.T
    return vouched / sizes[:, None], (visits @ visits.T) ** 2 / (sizes[:, None] * sizes)
