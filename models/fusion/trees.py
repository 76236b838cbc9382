"""Fusion without labels: one small monotone model, over all folders, that tells folder trips from probes."""

from dataclasses import dataclass, replace

import numpy as np

from models.boosters import packed, raw_scores, trained, unpacked
from models.evidence import Evidence, column_of
from models.fusion.line import on_line, rising_line
from models.fusion.sample import FOLDS, UNSEEN, Sample

MOST_ROWS = 40_000  # a few hundred numbers are being learned; more rows only cost time
LINE_SHARE = 0.5  # the trees can only add to a rising line, so they are left room
FULL_TREES_TRIPS = 4000  # with fewer folder trips than this, the line takes over from the trees
ROUNDS = 60
TREES = {
    "objective": "binary",
    "learning_rate": 0.22,
    "num_leaves": 6,
    "min_data_in_leaf": 40,
    "lambda_l2": 1.0,
    "feature_fraction": 0.6,
    "extra_trees": True,
    "max_bin": 31,
}


@dataclass(frozen=True)
class Fusion:
    names: list[str]  # of its columns: the evidence, then the contexts
    centre: np.ndarray
    spread: np.ndarray
    of_folder: np.ndarray  # which columns describe the folder
    lines: list[np.ndarray]  # for each fold, the line and the trees that did not see it
    boosters: list[np.ndarray]
    recalibration: np.ndarray  # a line

    def log_ratio(self, evidence: Evidence, folds: np.ndarray) -> np.ndarray:
        """Log r: how much denser folder trips are there than strangers'. NaN for a row that lacks a column."""
        x, log_odds = self.standardised(evidence, len(folds)), np.zeros(len(folds))
        known = np.isfinite(x).all(axis=1)
        for fold, (line, booster) in enumerate(zip(self.lines, self.boosters, strict=True)):
            rows = np.flatnonzero(known & ((folds == fold) | (folds == UNSEEN)))
            if len(rows):
                said = on_line(x[rows], line) + raw_scores(unpacked(booster), x[rows])
                log_odds[rows] += said / np.where(folds[rows] == UNSEEN, FOLDS, 1)
        return np.where(known, on_line(log_odds[:, None], self.recalibration), np.nan)

    def standardised(self, evidence: Evidence, rows: int) -> np.ndarray:
        x = np.column_stack([column_of(evidence, name, rows) for name in self.names])
        x = ((x - self.centre) / self.spread).astype(np.float32)
        x[:, self.of_folder] = np.round(2 * x[:, self.of_folder])  # too coarse to tell one folder from the next
        return x


def fit_fusion(
    sample: Sample, evidence: list[str], trip_context: list[str], folder_context: list[str], seed: int
) -> tuple[Fusion, np.ndarray]:
    """The fusion, and each row's log r from a model that did not see it. Every row must have all these columns."""
    names = evidence + trip_context + folder_context
    centre = np.array([sample.evidence[name].mean() for name in names])
    spread = np.array([max(sample.evidence[name].std(), 1e-6) for name in names])
    fusion = Fusion(names, centre, spread, np.isin(names, folder_context), [], [], np.array([0.0, 1.0]))
    x, rng = fusion.standardised(sample.evidence, len(sample)), np.random.default_rng(seed)
    trees_share = min(sample.is_own.sum() / FULL_TREES_TRIPS, 1)
    params = TREES | {"seed": seed, "monotone_constraints": [int(name in evidence) for name in names]}
    params["num_iterations"] = max(int(ROUNDS * trees_share), 1)
    for fold in range(FOLDS):
        others = np.flatnonzero(sample.folds != fold) if (sample.folds != fold).any() else np.arange(len(x))
        seen = np.sort(rng.permutation(others)[:MOST_ROWS])
        is_own, weights = sample.is_own[seen], sample.weights[seen]
        line = rising_line(x[seen, : len(evidence)], is_own, weights) * (1 - (1 - LINE_SHARE) * trees_share)
        booster = trained(params, x[seen], label=is_own, weight=weights, init_score=on_line(x[seen], line))
        fusion.lines.append(line)
        fusion.boosters.append(packed(booster))
    # Held-out odds are often a little too bold or too shy. Where there is no signal, this flattens them.
    log_odds = fusion.log_ratio(sample.evidence, sample.folds)[:, None]
    recalibration = rising_line(log_odds, sample.is_own, sample.weights, 0.1)
    return replace(fusion, recalibration=recalibration), on_line(log_odds, recalibration)
