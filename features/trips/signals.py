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
    velocity_mps: np.ndarray  # the sound steps, as x + iy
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


def signals(xy_m: Ragged, observed: np.ndarray, speed_mps: np.ndarray | None = None) -> Signals:
    """Differentiate positions, shape (seconds, 2). Given a speed for each second, they tell only of turning."""
    velocity, step_m, hyperjump = steps(xy_m)
    unsound = _unsound(observed, hyperjump)
    velocity[unsound], pace = np.nan, np.where(unsound, np.nan, step_m)
    along = motion(Ragged(pace if speed_mps is None else speed_mps, xy_m.offsets))
    dot, cross = _products(velocity)
    turn = np.arctan2(cross, dot)
    sideways = _sideways(turn, pace, along.speed_mps)
    return Signals(
        **vars(along),
        xy_m=xy_m.values,
        step_m=step_m,
        hyperjump=hyperjump,
        velocity_mps=velocity,
        turn_rad=_tidied(turn),
        centripetal_mps2=_tidied(np.abs(sideways)),
        cross_m2ps2=_tidied(np.abs(cross)),
        smooth_centripetal_mps2=np.abs(smoothed(sideways)),
        curvature_pm=_tidied(np.abs(smoothed(turn)) / np.maximum(along.smooth_speed_mps, HEADING_MPS)),
        side_jerk_mps3=change(sideways),
    )


def track_speed(xy_m: Ragged, observed: np.ndarray) -> np.ndarray:
    """Each second's speed by the positions, as in `signals`."""
    _, step_m, hyperjump = steps(xy_m)
    return np.where(_unsound(observed, hyperjump), np.nan, step_m)


def steps(xy_m: Ragged) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Each second's step as x + iy, its length, and whether it is a GPS jump."""
    position = as_complex(xy_m.values)
    step = np.empty_like(position)
    np.subtract(position[1:], position[:-1], out=step[1:])
    step[xy_m.offsets[:-1][xy_m.lengths > 0]] = np.nan
    step_m = _lengths(step)
    return step, step_m, _hyperjumps(step_m, xy_m.offsets)


def as_complex(xy: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(xy, float).view(complex).ravel()


def shifted(values: np.ndarray, seconds: int) -> np.ndarray:
    """The value `seconds` earlier (later, if negative; never 0); NaN past either end of the array."""
    moved = np.empty_like(values)
    if seconds > 0:
        moved[:seconds], moved[seconds:] = np.nan, values[:-seconds]
    else:
        moved[seconds:], moved[:seconds] = np.nan, values[-seconds:]
    return moved


def _unsound(observed: np.ndarray, hyperjump: np.ndarray) -> np.ndarray:
    return ~(observed & np.roll(observed, 1)) | hyperjump


@njit(cache=True)
def positive(values: np.ndarray) -> np.ndarray:
    kept = np.empty(len(values))
    for i in range(len(values)):
        kept[i] = values[i] if values[i] > 0 else np.nan
    return kept


@njit(cache=True)
def change(values: np.ndarray) -> np.ndarray:
    changes = np.empty(len(values))
    changes[:1] = np.nan
    for i in range(len(values) - 1):
        changes[i + 1] = _tidy(values[i + 1] - values[i])
    return changes


@njit(cache=True)
def smoothed(values: np.ndarray) -> np.ndarray:
    averages = np.empty(len(values))
    averages[:1] = averages[-1:] = np.nan
    for i in range(len(values) - 2):
        averages[i + 1] = _tidy((values[i] + 2 * values[i + 1] + values[i + 2]) / 4)
    return averages


@njit(cache=True, inline="always")
def _tidy(value: float) -> float:
    # Rounded positions put many values exactly on a bin's edge; float dust must not pick the side.
    return np.rint(value * 1e6) / 1e6


@njit(cache=True)
def _tidied(values: np.ndarray) -> np.ndarray:
    tidy = np.empty(len(values))
    for i in range(len(values)):
        tidy[i] = _tidy(values[i])
    return tidy


@njit(cache=True)
def _lengths(step: np.ndarray) -> np.ndarray:
    step_m = np.empty(len(step))
    for i in range(len(step)):
        step_m[i] = _tidy(np.sqrt(step[i].real ** 2 + step[i].imag ** 2))
    return step_m


@njit(cache=True)
def _products(step: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The dot and cross products of each step with the one before."""
    dot, cross = np.empty(len(step)), np.empty(len(step))
    dot[:1] = cross[:1] = np.nan
    for i in range(len(step) - 1):
        relative = step[i + 1] * step[i].conjugate()
        dot[i + 1], cross[i + 1] = relative.real, relative.imag
    return dot, cross


@njit(cache=True)
def _sideways(turn: np.ndarray, step_m: np.ndarray, speed_mps: np.ndarray) -> np.ndarray:
    """Sideways acceleration. `turn` is blanked in place where a step is too short to have a heading."""
    sideways = np.empty(len(turn))
    sideways[:1] = np.nan
    for i in range(len(turn) - 1):
        has_heading = (step_m[i] >= HEADING_MPS) & (step_m[i + 1] >= HEADING_MPS)
        turn[i + 1] = turn[i + 1] if has_heading else np.nan
        sideways[i + 1] = turn[i + 1] * (speed_mps[i + 1] + speed_mps[i]) / 2
    return sideways


@njit(cache=True)
def _hyperjumps(step_m: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Steps too long for a car, or far longer than the median of the five around them."""
    jump = np.zeros(len(step_m), np.bool_)
    for trip in range(len(offsets) - 1):
        own_m, own_jump = step_m[offsets[trip] + 1 : offsets[trip + 1]], jump[offsets[trip] + 1 :]
        far_shorter = np.zeros(len(own_m), np.uint8)
        for lag in (1, 2):
            later_m, later_count = own_m[lag:], far_shorter[lag:]
            for i in range(len(later_m)):
                later_count[i] += later_m[i] - own_m[i] > MAX_SPIKE_MPS
            for i in range(len(later_m)):
                far_shorter[i] += own_m[i] - later_m[i] > MAX_SPIKE_MPS
        for i in range(len(own_m)):
            around = 1 + min(i, 2) + min(len(own_m) - 1 - i, 2)
            own_jump[i] = (own_m[i] > MAX_SPEED_MPS) | (2 * far_shorter[i] > around)
    return jump
