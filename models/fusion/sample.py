"""The evidence that a fleet's judge is learned from: that of some drivers' trips, and of their probes."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from models.assessment import WEIGHT, Assessment
from models.evidence import Evidence, column_of, rows_of, stacked

FOLDS = 5
MANY_DRIVERS = 20  # from here folds are of whole drivers; a smaller fleet cannot spare any, and folds its trips
UNSEEN = -1  # the fold of a trip that no model learned from


@dataclass(frozen=True)
class Sample:
    evidence: Evidence
    driver: np.ndarray  # numbers from 0, rising: the folder that each row was scored against
    is_own: np.ndarray  # filed there, and no probe
    weights: np.ndarray  # probes weigh as much as their folder, so that a model's odds are a ratio of densities
    folds: np.ndarray

    @classmethod
    def of(cls, folders: Sequence[tuple[int, int, Assessment]], by_driver: bool) -> "Sample":
        """From each folder's group, its number of drives, and its assessment."""
        parts = [part for _, own, a in folders for part in ((a.evidence, own), (a.probes, a.probe_count))]
        evidence, sizes = stacked(parts), np.array([size for _, size in parts])
        part = np.repeat(np.arange(len(parts)), sizes)
        weights = np.nan_to_num(column_of(evidence, WEIGHT, len(part)), nan=1)
        folds = [folds_of(folders[i // 2][0], size, by_driver) for i, size in enumerate(sizes)]
        return cls(evidence, part // 2, part % 2 == 0, weights, np.concatenate(folds))

    def __len__(self) -> int:
        return len(self.driver)

    def take(self, rows: np.ndarray) -> "Sample":
        """Probes are weighed anew, to match the folder trips that are left."""
        driver, is_own, weights = self.driver[rows], self.is_own[rows], self.weights[rows]
        own, probes = (np.bincount(driver, weights * side) for side in (is_own, ~is_own))
        weights = np.where(is_own, 1, weights * (own / np.maximum(probes, 1e-9))[driver])
        return Sample(rows_of(self.evidence, rows), driver, is_own, weights, self.folds[rows])


def folds_of(group: int, trips: int, by_driver: bool) -> np.ndarray:
    return np.full(trips, group % FOLDS) if by_driver else np.arange(trips) % FOLDS
