"""The trunk: convolutions over a trip's seconds, pooled into a fixed number of values however long the trip."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import torch
from torch import nn

from features.trips.series import CHANNELS
from models.scorers.convnet.evidence import Affine


@dataclass(frozen=True)
class Layer:
    width: int
    size: int = 3
    stride: int = 1
    dilation: int = 1
    habits: bool = False  # whether its activations are pooled by speed band
    moments: bool = False  # whether their mean and spread feed the embedding, too

    def convolve(self, signal: torch.Tensor, weight: torch.Tensor, bias: torch.Tensor | None = None) -> torch.Tensor:
        """Two-dimensional with a height of one, because only that has fast channels-last kernels on a CPU."""
        padding = self.dilation * (self.size // 2)
        return nn.functional.conv2d(signal, weight, bias, (1, self.stride), (0, padding), (1, self.dilation))


LAYERS = (
    Layer(48, size=5, habits=True),
    Layer(48, stride=2, habits=True, moments=True),
    Layer(64),
    Layer(96, stride=2),
    Layer(96, dilation=2, habits=True, moments=True),
)
SIZE = 128  # of the learned embedding
LEAST_VARIANCE = 1e-4


class Trunk(nn.Module):
    """As it is trained, on crops of one length. `embedding` runs its folded weights over whole trips."""

    def __init__(self) -> None:
        super().__init__()
        self.filters = nn.ParameterList()  # each a matrix, as the optimiser needs them
        for inputs, layer in zip((CHANNELS, *(layer.width for layer in LAYERS)), LAYERS, strict=False):
            self.filters.append(nn.Linear(layer.size * inputs, layer.width).weight)
        self.norms = nn.ModuleList(nn.BatchNorm2d(layer.width) for layer in LAYERS)
        moments = sum(2 * layer.width for layer in LAYERS if layer.moments)
        self.before, self.head, self.after = nn.BatchNorm1d(moments), nn.Linear(moments, SIZE), nn.BatchNorm1d(SIZE)

    def kernels(self) -> Iterator[torch.Tensor]:
        for layer, weight in zip(LAYERS, self.filters, strict=True):
            yield weight.view(layer.width, 1, layer.size, -1).permute(0, 3, 1, 2)

    def forward(self, series: torch.Tensor) -> torch.Tensor:
        """(crops, seconds, CHANNELS) to (crops, SIZE)."""
        signal, moments = as_signal(series), []
        for layer, weight, norm in zip(LAYERS, self.kernels(), self.norms, strict=True):
            signal = norm(layer.convolve(signal, weight.to(signal.dtype))).relu_()
            if layer.moments:
                mean, mean_square = _Moments.apply(signal)
                moments += [mean, (mean_square - mean * mean).clamp_min(LEAST_VARIANCE).sqrt()]
        return self.after(self.head(self.before(torch.cat(moments, 1))))

    @torch.no_grad()
    def folded(self) -> list[Affine]:
        """Each layer and then the head, with the batch normalisations worked into their weights."""
        parts = []
        for weight, norm in zip(self.kernels(), self.norms, strict=True):
            gain, shift = _gain_and_shift(norm)
            parts.append((weight * gain[:, None, None, None], shift))
        (gain_in, shift_in), (gain, shift) = _gain_and_shift(self.before), _gain_and_shift(self.after)
        parts.append((gain[:, None] * self.head.weight * gain_in, gain * self.head(shift_in) + shift))
        return [Affine(weight.contiguous().cpu().numpy(), bias.cpu().numpy()) for weight, bias in parts]


def _gain_and_shift(norm: Any) -> tuple[torch.Tensor, torch.Tensor]:
    gain = norm.weight / (norm.running_var + norm.eps).sqrt()
    return gain, norm.bias - gain * norm.running_mean


class _Moments(torch.autograd.Function):
    """Mean and mean square over time. Autograd's own gradient loses the channels-last layout, which slows all below."""

    @staticmethod
    def forward(context: Any, signal: torch.Tensor) -> tuple[torch.Tensor, torch.Tensor]:
        context.save_for_backward(signal)
        steps = as_steps(signal).float()
        return steps.mean(1), steps.square().mean(1)

    @staticmethod
    def backward(context: Any, *gradients: torch.Tensor) -> torch.Tensor:
        steps = as_steps(context.saved_tensors[0])
        of_mean, of_square = ((gradient[:, None] / steps.shape[1]).to(steps.dtype) for gradient in gradients)
        return as_signal(torch.addcmul(of_mean, 2 * of_square, steps))


def as_signal(steps: torch.Tensor) -> torch.Tensor:
    """(items, steps, channels) as convolutions take it, and in the precision that they run in."""
    return steps.to(precision(steps.device))[:, None].permute(0, 3, 1, 2)


def as_steps(signal: torch.Tensor) -> torch.Tensor:
    return signal.permute(0, 2, 3, 1)[:, 0]


def precision(device: torch.device) -> torch.dtype:
    """bfloat16 is the faster where the CPU has instructions for it, and far slower where it has not."""
    native = device.type == "cpu" and torch.cpu.get_capabilities().get("avx512_bf16", False)
    return torch.bfloat16 if native and torch.backends.mkldnn.is_available() else torch.float32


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
