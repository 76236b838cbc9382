"""The reference model: what familiarity and style are worth against strangers who could have been driving.

A fleet seldom holds such strangers' trips, so this was learned once, by `reference/fit_strangers.py`, from the Vehicle
Energy Dataset (Oh, LeBlanc and Peng, University of Michigan; Apache-2.0). It holds no positions.
"""

from dataclasses import dataclass
from functools import cache
from importlib import resources

import numpy as np

from models.evidence import Evidence, column_of

FILE = "strangers.npz"
# Anyone in town; someone whose trip starts or ends in the driver's streets; and at the very spot where the car stood.
KINDS = ("town", "neighbourhood", "doorstep")
# Some fleets' drivers roam more than the reference's. Their further trips go where a stranger's would, in town or from
# their own streets, but in their own style: as it shows on new roads in the reference, or as clearly as ever.
ROAMING = ("in town, as on new roads", "from home, as on new roads", "in town, as ever", "from home, as ever")
STYLE_SCORE, STYLE_HABIT, STYLE_LENGTH = "style.score", "style.folder", "style.log_moving_s"


@dataclass(frozen=True)
class Reference:
    """Several small networks of two hidden layers. Weights and biases have the networks on their first axis."""

    names: np.ndarray
    limits: np.ndarray  # (2, names): nothing is known of values outside these
    centre: np.ndarray
    spread: np.ndarray
    optional: np.ndarray  # the columns that stand for a part of the evidence that may be missing
    weights: list[np.ndarray]
    biases: list[np.ndarray]

    def inputs(self, evidence: Evidence, rows: int) -> np.ndarray:
        table = np.column_stack([column_of(evidence, name, rows) for name in self.names.tolist()])
        standard = (table.clip(*self.limits) - self.centre) / self.spread
        return np.hstack([np.nan_to_num(standard), np.isnan(table[:, self.optional])], dtype=np.float32)

    def log_ratios(self, evidence: Evidence, rows: int) -> np.ndarray:
        """The log likelihood ratio of a usual trip against each of `KINDS` and then `ROAMING`, a column for each."""
        values = self.inputs(evidence, rows)
        for layer, (weights, biases) in enumerate(zip(self.weights, self.biases, strict=True)):
            values = (np.tanh(values) if layer else values) @ weights + biases
        return values.mean(axis=0, dtype=float)

    def arrays(self) -> dict[str, np.ndarray]:
        named = {name: value for name, value in vars(self).items() if isinstance(value, np.ndarray)}
        return named | {f"{part}{i}": a for part in ("weights", "biases") for i, a in enumerate(getattr(self, part))}


@cache
def shipped_reference() -> Reference:
    with resources.files(__package__).joinpath(FILE).open("rb") as file, np.load(file) as arrays:
        weights, biases = ([arrays[f"{part}{i}"] for i in range(3)] for part in ("weights", "biases"))
        return Reference(
            arrays["names"], arrays["limits"], arrays["centre"], arrays["spread"], arrays["optional"], weights, biases
        )
