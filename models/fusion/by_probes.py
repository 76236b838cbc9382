"""The judge for fleets whose strangers can be sampled, as probes that are scored as the folder's trips are."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial

import numpy as np

from models.evidence import Evidence, column_name, column_of, habit_name
from models.fusion.judge import ALL, LEAST_SHARE, Estimates, Judge, Judgement, clean_auc
from models.fusion.sample import Sample
from models.fusion.shares import USUAL_SHARE, least_share, share_bound
from models.fusion.trees import Fusion, fit_fusion
from models.scorers import scorer_named

FLOOR_SHARPNESS = 4.0  # log r is uncertain by about its inverse


@dataclass(frozen=True)
class ProbeJudge(Judge):
    views: list[str]
    fusions: dict[str, Fusion]  # for the views that had evidence
    shares: dict[str, float]
    least_share: float

    def log_ratios(self, evidence: Evidence, folds: np.ndarray) -> dict[str, np.ndarray]:
        nothing = np.full(len(folds), np.nan)
        found = {v: self.fusions[v].log_ratio(evidence, folds) if v in self.fusions else nothing for v in self.views}
        return found | {ALL: _fullest(list(found.values()))}

    def judge(self, evidence: Evidence, folds: np.ndarray) -> Judgement:
        log_ratios = self.log_ratios(evidence, folds)
        return Judgement(
            {view: own_probability(values, self.shares[view]) for view, values in log_ratios.items()},
            np.exp(log_ratios[ALL]),
            {view: own_probability(values, self.least_share) for view, values in log_ratios.items()},
        )


def own_probability(log_ratio: np.ndarray, share: float) -> np.ndarray:
    """1 - share / r. That goes negative where r is too low by chance, so it has a smooth floor that keeps the order."""
    with np.errstate(invalid="ignore"):
        excess = np.logaddexp(0, FLOOR_SHARPNESS * (log_ratio - np.log(max(share, LEAST_SHARE)))) / FLOOR_SHARPNESS
    return -np.expm1(-excess)


def fit_probe_judge(
    sample: Sample,
    scorers: Sequence[str],
    given_share: float | None,
    *,
    by_driver: bool,
    trusted: bool,
    seed: int,
    jobs: int,
) -> ProbeJudge:
    """Unless `trusted`, probes are easier to tell from a folder than real strangers are, and the bound is too low."""
    views = _views(scorers)
    with ThreadPoolExecutor(jobs) as threads:
        fits = dict(zip(views, threads.map(partial(_fit_view, sample, by_driver, seed), views.values()), strict=True))
    log_ratios = {view: values for view, (_, values) in fits.items()}
    log_ratios[ALL] = _fullest(list(log_ratios.values()))
    known = {view: np.flatnonzero(np.isfinite(values)) for view, values in log_ratios.items()}
    bounds = {view: share_bound(log_ratios[view][rows], sample.take(rows)) for view, rows in known.items() if len(rows)}

    shares = dict.fromkeys(views, USUAL_SHARE if given_share is None else given_share)
    if given_share is None and trusted:
        shares |= {view: min(USUAL_SHARE, bound.estimate) for view, bound in bounds.items()}
    scored = sample.take(known[ALL])
    estimates = Estimates.of(
        log_ratios[ALL][known[ALL]], scored.is_own, scored.weights, bounds[ALL], is_bound=True, trusted=trusted
    )
    least = min(least_share(bounds[ALL], clean_auc(estimates.filed_auc, shares[ALL])), shares[ALL])
    fusions = {view: fusion for view, (fusion, _) in fits.items() if fusion}
    return ProbeJudge(shares[ALL], estimates, list(views), fusions, shares, least)


def _views(scorers: Sequence[str]) -> dict[str, list[str]]:
    """The sets of scorers to fuse, the fullest first."""
    parts: dict[str, list[str]] = {}
    for name in scorers:
        parts.setdefault(scorer_named(name).view, []).append(name)
    return {ALL: list(scorers)} | (parts if len(parts) > 1 else {})


def _fit_view(sample: Sample, by_driver: bool, seed: int, scorers: list[str]) -> tuple[Fusion | None, np.ndarray]:
    """With the held-out log r of the rows that have all these scorers' evidence, and NaN for the rest."""
    evidence = [column_name(name, column) for name in scorers for column in scorer_named(name).evidence]
    trip_context = [column_name(name, column) for name in scorers for column in scorer_named(name).context]
    # Within a few folders, a folder's own statistics could only teach the model which trips they came from.
    folder_context = list(map(habit_name, scorers)) if by_driver else []
    known = np.all([np.isfinite(column_of(sample.evidence, name, len(sample))) for name in evidence], axis=0)
    log_ratio = np.full(len(sample), np.nan)
    if not (known & sample.is_own).any():
        return None, log_ratio
    fusion, log_ratio[known] = fit_fusion(
        sample.take(np.flatnonzero(known)), evidence, trip_context, folder_context, seed
    )
    return fusion, log_ratio


def _fullest(log_ratios: list[np.ndarray]) -> np.ndarray:
    """For each row, the first view that could score it: a trip too sparse for style still has its routes."""
    table = np.array(log_ratios)
    return table[np.isfinite(table).argmax(axis=0), np.arange(table.shape[1])]
