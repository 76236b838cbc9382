"""Readings at any rate to one value a second."""

import re
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from features.trips.trip import Logging
from pipeline.readers.cleaning.cadence import reading_step, usual_interval_s
from pipeline.readers.cleaning.fixes import CHANNEL, norm, steps, typical

SHORTEST_GAP_S = 2.5  # a lost reading at 1 Hz is bridged, and so is one at any slower rate
GRAVITY_S = 30.0  # over this long before and after, a car's own acceleration averages out
GRAVITY_RATIO = 2.0  # gravity is several times what a car adds to it


class Readings(NamedTuple):
    """One channel's values in order of time, one for each time."""

    time_s: np.ndarray
    values: np.ndarray
    logging: Logging

    @classmethod
    def of(cls, time_s: np.ndarray, values: np.ndarray) -> "Readings":
        known = np.isfinite(values)
        time_s, values = time_s[known], values[known].astype(float)
        resolution = reading_step(values)
        if not steps(time_s).all():
            time_s, values = _means(time_s, values)
        return cls(time_s, values, Logging(usual_interval_s(steps(time_s)), resolution))

    def each_second(self, seconds: np.ndarray) -> np.ndarray:
        """The mean over each second of a fast channel, or the line between a slow one's readings. NaN in gaps."""
        time_s, values, logging = self
        if len(time_s) == len(seconds) and (time_s == seconds).all():
            return values.astype(np.float32)
        if logging.interval_s < 1:
            time_s, values = _means(np.floor(time_s + 0.5), values)
        after = np.searchsorted(time_s, seconds)
        padded_s = np.concatenate(([-np.inf], time_s, [np.inf]))
        since_s, until_s = seconds - padded_s[after], padded_s[after + 1] - seconds
        bridged = since_s + until_s <= max(SHORTEST_GAP_S, 2.2 * logging.interval_s)
        known = bridged | (np.minimum(since_s, until_s) <= 0.5)
        return np.where(known, np.interp(seconds, time_s, values), np.nan).astype(np.float32)


def _means(time_s: np.ndarray, values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    firsts = np.flatnonzero(np.diff(time_s, prepend=-np.inf))
    return time_s[firsts], np.add.reduceat(values, firsts) / np.diff(firsts, append=len(values))


def live_channels(
    fixes: np.ndarray, rows: np.ndarray, time_s: np.ndarray
) -> Iterator[tuple[str, Readings, np.ndarray]]:
    """The name and readings of each channel that varies on these rows, and which of the rows it uses."""
    fields = [field for field in fixes.dtype.names or () if field.startswith(CHANNEL)]
    columns = {field.removeprefix(CHANNEL): fixes[field][rows] for field in fields}
    for sensor, names in _sensors(list(columns)).items():
        used = np.any([np.isfinite(columns[name]) for name in names], axis=0)
        axes = [Readings.of(time_s, columns[name]) for name in names]
        if all(len(axis.values) for axis in axes) and any(np.ptp(axis.values) for axis in axes):
            for suffix, readings in (_however_it_lies(axes) if len(axes) == 3 else {"": axes[0]}).items():
                yield sensor + suffix, readings, used


def _sensors(names: list[str]) -> dict[str, list[str]]:
    """Each sensor's columns: three whose names differ only by x, y and z, or else one."""
    sensors = {name: [name] for name in names}
    for name in names:
        for x in re.finditer("[xX]", name):
            before, after = name[: x.start()], name[x.end() :]
            axes = [before + axis + after for axis in ("xyz" if x[0] == "x" else "XYZ")]
            if all(sensors.get(axis) == [axis] for axis in axes):
                sensors = {sensor: columns for sensor, columns in sensors.items() if sensor not in axes}
                stem = (before.rstrip(" _.-") + after).strip(" _.-") or "sensor"
                sensors[name if stem in sensors else stem] = axes
    return sensors


def _however_it_lies(axes: list[Readings]) -> dict[str, Readings]:
    """The parts of a vector along and across gravity or, where the sensor does not feel gravity, its length."""
    time_s, _, logging = axes[0]
    vectors = np.array([np.interp(time_s, axis.time_s, axis.values) for axis in axes])
    first, end = np.searchsorted(time_s, time_s - GRAVITY_S), np.searchsorted(time_s, time_s + GRAVITY_S, "right")
    totals = np.pad(vectors.cumsum(axis=1), ((0, 0), (1, 0)))
    gravity = (totals[:, end] - totals[:, first]) / (end - first)
    strength, felt = norm(gravity), vectors - gravity
    # The mean, since at rest a gyroscope shows little but its bias.
    if typical(strength) <= GRAVITY_RATIO * norm(felt).mean():
        return {"_magnitude": Readings(time_s, norm(vectors), logging)}
    up = gravity / np.maximum(strength, 1e-12)
    vertical = (felt * up).sum(axis=0)
    return {
        "_vertical": Readings(time_s, vertical, logging),
        "_horizontal": Readings(time_s, norm(felt - vertical * up), logging),
    }
