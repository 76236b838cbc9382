"""Gao and Wüthrich's network (their Listing 2), trained with Keras's defaults. Needs torch."""

from collections import OrderedDict
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import pairwise

import numpy as np
import torch
from torch import nn

from features.paper.urban import CAP_KMH, CAP_MPS2, CAP_RAD, CHANNELS

Weights = dict[str, np.ndarray]  # by torch's names

FILTERS, KERNEL, POOL, DROPOUT = (12, 10, 8), 5, 3, 0.3
EPOCHS, VALIDATION_SHARE = 300, 0.1
RATE, DECAY, EPSILON = 0.001, 0.9, 1e-7  # Keras's RMSprop; torch's defaults are 0.01, 0.99 and 1e-8
SHORTEST_S = (KERNEL * POOL + KERNEL - 1) * POOL + KERNEL - 1  # leaves the last convolution one position
CURVES = ("training_loss", "validation_loss", "training_accuracy", "validation_accuracy")


def network(drivers: int) -> nn.Sequential:
    """Maps (trips, channels, 1, seconds) to logits, with Glorot-uniform weights and zero biases.

    Two choices change no value and save most of the time: a series is an image one pixel high, for which torch has
    faster kernels; and tanh, being increasing, is taken after the pooling, on a third of the values or fewer.
    """
    layers: OrderedDict[str, nn.Module] = OrderedDict()
    for i, (inputs, filters) in enumerate(pairwise((len(CHANNELS), *FILTERS)), 1):
        layers[f"conv{i}"] = nn.Conv2d(inputs, filters, (1, KERNEL))
        layers[f"pool{i}"] = nn.MaxPool2d((1, POOL)) if i < len(FILTERS) else _GlobalMax()
        layers[f"tanh{i}"] = nn.Tanh()
    layers |= {"dropout": nn.Dropout(DROPOUT), "dense": nn.Linear(FILTERS[-1], drivers)}
    for layer in layers.values():
        if isinstance(layer, nn.Conv2d | nn.Linear):
            nn.init.xavier_uniform_(layer.weight)
            nn.init.zeros_(layer.get_parameter("bias"))
    return nn.Sequential(layers)


def optimiser(net: nn.Module) -> torch.optim.RMSprop:
    return torch.optim.RMSprop(net.parameters(), lr=RATE, alpha=DECAY, eps=EPSILON)


def scaled(series: np.ndarray) -> np.ndarray:
    """Windows, shape (trips, seconds, channels), with each channel's range mapped to [-1, 1]."""
    return series / [CAP_KMH / 2, CAP_MPS2, np.sin(CAP_RAD) / 2] - [1, 0, 1]


def train(series: np.ndarray, driver: np.ndarray, seed: int) -> tuple[Weights, np.ndarray]:
    """The last epoch's weights, and the learning curves, shape (EPOCHS, CURVES). Drivers are numbered from 0.

    An epoch is one step on the whole batch. As in Keras, the last tenth of the rows only validates: shuffle first.
    """
    device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
    cut = int(len(series) * (1 - VALIDATION_SHARE))
    x, y = _images(series).to(device), torch.as_tensor(driver, dtype=torch.long, device=device)
    curves = np.zeros((EPOCHS, len(CURVES)))
    with _repeatable(device, seed):
        net = network(int(driver.max()) + 1).to(device)
        rmsprop = optimiser(net)
        for row in curves:
            rmsprop.zero_grad()
            loss, accuracy = _measure(net.train(), x[:cut], y[:cut])
            loss.backward()
            rmsprop.step()
            with torch.no_grad():
                validation_loss, validation_accuracy = _measure(net.eval(), x[cut:], y[cut:])
            row[:] = loss.item(), validation_loss.item(), accuracy, validation_accuracy
    return {name: weights.cpu().numpy() for name, weights in net.state_dict().items()}, curves


def probabilities(weights: Weights, series: np.ndarray) -> np.ndarray:
    """Shape (trips, drivers). On the CPU: this is too little work to be worth a GPU's start in every worker."""
    with _repeatable(torch.device("cpu"), 0), torch.no_grad():
        net = network(len(weights["dense.bias"])).eval()
        net.load_state_dict({name: torch.tensor(values) for name, values in weights.items()})
        return net(_images(series)).softmax(dim=1).numpy()


class _GlobalMax(nn.Module):
    def forward(self, x: torch.Tensor) -> torch.Tensor:
        return x.flatten(2).max(dim=2).values


def _images(series: np.ndarray) -> torch.Tensor:
    return torch.tensor(scaled(series), dtype=torch.float32)[:, None].permute(0, 3, 1, 2)


def _measure(net: nn.Module, x: torch.Tensor, y: torch.Tensor) -> tuple[torch.Tensor, float]:
    logits = net(x)
    return nn.functional.cross_entropy(logits, y), int((logits.argmax(dim=1) == y).sum()) / len(y)


@contextmanager
def _repeatable(device: torch.device, seed: int) -> Iterator[None]:
    """One thread and one seed, leaving the caller's torch as it was."""
    threads, gpus = torch.get_num_threads(), [device] * (device.type == "cuda")
    with torch.random.fork_rng(gpus), torch.backends.cudnn.flags(enabled=True, deterministic=True, allow_tf32=False):
        torch.set_num_threads(1)
        torch.default_generator.manual_seed(seed)
        if gpus:
            torch.cuda.manual_seed(seed)
        try:
            yield
        finally:
            torch.set_num_threads(threads)
