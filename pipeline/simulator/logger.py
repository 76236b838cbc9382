"""What a GPS logger makes of a drive, and how the competition disguised it."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pipeline.simulator.driving import wander


class Logger(NamedTuple):
    """One car's GPS receiver."""

    jitter_m: float  # new error in each fix, on each axis
    drift_m: float  # error that changes slowly
    restlessness: float  # fresh fixes for each repeated one, while the car stands
    calm: float  # share of the error left while the car stands, since receivers filter harder then


@dataclass(frozen=True)
class LogFormat:
    """How much of what the receiver knows a logger keeps."""

    interval_s: int
    decimals: int


FINEST = LogFormat(1, 6)
OTHER_FORMATS = [LogFormat(1, 5), LogFormat(2, 6), LogFormat(3, 5), LogFormat(3, 6), LogFormat(5, 5)]

TYPICAL = np.array(Logger(0.19, 1.5, 1.0, 0.3))
# Deviations of the logarithms: receivers differ, and so does reception from trip to trip.
BETWEEN_LOGGERS = np.array(Logger(0.22, 0.2, 0.6, 0.35))
BETWEEN_TRIPS = np.array(Logger(0.1, 0.3, 0.25, 0.15))

DRIFT_MEMORY_S = 90.0
DROPOUT_CHANCE = 0.07  # for each trip; with spikes, this gives a hyperjump to one trip in twenty, as in real ones
DROPOUT_S = (3, 40)
SPIKE_CHANCE = 0.02
SPIKE_M = 50.0
SPEED_FACTOR = (1.01, 0.015)  # mean and deviation of a car's reported speed over its true one: tyres differ and wear
SPEED_NOISE = 0.003  # relative, in each reading
TRIM_START_S, TRIM_END_S = 50, 15  # at most; real trips mostly begin on the move and end at rest


def draw_logger(rng: np.random.Generator) -> Logger:
    return Logger(*TYPICAL * rng.lognormal(0, BETWEEN_LOGGERS))


def record(true_m: np.ndarray, usual: Logger, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
    """The seconds at which a fix was logged, and those fixes."""
    logger = Logger(*np.array(usual) * rng.lognormal(0, BETWEEN_TRIPS))
    seconds = np.arange(len(true_m))
    standing = true_m == true_m[np.maximum(seconds - 1, 0)]
    jitter, drift = rng.normal(size=(2, 2 * len(seconds))).view(complex) * np.where(standing, logger.calm, 1)
    fixes_m = true_m + logger.jitter_m * jitter + logger.drift_m * wander(drift, DRIFT_MEMORY_S)
    repeated = standing & (rng.random(len(seconds)) < 1 / (1 + logger.restlessness))
    fixes_m = fixes_m[np.maximum.accumulate(np.where(repeated, 0, seconds))]
    if rng.random() < SPIKE_CHANCE:
        fixes_m[rng.integers(len(seconds))] += SPIKE_M * complex(*rng.normal(size=2))
    if rng.random() < DROPOUT_CHANCE:
        lost = rng.integers(1, len(seconds))
        seconds = seconds[(seconds < lost) | (seconds >= lost + rng.integers(*DROPOUT_S))]
    return seconds, fixes_m[seconds]


def draw_speed_factor(rng: np.random.Generator) -> float:
    return rng.normal(*SPEED_FACTOR)


def reported_speed_kmh(true_m: np.ndarray, factor: float, rng: np.random.Generator) -> np.ndarray:
    """The speed each second as the wheels give it: in whole km/h, zero at rest, and free of the receiver's errors."""
    speed_mps = np.abs(np.gradient(true_m))
    return np.rint(3.6 * speed_mps * rng.normal(factor, SPEED_NOISE, len(true_m))).astype(int)


def disguise(fixes_m: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Trim both ends, start at the origin, mirror half the time, rotate, and round to 0.1 m."""
    kept_m = fixes_m[rng.integers(TRIM_START_S) : len(fixes_m) - rng.integers(TRIM_END_S)]
    kept_m = kept_m.conj() if rng.random() < 0.5 else kept_m
    return ((kept_m - kept_m[0]) * np.exp(2j * np.pi * rng.random())).round(1) + 0j  # adding zero turns -0 into 0
