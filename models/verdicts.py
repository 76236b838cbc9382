"""One-off strangers and regular second drivers together: a probability for each drive, and a verdict on the driver."""

from collections.abc import Iterable
from dataclasses import astuple, dataclass

import numpy as np
from scipy.special import betainc, expit, logit, softmax

from models.fusion.judge import ALL, LEAST_SHARE, LIKELIHOOD_RATIO_BOUNDS, ROUTE, STYLE, Judge, Judgement
from models.fusion.shares import Share, mixture_weights
from models.household import NAMED, Household

FLAG_BELOW = 0.5  # more likely foreign than not
FALSE_FINDINGS = 0.01  # the share of own trips that may get each finding
# In a fleet that may be wholly clean every finding may be false, so only part of that rate is spent: all of it once
# this share of the trips is surely foreign.
PART_IF_CLEAN, SURELY_FOREIGN = 0.4, 0.03
NOBODY_KNOWN = -1

PRIOR_FOLDERS = np.array([20.0, 0.25])  # honest and shared: what is assumed of a fleet before its own folders speak
OPEN_PRIOR_FOLDERS = 4.0  # honest ones, for the intervals
PREVALENCES = np.linspace(0.005, 0.995, 100)
LEAST_PREVALENCE = 0.02  # a fleet that is clean today must still be able to show a second driver tomorrow
# Of shared folders at least this part stand out from honest ones: their tails are then like a uniform number's
# fifth power.
STANDING_OUT, TAIL_POWER = 0.5, 0.2
CLEAR_TAIL = 0.003  # a folder that stands out this much has its trips marked down at least halfway, in any fleet
STEEPNESS = 4  # of the step from leaving a folder's trips alone to marking them down
MISPLACED = 0.12  # up to this share of the trips that are given to a second driver are the named one's after all
DRIVER_INTERVAL = (0.05, 0.95)
STRANGERS_PRIOR_TRIPS = 12.0  # the fleet's share of strangers counts, for one folder, as this many known trips
RATES = np.r_[0, np.geomspace(0.004, 0.6, 24)]  # of strangers in one folder, and the edges between those
RATE_EDGES = np.r_[0, (RATES[1:] + RATES[:-1]) / 2, 1]
INDEPENDENCE = 0.5  # a folder's trips err together, and say as much of its rate as this part of their number would
DRAWS = 400

DRIVE = np.dtype(
    [("prob", "f8"), ("person", "i1"), ("has_evidence", bool)]
    + [(name, "f4") for name in (STYLE, ROUTE, "likelihood_ratio", "person_prob")]
    + [(name, "f2") for name in ("cautious_prob", "cautious_style")]
)


@dataclass(frozen=True)
class Prevalence:
    """The share of a fleet's folders that have a second regular driver. Weak evidence leaves these far apart."""

    shown: float  # as far as folders stand out. Nobody is accused on more than this
    expected: float  # and nobody is cleared on less than this: drivers' intervals rest on it
    high: float


@dataclass(frozen=True)
class Standards:
    """What every driver of a fleet is judged by."""

    judge: Judge
    by_driver: bool  # how the judge's folds were dealt
    prevalence: Prevalence


@dataclass(frozen=True)
class Cutoffs:
    """A trip has a finding if its probability, or that from style alone, is under these."""

    prob: float
    style: float


@dataclass(frozen=True)
class Verdict:
    second_driver_prob: float
    honest_tail: float  # the share of honest drivers who look at least this much like two people
    trips: Share  # not driven by the named driver
    distance: Share
    regular_share: float  # of trips, expected to be other regular drivers'
    regular_share_high: float  # if second drivers are as common as they may be


