"""Whole trips through trained trunks. Trips are laid end to end, so that one pass serves many."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numba import njit

from features.trips.ragged import Ragged
from features.trips.series import CHANNELS, speed_mps
from models.scorers.convnet.evidence import Affine, Trained
from models.scorers.convnet.trunk import LAYERS, LEAST_VARIANCE, SIZE, as_signal, as_steps, precision, repeatable

HABITS = 192  # principal components kept of the pooled activations
SPEED_BANDS_MPS = (0.5, 6.0, 13.0)
END_S = 30
BANDS = len(SPEED_BANDS_MPS) + 1
START, END, WHOLE, SQUARES = range(BANDS, BANDS + 4)  # what is averaged, after the bands
FEWEST_POOLED_S = 5

STRIDE_S = 4  # of the last layer. A trip starts on a multiple of it, so that its neighbours do not shift its steps
GAP_S = 8  # the farthest that one layer reaches. Gaps are kept at zero, as the padding of a lone trip would be
# A pass of this length stays in the CPU's cache. Torch compiles kernels for each new length, so all passes have one.
PASS_S = 4096
MARGIN_S = 32  # on each side of a pass: more than all the layers together reach
TRIPS_AT_ONCE = 256  # bounds memory


@dataclass(frozen=True)
class _Tape:
    """Trips end to end, with a margin at each end and a gap after each trip."""

    values: np.ndarray
    trip: np.ndarray  # of each second; -1 between trips
    band: np.ndarray
    at_start: np.ndarray
    at_end: np.ndarray
    trips: int

    @classmethod
    def of(cls, series: Ragged) -> "_Tape":
        slots_s = -(-series.lengths // STRIDE_S) * STRIDE_S + GAP_S
        total_s = -(-slots_s.sum() // PASS_S) * PASS_S + 2 * MARGIN_S
        values, trip = np.zeros((total_s, CHANNELS), np.float32), np.full(total_s, -1)
        at_start, at_end = np.zeros((2, total_s), bool)
        for item, first in enumerate(MARGIN_S + np.cumsum(slots_s) - slots_s):
            rows = slice(first, first + len(series[item]))
            torch.from_numpy(values[rows]).copy_(torch.tensor(series[item]))  # numpy is slow to widen float16
            trip[rows] = item
            at_start[rows][:END_S] = at_end[rows][-END_S:] = True
        return cls(values, trip, np.searchsorted(SPEED_BANDS_MPS, speed_mps(values)), at_start, at_end, len(series))


def embeddings(series: Ragged, trunks: Sequence[Trained]) -> np.ndarray:
    """Shape (trips, trunks, SIZE + HABITS)."""
    result = np.zeros((len(series), len(trunks), SIZE + HABITS), np.float32)
    with repeatable(0) as device:
        for first in range(0, len(series), TRIPS_AT_ONCE):
            rows = np.arange(first, min(first + TRIPS_AT_ONCE, len(series)))
            tape = _Tape.of(series.take(rows))
            for k, trained in enumerate(trunks):
                embedded, habits = _pooled(trained.weights, tape, device)
                result[rows, k] = np.hstack([embedded, standardised(habits, trained) @ trained.components])
    return result


def habits_of(series: Ragged, weights: Sequence[Affine], device: torch.device) -> np.ndarray:
    return _pooled(weights, _Tape.of(series), device)[1]


def standardised(habits: np.ndarray, trained: Trained) -> np.ndarray:
    standard = ((habits - trained.centre) / trained.spread).clip(-3, 3)
    return np.where(np.isnan(standard), 0, standard)


def _pooled(weights: Sequence[Affine], tape: _Tape, device: torch.device) -> tuple[np.ndarray, np.ndarray]:
    """The unit-length embedding, and the root of the mean activations in each speed band and at each end.

    Pooling by band compares like with like, as the features do. A band that the trip never entered is NaN.
    """
    moments, habits = [], []
    for layer, (sums, seconds) in _summed(weights, tape, device).items():
        means = sums / seconds.clip(1)[:, :, None]
        habits.append(np.where(seconds[:, :WHOLE, None] >= FEWEST_POOLED_S, means[:, :WHOLE], np.nan))
        if LAYERS[layer].moments:
            variance = means[:, SQUARES] - means[:, WHOLE] ** 2
            moments += [means[:, WHOLE], np.sqrt(variance.clip(LEAST_VARIANCE))]
    embedded = np.hstack(moments) @ weights[-1].weight.T + weights[-1].bias
    embedded /= np.linalg.norm(embedded, axis=1, keepdims=True).clip(1e-12)
    return embedded, np.sqrt(np.concatenate(habits, axis=2).reshape(tape.trips, -1))


@torch.inference_mode()
def _summed(weights: Sequence[Affine], tape: _Tape, device: torch.device) -> dict[int, tuple[np.ndarray, np.ndarray]]:
    """By layer: the activations summed over time, (trips, averages, channels), and the seconds in each sum."""
    dtype, shape = precision(device), (tape.trips, SQUARES + 1)
    filters = [torch.tensor(part.weight).to(device, dtype, memory_format=torch.channels_last) for part in weights[:-1]]
    biases = [torch.tensor(part.bias).to(device, dtype) for part in weights[:-1]]
    totals = {
        i: (np.zeros((*shape, layer.width), np.float32), np.zeros(shape, np.float32))
        for i, layer in enumerate(LAYERS)
        if layer.habits
    }
    for first in range(MARGIN_S, len(tape.trip) - MARGIN_S, PASS_S):
        window = slice(first - MARGIN_S, first + PASS_S + MARGIN_S)
        signal, step_s = as_signal(torch.from_numpy(tape.values[None, window]).to(device)), 1
        for i, layer in enumerate(LAYERS):
            signal, step_s = layer.convolve(signal, filters[i], biases[i]).relu_(), step_s * layer.stride
            steps, gaps = as_steps(signal)[0], np.flatnonzero(tape.trip[window][::step_s] < 0)
            steps.index_fill_(0, torch.from_numpy(gaps).to(device), 0)
            if layer.habits:
                inner = steps[MARGIN_S // step_s : -MARGIN_S // step_s].float().cpu().numpy()
                _add(inner, first, step_s, tape.trip, tape.band, tape.at_start, tape.at_end, *totals[i])
    for sums, seconds in totals.values():
        sums[:, WHOLE] = sums[:, :BANDS].sum(axis=1)
        seconds[:, WHOLE] = seconds[:, SQUARES] = seconds[:, :BANDS].sum(axis=1)
    return totals


@njit(cache=True)
def _add(
    steps: np.ndarray,
    first: int,
    step_s: int,
    trips: np.ndarray,
    bands: np.ndarray,
    at_start: np.ndarray,
    at_end: np.ndarray,
    sums: np.ndarray,
    seconds: np.ndarray,
) -> None:
    weight = np.float32(step_s)
    for step in range(len(steps)):
        second = first + step * step_s
        trip = trips[second]
        if trip < 0:
            continue
        for average, counts in ((bands[second], True), (START, at_start[second]), (END, at_end[second])):
            if counts:
                seconds[trip, average] += weight
                for channel in range(steps.shape[1]):
                    sums[trip, average, channel] += weight * steps[step, channel]
        for channel in range(steps.shape[1]):
            sums[trip, SQUARES, channel] += weight * steps[step, channel] * steps[step, channel]
