"""From the density ratio r to probabilities, a bound on the foreign share, and an AUC without labels."""

from dataclasses import dataclass

import numpy as np
from scipy.special import gammaincinv

from models.rows import Rows

USUAL_SHARE = 0.10  # the competition's, and the most that is assumed unless the user says more
LEAST_SHARE = 0.001
FLOOR_SHARPNESS = 4.0  # log r is uncertain by about its inverse
TAIL = 0.3  # of the probes: low enough that few own trips reach it, high enough to count
CLEAR = 0.95  # a trip above this share of the probes stands clear of them
CLEAR_SHARES = (0.2, 0.5)  # a folder with the first share of such trips says nothing; with the second, all it can
LEAST_PRIOR_TRIPS = 10.0  # a driver's bound leans on the fleet's at least as much as on this many tail probes
INTERVAL = (0.025, 0.975)


def own_probability(log_ratio: np.ndarray, share: float) -> np.ndarray:
    """1 - share / r. That goes negative where r is too low by chance, so it has a smooth floor that keeps the order."""
    return -np.expm1(-_excess(log_ratio, max(share, LEAST_SHARE)))


def likelihood_ratio(log_ratio: np.ndarray, share: float) -> np.ndarray:
    """The density of the driver's own trips over strangers': r with the folder's foreign trips taken out."""
    share = max(share, LEAST_SHARE)
    return np.expm1(_excess(log_ratio, share)) * share / (1 - share)


def _excess(log_ratio: np.ndarray, share: float) -> np.ndarray:
    return np.logaddexp(0, FLOOR_SHARPNESS * (log_ratio - np.log(share))) / FLOOR_SHARPNESS


@dataclass(frozen=True)
class ShareBound:
    """At most this share is foreign. Each is (estimate, low, high); `drivers` has a row for each driver."""

    fleet: np.ndarray
    drivers: np.ndarray


def share_bound(log_ratio: np.ndarray, rows: Rows, drivers: int) -> ShareBound:
    """A foreign trip falls in the probes' low tail as often as a probe does, so the folder trips there bound the share.

    Own trips that fall there too make it a bound and not an estimate. In a folder that is hard to tell from strangers
    many do, so a folder counts by how many of its trips stand clear of the probes, and a hard one keeps the fleet's.
    """
    seen, if_all_foreign, clear = np.zeros((3, drivers))
    order = np.argsort(rows.driver, kind="stable")
    for part in np.split(order, np.flatnonzero(np.diff(rows.driver[order])) + 1):
        own, probes = log_ratio[part][rows.is_own[part]], log_ratio[part][~rows.is_own[part]]
        if len(own) and len(probes):
            driver, (low, high) = rows.driver[part[0]], np.quantile(probes, (TAIL, CLEAR))
            seen[driver], if_all_foreign[driver] = (own <= low).sum(), len(own) * (probes <= low).mean()
            clear[driver] = (own > high).mean()
    trust = np.interp(clear, CLEAR_SHARES, (0.01, 1))
    seen, if_all_foreign = seen * trust / trust.max(), if_all_foreign * trust / trust.max()
    fleet_count, fleet_exposure = seen.sum() + 0.5, if_all_foreign.sum() + 0.5 / USUAL_SHARE
    fleet = fleet_count / fleet_exposure
    # Gamma-Poisson shrinkage, as strong as the spread between drivers, less counting noise, allows.
    between = (((seen - fleet * if_all_foreign) ** 2 - seen).sum()) / max((if_all_foreign**2).sum(), 1e-9)
    prior = np.clip(fleet / max(between, 1e-9), LEAST_PRIOR_TRIPS, max(fleet_exposure / 4, LEAST_PRIOR_TRIPS))
    return ShareBound(_rate(fleet_count, fleet_exposure), _rate(seen + prior * fleet, if_all_foreign + prior))


def _rate(count: np.ndarray, exposure: np.ndarray) -> np.ndarray:
    return np.stack([count / exposure, *(gammaincinv(count, q) / exposure for q in INTERVAL)], axis=-1).clip(0, 1)


def roc(scores: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The weighted shares of negatives and of positives at or above each score, from (0, 0) to (1, 1)."""
    return _roc_of_levels(levels(scores), positive, weights)


def levels(scores: np.ndarray) -> np.ndarray:
    """0 for the highest score, 1 for the next, and so on."""
    return np.unique(-scores, return_inverse=True)[1]


def _roc_of_levels(level: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    false, true = (np.r_[0, np.bincount(level, weights * side).cumsum()] for side in (~positive, positive))
    return false / false[-1], true / true[-1]


def auc(scores: np.ndarray, positive: np.ndarray, weights: np.ndarray | None = None) -> float:
    return auc_of_levels(levels(scores), positive, np.ones(len(scores)) if weights is None else weights)


def auc_of_levels(level: np.ndarray, positive: np.ndarray, weights: np.ndarray) -> float:
    false, true = _roc_of_levels(level, positive, weights)
    return float(np.trapezoid(true, false))


def has_signal(estimated_auc: float, rows: Rows) -> bool:
    """Whether the AUC is clear of 0.5, by three standard errors and by enough to matter."""
    standard_error = np.sqrt((1 / rows.is_own.sum() + 1 / (~rows.is_own).sum()) / 12)
    return bool(estimated_auc > 0.5 + max(3 * standard_error, 0.03))
