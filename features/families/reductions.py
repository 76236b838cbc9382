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


@njit(cache=True, fastmath={"reassoc"})
def sums_by_state(values: np.ndarray, offsets: np.ndarray, numbers: np.ndarray, states: int) -> np.ndarray:
    """Shape (3, trips, states): the count of known values, their sum and their sum of squares."""
    sums = np.zeros((3, len(offsets) - 1, states))
    for trip in range(len(offsets) - 1):
        own, own_numbers = values[offsets[trip] : offsets[trip + 1]], numbers[offsets[trip] : offsets[trip + 1]]
        for state in range(states):  # a vectorised pass for each state beats one pass that branches
            count = running = squares = 0.0
            for i in range(len(own)):
                counts = (own_numbers[i] == state + 1) & (own[i] == own[i])
                value = own[i] if counts else 0.0
                count += 1.0 if counts else 0.0
                running += value
                squares += value * value
            sums[0, trip, state], sums[1, trip, state], sums[2, trip, state] = count, running, squares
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
    """Each trip's known values in each state, as float32, in order of size."""

    values: np.ndarray
    firsts: np.ndarray  # (trips, states): where they begin
    ends: np.ndarray

    def quantiles(self, levels: np.ndarray) -> np.ndarray:
        """Shape (trips, states, levels)."""
        return _quantiles(self.values, self.firsts, self.ends, levels)

    def shares(self, edges: np.ndarray) -> np.ndarray:
        """Shape (trips, states, edges): of the values from the first edge up, the share from each edge to the next."""
        reached = _count_reaching(self.values, self.firsts, self.ends, edges.astype(np.float32))
        return ratio(reached[..., :-1] - reached[..., 1:], reached[..., :1])


def sort_by_state(values: np.ndarray, offsets: np.ndarray, numbers: np.ndarray, states: int) -> Sorted:
    dealt, firsts, ends = _deal(values, offsets, numbers, states)
    several = ends - firsts >= 2
    for first, end in zip(firsts[several].tolist(), ends[several].tolist(), strict=True):
        dealt[first:end].sort()  # numpy's vectorised sort beats numba's several times over
    return Sorted(dealt, firsts, ends)


@njit(cache=True)
def _deal(
    values: np.ndarray, offsets: np.ndarray, numbers: np.ndarray, states: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """`Sorted`'s parts, but with the values still in order of time. Each state has room for them all."""
    room = len(values) + 1
    dealt, cursor = np.empty(room * (states + 1), np.float32), np.empty(states + 1, np.uint64)
    firsts, ends = np.empty((len(offsets) - 1, states), np.int64), np.empty((len(offsets) - 1, states), np.int64)
    for number in range(states + 1):
        cursor[number] = number * room
    for trip in range(len(firsts)):
        own, own_numbers = values[offsets[trip] : offsets[trip + 1]], numbers[offsets[trip] : offsets[trip + 1]]
        cursor[0] = 0  # seconds of no state are written here, and forgotten
        for state in range(states):
            firsts[trip, state] = cursor[state + 1]
        for i in range(len(own)):
            dealt[cursor[own_numbers[i]]] = own[i]
            cursor[own_numbers[i]] += np.uint64(own[i] == own[i])
        for state in range(states):
            ends[trip, state] = cursor[state + 1]
    return dealt, firsts, ends


@njit(cache=True)
def _quantiles(values: np.ndarray, firsts: np.ndarray, ends: np.ndarray, levels: np.ndarray) -> np.ndarray:
    table = np.empty((len(firsts), firsts.shape[1], len(levels)))
    for trip in range(len(table)):
        for state in range(table.shape[1]):
            first, last = firsts[trip, state], ends[trip, state] - 1
            for i in range(len(levels)):
                table[trip, state, i] = np.nan
                if last - first + 1 >= MIN_SECONDS:
                    rank = (last - first) * levels[i]
                    below, above = values[first + int(rank)], values[min(first + int(rank) + 1, last)]
                    table[trip, state, i] = below + (np.float64(above) - below) * (rank - int(rank)) + 0.0  # never -0
    return table


@njit(cache=True)
def _count_reaching(values: np.ndarray, firsts: np.ndarray, ends: np.ndarray, edges: np.ndarray) -> np.ndarray:
    """How many values are at least each edge, and then a zero."""
    counts = np.zeros((len(firsts), firsts.shape[1], len(edges) + 1))
    for trip in range(len(counts)):
        for state in range(counts.shape[1]):
            at, end = firsts[trip, state], ends[trip, state]
            for i in range(len(edges)):
                while at < end and values[at] < edges[i]:
                    at += 1
                counts[trip, state, i] = end - at
    return counts
