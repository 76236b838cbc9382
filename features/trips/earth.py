"""Between a trip's own metres, east and north of its start, and the frame that all trips share."""

import math

import numpy as np

EQUATOR_M = 6_378_137
MEAN_RADIUS_M = 6_371_000
POLAR_SQUASH = 0.99330562  # the square of WGS 84's polar radius over its equatorial one


def on_grid(places_m: np.ndarray) -> np.ndarray:
    """Which of (..., 3) places are on a projected grid, and so cannot be compared with latitudes and longitudes."""
    radius_m = np.hypot(places_m[..., 0], places_m[..., 1])
    return (places_m[..., 2] == 0) & (np.abs(radius_m - EQUATOR_M) > 10)


def latitude_and_longitude(place_m: np.ndarray) -> tuple[float, float]:
    """In radians, of an Earth-centred place at sea level."""
    x, y, z = place_m.tolist()
    return math.atan2(z / POLAR_SQUASH, math.hypot(x, y)), math.atan2(y, x)


def axes(origin_m: np.ndarray) -> np.ndarray:
    """Shape (3, 3): the directions east, north and up at a place. A grid is flat, and has no up."""
    if on_grid(origin_m):
        return np.diag([1.0, 1.0, 0.0])
    lat, lon = latitude_and_longitude(origin_m)
    return np.array(
        [
            (-math.sin(lon), math.cos(lon), 0.0),
            (-math.sin(lat) * math.cos(lon), -math.sin(lat) * math.sin(lon), math.cos(lat)),
            (math.cos(lat) * math.cos(lon), math.cos(lat) * math.sin(lon), math.sin(lat)),
        ]
    )


def to_world(origin_m: np.ndarray, xy_m: np.ndarray) -> np.ndarray:
    """(n, 2) metres from an origin as (n, 3) places. Far from the origin the ground curves away."""
    directions = axes(origin_m)
    if not directions[2].any():
        return origin_m + xy_m @ directions[:2]
    squared_m2 = np.einsum("ij,ij->i", xy_m, xy_m)
    level = np.sqrt(np.maximum(1 - squared_m2 / (2 * MEAN_RADIUS_M) ** 2, 0))
    return origin_m + np.column_stack([xy_m * level[:, None], squared_m2 / (-2 * MEAN_RADIUS_M)]) @ directions


def from_world(origin_m: np.ndarray, world_m: np.ndarray) -> np.ndarray:
    """The inverse of `to_world`: each place keeps its true distance from the origin."""
    offset_m = world_m - origin_m
    flat_m = offset_m @ axes(origin_m)[:2].T
    stretch = np.linalg.norm(offset_m, axis=1) / np.maximum(np.linalg.norm(flat_m, axis=1), 1e-9)
    return flat_m * stretch[:, None]
