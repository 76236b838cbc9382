"""How a channel was logged: how often, and how finely. One logger should give the same figures on every trip."""

import numpy as np

from pipeline.readers.cleaning.fixes import METRES_PER_DEGREE, Track, steps, typical

DEGREE_STEPS = 10.0 ** -np.arange(3, 8)
METRE_STEPS = 10.0 ** -np.arange(-1, 4)
ENOUGH_VALUES = 24  # so many do not all end in a nought by chance
FINEST_SHARE = 1e-4  # of a channel's range: a finer step is lost in 32-bit numbers
TOLERANCE = 0.02  # of a step


def usual_interval_s(step_s: np.ndarray) -> float:
    """Whole seconds, or for a fast logger one over a whole rate, so that jitter in the stamps does not show."""
    if not len(step_s):
        return 1.0
    interval_s = typical(step_s)
    return float(round(interval_s)) if interval_s > 2 / 3 else 1 / float(f"{1 / interval_s:.1g}")


def position_interval_s(track: Track) -> float:
    """The interval on the move, since many loggers keep another at rest."""
    moving_s = track.step_s[track.length_m > 0]
    return usual_interval_s(moving_s if len(moving_s) else track.step_s)


def position_step_m(x: np.ndarray, y: np.ndarray, degrees: bool) -> float:
    """The last decimal that the positions use, in metres north."""
    stride = len(x) // ENOUGH_VALUES + 1
    step = _coarsest(np.concatenate((x[::stride], y[::stride])), DEGREE_STEPS if degrees else METRE_STEPS)
    return float(f"{step * METRES_PER_DEGREE:.2g}") if degrees else step


def reading_step(values: np.ndarray) -> float:
    """The step between a channel's values. A change of unit may have made it any number."""
    levels = np.sort(values)
    gaps = steps(levels)
    if not len(gaps := np.sort(gaps[gaps > 0])[:ENOUGH_VALUES]):
        return 0.0
    step = _coarsest(gaps, gaps[0] / np.arange(1, 5))
    return float(f"{step:.3g}") if step > FINEST_SHARE * (levels[-1] - levels[0]) else 0.0


def _coarsest(values: np.ndarray, candidates: np.ndarray) -> float:
    """The first candidate that all values are multiples of, or 0."""
    multiples = values / candidates[:, None]
    fits = np.abs(multiples - np.rint(multiples)).max(axis=1) < TOLERANCE
    return float(candidates[fits.argmax()]) if fits.any() else 0.0
