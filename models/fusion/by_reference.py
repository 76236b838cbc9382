"""The judge for fleets with true coordinates, where other customers are far easier to spot than a real stranger."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit, logsumexp

from models.evidence import Evidence, column_name, column_of, habit_name
from models.fusion.judge import ALL, LEAST_SHARE, ROUTE, STYLE, Estimates, Judge, Judgement
from models.fusion.line import rising_line
from models.fusion.reference import KINDS, STYLE_HABIT, STYLE_LENGTH, STYLE_SCORE, shipped_reference
from models.fusion.sample import Sample
from models.fusion.shares import USUAL_SHARE, Share, mixture_weights
from models.scorers import scorer_named

PRIOR_TRIPS = 20.0  # the usual share counts as much as this many trips whose driver is known
# How far the estimate may be out because a fleet is unlike the reference: in points, and as parts of itself,
# downward and upward. Strangers who are harder to spot than any that it knows are counted too few.
MISFIT_SHARE, MISFIT_PARTS = 0.02, (0.2, 0.5)
# On vehicles that the reference has not seen, this many more own trips look like strangers' than it expects.
ODD_TRIPS = 0.01
PLACES_HABIT = habit_name("places")


@dataclass(frozen=True)
class Blend:
    """All the probed scorers' evidence as one score, in deviations above the probes' mean."""

    columns: list[str]
    habits: list[str]
    weights: np.ndarray
    centres: np.ndarray

    def applied(self, evidence: Evidence, rows: int) -> Evidence:
        if not self.columns:
            return {}
        scores, habits = ([column_of(evidence, name, rows) for name in names] for names in (self.columns, self.habits))
        lengths = [values for name, values in evidence.items() if name.endswith(".log_moving_s")]
        return {
            STYLE_SCORE: self._mean(np.column_stack(scores)),
            STYLE_HABIT: self._mean(np.column_stack(habits)),
            STYLE_LENGTH: np.fmax.reduce([np.full(rows, np.nan), *lengths]),
        }

    def _mean(self, table: np.ndarray) -> np.ndarray:
        """Where a scorer is silent, the others stand in."""
        heard = np.isfinite(table) @ self.weights / self.weights.sum()
        return np.nan_to_num(table - self.centres) @ self.weights / np.where(heard > 0, heard, np.nan)


@dataclass(frozen=True)
class ReferenceJudge(Judge):
    blend: Blend
    kinds: np.ndarray  # each of `KINDS`' share of the strangers
    least_share: float

    def log_ratios(self, evidence: Evidence, folds: np.ndarray) -> dict[str, np.ndarray]:
        style = self.blend.applied(evidence, len(folds))
        views = {ALL: evidence | style, STYLE: style, ROUTE: evidence}
        return {view: _against(self.kinds, _by_kind(columns, len(folds))) for view, columns in views.items()}

    def judge(self, evidence: Evidence, folds: np.ndarray) -> Judgement:
        log_ratios = self.log_ratios(evidence, folds)

        def probabilities(share: float) -> dict[str, np.ndarray]:
            return {view: expit(values - logit(max(share, LEAST_SHARE))) for view, values in log_ratios.items()}

        return Judgement(probabilities(self.share), np.exp(log_ratios[ALL]), probabilities(self.least_share))


def fit_reference_judge(sample: Sample, scorers: Sequence[str], given_share: float | None) -> ReferenceJudge:
    """The kinds of stranger that a fleet holds, and how many, are those that best explain its evidence."""
    blend = _blend(sample, [name for name in scorers if scorer_named(name).probed])
    filed = sample.take(np.flatnonzero(sample.is_own))
    by_kind = _by_kind(filed.evidence | blend.applied(filed.evidence, len(filed)), len(filed))
    known = np.isfinite(by_kind[:, 0])
    prior = PRIOR_TRIPS * np.r_[1 - USUAL_SHARE, np.full(len(KINDS), USUAL_SHARE / len(KINDS))]
    weights = mixture_weights(np.c_[np.ones(known.sum()), np.exp(-by_kind[known])], prior)
    kinds, log_ratio = weights[1:] / weights[1:].sum(), _against(weights[1:] / weights[1:].sum(), by_kind[known])
    share = _with_interval(float(1 - weights[0]), log_ratio, filed.driver[known])

    # Each filed trip stands for strangers too, by the chance that it is one.
    foreign = expit(logit(share.estimate) - log_ratio)
    sides, weights = np.repeat([True, False], len(foreign)), np.r_[np.ones(len(foreign)), foreign]
    estimates = Estimates.of(np.tile(log_ratio, 2), sides, weights, share, is_bound=False, trusted=True)
    assumed = min(share.estimate, 0.5) if given_share is None else given_share
    return ReferenceJudge(assumed, estimates, blend, kinds, min(assumed, (share.low + share.estimate) / 2))


def _by_kind(evidence: Evidence, rows: int) -> np.ndarray:
    known = np.isfinite(column_of(evidence, STYLE_SCORE, rows)) | np.isfinite(column_of(evidence, PLACES_HABIT, rows))
    log_ratios = shipped_reference().log_ratios(evidence, rows)
    odd = np.log(1 - ODD_TRIPS + ODD_TRIPS * np.exp(-log_ratios).mean(axis=1, keepdims=True))
    return np.where(known[:, None], log_ratios + odd, np.nan)


def _against(kinds: np.ndarray, by_kind: np.ndarray) -> np.ndarray:
    return -logsumexp(np.log(kinds) - by_kind, axis=1)


def _with_interval(share: float, log_ratio: np.ndarray, driver: np.ndarray) -> Share:
    """Sampling error, in which a driver's trips err together, and an allowance for the reference's misfit."""
    stranger = np.exp(-log_ratio)
    slopes = (stranger - 1) / (1 - share + share * stranger)
    information = slopes @ slopes + PRIOR_TRIPS / (USUAL_SHARE * (1 - USUAL_SHARE))
    by_driver = np.bincount(driver, slopes)
    error = np.sqrt(max(by_driver @ by_driver, information)) / information
    below, above = (float(np.hypot(1.96 * error, MISFIT_SHARE + part * share)) for part in MISFIT_PARTS)
    return Share(share, max(share - below, 0), min(share + above, 1))


def _blend(sample: Sample, scorers: Sequence[str]) -> Blend:
    pairs = [(column_name(name, scorer_named(name).habit), habit_name(name)) for name in scorers]
    pairs = [(column, habit) for column, habit in pairs if column in sample.evidence]
    if not pairs:
        return Blend([], [], np.empty(0), np.empty(0))
    columns, habits = map(list, zip(*pairs, strict=True))
    table = np.column_stack([sample.evidence[name] for name in columns]).astype(float)
    centres, spreads = np.nanmean(table[~sample.is_own], axis=0), np.nanstd(table[~sample.is_own], axis=0) + 1e-6
    standard, slopes = np.nan_to_num((table - centres) / spreads), np.ones(1)
    heard = sample.take(rows := np.flatnonzero(np.isfinite(table).any(axis=1)))
    if len(columns) > 1:
        slopes = rising_line(standard[rows], heard.is_own, heard.weights)[1:]
    spread = (standard[rows][~heard.is_own] @ slopes).std() + 1e-6
    return Blend(columns, habits, slopes / spreads / spread, centres)
