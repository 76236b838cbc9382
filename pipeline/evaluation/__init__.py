"""Evaluation on planted trips: other drivers' trips go into the folders, and the scoring path runs blind."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from html import escape

import numpy as np
import pandas as pd

from features.trips.tripset import shuffled_keys
from models.fusion.curves import auc
from pipeline.evaluation.guests import DOORSTEP, HANDOVER, REGULAR, TOWN
from pipeline.evaluation.metrics import is_public, metrics
from pipeline.evaluation.planting import Contest
from pipeline.fleet.fitting import fit_fleet
from pipeline.fleet.fleet import Fleet
from pipeline.fleet.folders import indexes
from pipeline.fleet.results import Scores
from pipeline.fleet.tables import FINDINGS, FOREIGN
from pipeline.runtime.session import Session
from pipeline.settings import Settings

KIND_WORDS = {
    TOWN: "by strangers",
    DOORSTEP: "by strangers at the driver's doorstep",
    REGULAR: "by regular second drivers",
    HANDOVER: "after handovers",
}


@dataclass(frozen=True, repr=False)
class Leaderboard:
    """`table` has a row for each model and number of negatives, the best first. `notes` say how to read it."""

    table: pd.DataFrame
    notes: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return "\n".join([self.table.round(4).to_string(index=False), *self.notes])

    def _repr_html_(self) -> str:
        return f"{self.table.round(4).to_html(index=False)}<p>{'<br>'.join(map(escape, self.notes))}</p>"


def leaderboard(session: Session, contest: Contest, entries: Sequence[Settings]) -> Leaderboard:
    driver = np.repeat(np.arange(len(contest.folders)), list(map(len, contest.folders)))
    public, own = is_public(shuffled_keys(indexes(contest.folders, "key"), session.settings.seed)), contest.kinds == ""
    one_off, already = np.isin(contest.kinds, [TOWN, DOORSTEP]).mean(), session.settings.foreign_share
    rows, bounds, silent = [], [], []
    for settings in entries:
        share = None if already is None else min(one_off + already * (1 - one_off), 0.5)
        start, blind = time.perf_counter(), replace(session, settings=replace(settings, foreign_share=share))
        scores = Fleet(blind.settings).adopt(blind, fit_fleet(blind, contest.folders, contest.background))
        seconds, prob = round(time.perf_counter() - start, 1), scores.submission["prob"].to_numpy()
        figures = metrics(driver, public, prob, own, settings.seed) | _by_case(scores, contest, driver)
        rows.append({"model": settings.model, "negatives": settings.negatives, **figures, "seconds": seconds})
        unplanted = scores.summary["foreign_share_at_most"]["estimate"] - (1 - own.mean())
        bounds += [unplanted / own.mean()] if scores.summary["signal"] and unplanted > 0 else []
        silent += [settings.model] * (not scores.summary["signal"])

    notes = _planting_notes(contest)
    if already is not None:
        notes += [f"With {already:.1%} of the other trips foreign too, the best AUC possible is {1 - already / 2:.3f}."]
    elif bounds:
        notes += [
            f"Up to about {max(bounds):.1%} of the other trips are foreign too, unmarked. "
            f"If so many are, the best AUC possible is {1 - max(bounds) / 2:.3f}."
        ]
    if silent:
        notes += [
            f"Found no signal with {', '.join(dict.fromkeys(silent))}: the folders cannot be told from strangers."
        ]
    return Leaderboard(pd.DataFrame(rows).sort_values("auc", ascending=False, ignore_index=True), tuple(notes))


def _by_case(scores: Scores, contest: Contest, driver: np.ndarray) -> dict[str, float]:
    """Figures for each kind of planted trip, for the findings and, with second drivers, for the verdicts."""
    prob, own, tables = scores.submission["prob"].to_numpy(), contest.kinds == "", scores.tables
    kinds = [kind for kind in KIND_WORDS if kind in contest.kinds]
    rows = {kind: own | (contest.kinds == kind) for kind in kinds if len(kinds) > 1}
    figures = {f"{kind}_auc": auc(prob[chosen], own[chosen]) for kind, chosen in rows.items()}
    flagged = FINDINGS[np.concatenate(list(map(tables.findings, tables.outcomes)))] == FOREIGN
    figures |= {"foreign_flagged": flagged[~own].mean(), "own_flagged": flagged[own].mean()}
    shared = np.bincount(driver, np.isin(contest.kinds, [REGULAR, HANDOVER])) > 0
    if shared.any():
        verdicts = scores.drivers.set_index("driver").loc[[folder.driver for folder in contest.folders]]
        figures["second_driver_auc"] = auc(verdicts["second_driver_prob"].fillna(0).to_numpy(), shared)
        referred = verdicts["referred"].to_numpy()
        figures |= {"shared_referred": referred[shared].mean(), "others_referred": referred[~shared].mean()}
    return figures


def _planting_notes(contest: Contest) -> list[str]:
    planted, counts = (contest.kinds != "").sum(), {kind: (contest.kinds == kind).sum() for kind in KIND_WORDS}
    notes = [
        f"Planted {planted:,} trips {contest.source} "
        f"among {len(contest.kinds) - planted:,} of {len(contest.folders):,} drivers."
    ]
    if counts[TOWN] < planted:
        notes += [f"Of those, {', '.join(f'{n:,} are {KIND_WORDS[kind]}' for kind, n in counts.items() if n)}."]
    if contest.from_afar:
        notes += [
            f"{contest.from_afar:,} were brought from other towns and do not follow the local roads, so they are "
            "easier to spot than real ones. For a truer test, give local trips with --outsiders."
        ]
    return notes
