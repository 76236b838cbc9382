"""A trip as the channels that the ConvNet reads."""

import numpy as np

from features.trips.ragged import Ragged
from features.trips.signals import Signals

CHANNELS = 8
TYPICAL_SPEED_MPS, SPEED_SPREAD_MPS = 10.4, 8.0
# Mirroring a trip changes the sign of these channels and nothing else.
SIDED_CHANNELS = (5, 6)


def channels(s: Signals) -> Ragged:
    """Each trip's known seconds, shape (seconds, CHANNELS), scaled to about unit spread. Gaps are cut out."""
    sideways_mps2 = np.nan_to_num(s.turn_rad * s.speed_mps)
    known = ~np.isnan(s.jerk_mps3)
    table = np.column_stack(
        [
            (s.speed_mps - TYPICAL_SPEED_MPS) / SPEED_SPREAD_MPS,
            np.log(s.speed_mps + 0.05) / 2 - 0.6,
            s.acceleration_mps2.clip(-5, 5),
            np.arcsinh(s.acceleration_mps2 / 0.2) / 1.5,
            np.arcsinh(s.jerk_mps3 / 0.15) / 1.5,
            np.arcsinh(sideways_mps2 / 0.3),
            np.arcsinh(np.nan_to_num(s.side_jerk_mps3) / 0.15) / 1.5,
            np.log(np.abs(s.jerk_mps3) + 0.03) + 1.5,
        ]
    )
    return Ragged(table[known].astype(np.float16), np.r_[0, np.cumsum(known)][s.offsets])


def speed_mps(series: np.ndarray) -> np.ndarray:
    return series[:, 0] * SPEED_SPREAD_MPS + TYPICAL_SPEED_MPS
