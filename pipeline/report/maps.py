"""Paths and speed traces, small enough for every trip to be in its driver's page. Positions are x + iy metres."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from features.trips.driving import driving_signals
from features.trips.earth import from_world, to_world
from features.trips.path import STEP_M
from features.trips.tripset import TripSet
from models.reasons.habits import SPAN_S, steady_speed_kmh
from models.scorers.routes.rays import rays
from models.scorers.routes.stretches import aligned, shared_stretches

UNIT_M = 4  # of a drawn path: about the error of a fix
MOST_POINTS = 150  # of a path or a trace
UNKNOWN_SPEED = -1


@dataclass(frozen=True)
class Overlay:
    """A trip, another laid over it, and which of the first one's points they share."""

    trip: np.ndarray
    match: np.ndarray
    shared: np.ndarray


def anchor_of(trips: TripSet) -> np.ndarray | None:
    """The true place of a driver's maps' origin: the most central start."""
    starts_m = trips.origin_m[np.isfinite(trips.origin_m[:, 0])]
    return starts_m[np.abs(starts_m - np.median(starts_m, axis=0)).sum(axis=1).argmin()] if len(starts_m) else None


def drawings(trips: TripSet, rows: np.ndarray, anchor_m: np.ndarray | None) -> dict[int, dict[str, Any]]:
    """For pictures.js, by row. A trip whose true place is unknown starts at the origin."""
    chosen = trips.take(rows)
    s, styled = driving_signals(chosen), chosen.has_style
    speeds_kmh = np.nan_to_num(steady_speed_kmh(chosen, s), nan=UNKNOWN_SPEED).round().astype(int)
    found = {}
    for i, (row, seconds) in enumerate(zip(rows.tolist(), chosen.seconds.tolist(), strict=True)):
        step_s, track_cm = max(SPAN_S, -(-seconds // MOST_POINTS)), chosen.track_cm[i]
        xy_m = np.concatenate([track_cm[:-1:step_s], track_cm[-1:]]) / 100
        located = anchor_m is not None and not np.isnan(chosen.origin_m[i, 0])
        if anchor_m is not None and located:
            xy_m = from_world(anchor_m, to_world(chosen.origin_m[i], xy_m))
        speed = speeds_kmh[s.offsets[i] : s.offsets[i + 1] : step_s].tolist() if styled[i] else []
        found[row] = {"path": steps(xy_m), "located": located, "speed": speed, "stepS": step_s}
    return found


def steps(xy_m: np.ndarray) -> list[int]:
    """Shape (n, 2) as the first point and each step to the next, in `UNIT_M`."""
    units = np.rint(xy_m / UNIT_M).astype(int)
    units[1:] -= units[:-1].copy()
    flat: list[int] = units.ravel().tolist()
    return flat


def turned_match(trips: TripSet, row: int, match: int, shared_m: float) -> list[int]:
    """The `steps` of a trip's match by shape, laid over it."""
    overlay = overlay_by_shape(trips.take(np.array([row])), trips.take(np.array([match])), shared_m)
    path = spaced(overlay.match, MOST_POINTS) if overlay else np.empty(0, complex)
    return steps(np.c_[path.real, path.imag])


def overlay_by_shape(trip: TripSet, match: TripSet, shared_m: float) -> Overlay | None:
    """The match turned, and mirrored if need be, to fit along the shared stretch that is nearest this length."""
    found = shared_stretches(trip.paths, rays(trip.paths), match.paths, rays(match.paths))
    if not len(found):
        return None
    stretch = found[np.abs((found["last"] - found["first"]) * STEP_M - shared_m).argmin()]
    # `aligned` carries the trip into the match's frame; its images of 0, 1 and i give the way back.
    origin, east, north = aligned(np.array([0, 1, 1j]), stretch)
    from_origin = match.paths[0]["at_m"].astype(complex) - origin
    other = (from_origin / (east - origin)).real + 1j * (from_origin / (north - origin)).real
    points = np.arange(len(trip.paths[0]))
    shared = (points >= stretch["first"]) & (points <= stretch["last"])
    return Overlay(trip.paths[0]["at_m"].astype(complex), other, shared)


def spaced(items: np.ndarray, most: int) -> np.ndarray:
    """Up to `most` of them, evenly spread, with the first and the last."""
    return items[np.linspace(0, len(items) - 1, min(len(items), most)).round().astype(int)]
