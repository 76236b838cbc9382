"""Evidence to probabilities: from all of it, and from style and routes apart so that neither hides the other."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from models.calibration import USUAL_SHARE, own_probability, share_bound
from models.case import Columns, State
from models.evidence import SOURCES
from models.fusion import apply_fusion, fit_fusion
from models.rows import Rows

FLAG_BELOW = 0.5  # more likely foreign than not


@dataclass(frozen=True)
class Verdicts:
    """A value for each row of evidence. `log_ratio` is NaN where there was none, and `prob` is then the prior."""

    log_ratio: np.ndarray
    prob: np.ndarray
    by_view: dict[str, np.ndarray]  # probabilities from "style" and "route" alone, for models that use both
    share: float


def views(sources: Sequence[str]) -> dict[str, list[str]]:
    """The sets of sources to fuse, the fullest first."""
    parts: dict[str, list[str]] = {}
    for name in sources:
        parts.setdefault(SOURCES[name].view, []).append(name)
    return {"all": list(sources)} | (parts if len(parts) > 1 else {})


def fit_view(columns: Columns, rows: Rows, sources: Sequence[str], seed: int) -> tuple[np.ndarray, State]:
    """Held-out log r for the rows that have all these sources' evidence, and NaN for the rest."""
    chosen = [SOURCES[name] for name in sources]
    evidence = [name for source in chosen for name in source.evidence]
    known = _known(columns, evidence, len(rows.driver))
    log_ratio, state = np.full(len(known), np.nan), State()
    if known.any():
        trip_context = list(dict.fromkeys(source.trip_context for source in chosen))
        folder_context = [source.folder_context for source in chosen]
        present = {name: columns[name][known] for name in evidence + trip_context + folder_context}
        log_ratio[known], state = fit_fusion(present, rows.take(known), evidence, trip_context, folder_context, seed)
    return log_ratio, state


def apply_view(columns: Columns, count: int, state: State) -> np.ndarray:
    log_ratio = np.full(count, np.nan)
    if state and (known := _known(columns, list(state["names"]), count)).any():
        log_ratio[known] = apply_fusion({name: columns[name][known] for name in state["names"]}, state)
    return log_ratio


def assumed_shares(log_ratios: dict[str, np.ndarray], rows: Rows, given: float | None) -> dict[str, float]:
    """The foreign share for each view: the user's, or else the lesser of the usual one and the view's own bound."""
    shares = {}
    for view, log_ratio in (log_ratios | {"all": fullest(log_ratios)}).items():
        known = np.isfinite(log_ratio)
        bound = share_bound(log_ratio[known], rows.take(known), rows.driver.max() + 1).fleet[0] if known.any() else 1
        shares[view] = float(min(USUAL_SHARE, bound)) if given is None else given
    return shares


def verdicts(log_ratios: dict[str, np.ndarray], shares: dict[str, float]) -> Verdicts:
    log_ratio = fullest(log_ratios)
    with np.errstate(invalid="ignore"):
        prob = np.where(np.isnan(log_ratio), 1 - shares["all"], own_probability(log_ratio, shares["all"]))
        by_view = {view: own_probability(values, shares[view]) for view, values in log_ratios.items() if view != "all"}
    return Verdicts(log_ratio, prob, by_view, shares["all"])


def fullest(log_ratios: dict[str, np.ndarray]) -> np.ndarray:
    """For each row, the first view that could score it: a trip too sparse for style still has its routes."""
    stacked = np.array(list(log_ratios.values()))
    return stacked[np.isfinite(stacked).argmax(axis=0), np.arange(stacked.shape[1])]


def _known(columns: Columns, names: Sequence[str], count: int) -> np.ndarray:
    return np.all([np.isfinite(columns[name]) if name in columns else np.zeros(count, bool) for name in names], axis=0)
