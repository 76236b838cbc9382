"""Positions as the source gave them, to metres."""

from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from features.trips.earth import axes
from pipeline.errors import InputError
from pipeline.readers.cleaning.fixes import norm, steps, typical

if TYPE_CHECKING:
    from pyproj import Transformer

MAX_GRID_M = 1e12  # a larger number is a logger's code for "none", and its square may overflow
DEGREE_STEP = 0.02  # a car moves less than this many degrees between fixes, and more than this many metres
ORIGIN_M = 1.0  # a trip that starts this near (0, 0) is measured from its own start


@cache
def _to_earth_centred() -> "Transformer":
    from pyproj import Transformer

    return Transformer.from_pipeline("+proj=cart +ellps=WGS84")


def to_world(fixes: np.ndarray) -> np.ndarray:
    """(3, n) metres, NaN where a fix has no position. Receivers write latitude and longitude (0, 0) for none."""
    x, y, degrees = fixes["x"].copy(), fixes["y"].copy(), fixes["degrees"] > 0
    world_m = np.full((3, len(x)), np.nan)
    if not degrees.all():
        rows = np.flatnonzero(~degrees & (np.abs(x) < MAX_GRID_M) & (np.abs(y) < MAX_GRID_M))
        world_m[0, rows], world_m[1, rows], world_m[2, rows] = x[rows], y[rows], 0
    if len(rows := np.flatnonzero(degrees & (np.abs(y) <= 90) & (np.abs(x) <= 360) & ((x != 0) | (y != 0)))):
        places_m = _to_earth_centred().transform(x[rows], y[rows], np.zeros(len(rows)))
        world_m[0, rows], world_m[1, rows], world_m[2, rows] = places_m
    return world_m


def check_metres(xy: np.ndarray) -> None:
    """Refuse (2, n) x and y that are longitude and latitude."""
    if np.abs(xy[:, 0]).max() < ORIGIN_M or np.abs(xy[0]).max() > 360 or np.abs(xy[1]).max() > 180:
        return
    moves = norm(steps(xy))
    if moves.any() and typical(moves[moves > 0]) < DEGREE_STEP:
        raise InputError("x and y look like degrees, not metres; if they are, pass --columns lon=x lat=y")


def east_and_north(world_m: np.ndarray) -> np.ndarray:
    """(2, n) metres from the first of (3, n) Earth-centred positions."""
    from pipeline.readers.cleaning.loops import flattened

    east, north, _ = axes(world_m[:, 0])
    return flattened(np.ascontiguousarray(world_m, float), east, north).T
