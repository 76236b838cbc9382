"""The few ways in which a signal becomes columns. Each gives a column's name, meaning and values together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from numba import njit

MIN_SECONDS = 3  # a quantile of fewer is left blank


@dataclass(frozen=True)
class Column:
    name: str
    meaning: str
    unit: str
    values: np.ndarray  # one for each trip; NaN where the trip has nothing to measure


# A unit as it stands in a name, and as people read it.
UNITS = {"mps": "m/s", "mps2": "m/s²", "mps3": "m/s³", "m2ps2": "m²/s²", "deg": "°", "m": "m", "s": "s", "": ""}


def column(name: str, unit: str, meaning: str, values: np.ndarray) -> Column:
    return Column(f"{name}_{unit}" if unit else name, meaning, UNITS[unit], values)


@dataclass(frozen=True)
class Series:
    """A named signal of many trips end to end. NaN seconds count for nothing."""

    name: str
    words: str
    unit: str
    values: np.ndarray
    offsets: np.ndarray

    def where(self, keep: np.ndarray, name: str = "", words: str = "") -> "Series":
        values = np.where(keep, self.values, np.nan)
        return Series(
            f"{self.name}_{name}".strip("_"), f"{self.words} {words}".strip(), self.unit, values, self.offsets
        )

    def mean(self) -> Column:
        return column(f"mean_{self.name}", self.unit, f"mean {self.words}", mean(self.values, self.offsets))

    def deviation(self) -> Column:
        variance = mean(self.values**2, self.offsets) - mean(self.values, self.offsets) ** 2
        meaning = f"standard deviation of {self.words}"
        return column(f"sd_{self.name}", self.unit, meaning, np.sqrt(np.maximum(variance, 0)))

    def quantiles(self, *percents: int) -> Iterator[Column]:
        table = _quantiles(self.values, self.offsets, np.array(percents) / 100)
        for percent, values in zip(percents, table.T, strict=True):
            usual = (f"p{percent}", f"{percent}th percentile of")
            name, words = {50: ("median", "median"), 100: ("max", "highest")}.get(percent, usual)
            yield column(f"{name}_{self.name}", self.unit, f"{words} {self.words}", values)

    def profile(self, edges: Sequence[float] | np.ndarray) -> Iterator[Column]:
        """The share of the known seconds between each edge and the next; the last bin is open."""
        bounds = np.round(np.asarray(edges, float), 3)
        for i, shares in enumerate(_shares(self.values, self.offsets, bounds).T):
            span = f"{bounds[i]:g} to {bounds[i + 1]:g}" if i + 1 < len(bounds) else f"{bounds[i]:g} or more"
            meaning = f"share of {self.words} at {span} {UNITS[self.unit]}"
            yield Column(f"share_{self.name}_from_{bounds[i]:g}_{self.unit}", meaning, "", shares)


def total(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Each trip's sum, passing over NaN."""
    return _sums(values.astype(float, copy=False), offsets)[0]


def mean(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Each trip's mean, passing over NaN."""
    sums, counts = _sums(values.astype(float, copy=False), offsets)
    return ratio(sums, counts)


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return top / np.where(bottom > 0, bottom, np.nan)


@njit(cache=True)
def _sums(values: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    sums, counts = np.zeros(len(offsets) - 1), np.zeros(len(offsets) - 1)
    for trip in range(len(sums)):
        running, count = 0.0, 0
        for value in values[offsets[trip] : offsets[trip + 1]]:
            running += 0.0 if np.isnan(value) else value
            count += not np.isnan(value)
        sums[trip], counts[trip] = running, count
    return sums, counts


@njit(cache=True)
def _shares(values: np.ndarray, offsets: np.ndarray, edges: np.ndarray) -> np.ndarray:
    shares = np.zeros((len(offsets) - 1, len(edges)))
    for trip in range(len(shares)):
        known = 0
        for value in values[offsets[trip] : offsets[trip + 1]]:
            if value >= edges[0]:
                passed = 0
                for edge in edges:
                    passed += value >= edge
                shares[trip, passed - 1] += 1
                known += 1
        for i in range(len(edges)):
            shares[trip, i] = shares[trip, i] / known if known else np.nan
    return shares


@njit(cache=True)
def _known(values: np.ndarray, offsets: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The values that are not NaN, and their offsets."""
    known, bounds, count = np.empty(len(values)), np.zeros(len(offsets), np.int64), 0
    for trip in range(len(offsets) - 1):
        for value in values[offsets[trip] : offsets[trip + 1]]:
            known[count] = value
            count += not np.isnan(value)
        bounds[trip + 1] = count
    return known, bounds


def _quantiles(values: np.ndarray, offsets: np.ndarray, levels: np.ndarray) -> np.ndarray:
    values, bounds = _known(values, offsets)
    counts = np.diff(bounds)
    enough = counts >= MIN_SECONDS
    for first, end in zip(bounds[:-1][enough].tolist(), bounds[1:][enough].tolist(), strict=True):
        values[first:end].sort()  # numpy's vectorised sort beats numba's several times over
    rank = (counts[enough, None] - 1) * levels
    below, above = (bounds[:-1][enough, None] + whole(rank).astype(int) for whole in (np.floor, np.ceil))
    table = np.full((len(counts), len(levels)), np.nan)
    table[enough] = values[below] + (values[above] - values[below]) * (rank % 1)
    return table + 0.0  # no negative zeros
