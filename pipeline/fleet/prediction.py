"""New trips against a fitted fleet."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import pandas as pd

from features.trips.copies import among, drive_numbers
from features.trips.tripset import TripSet
from models.assessment import Assessor
from models.comparison import Plan
from models.evidence import Evidence, stacked
from models.fusion.judge import Judge
from models.fusion.sample import UNSEEN, folds_of
from models.fusion.shares import USUAL_SHARE
from models.household import find_household, keeping_its_driver
from models.verdicts import NOBODY_KNOWN
from pipeline.fleet.drivers import Driver, DriverFit, assessor_of, by_trip
from pipeline.fleet.fitting import Fitted, check_one_frame, uses_places
from pipeline.fleet.folders import IndexedFolder, indexes
from pipeline.fleet.outcomes import Drives, Outcome, judged, outcome, unscored
from pipeline.fleet.regions import Region
from pipeline.runtime.digests import digest
from pipeline.runtime.kept import Kept, latest, shared
from pipeline.runtime.session import Session

UNKNOWN = "the driver is not in the stored fleet: add them with `update`"
UNLABELLED = "no driver given"


@dataclass(frozen=True)
class Known:
    """One fitted driver, with all that a worker needs to score more trips of theirs."""

    driver: Driver
    region: Region
    plan: Plan
    by_driver: bool

    def open(self) -> tuple[TripSet, DriverFit, Assessor]:
        pool, fit = self.region.load(), self.driver.fit.load()
        trips = pool.prepared(self.driver.folder.load())
        return trips, fit, assessor_of(trips, fit.drives, self.driver.group, pool, self.plan, fit.assessment.fits)


def known_drivers(fitted: Fitted) -> dict[str, Known]:
    plan, by_driver = fitted.plan, fitted.standards.by_driver
    return {d.folder.driver: Known(d, fitted.regions[d.region], plan, by_driver) for d in fitted.drivers}


@dataclass(frozen=True)
class WithNew:
    """A driver's stored drives and then their new ones."""

    drives: Drives
    drive_of_new: np.ndarray  # for each new trip; -1 if it cannot be used


def predict_outcomes(
    session: Session, fitted: Fitted, folders: Sequence[IndexedFolder], identify: bool
) -> list[Outcome]:
    known, stored = known_drivers(fitted), [driver.folder for driver in fitted.drivers]
    if uses_places(fitted.plan.scorers):
        check_one_frame(folders, np.unique(indexes(stored, "on_grid")[indexes(stored, "located")]).tolist())
    for folder in folders:
        if not (folder.driver in known or folder.named or identify):
            folder.account.check_no_driver_column(len(folder), known)

    items = sorted(((known[f.driver], f) for f in folders if f.driver in known), key=lambda item: item[0].driver.region)
    extended = list(session.workers.map(_with_new, items, "Scoring"))
    judgements = judged([each.drives for each in extended], fitted.standards) if items else ()
    found, elsewhere = {}, _marks_elsewhere(stored, folders)
    for (each, folder), with_new, judgement in zip(items, extended, judgements, strict=True):
        old = each.driver.folder
        names, loggers = old.names, old.index["logger"][old.index["has_style"]]
        said = outcome(folder, with_new.drives, judgement, with_new.drive_of_new, names, fitted)
        usual_logger = int(np.bincount(loggers).argmax()) if len(loggers) else 0
        found[folder.driver] = replace(said, usual_logger=usual_logger, marks_elsewhere=elsewhere.get(folder.driver))
    return [found.get(f.driver) or unscored(f, fitted.standards, UNKNOWN if f.named else UNLABELLED) for f in folders]


def _with_new(item: tuple[Known, IndexedFolder]) -> WithNew:
    known, folder = item
    return with_new(known, folder, *known.open(), known.region.load().prepared(folder.load(), new=True))


def with_new(
    known: Known, folder: IndexedFolder, stored: TripSet, fit: DriverFit, assessor: Assessor, new: TripSet
) -> WithNew:
    """A drive that is already stored would match itself, so it keeps the held-out evidence that it has."""
    both = TripSet.join([stored, new])
    number = drive_numbers(both)
    drive_of_number = np.full(len(both), -1)
    drive_of_number[number[fit.drives]] = np.arange(len(fit.drives))
    fresh = np.flatnonzero(new.usable & (drive_of_number[number[len(stored) :]] < 0))
    fresh = fresh[np.lexsort((new.key[fresh], -new.seconds[fresh]))]
    fresh = fresh[np.sort(np.unique(number[len(stored) + fresh], return_index=True)[1])]
    drive_of_number[number[len(stored) + fresh]] = len(fit.drives) + np.arange(len(fresh))

    found = by_trip(assessor.score(new.take(fresh)), fit.drives) if len(fresh) and len(fit.drives) else {}
    evidence = stacked([(fit.assessment.evidence, len(fit.drives)), (found, len(fresh))])
    household = fit.household
    if len(fresh):
        labels = {drive: household.names[number] for drive, number in enumerate(household.labels) if number >= 0}
        drives = both.take(np.r_[fit.drives, len(stored) + fresh])
        household = keeping_its_driver(
            find_household(drives, known.region.load().spaces, folder.driver, labels), household
        )
    folds = np.r_[folds_of(known.driver.group, len(fit.drives), known.by_driver), np.full(len(fresh), UNSEEN)]
    index = np.r_[known.driver.folder.index[fit.drives], folder.index[fresh]]
    drive_of_new = np.where(new.usable, drive_of_number[number[len(stored) :]], -1)
    return WithNew(Drives(evidence, folds, household, index, len(fit.drives)), drive_of_new)


