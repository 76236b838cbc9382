"""The few ways in which a signal becomes columns. Each gives a column's name, meaning and values together."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise

import numpy as np

from features.families.reductions import Sorted, ratio, sort_by_state, sums_by_state, sums_of_products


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
class States:
    """Seconds dealt into states that do not overlap, such as bands of speed."""

    numbers: np.ndarray  # uint8, each second's state counted from 1; 0 for none
    labels: Sequence[tuple[str, str]]  # each state as it stands in a name, and in words

    @classmethod
    def of(cls, *states: tuple[str, str, np.ndarray]) -> "States":
        """From each state's name, words and mask."""
        numbers = sum(mask.view(np.uint8) * np.uint8(i) for i, (_, _, mask) in enumerate(states, 1))
        return cls(np.asarray(numbers), [(name, words) for name, words, _ in states])

    @classmethod
    def speed_bands(cls, speed_mps: np.ndarray, edges_mps: Sequence[float]) -> "States":
        passed = sum((speed_mps >= edge).view(np.uint8) for edge in edges_mps[:-1])
        labels = [(f"at_{low}_to_{high}", f"at {low} to {high} m/s") for low, high in pairwise(edges_mps)]
        return cls(passed * (speed_mps < edges_mps[-1]), labels)


@dataclass(frozen=True)
class Series:
    """A named signal of many trips end to end. NaN seconds count for nothing.

    With `states`, every summary gives its columns once for each state.
    """

    name: str
    words: str
    unit: str
    values: np.ndarray
    offsets: np.ndarray
    states: States | None = None

    def derived(self, name: str, words: str, values: np.ndarray) -> "Series":
        """Other values in the same unit. `words` has a place for this series' own."""
        return replace(self, name=f"{self.name}_{name}", words=words.format(self.words), values=values)

    def within(self, states: States) -> "Series":
        return replace(self, states=states)

    def where(self, keep: np.ndarray, name: str = "", words: str = "") -> "Series":
        """Only these seconds, of those kept so far."""
        if self.states is None:
            return self.within(States(keep.view(np.uint8), [(name, words)]))
        return self.within(States(self.states.numbers * keep, self.states.labels))

    def means(self) -> Iterator[Column]:
        counts, sums, _ = self._sums
        return self._columns("mean", "mean", ratio(sums, counts), self.unit)

    def deviations(self) -> Iterator[Column]:
        counts, sums, squares = self._sums
        variance = ratio(squares, counts) - ratio(sums, counts) ** 2
        return self._columns("sd", "standard deviation of", np.sqrt(np.maximum(variance, 0)), self.unit)

    def quantiles(self, *percents: int) -> Iterator[Column]:
        table = self._sorted.quantiles(np.array(percents) / 100)
        for state, (name, words) in enumerate(self._labels):
            for i, percent in enumerate(percents):
                prefix, kind = (
                    ("median", "median") if percent == 50 else (f"p{percent}", f"{_ordinal(percent)} percentile of")
                )
                yield column(f"{prefix}_{name}", self.unit, f"{kind} {words}", table[:, state, i])

    def profile(self, edges: Sequence[float] | np.ndarray) -> Iterator[Column]:
        """The share of the known seconds between each edge and the next; the last bin is open."""
        bounds = np.round(np.asarray(edges, float), 3)
        table = self._sorted.shares(bounds)
        spans = [f"{low:g} to {high:g}" for low, high in pairwise(bounds.tolist())] + [f"{bounds[-1]:g} or more"]
        for state, (name, words) in enumerate(self._labels):
            for i, (low, span) in enumerate(zip(bounds.tolist(), spans, strict=True)):
                meaning = f"share of {words} at {span} {UNITS[self.unit]}"
                yield Column(f"share_{name}_from_{low:g}_{self.unit}", meaning, "", table[:, state, i])

    def evenness(self) -> Iterator[Column]:
        """The squared mean over the mean square: 1 for a constant, and near 0 for rare bursts."""
        counts, sums, squares = self._sums
        return self._columns("evenness", "evenness of", ratio(sums**2, counts * squares), "")

    def share(self, holds: np.ndarray, name: str, words: str) -> Iterator[Column]:
        """The share of the known seconds in which this holds. `words` has a place for the series' own."""
        shares = ratio(self.where(holds)._sums[0], self._sums[0])
        for (label, meaning), values in zip(self._labels, shares.T, strict=True):
            yield column(f"share_{name}_{label}", "", words.format(meaning), values)

    def persistence(self, *lags_s: int) -> Iterator[Column]:
        """Autocorrelation about zero, which suits a signal that swings both ways."""
        for number, (name, words) in enumerate(self._labels, 1):
            values = np.where(self._numbers == number, self.values, np.nan)
            for lag_s in lags_s:
                *_, squares, earlier_squares, products = sums_of_products(values, values, self.offsets, lag_s)
                agreement = ratio(products, (squares + earlier_squares) / 2)
                meaning = f"autocorrelation of {words} at {lag_s} s"
                yield column(f"{name}_autocorrelation_{lag_s}", "", meaning, agreement)

    @property
    def _labels(self) -> list[tuple[str, str]]:
        labels = self.states.labels if self.states else [("", "")]
        return [(f"{self.name}_{name}".rstrip("_"), f"{self.words} {words}".rstrip()) for name, words in labels]

    @property
    def _numbers(self) -> np.ndarray:
        return self.states.numbers if self.states else np.ones(len(self.values), np.uint8)

    @cached_property
    def _sums(self) -> np.ndarray:
        return sums_by_state(self.values, self.offsets, self._numbers, len(self._labels))

    @cached_property
    def _sorted(self) -> Sorted:
        return sort_by_state(self.values, self.offsets, self._numbers, len(self._labels))

    def _columns(self, prefix: str, kind: str, table: np.ndarray, unit: str) -> Iterator[Column]:
        for (name, words), values in zip(self._labels, table.T, strict=True):
            yield column(f"{prefix}_{name}", unit, f"{kind} {words}", values)


def _ordinal(number: int) -> str:
    ending = {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th") if number // 10 != 1 else "th"
    return f"{number}{ending}"
