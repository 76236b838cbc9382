"""Taking out of a path, of one position a second, the movement that is only the receiver's."""

import numpy as np

from features.trips.trip import Logging
from pipeline.readers.cleaning.fixes import DRIVING_MPS, norm, steps

ROUGH_MPS2 = 3.0  # no driver changes acceleration by this much at one fix in ten
ROUGH_SIGMAS = 8.0  # that change over the noise of a fix: the 90th centile of a third difference of white noise
COARSE_MPS2 = 0.3  # a rounding step over the interval squared: above this it shows as acceleration
CALM_MPS2 = 0.2  # the noise that smoothing may leave in the acceleration
FEWEST_FIXES = 20  # to measure noise by
STILL_FIXES = 6  # enough to tell jitter from creeping
JITTER_MPS = (0.25, 2.0)  # slower jitter is not taken for movement, and a good receiver's is never faster


def calmed(
    path_m: np.ndarray, observed: np.ndarray, logging: Logging, speed_mps: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """The path (3, seconds), and which of its seconds are observed. A clean path comes back as it is."""
    interval_s = max(round(logging.interval_s), 1)
    if len(observed) <= 2 * STILL_FIXES * interval_s or not observed.any():
        return path_m, observed
    noise_m = _noise_m(path_m[:, ::interval_s], interval_s, logging.resolution)
    path_m = _held_at_rest(path_m, STILL_FIXES * interval_s, max(JITTER_MPS[1], 5 * noise_m), speed_mps)
    if not noise_m:
        return path_m, observed
    # A Gaussian of this width leaves CALM_MPS2 of white noise's acceleration.
    width_s = (3 * interval_s * noise_m**2 / (8 * np.sqrt(np.pi) * CALM_MPS2**2)) ** 0.2
    reach = int(np.ceil(3.5 * width_s))
    weights = np.exp(-((np.arange(-reach, reach + 1) / width_s) ** 2) / 2)
    padded_m = np.pad(path_m - path_m[:, :1], ((0, 0), (reach, reach)), "reflect", reflect_type="odd")
    smooth_m = np.array([np.convolve(axis, weights / weights.sum(), "valid") for axis in padded_m])
    near_gap = np.convolve(np.pad(~observed, reach), weights > 0.05, "valid")  # a jump is spread over these seconds
    return smooth_m + path_m[:, :1], ~near_gap


def _noise_m(fixes_m: np.ndarray, interval_s: int, rounding_m: float) -> float:
    """The deviation of a fix from the truth, or 0 where it is too small to pass for driving."""
    step_m = steps(fixes_m)
    change_m = np.sort(norm(steps(steps(step_m)))[norm(step_m)[1:-1] > DRIVING_MPS * interval_s])
    if len(change_m) < FEWEST_FIXES:
        return 0.0
    rough_m = change_m[int(0.9 * len(change_m))]
    rounded = rounding_m > COARSE_MPS2 * interval_s**2 and rough_m > rounding_m / 2
    measured_m = rough_m / ROUGH_SIGMAS if rough_m > ROUGH_MPS2 * interval_s**2 else 0.0
    return max(measured_m, rounding_m / np.sqrt(12) if rounded else 0.0)


def _held_at_rest(path_m: np.ndarray, still_s: int, fastest_mps: float, speed_mps: np.ndarray | None) -> np.ndarray:
    """Go straight across the seconds in which the position shuffles about, or the recorded speed is nil."""
    length_m, window = norm(steps(path_m)), np.ones(still_s)
    walked_m = np.convolve(length_m, window, "valid")
    net_m = norm(path_m[:, still_s:] - path_m[:, :-still_s])
    still = (net_m < walked_m / 2) & (walked_m > JITTER_MPS[0] * still_s)
    resting = np.convolve(still, window) > 0 if still.any() else np.zeros(len(length_m), bool)
    if speed_mps is not None:  # well inside its standstills, as the two may be some seconds apart
        resting |= np.convolve(speed_mps[1:] == 0, np.ones(still_s + 1), "same") > still_s
    resting &= length_m < fastest_mps
    held = np.flatnonzero(resting[1:] & resting[:-1]) + 1
    if not len(held):
        return path_m
    kept = np.delete(np.arange(path_m.shape[1]), held)
    path_m = path_m.copy()
    for axis in path_m:
        axis[held] = np.interp(held, kept, axis[kept])
    return path_m
