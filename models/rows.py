"""Whose each row of the fleet's evidence is."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Rows:
    """Which folder each row of evidence was scored against, and whether it is filed there or is a probe."""

    driver: np.ndarray
    is_own: np.ndarray

    def take(self, keep: np.ndarray) -> "Rows":
        return Rows(self.driver[keep], self.is_own[keep])

    @property
    def weights(self) -> np.ndarray:
        """Each driver's probes weigh as much as the folder, so that a model's odds are a ratio of densities."""
        own, probes = (np.bincount(self.driver, side) for side in (self.is_own, ~self.is_own))
        return np.where(self.is_own, 1, (own / np.maximum(probes, 1))[self.driver])