def shared_prevalence(log_ratios: np.ndarray, honest_tails: np.ndarray) -> Prevalence:
    """Many faint log ratios that are all a little too high would add up, so enough folders must also stand out."""

    def likeliest(log_ratios: np.ndarray) -> float:
        likelihoods = np.r_[np.column_stack([expit(-log_ratios), expit(log_ratios)]), np.eye(2)]
        return float(mixture_weights(likelihoods, np.r_[np.ones(len(log_ratios)), PRIOR_FOLDERS])[1])

    standing_out = likeliest(np.log(TAIL_POWER) + (TAIL_POWER - 1) * np.log(honest_tails.clip(1e-12)))
    shown = max(min(likeliest(log_ratios), standing_out / STANDING_OUT), LEAST_PREVALENCE)
    mixed = np.log(np.outer(1 - PREVALENCES, expit(-log_ratios)) + np.outer(PREVALENCES, expit(log_ratios)))
    chances = softmax(mixed.sum(axis=1) + OPEN_PRIOR_FOLDERS * np.log(1 - PREVALENCES))
    high = PREVALENCES[np.searchsorted(chances.cumsum(), 0.975)]
    return Prevalence(shown, max(float(chances @ PREVALENCES), shown), max(float(high), shown))


def decide(
    judgement: Judgement, household: Household, distance_m: np.ndarray, standards: Standards
) -> tuple[np.ndarray, Verdict]:
    """`DRIVE` records for one folder's drives, and its verdict."""
    people, labels, share = household.people, household.labels, standards.judge.share
    log_odds = np.inf if household.confirmed else people.log_ratio
    shared, perhaps_shared, at_worst = expit(log_odds + logit(astuple(standards.prevalence))).tolist()
    # Every folder has some division. Where second drivers are rare, it marks trips down only in one that stands out,
    # or is very likely shared.
    needed_tail = max(((standards.prevalence.shown - LEAST_PREVALENCE) / STANDING_OUT) ** 2, CLEAR_TAIL)
    stands_out, very_likely = 1 / (1 + (people.honest_tail / needed_tail) ** STEEPNESS), shared**STEEPNESS
    divided = shared * max(stands_out, very_likely)
    by_person = divided * people.membership.astype(float)
    by_person[:, NAMED] += 1 - divided

    def regular(prob: np.ndarray) -> np.ndarray:
        """The chance that a drive is no one-off stranger's."""
        return np.where(labels >= 0, 1, np.nan_to_num(prob, nan=1 - share))

    not_stranger = regular(judgement.prob[ALL])
    chances = np.column_stack([by_person * not_stranger[:, None], 1 - not_stranger])
    drives = np.zeros(len(labels), DRIVE)
    drives["prob"], drives["has_evidence"] = chances[:, NAMED], np.isfinite(judgement.prob[ALL]) | (labels >= 0)
    drives["prob"][~drives["has_evidence"]] = 1 - share
    drives["person"] = np.where(chances.argmax(axis=1) < by_person.shape[1], chances.argmax(axis=1), NOBODY_KNOWN)
    drives["person_prob"] = chances.max(axis=1)
    drives["cautious_prob"] = (MISPLACED + (1 - MISPLACED) * by_person[:, NAMED]) * regular(
        judgement.cautious_prob[ALL]
    )
    drives[STYLE], drives[ROUTE] = (judgement.prob.get(view, np.nan) for view in (STYLE, ROUTE))
    drives["cautious_style"] = judgement.cautious_prob.get(STYLE, np.nan)
    drives["likelihood_ratio"] = _likelihood_ratio(judgement.likelihood_ratio, people.membership[:, NAMED], divided)

    foreign = 1 - drives["prob"]
    trips = _share_draws(not_stranger, standards.judge, people.share_draws, perhaps_shared)
    verdict = Verdict(
        second_driver_prob=shared,
        honest_tail=people.honest_tail,
        trips=_share(foreign, np.ones(len(foreign)), trips),
        distance=_share(foreign, distance_m, _by_distance(trips, foreign, distance_m)),
        regular_share=float(1 - by_person[:, NAMED].mean()) if len(drives) else 0.0,
        regular_share_high=at_worst * float(people.share_draws.mean()),
    )
    return drives, verdict


