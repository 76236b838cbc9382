"""Sums and order statistics of each trip's seconds, state by state, in one pass over many trips."""

from dataclasses import dataclass

import numpy as np
from numba import njit

MIN_SECONDS = 3  # a quantile of fewer is left blank


def total(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Each trip's sum, passing over NaN."""
    if values.dtype == bool:
        return np.diff(np.searchsorted(np.flatnonzero(values), offsets)).astype(float)
    return sums_by_state(values, offsets, np.ones(len(values), np.uint8), 1)[1, :, 0]


def highest(values: np.ndarray, offsets: np.ndarray) -> np.ndarray:
    """Each trip's greatest value, passing over NaN."""
    found, filled = np.full(len(offsets) - 1, np.nan), np.diff(offsets) > 0
    found[filled] = np.fmax.reduceat(values, offsets[:-1][filled])
    return np.where(total(~np.isnan(values), offsets) >= MIN_SECONDS, found + 0.0, np.nan)


def ratio(top: np.ndarray, bottom: np.ndarray) -> np.ndarray:
    return top / np.where(bottom > 0, bottom, np.nan)


@njit(cache=True)
def sums_by_state(values: np.ndarray, offsets: np.ndarray, numbers: np.ndarray, states: int) -> np.ndarray:
    """Shape (3, trips, states): the count of known values, their sum and their sum of squares."""
    sums = np.zeros((3, len(offsets) - 1, states))
    for trip in range(len(offsets) - 1):
        i, end = offsets[trip], offsets[trip + 1]
        while i < end:  # states come in runs, whose sums can stay in registers
            number, count, running, squares = numbers[i], 0, 0.0, 0.0
            while i < end and numbers[i] == number:
                value = 0.0 if np.isnan(values[i]) else values[i]
                count += not np.isnan(values[i])
                running += value
                squares += value * value
                i += 1
            if number:
                sums[0, trip, number - 1] += count
                sums[1, trip, number - 1] += running
                sums[2, trip, number - 1] += squares
    return sums


@njit(cache=True, fastmath={"reassoc"})
def sums_of_products(a: np.ndarray, b: np.ndarray, offsets: np.ndarray, lag: int) -> np.ndarray:
    """Shape (6, trips): sums of 1, a, b, a², b² and ab, over the seconds where `a`, and `b` `lag` before, are known."""
    sums = np.zeros((6, len(offsets) - 1))
    for trip in range(len(offsets) - 1):
        now, before = a[offsets[trip] : offsets[trip + 1]][lag:], b[offsets[trip] : offsets[trip + 1]]
        count = sum_a = sum_b = sum_aa = sum_bb = sum_ab = 0.0
        for i in range(len(now)):
            known = not np.isnan(now[i] + before[i])
            x, y = now[i] if known else 0.0, before[i] if known else 0.0
            count += 1.0 if known else 0.0
            sum_a += x
            sum_b += y
            sum_aa += x * x
            sum_bb += y * y
            sum_ab += x * y
        for i, found in enumerate((count, sum_a, sum_b, sum_aa, sum_bb, sum_ab)):
            sums[i, trip] = found
    return sums


@dataclass(frozen=True)
class Sorted:
    """Known values as float32, in order of trip, state and size."""

    values: np.ndarray
    bounds: np.ndarray  # (trips, states + 1): where each state's values begin and end

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        """Shape (trips, states, levels)."""
        return _quantiles(self.values, self.bounds, levels)

    def shares(self, edges: np.ndarray) -> np.ndarray:
        """Shape (trips, states, edges): of the values from the first edge up, the share from each edge to the next."""
        reached = _count_reaching(self.values, self.bounds, edges.astype(np.float32))
        return ratio(reached[..., :-1] - reached[..., 1:], reached[..., :1])


def sort_by_state(values: np.ndarray, offsets: np.ndarray, numbers: np.ndarray, states: int) -> Sorted:
    dealt, bounds = _deal(values, offsets, numbers, states)
    firsts, ends = bounds[:, :-1].ravel(), bounds[:, 1:].ravel()
    several = ends - firsts > 1
    for first, end in zip(firsts[several].tolist(), ends[several].tolist(), strict=True):
        dealt[first:end].sort()  # numpy's vectorised sort beats numba's several times over
    return Sorted(dealt, bounds)


@njit(cache=True)
def _deal(values: np.ndarray, offsets: np.ndarray, numbers: np.ndarray, states: int) -> tuple[np.ndarray, np.ndarray]:
    """`Sorted`'s parts, but with each state's values still in order of time."""
    dealt, bounds = np.empty(len(values) + 1, np.float32), np.zeros((len(offsets) - 1, states + 1), np.int64)
    count = 0
    for trip in range(len(bounds)):
        for state in range(states):
            bounds[trip, state] = count
            for i in range(offsets[trip], offsets[trip + 1]):
                dealt[count] = values[i]
                count += (numbers[i] == state + 1) & (not np.isnan(values[i]))
        bounds[trip, states] = count
    return dealt, bounds


@njit(cache=True)
def _quantiles(values: np.ndarray, bounds: np.ndarray, levels: np.ndarray) -> np.ndarray:
    table = np.full((len(bounds), bounds.shape[1] - 1, len(levels)), np.nan)
    for trip in range(len(table)):
        for state in range(table.shape[1]):
            first, last = bounds[trip, state], bounds[trip, state + 1] - 1
            for i in range(len(levels) if last - first + 1 >= MIN_SECONDS else 0):
                rank = (last - first) * levels[i]
                below, above = values[first + int(rank)], values[min(first + int(rank) + 1, last)]
                table[trip, state, i] = below + (np.float64(above) - below) * (rank - int(rank)) + 0.0  # never -0
    return table


@njit(cache=True)
def _count_reaching(values: np.ndarray, bounds: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """How many values are at least each edge, and then a zero."""
    counts = np.zeros((len(bounds), bounds.shape[1] - 1, len(edges) + 1))
    for trip in range(len(counts)):
        for state in range(counts.shape[1]):
            at, end = bounds[trip, state], bounds[trip, state + 1]
            for i in range(len(edges)):
                while at < end and values[at] < edges[i]:
                    at += 1
                counts[trip, state, i] = end - at
    return counts
