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
SEEN_OF_EACH = 0.25  # no kind of a mixture is ruled out: this many cases of each are imagined
MOST_STEPS = 100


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


def mixture_weights(likelihoods: np.ndarray, counts: np.ndarray) -> np.ndarray:
    """The likeliest share of each kind. `likelihoods` is (cases, kinds), and each case is seen `counts` times."""
    kinds = likelihoods.shape[1]
    weights, total = np.full(kinds, 1 / kinds), counts.sum() + kinds * SEEN_OF_EACH
    for _ in range(MOST_STEPS):  # Newton's, on weights that come to sum to 1 by themselves
        slopes = likelihoods / (likelihoods @ weights)[:, None]
        gradient = counts @ slopes + SEEN_OF_EACH / weights - total
        step = np.linalg.solve(slopes.T * counts @ slopes + np.diag(SEEN_OF_EACH / weights**2), gradient)
        weights = weights + step / max(1, 1.5 * (-step / weights).max())
        if step @ gradient < 1e-9:
            break
    return weights / weights.sum()