def cutoffs(folders: Iterable[np.ndarray]) -> Cutoffs:
    """From every folder's `DRIVE` records: the highest under which few enough own trips are expected."""
    trips, own, low_prob, low_style = 0, 0.0, [np.empty((0, 2))], [np.empty((0, 2))]
    for drives in folders:
        drives = drives[drives["has_evidence"]]
        trips, own = trips + len(drives), own + drives["cautious_prob"].sum(dtype=float)
        low_prob.append(np.c_[drives["prob"], drives["cautious_prob"]][drives["prob"] < FLAG_BELOW])
        low_style.append(np.c_[drives[STYLE], drives["cautious_style"]][drives[STYLE] < FLAG_BELOW])
    spent = np.interp(1 - own / max(trips, 1), (0, SURELY_FOREIGN), (PART_IF_CLEAN, 1))
    return Cutoffs(*(_cutoff(np.concatenate(low), spent * FALSE_FINDINGS * own) for low in (low_prob, low_style)))


def _cutoff(low: np.ndarray, allowed: float) -> float:
    """`low` has a row for each trip that might be flagged: its probability, and its cautious one."""
    prob, cautious = low[np.lexsort(low.T[::-1])].T
    return float(np.r_[prob, FLAG_BELOW][np.searchsorted(cautious.cumsum(), allowed, "right")])


def _likelihood_ratio(against_stranger: np.ndarray, named: np.ndarray, shared: float) -> np.ndarray:
    """The other driver is the folder's second one as far as it has one, and otherwise a one-off stranger."""
    named = named.clip(1e-6, 1 - 1e-6)
    against_second = np.exp(logit(named) - logit(named.mean())) if len(named) else named
    return (1 / (shared / against_second + (1 - shared) / against_stranger)).clip(*LIKELIHOOD_RATIO_BOUNDS)


def _share_draws(not_stranger: np.ndarray, judge: Judge, if_shared: np.ndarray, shared: float) -> np.ndarray:
    """Draws of the share of a folder's drives that are not its driver's."""
    if not len(not_stranger):
        return np.zeros(DRAWS)
    share, rng = max(judge.share, LEAST_SHARE), np.random.default_rng(0)
    ratio = (1 - not_stranger) / np.maximum(not_stranger, 1e-6) * (1 - share) / share
    likelihood = 1 - RATES[:, None] + RATES[:, None] * ratio
    # The fleet's own share is uncertain, and a folder's interval must allow for that.
    lowest = 0 if judge.estimates.is_bound else judge.estimates.share.low
    in_fleet = np.clip([[lowest], [share], [judge.estimates.share.high]], LEAST_SHARE, 0.5)
    prior = np.diff(betainc(in_fleet * STRANGERS_PRIOR_TRIPS, (1 - in_fleet) * STRANGERS_PRIOR_TRIPS, RATE_EDGES))
    log_posterior = INDEPENDENCE * np.log(likelihood).sum(axis=1) + np.log(prior.mean(axis=0) + 1e-300)
    rate = rng.choice(len(RATES), DRAWS, p=softmax(log_posterior))
    stranger = RATES[:, None] * ratio / likelihood
    mean, variance = stranger.sum(axis=1)[rate], (stranger * (1 - stranger)).sum(axis=1)[rate]
    strangers = np.round(rng.normal(mean, np.sqrt(variance))).clip(0, len(ratio)) / len(ratio)
    count = round(shared * DRAWS)
    second = np.r_[np.quantile(if_shared, (np.arange(count) + 0.5) / max(count, 1)), np.zeros(DRAWS - count)]
    return second + (1 - second) * strangers


def _by_distance(trip_shares: np.ndarray, foreign: np.ndarray, distance_m: np.ndarray) -> np.ndarray:
    """Foreign trips may be longer or shorter than the rest, and the fewer they are, the more so."""
    if not foreign.sum() or not distance_m.sum():
        return trip_shares
    relative = foreign @ distance_m / foreign.sum() / distance_m.mean()
    spread = distance_m.std() / distance_m.mean() / np.sqrt(np.maximum(trip_shares * len(foreign), 1))
    return (trip_shares * relative * np.exp(np.random.default_rng(1).normal(0, spread))).clip(0, 1)


def _share(foreign: np.ndarray, weights: np.ndarray, draws: np.ndarray) -> Share:
    estimate = float(foreign @ weights / max(weights.sum(), 1e-9))
    low, high = np.quantile(draws, DRIVER_INTERVAL).tolist()
    return Share(estimate, min(low, estimate), max(high, estimate))
