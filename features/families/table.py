"""The feature tables, one for each channel: every family's columns side by side."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import Any

import numpy as np

from features.families.bands import bands
from features.families.channel import Channel, handling, levels
from features.families.pedals import effort, smoothness, starts_and_stops
from features.families.profiles import profiles
from features.families.reductions import highest
from features.families.rhythm import rhythm
from features.families.summaries import Column, Series
from features.families.totals import totals
from features.trips.ragged import Ragged
from features.trips.signals import Signals, apart, motion, signals
from features.trips.trip import POSITION, SPEED

Families = dict[Callable[[Any], Iterator[Column]], float]

# Each family, and its weight in distances between trips. Rhythm's few columns would be drowned by the histograms.
POSITION_FAMILIES: Families = {totals: 1.0, profiles: 1.0, bands: 1.0, rhythm: 1.5}
# Recorded speed is far less noisy than positions, and so counts for more.
SPEED_FAMILIES: Families = {effort: 1.8, starts_and_stops: 1.8, smoothness: 2.5}
CHANNEL_FAMILIES: Families = {levels: 1.5, handling: 3.0}


def feature_table(s: Signals) -> np.ndarray:
    """The table from positions: shape (trips, features), in the order of `feature_columns`."""
    return _table(POSITION, s)


def recorded_table(channel: str, recorded: Mapping[str, Ragged]) -> np.ndarray:
    """Shape (trips, features), in the order of `feature_columns(channel)`. `recorded` must have `SPEED`.

    A trip's row is NaN if it lacks the channel or a speed, or if the channel never changes.
    """
    readings, speed = recorded[channel], recorded[SPEED]
    varies = highest(readings.values, readings.offsets) > -highest(-readings.values, readings.offsets)
    rows = np.flatnonzero(varies & (speed.lengths > 0))
    table = np.full((len(readings), len(feature_columns(channel))), np.nan, np.float32)
    table[rows] = _table(channel, _source(channel, readings.take(rows), speed.take(rows)))
    return table


@cache
def feature_columns(channel: str = POSITION) -> dict[str, Column]:
    """Every column's name, meaning and unit, as computed for no trips. A name says which channel it is of."""
    prefix = {POSITION: "", SPEED: "recorded_"}.get(channel, f"{channel}_")
    columns = (column for family in _families(channel) for column in family(_no_trips(channel)))
    return {prefix + column.name: replace(column, name=prefix + column.name) for column in columns}


@cache
def feature_weights(channel: str = POSITION) -> np.ndarray:
    """What each column counts for once it is rank-normalised, within its table and against the others."""
    return np.array([weight for family, weight in _families(channel).items() for _ in family(_no_trips(channel))])


def _families(channel: str) -> Families:
    return {POSITION: POSITION_FAMILIES, SPEED: SPEED_FAMILIES}.get(channel, CHANNEL_FAMILIES)


def _table(channel: str, source: object) -> np.ndarray:
    columns = [column.values for family in _families(channel) for column in family(source)]
    return np.ascontiguousarray(np.array(columns, np.float32).T)


def _source(channel: str, readings: Ragged, speed_mps: Ragged) -> object:
    """What a recorded channel's families read."""
    if channel == SPEED:
        return motion(speed_mps)
    return Channel(Series("level", channel, "", apart(readings), readings.offsets), motion(speed_mps))


def _no_trips(channel: str) -> object:
    if channel == POSITION:
        return signals(Ragged.from_lengths(np.empty((0, 2)), []), np.empty(0, bool))
    nothing = Ragged.from_lengths(np.empty(0), [])
    return _source(channel, nothing, nothing)
