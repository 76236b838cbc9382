"""New trips against a stored fleet."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from features.trips.drives import drive_numbers
from features.trips.tripset import TripSet
from models.calibration import USUAL_SHARE, likelihood_ratio
from models.case import Columns, under
from models.evidence import rows_matched, score_evidence, stack
from models.verdicts import apply_view, fullest, verdicts
from pipeline.fleet.folders import Filed
from pipeline.fleet.results import Scores, driver_table, run_summary, trip_table
from pipeline.fleet.scoring import check_one_frame, fitted_case
from pipeline.readers.sources import printable
from pipeline.runtime.cache import read_arrays, write_arrays
from pipeline.runtime.digests import digest
from pipeline.runtime.session import Data, Session
from pipeline.store import Member, StoredFleet

UNKNOWN = "the driver is not in the stored fleet: add them with `update`"
UNLABELLED = "no driver given"


@dataclass(frozen=True)
class Prediction:
    """`columns` is the evidence, with a row for each row of `scores.trips`."""

    scores: Scores
    columns: Columns


def read_new(session: Session, data: "Data | None") -> list[Filed]:
    """A lone file with no driver column is filed under its folder: its own name may be a trip's number."""
    folders = session.read(data, new=True)
    if (
        isinstance(data, str | Path)
        and (path := Path(data).expanduser().absolute()).is_file()
        and path.suffix.lower() != ".zip"
    ):
        return [f if f.named else replace(f, driver=printable(path.parent.name)) for f in folders]
    return folders


def predict_folders(
    session: Session, fleet: StoredFleet, drivers: dict[str, Member], folders: Sequence[Filed], identify: bool = False
) -> Prediction:
    if "places" in fleet.plan.sources:
        check_one_frame(folders, fleet.pool.trips.on_grid[fleet.pool.trips.located].tolist())
    items = [(folder, drivers.get(folder.driver)) for folder in folders]
    for folder, member in items:
        if not (member or folder.named or identify):
            folder.account.check_no_driver_column(len(folder), drivers)
    found = list(session.workers.map(partial(_predict, fleet), items, "Scoring"))
    columns = stack([(evidence, len(folder)) for (evidence, _), folder in zip(found, folders, strict=True)])
    count = sum(map(len, folders))
    result = verdicts(_log_ratios(fleet, columns, count), fleet.shares)
    noted = [folder if member else _noted(folder, UNKNOWN if folder.named else UNLABELLED) for folder, member in items]
    trips = trip_table(noted, [names for _, names in found], np.arange(count), columns, result)

    asked = [identify or not (member or folder.named) for folder, member in items]
    if any(asked):
        chosen = [folder for folder, wanted in zip(folders, asked, strict=True) if wanted]
        rows = np.repeat(asked, list(map(len, folders)))
        trips["resembles"], trips["resembles_prob"] = "", np.nan
        trips.loc[rows, "resembles"], trips.loc[rows, "resembles_prob"] = _resemblance(session, fleet, drivers, chosen)
    summary = run_summary(trips, folders, session.settings, fleet.plan.sources, result.share)
    summary["unknown_drivers"] = [folder.driver for folder, member in items if folder.named and not member]
    ranked = driver_table(trips).sort_values("expected_foreign", ascending=False, kind="stable", ignore_index=True)
    return Prediction(Scores(trips, ranked, summary), columns)


def _predict(fleet: StoredFleet, item: tuple[Filed, Member | None]) -> tuple[Columns, np.ndarray]:
    folder, member = item
    return _evidence(fleet, member, _prepared(fleet, folder)) if member else ({}, np.array([], str))


def _evidence(fleet: StoredFleet, member: Member, new: TripSet) -> tuple[Columns, np.ndarray]:
    """Evidence for each new trip, and the names of the stored trips."""
    fit = fleet.read(member.file)
    stored, case, state = fitted_case(fit, fleet.plan, fleet.pool)
    columns = score_evidence(case, fleet.plan.sources, state, new)
    if "best_match" in columns:
        columns["best_match"] = rows_matched(columns["best_match"], fit["fitted_rows"])
    # A trip that is already stored would match itself, so it keeps the held-out evidence it had then.
    stored_drive, new_drive = np.split(drive_numbers(TripSet.join([stored, new])), [len(stored)])
    row_of_drive = np.full(len(stored) + len(new), -1)
    np.maximum.at(row_of_drive, stored_drive, fit["row_of_trip"])
    rows, held_out = row_of_drive[new_drive], under("evidence", fit)
    for name, values in columns.items():
        values[rows >= 0] = held_out[name][rows[rows >= 0]]
    return columns, stored.name


def _log_ratios(fleet: StoredFleet, columns: Columns, count: int) -> dict[str, np.ndarray]:
    return {view: apply_view(columns, count, state) for view, state in fleet.fusions.items()}


def _noted(folder: Filed, note: str) -> Filed:
    index = folder.index.copy()
    index["note"] = [f"{note}; {old}" if old else note for old in index["note"]]
    return replace(folder, index=index)


def _resemblance(
    session: Session, fleet: StoredFleet, drivers: dict[str, Member], folders: Sequence[Filed]
) -> tuple[np.ndarray, np.ndarray]:
    """For each trip, the likeliest stored driver and the probability that it is theirs, if it may be nobody's."""
    trips = TripSet.join(list(session.workers.map(partial(_prepared, fleet), folders)))
    path = session.scratch / f"unlabelled-{digest(*(folder.digest for folder in folders))}.npz"
    write_arrays(path, trips.to_arrays())
    best, highest, total = np.full(len(trips), "", object), np.zeros(len(trips)), np.zeros(len(trips))
    ratios = session.workers.map(partial(_likelihood_ratios, fleet, path), list(drivers.values()), "Comparing")
    for name, ratio in zip(drivers, ratios, strict=True):
        best[ratio > highest] = name
        highest, total = np.maximum(highest, ratio), total + ratio
    nobody = len(drivers) * USUAL_SHARE / (1 - USUAL_SHARE)
    return best, np.where(best == "", np.nan, highest / (total + nobody)).round(4)


def _prepared(fleet: StoredFleet, folder: Filed) -> TripSet:
    return fleet.pool.prepared(folder.load(), new=True)


@lru_cache(maxsize=1)
def _unlabelled(path: Path) -> TripSet:
    return TripSet.from_arrays(read_arrays(path))


def _likelihood_ratios(fleet: StoredFleet, path: Path, member: Member) -> np.ndarray:
    trips = _unlabelled(path)
    log_ratio = fullest(_log_ratios(fleet, _evidence(fleet, member, trips)[0], len(trips)))
    return np.where(np.isnan(log_ratio), 0, likelihood_ratio(np.nan_to_num(log_ratio), fleet.shares["all"]))
