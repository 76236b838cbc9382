"""The feature table: every family's columns side by side."""

from functools import cache

import numpy as np

from features.families.bands import bands
from features.families.profiles import profiles
from features.families.rhythm import rhythm
from features.families.summaries import Column
from features.families.totals import totals
from features.trips.ragged import Ragged
from features.trips.signals import Signals, signals

# Each family, and its weight in distances between trips. Rhythm's few columns would be drowned by the histograms.
FAMILIES = {totals: 1.0, profiles: 1.0, bands: 1.0, rhythm: 1.5}


def feature_table(s: Signals) -> np.ndarray:
    """Shape (trips, features), in the order of `feature_columns`."""
    return np.column_stack([column.values for family in FAMILIES for column in family(s)]).astype(np.float32)


@cache
def feature_columns() -> dict[str, Column]:
    """Every column's name, meaning and unit, as computed for no trips."""
    return {column.name: column for family in FAMILIES for column in family(_no_trips())}


def feature_weights() -> np.ndarray:
    return np.array([weight for family, weight in FAMILIES.items() for _ in family(_no_trips())])


def _no_trips() -> Signals:
    return signals(Ragged.from_lengths(np.empty((0, 2)), []), np.empty(0, bool))
