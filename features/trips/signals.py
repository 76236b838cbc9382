"""Speed, acceleration, jerk and turning, second by second."""

from dataclasses import dataclass

import numpy as np
from numba import njit

from features.trips.ragged import Ragged

MAX_SPEED_MPS = 75.0  # 270 km/h
# Braking at 1 g changes speed by 10 m/s in a second, and does so steadily; a jump stands out from both sides.
MAX_SPIKE_MPS = 10.0
MAX_ACCELERATION_MPS2 = 12.0
MOVING_MPS = 0.5  # below this, position noise outweighs motion
HEADING_MPS = 1.5  # below this, the heading of a step is noise


@dataclass(frozen=True)
class Motion:
    """What speed alone tells. One value a second for many trips end to end.

    NaN where unknown: at a trip's start, in a gap, at a jump.
    """

    offsets: np.ndarray
    speed_mps: np.ndarray
    acceleration_mps2: np.ndarray
    jerk_mps3: np.ndarray
    smooth_speed_mps: np.ndarray
    smooth_acceleration_mps2: np.ndarray
    smooth_jerk_mps3: np.ndarray


@dataclass(frozen=True)
class Signals(Motion):
    """And what positions add."""

    xy_m: np.ndarray
    step_m: np.ndarray  # as recorded, gaps and jumps included
    hyperjump: np.ndarray
    turn_rad: np.ndarray  # signed change of heading
    centripetal_mps2: np.ndarray
    cross_m2ps2: np.ndarray
    smooth_centripetal_mps2: np.ndarray
    curvature_pm: np.ndarray
    side_jerk_mps3: np.ndarray


def motion(speed_mps: Ragged) -> Motion:
    speed = apart(speed_mps)
    acceleration = change(speed)
    acceleration[np.abs(acceleration) > MAX_ACCELERATION_MPS2] = np.nan
    sustained = smoothed(acceleration)
    return Motion(
        speed_mps.offsets, speed, acceleration, change(acceleration), smoothed(speed), sustained, change(sustained)
    )


def apart(readings: Ragged) -> np.ndarray:
    """The values with a NaN at each trip's start, so that no difference or average reaches into the next trip."""
    values = readings.values.astype(float)
    values[readings.offsets[:-1][readings.lengths > 0]] = np.nan
    return values


def signals(xy_m: Ragged, observed: np.ndarray) -> Signals:
    """Differentiate positions, shape (seconds, 2). One NaN at each trip's start keeps the trips apart."""
    step, step_m, hyperjump = steps(xy_m)
    sound = observed & np.roll(observed, 1) & ~hyperjump
    step, speed = np.where(sound, step, np.nan), np.where(sound, step_m, np.nan)
    along = motion(Ragged(speed, xy_m.offsets))
    relative = step * shifted(step, 1).conj()
    turn = np.where(np.minimum(speed, shifted(speed, 1)) >= HEADING_MPS, np.angle(relative), np.nan)
    sideways = turn * (speed + shifted(speed, 1)) / 2
    return Signals(
        **vars(along),
        xy_m=xy_m.values,
        step_m=step_m,
        hyperjump=hyperjump,
        turn_rad=_tidy(turn),
        centripetal_mps2=_tidy(np.abs(sideways)),
        cross_m2ps2=_tidy(np.abs(relative.imag)),
        smooth_centripetal_mps2=np.abs(smoothed(sideways)),
        curvature_pm=_tidy(np.abs(smoothed(turn)) / np.maximum(along.smooth_speed_mps, HEADING_MPS)),
        side_jerk_mps3=change(sideways),
    )


def steps(xy_m: Ragged) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each second's step as x + iy, its length, and whether it is a GPS jump."""
    position = xy_m.values[:, 0] + 1j * xy_m.values[:, 1]
    step = position - shifted(position, 1)
    step[xy_m.offsets[:-1][xy_m.lengths > 0]] = np.nan
    step_m = _tidy(np.sqrt(step.real**2 + step.imag**2))
    return step, step_m, _hyperjumps(step_m, xy_m.offsets)


def shifted(values: np.ndarray, seconds: int) -> np.ndarray:
    """The value `seconds` earlier (later, if negative); NaN past either end of the array."""
    moved = np.roll(values, seconds)
    moved[slice(None, seconds) if seconds >= 0 else slice(seconds, None)] = np.nan
    return moved


def positive(values: np.ndarray) -> np.ndarray:
    return np.where(values > 0, values, np.nan)


def _tidy(values: np.ndarray) -> np.ndarray:
    # Rounded positions put many values exactly on a bin's edge; float dust must not pick the side.
    return np.round(values, 6)


def change(values: np.ndarray) -> np.ndarray:
    return _tidy(values - shifted(values, 1))


def smoothed(values: np.ndarray) -> np.ndarray:
    return _tidy((shifted(values, 1) + 2 * values + shifted(values, -1)) / 4)


@njit(cache=True)
def _hyperjumps(step_m: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Steps too long for a car, or far longer than the median of the five around them."""
    jump = np.zeros(len(step_m), np.bool_)
    for trip in range(len(offsets) - 1):
        first, end = offsets[trip] + 1, offsets[trip + 1]
        for i in range(first, end):
            low, high = max(first, i - 2), min(end, i + 3)
            far_shorter = 0
            for j in range(low, high):
                far_shorter += step_m[i] - step_m[j] > MAX_SPIKE_MPS
            jump[i] = step_m[i] > MAX_SPEED_MPS or 2 * far_shorter > high - low
    return jump
