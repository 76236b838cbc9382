"""What share of a fleet is foreign: a bound from probes, and an estimate from likelihood ratios."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaincinv, ndtr, ndtri

from models.fusion.curves import INTERVAL
from models.fusion.sample import Sample

USUAL_SHARE = 0.10  # the competition's, and what is assumed where the data does not say
TAIL = 0.3  # of the probes: low enough that few own trips reach it, high enough to count
CLEAR = 0.95  # a trip above this share of the probes stands clear of them
CLEAR_SHARES = (0.2, 0.5)  # a folder with the first share of such trips says nothing; with the second, all it can
OWN_SPREAD = 1.4  # own trips' scores vary at most this much more than strangers' on real fleets
MIXTURE_STEPS = 400


@dataclass(frozen=True)
class Share:
    """With its 95% interval."""

    estimate: float
    low: float
    high: float

    def plus(self, other: "Share") -> "Share":
        """With another share that is taken out of what this one leaves."""
        pairs = (self.estimate, other.estimate), (self.low, other.low), (self.high, other.high)
        return Share(*(first + (1 - first) * second for first, second in pairs))


def share_bound(log_ratio: np.ndarray, sample: Sample) -> Share:
    """A foreign trip falls in the probes' low tail as often as a probe does, so the folder trips there bound the share.

    Own trips that fall there too make it a bound and not an estimate. In a folder that is hard to tell from strangers
    many do, so a folder counts by how many of its trips stand clear of the probes.
    """
    counts = []
    for part in np.split(np.arange(len(sample)), np.flatnonzero(np.diff(sample.driver)) + 1):
        own, probes = log_ratio[part][sample.is_own[part]], log_ratio[part][~sample.is_own[part]]
        if len(own) and len(probes):
            low, high = np.quantile(probes, (TAIL, CLEAR))
            counts.append(((own <= low).sum(), len(own) * (probes <= low).mean(), (own > high).mean()))
    seen, if_all_foreign, clear = np.array(counts).T
    trust = np.interp(clear, CLEAR_SHARES, (0.01, 1))
    count = seen @ trust / trust.max() + 0.5
    exposure = if_all_foreign @ trust / trust.max() + 0.5 / USUAL_SHARE
    return Share(*(float(min(n / exposure, 1)) for n in (count, *gammaincinv(count, INTERVAL))))


def least_share(bound: Share, clean_auc: float) -> float:
    """The bound, less as many own trips as could lie in the probes' tail at this AUC."""
    separation = ndtri(np.clip(clean_auc, 0.5, 0.9999)) * np.hypot(1, OWN_SPREAD)
    own_in_tail = min(ndtr((ndtri(TAIL) - separation) / OWN_SPREAD) / TAIL, 0.99)
    return float(max((bound.low - own_in_tail) / (1 - own_in_tail), 0))


def mixture_weights(likelihoods: np.ndarray, prior_counts: np.ndarray) -> np.ndarray:
    """The likeliest share of each kind, from (cases, kinds) likelihoods and so many imagined cases of each."""
    weights = prior_counts / prior_counts.sum()
    for _ in range(MIXTURE_STEPS):
        expected = weights * ((1 / (likelihoods @ weights)) @ likelihoods) + prior_counts
        weights = expected / expected.sum()
    return weights
