"""Paths to draw: a trip among the driver's usual ones, and a trip under its best match. Positions are x + iy metres."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial import KDTree

from features.trips.path import STEP_M
from features.trips.tripset import TripSet
from models.scorers.routes.rays import rays
from models.scorers.routes.stretches import aligned, shared_stretches
from pipeline.readers.cleaning.places import east_and_north
from pipeline.report.charts import path_data, round_step, spaced

USUAL_TRIPS, USUAL_POINTS, TRIP_POINTS = 60, 120, 300  # these bound a page's size
CORE_PERCENTILES = (8, 92)  # the frame leaves out the odd long journey
ASPECT = 1.45
MARGIN = 1.2
SMALLEST_VIEW_M = 300.0
WIDEST_VIEW = 25  # times the trip's own size; usual trips farther off would shrink it to a dot
SAME_ROAD_M = 30.0  # GPS error, and the width of a dual carriageway


@dataclass(frozen=True)
class Map:
    """In SVG's frame, where y points down."""

    box: tuple[int, int, int, int]  # left, top, width, height
    scale_m: float
    marks: list[tuple[str, str]]  # a CSS class and path data, the lowest first
    start: complex


@dataclass(frozen=True)
class Backdrop:
    """The usual trips, drawn once a page and shown under each suspect."""

    anchor_m: np.ndarray | None  # the true place of the origin; None where all trips are drawn from one start
    data: str
    core: np.ndarray  # two corners, between which most of the driving lies

    @classmethod
    def of(cls, usual: TripSet, *, located: bool) -> "Backdrop":
        rows = np.flatnonzero(usual.located if located else usual.usable)
        usual = usual.take(rows[spaced(len(rows), USUAL_TRIPS)])
        if not len(usual):
            return cls(None, "", np.empty(0, complex))
        starts_m = usual.ends_m[:, 0]
        central = np.abs(starts_m - np.median(starts_m, axis=0)).sum(axis=1).argmin()
        anchor_m = starts_m[central] if located else None
        paths = [placed(usual, row, anchor_m) for row in range(len(usual))]
        points = np.concatenate(paths)
        core = np.percentile(points.real, CORE_PERCENTILES) + 1j * np.percentile(points.imag, CORE_PERCENTILES)
        return cls(anchor_m, "".join(_drawn(path, USUAL_POINTS) for path in paths), core)

    def under(self, trips: TripSet, row: int) -> Map:
        path = placed(trips, row, self.anchor_m)
        both = np.r_[path, self.core]
        return _map(both if _width_m(both) < WIDEST_VIEW * _width_m(path) else path, path, [("trip", path)])


@dataclass(frozen=True)
class Overlay:
    """A trip, another laid over it, and which of the first one's points they share."""

    trip: np.ndarray
    match: np.ndarray
    shared: np.ndarray

    @property
    def map(self) -> Map:
        lines = [("shared", np.where(self.shared, self.trip, np.nan)), ("trip", self.trip), ("match", self.match)]
        return _map(np.r_[self.trip, self.match], self.trip, lines)


def placed(trips: TripSet, row: int, anchor_m: np.ndarray | None) -> np.ndarray:
    """A trip's path, at its true place east and north of the anchor if there is one."""
    path = trips.paths[row]["at_m"].astype(complex)
    path = path if len(path) else np.zeros(1, complex)
    if anchor_m is None:
        return path
    world_m = np.column_stack([anchor_m, trips.ends_m[row, 0]])
    on_grid = not world_m[2].any()
    return path + complex(*((world_m - world_m[:, :1])[:2] if on_grid else east_and_north(world_m))[:, 1])


def overlay_in_place(trip: TripSet, match: TripSet) -> Overlay:
    """For two sets of one trip each, with true coordinates."""
    path, other = (placed(one, 0, trip.ends_m[0, 0]) for one in (trip, match))
    gaps_m = KDTree(np.c_[other.real, other.imag]).query(np.c_[path.real, path.imag])[0]
    return Overlay(path, other, gaps_m < SAME_ROAD_M)


def overlay_by_shape(trip: TripSet, match: TripSet, shared_m: float) -> Overlay | None:
    """The match turned, and mirrored if need be, to fit along the shared stretch that is nearest this length."""
    found = shared_stretches(trip.paths, rays(trip.paths), match.paths, rays(match.paths))
    if not len(found):
        return None
    stretch = found[np.abs((found["last"] - found["first"]) * STEP_M - shared_m).argmin()]
    # `aligned` carries the trip into the match's frame; its images of 0, 1 and i give the way back.
    origin, east, north = aligned(np.array([0, 1, 1j]), stretch)
    from_origin = placed(match, 0, None) - origin
    other = (from_origin / (east - origin)).real + 1j * (from_origin / (north - origin)).real
    points = np.arange(len(trip.paths[0]))
    return Overlay(placed(trip, 0, None), other, (points >= stretch["first"]) & (points <= stretch["last"]))


def _map(framed: np.ndarray, trip: np.ndarray, lines: list[tuple[str, np.ndarray]]) -> Map:
    width_m = MARGIN * _width_m(framed)
    centre = complex(framed.real.min() + framed.real.max(), -framed.imag.min() - framed.imag.max()) / 2
    box = (
        round(centre.real - width_m / 2),
        round(centre.imag - width_m / ASPECT / 2),
        round(width_m),
        round(width_m / ASPECT),
    )
    marks = [(css, _drawn(path, TRIP_POINTS)) for css, path in lines]
    return Map(box, round_step(width_m / 10), marks, complex(trip[0]).conjugate())


def _width_m(points: np.ndarray) -> float:
    return max(np.ptp(points.real), np.ptp(points.imag) * ASPECT, SMALLEST_VIEW_M)


def _drawn(path: np.ndarray, most_points: int) -> str:
    return path_data(path[spaced(len(path), most_points)].conj())
