"""Kinds of logger. Features show the logger as clearly as the driver, so style is compared within one kind."""

import numpy as np

from features.trips.trip import POSITION, SPEED

INTERVAL_EDGES_S = (1.5, 2.5, 4.5)
RESOLUTION_EDGES = {
    POSITION: (0.03, 0.3, 3.0),  # metres: between seven, six, five and four decimals of a degree
    SPEED: (0.15, 0.36),  # m/s: between fractions, whole km/h and whole mph
}
UNKNOWN = 0.0  # how the trip was logged was not kept, so it is compared with every kind


def logger_kinds(channel: str, logging: np.ndarray) -> np.ndarray:
    """A number for each row of (interval, resolution)."""
    interval_s, resolution = logging.T
    rounding = np.searchsorted(RESOLUTION_EDGES.get(channel, ()), resolution)
    kind = 10 * (1 + np.searchsorted(INTERVAL_EDGES_S, interval_s)) + rounding
    return np.where(np.isnan(interval_s), UNKNOWN, kind).astype(np.float32)


def logged_alike(kinds: np.ndarray, kind: float) -> np.ndarray:
    return np.isfinite(kinds) if kind == UNKNOWN else (kinds == kind) | (kinds == UNKNOWN)