def _marks_elsewhere(stored: Sequence[IndexedFolder], new: Sequence[IndexedFolder]) -> dict[str, np.ndarray]:
    """For each new folder, those of its marks that are stored under another driver."""
    wanted = np.unique(indexes(new, "marks"))
    met = np.split(np.isin(indexes(stored, "marks"), wanted), np.cumsum(list(map(len, stored)))[:-1])
    holders = {f.driver: f.index["marks"][mask] for f, mask in zip(stored, met, strict=True) if mask.any()}
    if not holders:
        return {}
    marks, counts = np.unique(np.concatenate([np.unique(each) for each in holders.values()]), return_counts=True)
    nothing = wanted[:0]
    return {
        f.driver: np.intersect1d(f.index["marks"], marks[counts > np.isin(marks, holders.get(f.driver, nothing))])
        for f in new
    }


def resemblance(
    session: Session, fitted: Fitted, folders: Sequence[IndexedFolder], outcomes: Sequence[Outcome], identify: bool
) -> pd.DataFrame | None:
    """For each trip that is asked about, whom it most resembles and the probability that it is theirs.

    A trip of a stored driver's car is one of that policy's people's. Only if it seems to be nobody's there, and no
    labels say who drives that car, is it compared with the rest of the fleet, as a trip with no driver is.
    """
    known, names, probs, sought = known_drivers(fitted), [], [], []
    for folder, found in zip(folders, outcomes, strict=True):
        person, policy = found.trips["person"], known.get(folder.driver)
        asked = identify or not (policy or folder.named)
        within = asked & (person != NOBODY_KNOWN) & found.trips["has_evidence"]
        names.append(
            np.array([*(found.overall.people if found.overall else ()), ""], object)[np.where(within, person, -1)]
        )
        probs.append(np.where(within, found.trips["person_prob"], np.nan))
        sought.append(asked & ~within & folder.index["usable"] & (not (policy and policy.driver.folder.labels)))
    if not identify and all(f.named or f.driver in known for f in folders):
        return None
    table = pd.DataFrame({"resembles": np.concatenate(names), "resembles_prob": np.concatenate(probs).astype(float)})
    if chosen := [folder.where(rows) for folder, rows in zip(folders, sought, strict=True) if rows.any()]:
        best, prob = _likeliest(session, fitted, chosen)
        table.loc[np.concatenate(sought), "resembles"], table.loc[np.concatenate(sought), "resembles_prob"] = best, prob
    return table.round(4)


def _likeliest(session: Session, fitted: Fitted, folders: Sequence[IndexedFolder]) -> tuple[np.ndarray, np.ndarray]:
    """Stored drivers are equally likely beforehand, and a trip may be none of theirs."""
    trips = TripSet.join([folder.load() for folder in folders])
    kept = shared(session.scratch, digest(*(folder.digest for folder in folders)), trips)
    drivers = sorted(known_drivers(fitted).values(), key=lambda known: known.driver.region)
    best, highest, total = np.full(len(trips), "", object), np.zeros(len(trips)), np.zeros(len(trips))
    ratios = session.workers.map(partial(_likelihood_ratios, fitted.standards.judge, kept), drivers, "Comparing")
    for known, ratio in zip(drivers, ratios, strict=True):
        best[ratio > highest] = known.driver.folder.driver
        highest, total = np.maximum(highest, ratio), total + ratio
    nobody = len(drivers) * USUAL_SHARE / (1 - USUAL_SHARE)
    return best, np.where(best == "", np.nan, highest / (total + nobody))


@dataclass(frozen=True)
class _Prepared:
    trips: Kept[TripSet]
    region: Region

    @property
    def name(self) -> str:
        return self.trips.name + self.region.pool.name

    def load(self) -> TripSet:
        return self.region.load().prepared(self.trips.load(), new=True)


def _likelihood_ratios(judge: Judge, kept: Kept[TripSet], known: Known) -> np.ndarray:
    trips, (stored, fit, assessor) = latest("sought", _Prepared(kept, known.region)), known.open()
    evidence: Evidence = assessor.score(trips) if len(fit.drives) else {}
    for row in np.flatnonzero(among(trips.marks, stored.marks)):
        drive = fit.drive_of_trip[among(stored.marks, trips.marks[row])].max(initial=-1)
        for name in evidence.keys() & fit.assessment.evidence.keys() if drive >= 0 else ():
            evidence[name][row] = fit.assessment.evidence[name][drive]
    return np.nan_to_num(judge.judge(evidence, np.full(len(trips), UNSEEN)).likelihood_ratio)
