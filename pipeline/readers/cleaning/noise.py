"""Taking out of a path, of one position a second, the movement that is only the receiver's."""

import numpy as np

from features.trips.trip import Logging
from pipeline.readers.cleaning.fixes import DRIVING_MPS, norm, steps, typical
from pipeline.readers.cleaning.stops import PARKED_M

# A third difference of position, over the interval, at one fix in ten. Smoothing less rough trips costs accuracy.
ROUGH_MPS = 6.0
ROUGH_SIGMAS = 8.0  # that difference over the noise of a fix: the 90th centile of a third difference of white noise
COARSE_MPS2 = 0.3  # a rounding step over the interval squared: above this it shows as acceleration
CALM_MPS2 = 0.2  # the noise that smoothing may leave in the acceleration
FEWEST_FIXES = 20  # to measure noise by
REVERSALS, JITTER_FIXES = 4, 12  # more turns back within this many fixes than parking takes
JITTER_MPS = (0.15, 2.0)  # slower jitter is not taken for movement, and a good receiver's is never faster
SLOWEST_NOISY_S = 2  # between fixes further apart, only rounding is large enough to tell from driving
LAG_S = 3  # of a recorded speed behind the positions, or before them


def calmed(
    path_m: np.ndarray, observed: np.ndarray, logging: Logging, speed_mps: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    """The path (3, seconds), and which of its seconds are observed. A clean path comes back as it is."""
    interval_s = max(round(logging.interval_s), 1)
    if len(observed) <= JITTER_FIXES * interval_s or not np.count_nonzero(observed):
        return path_m, observed
    step_m = steps(path_m[:, ::interval_s])
    noise_m = _noise_m(step_m, interval_s, logging.resolution)
    resting = _jittering(step_m, interval_s, max(JITTER_MPS[1], 5 * noise_m))
    if noise_m and speed_mps is not None:  # well inside its standstills, as the two may be some seconds apart
        stands = np.convolve(speed_mps == 0, np.ones(2 * LAG_S + 1), "same") > 2 * LAG_S
        resting = np.union1d(resting, np.flatnonzero(stands))
    if len(resting):
        kept, path_m = np.delete(np.arange(len(observed)), resting), path_m.copy()
        for axis in path_m:
            axis[resting] = np.interp(resting, kept, axis[kept])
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


def _noise_m(step_m: np.ndarray, interval_s: int, rounding_m: float) -> float:
    """The deviation of a fix from the truth, or 0 where it is too small to pass for driving."""
    coarse = rounding_m > COARSE_MPS2 * interval_s**2
    if interval_s > SLOWEST_NOISY_S and not coarse:
        return 0.0
    change_m = np.sort(norm(steps(steps(step_m)))[norm(step_m)[1:-1] > DRIVING_MPS * interval_s])
    if len(change_m) < FEWEST_FIXES:
        return 0.0
    rough_m = change_m[int(0.9 * len(change_m))]
    rounded = coarse and rough_m > rounding_m / 2
    measured_m = rough_m / ROUGH_SIGMAS if rough_m > ROUGH_MPS * interval_s else 0.0
    return max(measured_m, rounding_m / np.sqrt(12) if rounded else 0.0)


def _jittering(step_m: np.ndarray, interval_s: int, fastest_mps: float) -> np.ndarray:
    """The seconds among short steps that keep turning back, as no car's do."""
    back = np.einsum("ij,ij->j", step_m[:, 1:], step_m[:, :-1]) < -((JITTER_MPS[0] * interval_s) ** 2)
    if np.count_nonzero(back) < REVERSALS:
        return np.empty(0, int)
    length_m = norm(step_m)
    usual_m = min(typical(length_m[1:][back]), PARKED_M / 4)  # many receivers are noisier at rest than on the move
    slow = length_m < max(fastest_mps * interval_s, 4 * usual_m)
    slow = slow[1:] & slow[:-1]
    turns = np.flatnonzero(back & slow)  # at the fix after the one of that number
    first, last = turns[: 1 - REVERSALS], turns[REVERSALS - 1 :]
    close = last - first < JITTER_FIXES
    depth = np.bincount(first[close], minlength=len(back) + 1) - np.bincount(last[close] + 1, minlength=len(back) + 1)
    fixes = np.flatnonzero((depth.cumsum()[:-1] > 0) & slow) + 1
    return np.unique(fixes[:, None] * interval_s + np.arange(1 - interval_s, interval_s))
