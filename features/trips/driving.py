"""How trips were driven, from the best record that each has: the car's own speed, or else its positions."""

import numpy as np

from features.trips.ragged import Ragged
from features.trips.signals import Signals, signals, track_speed
from features.trips.trip import SPEED
from features.trips.tripset import TripSet


def driving_signals(trips: TripSet) -> Signals:
    """Turning always comes from positions, and is NaN for a trip that has none."""
    if SPEED not in trips.recorded:
        return signals(trips.xy_m, trips.observed.values)
    recorded, lengths = trips.recorded[SPEED], seconds_logged(trips)
    has_track, has_speed = (np.repeat(part.lengths > 0, lengths) for part in (trips.observed, recorded))
    xy_m, observed = np.zeros((lengths.sum(), 2)), np.zeros(lengths.sum(), bool)
    xy_m[has_track], observed[has_track] = trips.xy_m.values, trips.observed.values
    track = Ragged.from_lengths(xy_m, lengths)
    speed_mps = track_speed(track, observed)
    speed_mps[has_speed] = recorded.values
    return signals(track, observed, speed_mps)


def seconds_logged(trips: TripSet) -> np.ndarray:
    """Each trip's length in `driving_signals`."""
    if SPEED not in trips.recorded:
        return trips.observed.lengths
    return np.maximum(trips.observed.lengths, trips.recorded[SPEED].lengths)
