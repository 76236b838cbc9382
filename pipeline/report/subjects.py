"""What a worker needs for one driver's pages, from a fleet just scored or from a stored one."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from models.case import Columns, State, under

from features.trips.tripset import TripSet
from models.reasons import Explainer
from models.verdicts import FLAG_BELOW, apply_view, verdicts
from pipeline.fleet.folders import Filed
from pipeline.fleet.negatives import Pool, PoolFile
from pipeline.fleet.prediction import predict_folders
from pipeline.fleet.results import BY_STYLE, FOREIGN, Scores, fleet_scores
from pipeline.fleet.scoring import MOST_FITTED, Plan, fitted_case, score_fleet
from pipeline.report.profiles import Profile, profile
from pipeline.runtime.cache import read_arrays, write_arrays
from pipeline.runtime.session import Session
from pipeline.store import Member, StoredFleet

FLEET_SAMPLE_TRIPS = 400  # about sixty hours, enough for smooth profiles


@dataclass(frozen=True)
class Subject:
    """One driver. `table` and `evidence` have a row for each of the folder's trips."""

    rank: int
    totals: dict[str, Any]  # the driver's row of `Scores.drivers`
    folder: Filed
    table: pd.DataFrame
    evidence: Columns
    member: Member | None = None


@dataclass(frozen=True)
class Comparison:
    trips: TripSet  # those reported on
    known: TripSet  # those that `best_match` counts
    explainer: Explainer | None  # holds the usual trips; None for a driver who is not in the stored fleet


@dataclass(frozen=True)
class ScoredFleet:
    """A handle on this run's negatives and fusions, which are too large to send with every task."""

    pool_file: PoolFile
    fusion_files: dict[str, Path]

    @property
    def fusions(self) -> dict[str, State]:
        return {view: read_arrays(path) for view, path in self.fusion_files.items()}


@dataclass(frozen=True)
class Run:
    """What all drivers' pages share. Small, since it goes with every task."""

    plan: Plan
    source: ScoredFleet | StoredFleet  # of the negatives and the fusions
    fleet_profile: Profile | None
    drivers: int
    simulated: bool
    signal: bool = True

    @property
    def stored(self) -> bool:
        return isinstance(self.source, StoredFleet)

    def comparison(self, subject: Subject) -> Comparison:
        if isinstance(self.source, StoredFleet):
            return self._with_stored(subject, self.source)
        pool, fusions = self.source.pool_file.load(), self.source.fusions
        trips = pool.prepared(subject.folder.load())
        rows = np.flatnonzero(subject.table["finding"] == "")
        rows = rows[np.unique(trips.key[rows], return_index=True)[1][:MOST_FITTED]]
        negatives = pool.negatives(trips, subject.folder.group, self.plan.negatives, self.plan.seed)
        case = self.plan.case(trips, pool, rows, negatives)
        return Comparison(trips, trips, Explainer(case, rows_of(subject.evidence, rows), self.plan.sources, fusions))

    def _with_stored(self, subject: Subject, fleet: StoredFleet) -> Comparison:
        trips = fleet.pool.prepared(subject.folder.load())
        if not subject.member:
            return Comparison(trips, trips, None)
        fit, fusions = fleet.read(subject.member.file), fleet.fusions
        known, rows = fitted_case(fit, self.plan, fleet.pool)[0], fit["fitted_rows"]
        evidence = rows_of(under("evidence", fit), fit["row_of_trip"][rows])
        then = verdicts({view: apply_view(evidence, len(rows), s) for view, s in fusions.items()}, fleet.shares)
        flagged = np.fmin(then.prob, then.by_view.get("style", np.nan)) < FLAG_BELOW
        usual = ~flagged & ~np.isin(known.key[rows], trips.key[is_suspect(subject.table)])
        case = self.plan.case(known, fleet.pool, rows[usual], fit["negative_rows"])
        return Comparison(trips, known, Explainer(case, rows_of(evidence, usual), self.plan.sources, fusions))


def scored(
    session: Session, folders: Sequence[Filed], background: Sequence[Filed], simulated: bool
) -> tuple[Scores, Run, list[Subject]]:
    scoring = score_fleet(session, folders, background)
    scores, row = fleet_scores(scoring, session.settings), np.concatenate(scoring.row_of_trip)
    evidence = {name: np.append(values, np.float32(np.nan))[row] for name, values in scoring.columns.items()}
    fusion_files = {view: session.scratch / f"fusion-{view}.npz" for view in scoring.fusions}
    for view, path in fusion_files.items():
        write_arrays(path, scoring.fusions[view])
    source, sample = ScoredFleet(scoring.pool, fusion_files), _fleet_profile(scoring.pool.load())
    run = Run(scoring.plan, source, sample, len(folders), simulated, scores.summary["signal"])
    return scores, run, _subjects(scores, folders, evidence, {})


def predicted(
    session: Session, folders: Sequence[Filed], fleet: StoredFleet, members: dict[str, Member], simulated: bool
) -> tuple[Scores, Run, list[Subject]]:
    found = predict_folders(session, fleet, members, folders)
    run = Run(fleet.plan, fleet, _fleet_profile(fleet.pool), len(folders), simulated)
    return found.scores, run, _subjects(found.scores, folders, found.columns, members)


def is_suspect(table: pd.DataFrame) -> np.ndarray:
    return table["finding"].isin([FOREIGN, *BY_STYLE]).to_numpy()


def ranked(table: pd.DataFrame) -> np.ndarray:
    """Row numbers: likely foreign trips, then unusual driving, then the rest; in each the least likely first."""
    return np.lexsort((table["prob"], ~is_suspect(table)))


def rows_of(columns: Columns, rows: np.ndarray | slice) -> Columns:
    return {name: values[rows] for name, values in columns.items()}


def _fleet_profile(pool: Pool) -> Profile | None:
    return profile(pool.trips, FLEET_SAMPLE_TRIPS)


def _subjects(scores: Scores, folders: Sequence[Filed], evidence: Columns, members: dict[str, Member]) -> list[Subject]:
    totals = {row["driver"]: (rank, row) for rank, row in enumerate(scores.drivers.to_dict("records"), 1)}
    subjects = []
    for folder, end in zip(folders, np.cumsum(list(map(len, folders))), strict=True):
        rows = slice(end - len(folder), end)
        table, member = scores.trips.iloc[rows], members.get(folder.driver)
        subjects.append(Subject(*totals[folder.driver], folder, table, rows_of(evidence, rows), member))
    return subjects
