"""The judge for fleets with true coordinates, where other customers are far easier to spot than a real stranger."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import expit, logit

from models.evidence import Evidence, column_name, column_of, habit_name
from models.fusion.judge import ALL, LEAST_SHARE, ROUTE, STYLE, Estimates, Judge, Judgement
from models.fusion.line import rising_line
from models.fusion.reference import KINDS, ROAMING, STYLE_HABIT, STYLE_LENGTH, STYLE_SCORE, shipped_reference
from models.fusion.sample import Sample
from models.fusion.shares import USUAL_SHARE, Share, mixture_weights
from models.scorers import scorer_named

PRIOR_TRIPS = 40.0  # the usual share counts as much as this many trips whose driver is known
# How far the estimate may be out because a fleet is unlike the reference: in points, and as parts of itself,
# downward and upward. Strangers who are harder to spot than any that it knows are counted too few.
MISFIT_SHARE, MISFIT_PARTS = 0.02, (0.2, 0.5)
# On vehicles that the reference has not seen, this many more own trips look like strangers' than it expects.
ODD_TRIPS = 0.005
CAUTION = 0.88  # and its log ratios are too bold by up to this factor, which the estimated AUC allows for
GOES_AS = [0, 1, 0, 2]  # for each of `ROAMING`, the one of `KINDS` whose places it has
PRIOR_KINDS = np.array([0.7, 0.15, 0.15])
IS_STRANGER = np.repeat([False, True, False], [1, len(KINDS), len(ROAMING)])
ROAMING_SPREAD = 0.3  # of its share among fleets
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
    weights: np.ndarray  # the share of each kind of trip: usual ones, `KINDS` and `ROAMING`
    least_share: float

    def log_ratios(self, evidence: Evidence, folds: np.ndarray) -> dict[str, np.ndarray]:
        style = self.blend.applied(evidence, len(folds))
        views = {ALL: evidence | style, STYLE: style, ROUTE: evidence}
        return {view: _log_ratio(self.weights, _likelihoods(columns, len(folds))) for view, columns in views.items()}

    def judge(self, evidence: Evidence, folds: np.ndarray) -> Judgement:
        log_ratios = self.log_ratios(evidence, folds)

        def probabilities(share: float) -> dict[str, np.ndarray]:
            return {view: expit(values - logit(max(share, LEAST_SHARE))) for view, values in log_ratios.items()}

        return Judgement(probabilities(self.share), np.exp(log_ratios[ALL]), probabilities(self.least_share))


def fit_reference_judge(sample: Sample, scorers: Sequence[str], given_share: float | None) -> ReferenceJudge:
    """The kinds of stranger that a fleet holds, and how many, are those that best explain its evidence."""
    blend = _blend(sample, [name for name in scorers if scorer_named(name).probed])
    filed = sample.take(np.flatnonzero(sample.is_own))
    likelihoods = _likelihoods(filed.evidence | blend.applied(filed.evidence, len(filed)), len(filed))
    known = np.isfinite(likelihoods[:, 0])
    # Where no style tells roaming from strangers, this prior does.
    imagined = np.r_[[~IS_STRANGER], np.eye(len(IS_STRANGER))[IS_STRANGER]]
    counts = np.r_[np.ones(known.sum()), PRIOR_TRIPS * np.r_[1 - USUAL_SHARE, USUAL_SHARE * PRIOR_KINDS]]
    mixture = mixture_weights(np.r_[likelihoods[known], imagined], counts)
    share, log_ratio = _share(mixture, likelihoods[known], filed.driver[known]), _log_ratio(mixture, likelihoods[known])

    # Each filed trip stands for strangers too, by the chance that it is one.
    foreign = expit(logit(share.estimate) - CAUTION * log_ratio)
    sides, weights = np.repeat([True, False], len(foreign)), np.r_[np.ones(len(foreign)), foreign]
    estimates = Estimates.of(np.tile(log_ratio, 2), sides, weights, share, is_bound=False, trusted=True)
    assumed = min(share.estimate, 0.5) if given_share is None else given_share
    return ReferenceJudge(assumed, estimates, blend, mixture, min(assumed, share.low))


def _likelihoods(evidence: Evidence, rows: int) -> np.ndarray:
    """For each row, of each kind of trip, up to a factor. NaN for a row with no evidence."""
    known = np.isfinite(column_of(evidence, STYLE_SCORE, rows)) | np.isfinite(column_of(evidence, PLACES_HABIT, rows))
    others = np.exp(-shipped_reference().log_ratios(evidence, rows))
    # Only style tells roaming from strangers. Without it the two are one, whatever the networks' noise says.
    no_style = np.isnan(column_of(evidence, STYLE_SCORE, rows))
    others[no_style, len(KINDS) :] = others[no_style][:, GOES_AS]
    usual = 1 - ODD_TRIPS + ODD_TRIPS * others[:, : len(KINDS)].mean(axis=1)
    return np.where(known[:, None], np.column_stack([usual, others]), np.nan)


def _log_ratio(weights: np.ndarray, likelihoods: np.ndarray) -> np.ndarray:
    own, stranger = (likelihoods @ (weights * side) / (weights @ side) for side in (~IS_STRANGER, IS_STRANGER))
    return np.log(own / stranger)


def _share(weights: np.ndarray, likelihoods: np.ndarray, driver: np.ndarray) -> Share:
    """The interval allows for sampling, in which a driver's trips err together, and for the reference's misfit."""
    share, counted = float(weights @ IS_STRANGER), IS_STRANGER[1:]
    slopes = (likelihoods[:, 1:] - likelihoods[:, :1]) / (likelihoods @ weights)[:, None]
    prior = np.outer(counted, counted) * PRIOR_TRIPS / USUAL_SHARE + np.eye(len(counted)) / ROAMING_SPREAD**2
    influence = np.linalg.solve(slopes.T @ slopes + prior, counted)
    by_driver = np.bincount(driver, (slopes - slopes.mean(axis=0)) @ influence)
    error = np.sqrt(max(by_driver @ by_driver, counted @ influence))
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
