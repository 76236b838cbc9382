"""Gao and Wüthrich's view of a trip: its first seconds at urban speeds, as speed, acceleration and change in angle."""

from dataclasses import dataclass

import numpy as np

from features.trips.ragged import Ragged
from features.trips.signals import Signals, shifted, signals

KMH_PER_MPS = 3.6
WINDOW_S = 180
# The paper's limits. Slower is idling; the 2 km/h past the cap join one urban stretch smoothly to the next.
SLOWEST_KMH, CAP_KMH, FASTEST_KMH = 2.0, 50.0, 52.0
CAP_MPS2 = 3.0  # more is rare, and often GPS error
CAP_RAD = np.pi / 6  # so the change in angle, a sine, is at most 1/2
TURNING_MPS = 3.0  # below this, rounded positions swamp the heading

CHANNELS = ("speed_kmh", "acceleration_mps2", "angle_change")
STATISTICS = tuple(f"{kind}_{channel}" for kind in ("mean", "sd") for channel in CHANNELS)


@dataclass(frozen=True)
class Windows:
    """One window for each trip that has enough urban driving."""

    trips: np.ndarray  # the trips' row numbers
    series: np.ndarray  # (windows, seconds, CHANNELS)
    seconds: np.ndarray  # (windows, seconds): where each value lies in the `Signals`


def capped_series(s: Signals) -> np.ndarray:
    """Shape (seconds, CHANNELS). A second is NaN throughout unless it and the one before were both seen.

    Where positions do not show the change in angle, it is 0.
    """
    relative = s.velocity_mps * shifted(s.velocity_mps, 1).conj()
    turn_rad = np.abs(np.angle(relative))
    turning = (s.speed_mps >= TURNING_MPS) & (shifted(s.speed_mps, 1) > 0) & (np.abs(relative) > 0)
    angle_change = np.where(turning, np.sin(np.minimum(turn_rad, CAP_RAD)), 0)
    series = np.column_stack([s.speed_mps * KMH_PER_MPS, s.acceleration_mps2.clip(-CAP_MPS2, CAP_MPS2), angle_change])
    series[np.isnan(s.acceleration_mps2)] = np.nan
    return series


def urban_windows(s: Signals, length_s: int = WINDOW_S) -> Windows:
    """The paper's Listing 1: join each trip's seconds at urban speeds, and keep the first `length_s`."""
    series = capped_series(s)
    urban = np.flatnonzero((series[:, 0] >= SLOWEST_KMH) & (series[:, 0] <= FASTEST_KMH))
    series[series[:, 0] > CAP_KMH] = CAP_KMH, 0, 0
    bounds = np.searchsorted(urban, s.offsets)
    trips = np.flatnonzero(np.diff(bounds) >= length_s)
    seconds = urban[bounds[trips, None] + np.arange(length_s)]
    return Windows(trips, series[seconds], seconds)


def window_statistics(series: np.ndarray) -> np.ndarray:
    """Shape (windows, STATISTICS): the paper's means (1) and deviations (2)."""
    return np.hstack([series.mean(axis=1), series.std(axis=1, ddof=1)])


def window_signals(s: Signals, seconds: np.ndarray) -> Signals:
    """Each window as a trip of its own, built from its steps alone, so that nothing else of the trip shows through."""
    tracks, observed, speeds = [], [], []
    for window in seconds:
        # Two idle steps, the first unobserved, part the stretches: a cut must not read as a swerve or a jolt.
        cuts = np.repeat(np.flatnonzero(np.diff(window) > 1) + 1, 2)
        position = np.r_[0, np.insert(np.nan_to_num(s.velocity_mps[window]), cuts, 0).cumsum()]
        seen = np.insert(~np.isnan(s.velocity_mps[window]), cuts, np.arange(len(cuts)) % 2 == 1)
        tracks.append(np.c_[position.real, position.imag])
        observed.append(np.r_[True, seen])
        speeds.append(np.r_[np.nan, np.insert(s.speed_mps[window], cuts, np.nan)])
    return signals(Ragged.of(tracks), np.concatenate(observed), np.concatenate(speeds))
