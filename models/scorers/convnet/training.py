"""Training a trunk on pairs of crops, one from each half of a trip.

With many drivers it learns to name them, by the margin softmax of speaker verification. With few, that alone would
teach it too little, so it also learns without labels: to pair the halves, and to tell the whole trip's features.
"""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np
import torch
from torch import nn
from torch.nn.functional import cross_entropy, mse_loss, normalize, one_hot
from torch.optim.lr_scheduler import OneCycleLR

from features.trips.ragged import Ragged
from features.trips.series import SIDED_CHANNELS
from models.scorers.convnet.embedding import HABITS, habits_of, standardised
from models.scorers.convnet.evidence import Affine, Trained
from models.scorers.convnet.trunk import SIZE, Trunk, repeatable

BATCH = 64  # trips
EPOCHS, MOST_STEPS = 40, 1750  # of short crops; fewer of long ones
ENOUGH_DRIVERS = 40  # from here, labels alone train the trunk
# Short crops keep a trunk from learning trips by heart; but without labels, a crop must be long to tell anything.
LABELLED_CROP_S, UNLABELLED_CROP_S = 64, 160
LEARNING_RATE, WEIGHT_DECAY = 0.008, 0.2
MARGIN, SCALE = 0.2, 16.0
WRONG_LABELS = 0.01  # caps the pull of a foreign trip
PAIRING_TEMPERATURE = 0.1
FEATURE_WEIGHT, LEAST_LABEL_WEIGHT = 6.0, 0.3
PROJECTION_TRIPS = 2000
HABITS_WEIGHT = 0.6


def train(
    series: Ragged, style: np.ndarray, driver: np.ndarray, seed: int, progress: Callable[[range], Iterable[int]]
) -> Trained:
    """`driver` numbers each trip's folder from 0, and is -1 for the background."""
    rng, drivers = np.random.default_rng(seed), max(driver.max() + 1, 1)
    unlabelled = max(1 - drivers / ENOUGH_DRIVERS, 0)
    crop_s = round(np.interp(unlabelled, (0, 1), (LABELLED_CROP_S, UNLABELLED_CROP_S)))
    batch = min(BATCH, len(series))
    steps = min(EPOCHS * len(series) // batch, MOST_STEPS * LABELLED_CROP_S // crop_s)
    chance = np.sqrt(series.lengths) / np.sqrt(series.lengths).sum()
    with repeatable(seed) as device:
        targets = torch.from_numpy(style).to(device)
        labels, trunk = torch.from_numpy(driver).to(device), Trunk()
        centres, describe = nn.Embedding(drivers, SIZE), nn.Linear(SIZE, targets.shape[1])
        pair = nn.Sequential(nn.ReLU(), nn.Linear(SIZE, 64))
        nn.init.normal_(centres.weight, std=0.1)
        parts = nn.ModuleList([trunk, centres, describe, pair]).to(device)
        schedules = _schedules(parts, [*trunk.filters, trunk.head.weight], steps)
        for _ in progress(range(steps)):
            trips = rng.choice(len(series), batch, replace=False, p=chance)
            halves = trunk(torch.from_numpy(_crops(series, trips, crop_s, rng)).to(device))
            loss = _naming_loss(halves[:batch] + halves[batch:], labels[trips], centres.weight)
            if unlabelled:
                free = _pairing_loss(pair(halves)) + FEATURE_WEIGHT * mse_loss(
                    describe(halves), targets[np.r_[trips, trips]]
                )
                loss = max(1 - unlabelled, LEAST_LABEL_WEIGHT) * loss + unlabelled * free
            parts.zero_grad()
            loss.backward()
            for schedule in schedules:
                schedule.optimizer.step()
                schedule.step()
        weights = trunk.folded()
        habits = habits_of(series.take(rng.permutation(len(series))[:PROJECTION_TRIPS]), weights, device)
    return _with_projection(weights, habits)


def _schedules(parts: nn.Module, matrices: list[torch.Tensor], steps: int) -> list[OneCycleLR]:
    """Muon takes the trunk's matrices as far in half the steps that Adam needs."""
    others = [values for values in parts.parameters() if not any(values is matrix for matrix in matrices)]
    optimisers = (
        torch.optim.Muon(matrices, weight_decay=WEIGHT_DECAY, ns_steps=3, adjust_lr_fn="match_rms_adamw"),
        torch.optim.AdamW(others, weight_decay=WEIGHT_DECAY, fused=True),
    )
    return [OneCycleLR(optimiser, LEARNING_RATE, steps, pct_start=0.15) for optimiser in optimisers]


def _crops(series: Ragged, trips: np.ndarray, crop_s: int, rng: np.random.Generator) -> np.ndarray:
    """A crop from the first half of each trip, then one from the second; mirrored at random. A short half repeats."""
    lengths = series.lengths[trips]
    cut = (lengths * rng.uniform(0.35, 0.65, len(trips))).astype(int)
    first, length = np.r_[series.offsets[trips], series.offsets[trips] + cut], np.r_[cut, lengths - cut].clip(1)
    start = (rng.random(len(first)) * np.maximum(length - crop_s, 0)).astype(int)
    crops = series.values[first[:, None] + (start[:, None] + np.arange(crop_s)) % length[:, None]].astype(np.float32)
    crops[:, :, SIDED_CHANNELS] *= rng.choice([-1, 1], (len(crops), 1, 1))
    return crops


def _naming_loss(embedding: torch.Tensor, labels: torch.Tensor, centres: torch.Tensor) -> torch.Tensor:
    named = one_hot(labels.clamp_min(0), len(centres))
    logits = SCALE * (normalize(embedding) @ normalize(centres).T - MARGIN * named)
    right = (1 - WRONG_LABELS) * (logits.softmax(1) * named).sum(1) + WRONG_LABELS / len(centres)
    return -(right.log() * (labels >= 0)).sum() / (labels >= 0).sum().clamp_min(1)


def _pairing_loss(halves: torch.Tensor) -> torch.Tensor:
    similarity = normalize(halves) @ normalize(halves).T / PAIRING_TEMPERATURE
    other_half = torch.arange(len(halves), device=halves.device).roll(len(halves) // 2)
    return cross_entropy(similarity - 1e4 * torch.eye(len(halves), device=halves.device), other_half)


def _with_projection(weights: list[Affine], habits: np.ndarray) -> Trained:
    """Principal components of the standardised habits, scaled to their weight beside the embedding."""
    known = np.ma.masked_invalid(habits)
    centre, spread = known.mean(axis=0).filled(0).astype("f4"), (known.std(axis=0).filled(1) + 1e-3).astype("f4")
    unrotated = Trained(weights, centre, spread, np.eye(habits.shape[1], dtype="f4"))
    standard = standardised(habits, unrotated)
    variance, directions = np.linalg.eigh(standard.T @ standard / len(standard))
    scale = HABITS_WEIGHT / np.sqrt(variance[-HABITS:].sum() + 1e-6)
    return replace(unrotated, components=scale * directions[:, -HABITS:])
