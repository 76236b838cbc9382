"""Putting a trip somewhere else, as the tests of a scorer need to."""

from dataclasses import replace
from typing import Any

import numpy as np

from features.trips.describe import whereabouts
from features.trips.earth import from_world, to_world
from features.trips.ragged import Ragged
from features.trips.tripset import TripSet

DETOUR_M = 1500.0  # of road, over which a gap to the doorstep is made up


def from_doorsteps(trips: TripSet, doorsteps_m: np.ndarray) -> TripSet:
    """Each trip with its nearer end drawn to its doorstep. Beyond the first streets it keeps to its own roads."""
    tracks_m, origins_m = [], []
    for trip, doorstep_m in enumerate(doorsteps_m):
        xy_m = trips.track_cm[trip] / 100
        gaps_m = from_world(trips.origin_m[trip], doorstep_m[None]) - xy_m[[0, -1]]
        end = int(np.linalg.norm(gaps_m, axis=1).argmin())
        along_m = np.r_[0, np.linalg.norm(np.diff(xy_m, axis=0), axis=1).cumsum()]
        from_end_m = along_m[-1] - along_m if end else along_m
        pull = np.clip(1 - from_end_m / min(DETOUR_M, along_m[-1]), 0, 1)
        xy_m = xy_m + pull[:, None] * gaps_m[end]
        tracks_m.append(xy_m - xy_m[0])
        origins_m.append(to_world(trips.origin_m[trip], xy_m[:1])[0])
    track_m = Ragged.of(tracks_m)
    track_cm = Ragged((track_m.values * 100).round().astype(np.int32), track_m.offsets)
    return moved(trips, track_cm=track_cm, origin_m=np.array(origins_m))


def moved(trips: TripSet, **columns: Any) -> TripSet:
    """With these columns of the recordings changed. How the trips were driven stays as it was."""
    changed = replace(trips, **columns)
    return replace(changed, **whereabouts(changed))
