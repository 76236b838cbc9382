"""Fitting a `Net` to any loss."""

from collections.abc import Callable, Sequence

import numpy as np
import torch

from models.people.reference import Net

Loss = Callable[..., torch.Tensor]


def fit_net(
    inputs: np.ndarray,
    targets: Sequence[np.ndarray],
    loss: Loss,
    *,
    outputs: int,
    hidden: int,
    steps: int,
    batch: int = 256,
    decay: float = 1e-4,
    noise: float = 0.0,
    seed: int = 0,
) -> Net:
    """Minimise `loss(outputs, *targets)` over batches along the first axis. A row of NaN is padding.

    `noise`, in standard deviations, blurs the hidden layer's inputs so that it cannot learn the vehicles by heart.
    """
    rows = inputs.reshape(-1, inputs.shape[-1])
    rows = rows[~np.isnan(rows[:, 0])][:: len(rows) // 200_000 + 1]
    low, high = np.quantile(rows, [0.0005, 0.9995], axis=0).astype(np.float32)
    mean, scale = rows.mean(axis=0), rows.std(axis=0) + np.float32(0.05)
    tensors = [torch.as_tensor(a) for a in (np.nan_to_num((inputs.clip(low, high) - mean) / scale), *targets)]

    torch.manual_seed(seed)
    torch.set_flush_denormal(True)  # padding makes vanishing numbers, which are slow
    direct, first, second = (
        torch.nn.Linear(*size) for size in ((len(mean), outputs), (len(mean), hidden), (hidden, outputs))
    )
    layers = torch.nn.ModuleList([direct, first, second])
    optimiser = torch.optim.Adam(layers.parameters(), fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.02, total_steps=steps, pct_start=0.1)
    for _ in range(steps):
        chosen = torch.randint(len(inputs), (batch,))
        x, *wanted = (tensor[chosen] for tensor in tensors)
        blurred = x + noise * torch.randn(batch, *[1] * (x.ndim - 2), len(mean))
        penalty = sum(layer.weight.square().sum() for layer in (direct, first, second))
        optimiser.zero_grad()
        (loss(direct(x) + second(first(blurred).tanh()), *wanted) + decay * penalty).backward()
        optimiser.step()
        schedule.step()

    (to_out, out_bias), (to_hidden, hidden_bias), (from_hidden, bias) = (
        (layer.weight.detach().numpy().T, layer.bias.detach().numpy()) for layer in (direct, first, second)
    )
    to_out, to_hidden = to_out / scale[:, None], to_hidden / scale[:, None]
    return Net(
        low,
        high,
        to_out,
        to_hidden,
        hidden_bias - mean @ to_hidden,
        from_hidden.copy(),
        bias + out_bias - mean @ to_out,
    )


def mean_net(nets: Sequence[Net]) -> Net:
    return Net(
        np.mean([net.low for net in nets], axis=0),
        np.mean([net.high for net in nets], axis=0),
        np.mean([net.direct for net in nets], axis=0),
        np.hstack([net.to_hidden for net in nets]),
        np.hstack([net.hidden_bias for net in nets]),
        np.vstack([net.from_hidden for net in nets]) / len(nets),
        np.mean([net.bias for net in nets], axis=0),
    )


def log_loss(log_odds: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
    return torch.nn.functional.softplus(log_odds) - truth * log_odds


def quantile_loss(levels: np.ndarray) -> Loss:
    """Each level is weighted so that the far ones are fitted as closely as the middle."""
    level = torch.as_tensor(levels, dtype=torch.float32)

    def loss(quantiles: torch.Tensor, truth: torch.Tensor) -> torch.Tensor:
        error = truth[:, None] - quantiles
        return (torch.maximum(level * error, (level - 1) * error) / (level * (1 - level)).sqrt()).mean()

    return loss
