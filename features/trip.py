"""A cleaned trip: what every reader makes and every feature starts from."""

from dataclasses import dataclass, field
from datetime import datetime

import numpy as np


@dataclass(frozen=True)
class Trip:
    """One position a second. An unreadable trip has no positions and says why in `problem`."""

    name: str
    # (n, 2) float64 metres from the first position; east and north where the source had latitude and longitude.
    xy_m: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))
    # (n,) bool. False where the position was filled in across a gap, and throughout a trip too sparse for style.
    observed: np.ndarray = field(default_factory=lambda: np.empty(0, bool))
    # (n, 3) float64 metres in a frame that all trips share, or None where the true place is unknown.
    # Earth-centred for latitude and longitude; (x, y, 0) for a projected grid.
    world_m: np.ndarray | None = None
    # Clock times as the source wrote them, with its UTC offset if it had one.
    start: datetime | None = None
    end: datetime | None = None
    problem: str = ""
    notes: tuple[str, ...] = ()
    # Fixes dropped or mended, by kind ("repeated", "stale", "out of order", "far off", "wrongly dated", ...).
    cleaned: dict[str, int] = field(default_factory=dict)
