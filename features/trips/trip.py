"""A cleaned trip: what every reader makes and every feature starts from."""

from dataclasses import dataclass, field
from datetime import datetime

import numpy as np

# What a logger records is a channel. Any but these two goes by the user's name for it.
POSITION, SPEED = "position", "speed_mps"


@dataclass(frozen=True)
class Logging:
    """How one channel of a trip was logged."""

    interval_s: float = 1.0  # the usual time between readings: whole seconds, or one over a round rate
    resolution: float = 0.0  # the step that readings were rounded to, in metres for positions; 0 if none shows


@dataclass(frozen=True)
class Trip:
    """One value a second of each channel. An unreadable trip has none, and says why in `problem`."""

    name: str
    # (n, 2) float64 metres from the first position; east and north where the source had latitude and longitude.
    # Empty, as `observed` is, for a log with no positions.
    xy_m: np.ndarray = field(default_factory=lambda: np.empty((0, 2)))
    # (n,) bool. False where the position was filled in across a gap, and throughout a trip too sparse for style.
    observed: np.ndarray = field(default_factory=lambda: np.empty(0, bool))
    # (n, 3) float64 metres in a frame that all trips share, or None where the true place is unknown.
    # Earth-centred for latitude and longitude; (x, y, 0) for a projected grid.
    world_m: np.ndarray | None = None
    # Clock times of the place where the trip was, with its UTC offset. Where the place is unknown, as written.
    start: datetime | None = None
    end: datetime | None = None
    problem: str = ""
    notes: tuple[str, ...] = ()
    # Fixes dropped or mended, by kind ("repeated", "stale", "out of order", "far off", "wrongly dated", ...).
    cleaned: dict[str, int] = field(default_factory=dict)
    # The channels besides position: (n,) float32 each, NaN where there was no reading. `SPEED` is the logger's own.
    recorded: dict[str, np.ndarray] = field(default_factory=dict)
    logging: dict[str, Logging] = field(default_factory=dict)  # by channel, `POSITION` included
