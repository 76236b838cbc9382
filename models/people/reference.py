"""The small networks that `reference/fit_people.py` fits on real folders merged on purpose.

They were fitted on the Vehicle Energy Dataset (Oh, LeBlanc and Peng, University of Michigan; Apache-2.0).
Their inputs say how alike a folder's trips are to each other, so they hold no position, time or trip.
"""

from dataclasses import dataclass, fields
from functools import cache
from pathlib import Path

import numpy as np

SHIPPED = Path(__file__).with_name("reference.npz")
TAILS = np.array([0.99, 0.8, 0.5, 0.2, 0.1, 0.05, 0.02, 0.01, 0.005])
SHARE_LEVELS = np.array([0.0025, 0.025, 0.05, 0.1, 0.25, 0.5, 0.75, 0.9, 0.95, 0.975, 0.9975])


@dataclass(frozen=True)
class Net:
    """A linear model plus one hidden layer. An input beyond what fitting saw counts as the furthest that it saw."""

    low: np.ndarray
    high: np.ndarray
    direct: np.ndarray
    to_hidden: np.ndarray
    hidden_bias: np.ndarray
    from_hidden: np.ndarray
    bias: np.ndarray

    def __call__(self, inputs: np.ndarray) -> np.ndarray:
        """(..., inputs) to (..., outputs)."""
        rows = np.minimum(np.maximum(inputs.reshape(-1, len(self.low)), self.low), self.high)
        outputs = rows @ self.direct + np.tanh(rows @ self.to_hidden + self.hidden_bias) @ self.from_hidden + self.bias
        return outputs.reshape(*inputs.shape[:-1], -1)


@dataclass(frozen=True)
class Reference:
    habit: Net  # which of two groups a trip's places and hours fit
    judge: Net  # of a split: the evidence that the folder is shared, and that this is the right split
    scale: Net  # for such a folder, the log slope and the offset that make the judge's score a log likelihood ratio
    change: Net  # whether a block of time has new places
    trip: Net  # whether a trip is the second person's, and whether it is a one-off stranger's
    labelled_trip: Net  # the same where the second person has labels
    share: Net  # the error in the log odds of the others' share, at SHARE_LEVELS
    honest: Net  # the log ratios that TAILS of such honest folders reach

    def save(self, path: Path) -> None:
        arrays = {f"{name}/{part}": array for name, net in vars(self).items() for part, array in vars(net).items()}
        np.savez_compressed(path, **arrays)


@cache
def load_reference(path: Path = SHIPPED) -> Reference:
    with np.load(path) as arrays:
        return Reference(*(Net(*(arrays[f"{net.name}/{p.name}"] for p in fields(Net))) for net in fields(Reference)))
