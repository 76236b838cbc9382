"""From drivers' fits to what is said of each trip and each driver."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from models.evidence import Evidence, column_name, column_of, stacked
from models.fusion.judge import ROUTE, STYLE, Judgement
from models.fusion.sample import folds_of
from models.household import Household
from models.scorers import scorer_named
from models.verdicts import DRIVE, NOBODY_KNOWN, Standards, Verdict, decide
from pipeline.fleet.drivers import Driver
from pipeline.fleet.fitting import Fitted
from pipeline.fleet.folders import IndexedFolder, Listing

BATCH_TRIPS = 20_000  # judged at once, which bounds memory


@dataclass(frozen=True)
class DriverOutcome:
    verdict: Verdict
    people: list[str]  # the named driver, and the others who would drive if the car is shared
    confirmed: bool  # labels name another person
    ambiguous: bool
    drivers_if_shared: int
    since: tuple[float, float]  # the instant and UTC offset of the first trip after a handover; NaN for none
    moved: tuple[float, float]  # and of the first at new places
    drives: int


@dataclass(frozen=True)
class Outcome:
    """One folder. `trips` has `DRIVE` records, and `details` what its scorers show, for each trip."""

    driver: str
    listing: Listing
    trips: np.ndarray
    details: Evidence
    copies: np.ndarray  # the rows whose drive is another trip's too
    match_names: np.ndarray  # of the trips that a best match counts
    overall: DriverOutcome | None  # None for a driver of whom nothing can be said
    note: str = ""  # for all its trips
    usual_logger: int = 0  # of the driver's stored trips, if these are new ones
    marks_elsewhere: np.ndarray | None = None  # of these trips, that other stored drivers have too


@dataclass(frozen=True)
class Drives:
    """One folder's drives, ready to be judged."""

    evidence: Evidence
    folds: np.ndarray
    household: Household
    index: np.ndarray  # their `INDEX` records
    stored: int = 0  # how many of them, the first, were filed before the trips that are asked about

    def __len__(self) -> int:
        return len(self.folds)


def fleet_outcomes(fitted: Fitted) -> list[Outcome]:
    batch = np.cumsum([len(driver.folder) for driver in fitted.drivers]) // BATCH_TRIPS
    edges = [0, *(np.flatnonzero(np.diff(batch)) + 1), len(batch)]
    return [found for start, end in pairwise(edges) for found in _outcomes(fitted, fitted.drivers[start:end])]


def _outcomes(fitted: Fitted, drivers: Sequence[Driver]) -> Iterator[Outcome]:
    fits = [driver.fit.load() for driver in drivers]
    folds = [folds_of(d.group, len(f.drives), fitted.standards.by_driver) for d, f in zip(drivers, fits, strict=True)]
    folders = [
        Drives(fit.assessment.evidence, its_folds, fit.household, driver.folder.index[fit.drives])
        for driver, fit, its_folds in zip(drivers, fits, folds, strict=True)
    ]
    for driver, fit, drives, judgement in zip(drivers, fits, folders, judged(folders, fitted.standards), strict=True):
        yield outcome(driver.folder, drives, judgement, fit.drive_of_trip, driver.folder.names, fitted)


def judged(folders: Sequence[Drives], standards: Standards) -> Iterator[Judgement]:
    """All at once, as a judge is slow to start."""
    evidence = stacked([(drives.evidence, len(drives)) for drives in folders])
    found = standards.judge.judge(evidence, np.concatenate([drives.folds for drives in folders]))
    for start, end in pairwise(np.cumsum([0, *map(len, folders)])):
        prob, cautious = (
            {view: p[start:end] for view, p in each.items()} for each in (found.prob, found.cautious_prob)
        )
        yield Judgement(prob, found.likelihood_ratio[start:end], cautious)


def outcome(
    folder: IndexedFolder,
    drives: Drives,
    judgement: Judgement,
    drive_of_trip: np.ndarray,
    match_names: np.ndarray,
    fitted: Fitted,
) -> Outcome:
    household, people = drives.household, drives.household.people
    records, verdict = decide(judgement, household, drives.index["distance_m"], fitted.standards)
    details = {
        name: np.append(column_of(drives.evidence, column, len(drives)), np.float32(np.nan))[drive_of_trip]
        for name, column in detail_columns(fitted.plan.scorers).items()
    }
    clocks = np.r_[
        np.c_[drives.index["instant_s"][:, 0], 60 * drives.index["utc_offset_min"][:, 0].astype(float)], [[np.nan] * 2]
    ]
    likeliest = np.unique(people.membership.argmax(axis=1))
    overall = DriverOutcome(
        verdict,
        household.names,
        household.confirmed,
        people.ambiguous,
        max(len(likeliest), 2),
        tuple(clocks[people.since].tolist()),
        tuple(clocks[people.moved].tolist()),
        len(drives),
    )
    filings = np.bincount(np.r_[drive_of_trip, : drives.stored] + 1)
    copies = np.flatnonzero((filings[drive_of_trip + 1] > 1) & (drive_of_trip >= 0))
    trips = np.append(records, _priors(1, fitted.standards))[drive_of_trip]
    scored = records["has_evidence"].any()
    return Outcome(folder.driver, folder.listing, trips, details, copies, match_names, overall if scored else None)


def unscored(folder: IndexedFolder, standards: Standards, note: str) -> Outcome:
    priors, nothing = _priors(len(folder), standards), np.empty(0, int)
    return Outcome(folder.driver, folder.listing, priors, {}, nothing, folder.names[:0], None, note)


def detail_columns(scorers: Sequence[str]) -> dict[str, str]:
    """The details' name for each column of evidence that they show."""
    shown: dict[str, str] = {}
    for name in scorers:
        scorer = scorer_named(name)
        shown |= {column: column_name(name, column) for column in scorer.details}
        shown |= {} if scorer.details else {f"{name}_score": column_name(name, scorer.evidence[0])}
    return shown


def _priors(count: int, standards: Standards) -> np.ndarray:
    records = np.zeros(count, DRIVE)
    records["prob"], records["person"] = 1 - standards.judge.share, NOBODY_KNOWN
    for name in (STYLE, ROUTE, "likelihood_ratio", "person_prob"):
        records[name] = np.nan
    return records
