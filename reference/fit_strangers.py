"""Fit the reference for one-off strangers on the Vehicle Energy Dataset. Needs the convnet extra, for torch.

    python -m reference.fit_strangers TRIPS SPEEDS [--half 0|1] [--output FILE]

Vehicles are dealt into two halves, and each made-up folder draws on one half alone. With --half the reference sees only
that half, so that it can be measured on the other.
"""

import argparse
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from threadpoolctl import threadpool_limits
from tqdm import tqdm

from models.evidence import Evidence, column_name, habit_name, stacked
from models.fusion import reference as shipped
from models.fusion.reference import KINDS, ROAMING, STYLE_HABIT, STYLE_LENGTH, STYLE_SCORE, Reference
from models.scorers.places.evidence import NEIGHBOURS, Places
from reference.stranger_cases import OWN, Stock, folder_case, with_roaming
from reference.ved import read_trips

FOLDERS_A_HALF, FEWEST_OWN_TRIPS = 1500, 12
NETWORKS, HIDDEN = 4, (48, 24)
STEPS, BATCH, LEARNING_RATE, WEIGHT_DECAY = 8000, 512, 0.006, 0.05
CLASS_SHARES = np.r_[0.52, np.full(len(KINDS), 0.1), np.full(len(ROAMING), 0.045)]  # of the weight, in every folder
LIMITS = (0.0005, 0.9995)
AS_STYLE = {"kernel.score": STYLE_SCORE, habit_name("kernel"): STYLE_HABIT, "kernel.log_moving_s": STYLE_LENGTH}
# Each part of the evidence that a fleet may lack: what its columns' names hold, and how often it is hidden.
HIDDEN_PARTS = {"style.": 0.15, "places.": 0.08, f"places.{NEIGHBOURS}": 0.5, "hour": 0.08}
OPTIONAL = (STYLE_SCORE, habit_name("places"), f"places.{NEIGHBOURS}usual_cells", "places.usual_hour_0.3")

Case = tuple[Evidence, np.ndarray]


def cases_of_half(stock: Stock, half: int, count: int = FOLDERS_A_HALF) -> list[Case]:
    sizes, rng = np.bincount(stock.vehicle, stock.usable), np.random.default_rng(half)
    vehicles = vehicles_of_half(sizes, half)
    owners = vehicles[sizes[vehicles] >= FEWEST_OWN_TRIPS]
    chosen = rng.choice(owners, count, p=np.sqrt(sizes[owners]) / np.sqrt(sizes[owners]).sum())
    return [folder_case(stock, owner, vehicles[vehicles != owner], rng) for owner in tqdm(chosen, mininterval=10)]


def vehicles_of_half(sizes: np.ndarray, half: int) -> np.ndarray:
    return np.argsort(sizes, kind="stable")[half::2]


def fit_reference(cases: list[Case]) -> Reference:
    rng = np.random.default_rng(0)
    cases = [with_roaming(*case, rng) for case in cases]
    evidence = stacked([(table, len(labels)) for table, labels in cases])
    evidence = {AS_STYLE.get(name, name): values for name, values in evidence.items()}
    labels = np.concatenate([labels for _, labels in cases])
    # Each class has the same share of every folder, so the logits are likelihood ratios whatever the folder is like.
    weights = np.concatenate([(CLASS_SHARES / np.bincount(y))[y] * np.sqrt((y == OWN).sum()) for _, y in cases])

    names = np.array(sorted(evidence.keys() - {column_name("places", name) for name in Places.details}))
    table = np.column_stack([evidence[name] for name in names])
    limits = np.nanquantile(table, LIMITS, axis=0)
    centre, spread = np.nanmean(table, axis=0), np.nanstd(table, axis=0)
    blank = Reference(names, limits, centre, spread, np.isin(names, OPTIONAL), [], [])
    layers = _trained(blank, blank.inputs(evidence, len(labels)), labels, weights / weights.sum())
    return replace(blank, weights=layers[0::2], biases=layers[1::2])


def _trained(blank: Reference, x: np.ndarray, labels: np.ndarray, chances: np.ndarray) -> list[np.ndarray]:
    """Weights and biases in turn. All the networks train at once, each on batches of its own."""
    torch.manual_seed(0)
    rng, sizes = np.random.default_rng(0), (x.shape[1], *HIDDEN, len(CLASS_SHARES) - 1)
    layers = []
    for inputs, outputs in zip(sizes, sizes[1:], strict=False):
        layers += [torch.randn(NETWORKS, inputs, outputs) / (2 * inputs**0.5), torch.zeros(NETWORKS, 1, outputs)]
    optimiser = torch.optim.AdamW([layer.requires_grad_() for layer in layers], weight_decay=WEIGHT_DECAY)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, LEARNING_RATE, STEPS)
    parts = np.array([np.char.find(blank.names, part) >= 0 for part in HIDDEN_PARTS], np.float32)
    prior = torch.tensor(np.log(CLASS_SHARES), dtype=torch.float32)
    for rows in rng.choice(len(labels), (STEPS, NETWORKS * BATCH), p=chances):
        hidden = (rng.random((len(rows), len(parts))) < list(HIDDEN_PARTS.values())).astype(np.float32) @ parts > 0
        batch = x[rows]
        batch[:, : len(blank.names)] *= ~hidden
        batch[:, len(blank.names) :] = np.maximum(batch[:, len(blank.names) :], hidden[:, blank.optional])
        values = torch.from_numpy(batch).reshape(NETWORKS, BATCH, -1)
        for layer in range(0, len(layers), 2):
            values = (values.tanh() if layer else values) @ layers[layer] + layers[layer + 1]
        logits = prior - torch.nn.functional.pad(values.flatten(0, 1), (1, 0))
        optimiser.zero_grad()
        torch.nn.functional.cross_entropy(logits, torch.from_numpy(labels[rows])).backward()
        optimiser.step()
        schedule.step()
    return [layer.detach().numpy() for layer in layers]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("trips", type=Path)
    parser.add_argument("speeds", type=Path)
    parser.add_argument("--half", type=int, choices=(0, 1))
    parser.add_argument("--output", type=Path, default=Path(shipped.__file__).with_name(shipped.FILE))
    args = parser.parse_args()
    with threadpool_limits(1):
        stock = Stock.of(read_trips(args.trips, args.speeds), np.random.default_rng(0))
        cases = [case for half in (0, 1) if args.half in (half, None) for case in cases_of_half(stock, half)]
        np.savez_compressed(args.output, allow_pickle=False, **fit_reference(cases).arrays())


if __name__ == "__main__":
    main()
