"""The trunk: convolutions over a trip's seconds, pooled into a fixed number of values however long the trip."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import numpy as np
import torch
from torch import nn

from features.trips.driving import driving_signals
from features.trips.ragged import Ragged
from features.trips.series import CHANNELS, channels, speed_mps
from features.trips.tripset import TripSet
from models.scorers.convnet.evidence import TRUNKS, Trained, unseen_by

WIDTH = 48
SIZE = 128  # of the learned embedding
HABITS = 192  # principal components kept of the pooled activations
SPEED_BANDS_MPS = (0.5, 6.0, 13.0)
END_S = 30


class Trunk(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.stages = nn.ModuleList(
            [
                _layer(CHANNELS, WIDTH, size=5),
                _layer(WIDTH, WIDTH, stride=2),
                nn.Sequential(
                    _layer(WIDTH, 64), _layer(64, 2 * WIDTH, stride=2), _layer(2 * WIDTH, 2 * WIDTH, dilation=2)
                ),
            ]
        )
        self.head = nn.Sequential(nn.BatchNorm1d(6 * WIDTH), nn.Linear(6 * WIDTH, SIZE), nn.BatchNorm1d(SIZE))
        self.to(memory_format=torch.channels_last)  # type: ignore[call-overload]

    def forward(self, series: torch.Tensor) -> tuple[torch.Tensor, list[torch.Tensor]]:
        """(trips, seconds, CHANNELS) to embeddings, and each stage's activations as (trips, steps, channels)."""
        signal, stages, pooled = series.transpose(1, 2)[:, :, None], [], []
        for stage in self.stages:
            signal = stage(signal)
            stages.append(signal[:, :, 0].transpose(1, 2))
        for steps in stages[1:]:
            mean = steps.mean(1)
            pooled += [mean, ((steps * steps).mean(1) - mean * mean).clamp_min(1e-4).sqrt()]
        return self.head(torch.cat(pooled, 1)), stages


def _layer(inputs: int, outputs: int, size: int = 3, stride: int = 1, dilation: int = 1) -> nn.Module:
    # Two-dimensional with a height of one, because only those have fast channels-last kernels on a CPU.
    convolution = nn.Conv2d(
        inputs, outputs, (1, size), (1, stride), (0, dilation * (size // 2)), (1, dilation), bias=False
    )
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), nn.ReLU(inplace=True))


def pooled(trunk: Trunk, series: Ragged, device: torch.device) -> tuple[np.ndarray, np.ndarray]:
    """For whole trips: the unit-length embedding, and mean activations in each speed band and at each end.

    Pooling by band compares like with like, as the features do. A band that the trip never entered is NaN.
    """
    embedded, habits = np.zeros((len(series), SIZE), "f4"), np.full((len(series), 6, 4 * WIDTH), np.nan, "f4")
    with torch.inference_mode():
        for trip in np.flatnonzero(series.lengths):
            values = series[trip].astype(np.float32)
            embedding, stages = trunk(torch.from_numpy(values[None]).to(device))
            embedded[trip] = nn.functional.normalize(embedding)[0].cpu().numpy()
            band, second = np.searchsorted(SPEED_BANDS_MPS, speed_mps(values)), np.arange(len(values))
            masks = np.r_[band == np.arange(4)[:, None], [second < END_S, second > len(values) - END_S]].astype("f4")
            means = []
            for steps, stride in zip(stages, (1, 2, 4), strict=True):
                count = masks[:, ::stride].sum(axis=1, keepdims=True)
                means.append(masks[:, ::stride] @ steps[0].cpu().numpy() / np.where(count * stride > 4, count, np.nan))
            habits[trip] = np.hstack(means)
    return embedded, np.sqrt(habits.reshape(len(series), 24 * WIDTH))


def projected(habits: np.ndarray, trained: Trained) -> np.ndarray:
    return np.nan_to_num((habits - trained.centre) / trained.spread).clip(-3, 3) @ trained.components


def embeddings(trips: TripSet, trunks: Sequence[Trained], *, new: bool = False) -> np.ndarray:
    """Shape (trips, TRUNKS, SIZE + HABITS). `new` trips are only scored, so each needs just its own trunk."""
    series, result = channels(driving_signals(trips)), np.zeros((len(trips), TRUNKS, SIZE + HABITS), np.float32)
    with repeatable(0) as device:
        for k, trained in enumerate(trunks):
            trunk = Trunk()
            trunk.load_state_dict({name: torch.tensor(trained.weights[name]) for name in trunk.state_dict()})
            rows = np.flatnonzero(unseen_by(trips.key) == k) if new else np.arange(len(trips))
            embedded, habits = pooled(trunk.to(device).eval(), series.take(rows), device)
            result[rows, k] = np.hstack([embedded, projected(habits, trained)])
    return result


@contextmanager
def repeatable(seed: int) -> Iterator[torch.device]:
    """One thread, deterministic kernels and a seed, all put back afterwards. Yields the GPU where there is one."""
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with torch.random.fork_rng(devices=[]), torch.backends.cudnn.flags(enabled=True, deterministic=True):
            torch.manual_seed(seed)
            yield torch.device("cuda" if torch.cuda.is_available() else "cpu")
    finally:
        torch.set_num_threads(threads)
