"""A planted trip takes the place of one of the folder's: in its week, in its town, and perhaps at its doorstep."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import cKDTree

from features.trips.earth import from_world, to_world
from features.trips.moving import from_doorsteps, moved
from features.trips.tripset import TripSet
from models.comparison import home_of
from pipeline.fleet.folders import IndexedFolder

TOWN, DOORSTEP, REGULAR, HANDOVER = "town", "doorstep", "regular", "handover"
WEEK_S = 7 * 86_400
TOWN_RADIUS_M = 3000.0  # a stranger from another town is put about this far from the driver's places
NEAR_DOOR_M = 600.0  # a trip that ends farther from the doorstep than this would have to leave its roads


@dataclass(frozen=True)
class Guest:
    folder: IndexedFolder
    row: int
    kind: str
    from_afar: bool


@dataclass(frozen=True)
class Visit:
    host: IndexedFolder
    leaving: np.ndarray  # the host's rows that the guests replace, one for each
    guests: list[Guest]
    seed: int

    @property
    def staying(self) -> np.ndarray:
        return ~np.isin(np.arange(len(self.host)), self.leaving)


def visited(visit: Visit) -> TripSet:
    """The host's trips that stay, and then the guests."""
    own, rng = visit.host.load(), np.random.default_rng([visit.seed, visit.host.group])
    parts, homes = [own.take(visit.staying)], {guest.folder.digest: guest.folder for guest in visit.guests}
    doorsteps_m = doorsteps(own.ends_m)
    placed: dict[int, TripSet] = {}
    for name, folder in homes.items():
        theirs = folder.load()
        for i, guest in enumerate(visit.guests):
            if guest.folder.digest == name:
                trip = _in_week_of(theirs.take(np.array([guest.row])), own.take(visit.leaving[[i]]), guest.kind)
                placed[i] = _in_town(trip, guest, doorsteps_m[visit.leaving[i]], visit.host, rng)
    return TripSet.join(parts + [placed[i] for i in sorted(placed)])


def doorsteps(ends_m: np.ndarray) -> np.ndarray:
    """For each of a folder's trips, the end that its other trips come the nearer to; with no ends, the home."""
    places_m = np.nan_to_num(ends_m).reshape(-1, 3)
    gaps_m = cKDTree(places_m).query(places_m, [2])[0].reshape(-1, 2)
    nearer_m = ends_m[np.arange(len(ends_m)), gaps_m.argmin(axis=1)]
    return np.where(np.isnan(nearer_m), home_of(ends_m), nearer_m)


def _in_week_of(trip: TripSet, replaced: TripSet, kind: str) -> TripSet:
    """It keeps its local hour and weekday. After a handover it must not come before the trip that it replaces."""
    if np.isnan([trip.instant_s, replaced.instant_s]).any():
        return trip
    local_s = trip.instant_s + np.nan_to_num(trip.utc_offset_s) - np.nan_to_num(replaced.utc_offset_s)
    weeks = (replaced.instant_s[0, 0] - local_s[0, 0]) / WEEK_S
    instant_s = local_s + WEEK_S * (np.ceil(weeks) if kind == HANDOVER else np.round(weeks))
    return moved(trip, instant_s=instant_s, utc_offset_s=replaced.utc_offset_s)


def _in_town(
    trip: TripSet, guest: Guest, doorstep_m: np.ndarray, host: IndexedFolder, rng: np.random.Generator
) -> TripSet:
    if not trip.located[0] or np.isnan(doorstep_m).any():
        return trip
    if not guest.from_afar:
        near_door = np.linalg.norm(trip.ends_m[0] - doorstep_m, axis=1).min() < NEAR_DOOR_M
        return from_doorsteps(trip, doorstep_m[None]) if guest.kind == DOORSTEP and near_door else trip
    if guest.kind in (REGULAR, HANDOVER):  # all of one person's trips move alike, from their home to the host's
        offset_m = from_world(guest.folder.listing.home_m, trip.origin_m)
        return moved(trip, origin_m=to_world(host.listing.home_m, offset_m))
    end_m = trip.track_cm[0][-rng.integers(2)] / 100
    scatter_m = rng.normal(0, TOWN_RADIUS_M / 2, 2) * (guest.kind == TOWN)
    return moved(trip, origin_m=to_world(doorstep_m, (scatter_m - end_m)[None]))
