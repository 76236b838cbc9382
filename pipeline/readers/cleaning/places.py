"""Positions as the source gave them, to metres."""

import math
from functools import cache
from typing import TYPE_CHECKING

import numpy as np

from pipeline.errors import InputError
from pipeline.readers.cleaning.fixes import norm, steps, typical

if TYPE_CHECKING:
    from pyproj import Transformer

POLAR_SQUASH = 0.99330562  # the square of WGS 84's polar radius over its equatorial one
MAX_GRID_M = 1e12  # a larger number is a logger's code for "none", and its square may overflow
DEGREE_STEP = 0.02  # a car moves less than this many degrees between fixes, and more than this many metres
ORIGIN_M = 1.0  # a trip that starts this near (0, 0) is measured from its own start


@cache
def _to_earth_centred() -> "Transformer":
    from pyproj import Transformer

    return Transformer.from_pipeline("+proj=cart +ellps=WGS84")


def to_world(fixes: np.ndarray) -> np.ndarray:
    """(3, n) metres, NaN where a fix has no position. Receivers write latitude and longitude (0, 0) for none."""
    x, y, degrees = fixes["x"], fixes["y"], fixes["degrees"] > 0
    on_earth = (np.abs(y) <= 90) & (np.abs(x) <= 360) & ((x != 0) | (y != 0))
    placed = np.where(degrees, on_earth, (np.abs(x) < MAX_GRID_M) & (np.abs(y) < MAX_GRID_M))
    world_m = np.stack((x, y, np.zeros(len(x))))
    if (rows := degrees & placed).any():
        rows = slice(None) if rows.all() else rows
        world_m[:, rows] = _to_earth_centred().transform(*world_m[:, rows])
    world_m[:, ~placed] = np.nan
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

    x, y, z = world_m[:, 0].tolist()
    lon, lat = math.atan2(y, x), math.atan2(z / POLAR_SQUASH, math.hypot(x, y))
    east = (-math.sin(lon), math.cos(lon), 0.0)
    north = (-math.sin(lat) * math.cos(lon), -math.sin(lat) * math.sin(lon), math.cos(lat))
    return flattened(np.ascontiguousarray(world_m, float), east, north).T
