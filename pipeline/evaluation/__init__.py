"""Evaluation on planted trips: strangers' trips go into the folders, and the scoring path runs blind."""

import time
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from features.trips.tripset import shuffled_keys
from models.calibration import auc, has_signal, share_bound
from models.evidence import FEWEST_TRIPS
from pipeline.errors import InputError
from pipeline.evaluation.metrics import is_public, metrics
from pipeline.fleet.folders import Filed
from pipeline.fleet.scoring import Scoring, score_fleet
from pipeline.runtime.session import Session
from pipeline.settings import Settings


@dataclass(frozen=True)
class Leaderboard:
    """`table` has a row for each model and number of negatives, the best first. `notes` say how to read it."""

    table: pd.DataFrame
    notes: tuple[str, ...] = ()

    def __str__(self) -> str:
        return "\n".join([self.table.round(4).to_string(index=False), *self.notes])


@dataclass(frozen=True)
class Contest:
    folders: list[Filed]
    background: list[Filed]
    own: np.ndarray  # the truth, which stays here
    source: str


def leaderboard(session: Session, contest: Contest, entries: Sequence[Settings]) -> Leaderboard:
    driver = np.repeat(np.arange(len(contest.folders)), list(map(len, contest.folders)))
    keys = shuffled_keys(np.concatenate([folder.index["key"] for folder in contest.folders]), session.settings.seed)
    planted, already = 1 - contest.own.mean(), session.settings.foreign_share
    rows, bounds, silent = [], [], []
    for settings in entries:
        share = None if already is None else min(planted + already * (1 - planted), 0.5)
        start = time.perf_counter()
        blind = replace(session, settings=replace(settings, foreign_share=share))
        scoring = score_fleet(blind, contest.folders, contest.background)
        seconds = round(time.perf_counter() - start, 1)
        prob = np.r_[scoring.verdicts.prob, 1 - scoring.verdicts.share][np.concatenate(scoring.row_of_trip)]
        figures = metrics(driver, is_public(keys), prob, contest.own, settings.seed)
        rows.append({"model": settings.model, "negatives": settings.negatives, **figures, "seconds": seconds})
        bound, signal = _without_planted(scoring, contest.own)
        bounds += [bound] * signal
        silent += [settings.model] * (not signal)

    notes = [
        f"Planted {(~contest.own).sum():,} trips {contest.source} "
        f"among {contest.own.sum():,} of {len(contest.folders):,} drivers."
    ]
    if already is not None:
        notes += [f"With {already:.1%} of the other trips foreign too, the best AUC possible is {1 - already / 2:.3f}."]
    elif bounds:
        notes += [
            f"At most {min(bounds):.1%} of the other trips are foreign too, unmarked. "
            f"If so many are, the best AUC possible is {1 - min(bounds) / 2:.3f}."
        ]
    if silent:
        notes += [
            f"Found no signal with {', '.join(dict.fromkeys(silent))}: the folders cannot be told from strangers."
        ]
    return Leaderboard(pd.DataFrame(rows).sort_values("auc", ascending=False, ignore_index=True), tuple(notes))


def _without_planted(scoring: Scoring, own: np.ndarray) -> tuple[float, bool]:
    """The bound on the foreign share of the folders as they came, and whether they show any signal."""
    keep, planted = np.isfinite(scoring.verdicts.log_ratio), np.concatenate(scoring.row_of_trip)[~own]
    keep[planted[planted >= 0]] = False
    log_ratio, rows = scoring.verdicts.log_ratio[keep], scoring.rows.take(keep)
    bound = share_bound(log_ratio, rows, len(scoring.folders)).fleet[0]
    return bound, has_signal(auc(log_ratio, rows.is_own, rows.weights), rows)


def plant(
    folders: Sequence[Filed], background: Sequence[Filed], outsiders: Sequence[Filed], contamination: float, seed: int
) -> Contest:
    """Replace that share of each folder by trips of drivers who own no folder and supply no negatives."""
    if not 0 < contamination <= 0.5:
        raise InputError(f"--contamination is {contamination}; give a share above 0 and up to 0.5")
    rng = np.random.default_rng(seed)
    # A folder with nothing to score would test nothing, whether it were kept or held out.
    folders = sorted([f for f in folders if f.index["usable"].sum() >= FEWEST_TRIPS] or folders, key=lambda f: f.group)
    folders, source = [folders[i] for i in rng.permutation(len(folders))], "from --outsiders"

    def wanted() -> np.ndarray:
        """Rounded so that the total is right however small the folders are."""
        return np.diff(np.r_[0, np.cumsum([len(f) * contamination for f in folders]).round()]).astype(int)

    from_background = not outsiders and len(folders) == 1
    if from_background:
        # A driver whose trips are planted supplies no negatives, so half of the named ones are spared.
        named = sorted((f for f in background if f.named), key=lambda f: f.group)
        held_out = [named[i] for i in rng.permutation(len(named))[: len(named) // 2]]
        outsiders, source = [f for f in background if not f.named] + held_out, "from the background"
    elif not outsiders:
        outsiders = []
        while sum(map(len, outsiders)) < wanted().sum() and len(folders) > (1 if background else 2):
            outsiders = [*outsiders, folders.pop()]
        source = f"of {len(outsiders)} held-out drivers"

    inside = np.concatenate([folder.index["key"] for folder in folders])
    names = {folder.driver for folder in folders}
    outsiders = [f for f in outsiders if not (f.named and f.driver in names)]
    keys = np.concatenate([np.empty(0, np.uint64), *(f.index["key"][~f.index["unreadable"]] for f in outsiders)])
    keys, counts = rng.permutation(np.setdiff1d(keys, inside)), wanted()
    if not 0 < counts.sum() <= len(keys):
        raise InputError(
            f"{counts.sum()} trips are to be planted, and drivers outside the folders have {len(keys)}; "
            "give other drivers' trips with --outsiders, or change --contamination"
        )
    home = {key: (f, row) for f in outsiders for row, key in enumerate(f.index["key"].tolist())}
    mixed, own = [], []
    for folder, chosen in zip(folders, np.split(keys[: counts.sum()], np.cumsum(counts)[:-1]), strict=True):
        keep = np.argsort(np.argsort(shuffled_keys(folder.index["key"], seed))) >= len(chosen)
        guests = [f.where(np.arange(len(f)) == row) for f, row in map(home.__getitem__, chosen.tolist())]
        mixed.append(folder.where(keep).plus(guests))
        own.append(np.arange(len(folder)) < keep.sum())

    taken = keys[: counts.sum()] if from_background else keys
    strangers = {home[key][0].driver for key in taken.tolist() if home[key][0].named}
    background = [
        f.where(~np.isin(f.index["key"], taken)) for f in background if not (f.named and f.driver in strangers)
    ]
    return Contest(mixed, [f for f in background if len(f)], np.concatenate(own), source)
