"""What a worker is sent for one driver's page, and what it makes of that."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np

from features.trips.tripset import TripSet
from models.evidence import Evidence
from models.household import NAMED, Household
from models.reasons import Explanation, explain
from models.reasons.question import Question
from models.scorers.scorer import BEST_MATCH
from models.verdicts import NOBODY_KNOWN
from pipeline.fleet.drivers import MOST_FITTED
from pipeline.fleet.fitting import Fitted
from pipeline.fleet.folders import IndexedFolder
from pipeline.fleet.outcomes import Outcome, judged, outcome
from pipeline.fleet.prediction import Known, known_drivers, with_new
from pipeline.fleet.results import Scores
from pipeline.fleet.tables import BY_STYLE, FINDINGS, FOREIGN, Tables
from pipeline.report.profiles import Profile
from pipeline.runtime.kept import Kept, latest

SUSPECT = [list(FINDINGS).index(finding) for finding in (FOREIGN, *BY_STYLE)]


@dataclass(frozen=True)
class Run:
    """What all pages share. Small, since it goes with every task."""

    fitted: Kept[Fitted]  # without its drivers
    tables: Tables  # without its outcomes
    fleet_profile: Profile | None
    new: bool  # the trips are new ones, scored against a stored fleet
    simulated: bool
    signal: bool


@dataclass(frozen=True)
class Subject:
    verdict: dict[str, Any]  # the driver's row of `Scores.drivers`
    outcome: Outcome
    notes: np.ndarray
    known: Known | None  # None for a driver whom the stored fleet does not have
    new: IndexedFolder | None
    resembles: list[tuple[str, float]]  # for each trip, if no driver was given for them


def subjects_of(scores: Scores, fitted: Fitted, new: Sequence[IndexedFolder] = ()) -> list[Subject]:
    """Those of one region come together, so that a worker loads its pool once."""
    tables, known, folders = scores.tables, known_drivers(fitted), {folder.driver: folder for folder in new}
    verdicts = {row["driver"]: row for row in tables.drivers().to_dict("records")}
    resembles = [] if scores.further is None else list(scores.further.itertuples(index=False, name=None))
    subjects, start = [], 0
    for found in tables.outcomes:
        name, its_resembles = found.driver, resembles[start : start + len(found.trips)]
        subjects.append(
            Subject(verdicts[name], found, tables.notes(found), known.get(name), folders.get(name), its_resembles)
        )
        start += len(found.trips)
    return sorted(subjects, key=lambda subject: subject.known.driver.region if subject.known else 0)


@dataclass(frozen=True)
class Dossier:
    """All that is known of one driver. Arrays have a row for each of `trips`: any stored, then those reported on."""

    run: Run
    subject: Subject
    trips: TripSet
    records: np.ndarray  # `DRIVE`
    findings: np.ndarray  # places in `FINDINGS`
    question: Question | None  # None for a driver who was not scored
    household: Household | None
    questioned: int | None = None  # the row of the one trip that a case is about

    @property
    def first(self) -> int:
        """The row of the first trip that is reported on."""
        return len(self.trips) - len(self.subject.outcome.trips)

    @property
    def reported(self) -> np.ndarray:
        return np.arange(self.first, len(self.trips))

    @property
    def suspects(self) -> np.ndarray:
        """Rows of the reported trips that have a finding, the least likely first."""
        rows = self.reported[np.isin(self.findings[self.reported], SUSPECT)]
        return rows[np.argsort(self.records["prob"][rows], kind="stable")]

    @cached_property
    def person(self) -> np.ndarray:
        """A number of the household's. For a referred driver, this is how the trips divide if the car is shared."""
        person = np.where(self.records["has_evidence"], self.records["person"], NOBODY_KNOWN)
        if not (self.question and self.household and self.subject.verdict["referred"]):
            return person
        return np.where(person < 0, person, self.household.people.membership.argmax(axis=1)[self.question.drive])

    @cached_property
    def divided(self) -> bool:
        return bool((self.person > NAMED).any())

    @cached_property
    def usual(self) -> np.ndarray:
        """Rows of the distinct drives that pass for the named driver's. New trips are not yet among them."""
        if not self.question:
            return np.empty(0, int)
        rows = np.flatnonzero(((self.findings == 0) & (self.person == NAMED))[: self.first if self.run.new else None])
        if self.questioned is not None:
            rows = rows[self.question.drive[rows] != self.question.drive[self.questioned]]
        rows = rows[np.unique(self.question.drive[rows], return_index=True)[1]]
        return np.sort(rows[np.argsort(self.trips.key[rows])[:MOST_FITTED]])

    def match(self, row: int) -> int:
        """The row of the trip whose route is most like this one's, or -1."""
        matches = self.subject.outcome.details.get(BEST_MATCH)
        return -1 if matches is None or np.isnan(matches[row - self.first]) else int(matches[row - self.first])

    def explained(self, asked: np.ndarray, closely: np.ndarray) -> tuple[Question, Explanation]:
        assert self.question
        question = replace(self.question, usual=self.usual, asked=asked, closely=closely)
        return question, explain(question, latest("standards", self.run.fitted).standards.judge)


def open_dossier(run: Run, subject: Subject) -> Dossier:
    known, found = subject.known, subject.outcome
    records, findings = found.trips, run.tables.findings(found)
    if not known or not found.overall:
        folder = subject.new or (known and known.driver.folder)
        assert folder
        return Dossier(run, subject, folder.load(), records, findings, None, None)

    trips, fit, assessor = known.open()
    evidence, household, drive = fit.assessment.evidence, fit.household, fit.drive_of_trip
    if subject.new:
        fitted, new = latest("standards", run.fitted), known.region.load().prepared(subject.new.load(), new=True)
        both = with_new(known, subject.new, trips, fit, assessor, new)
        judgement = next(judged([both.drives], fitted.standards))
        stored = outcome(known.driver.folder, both.drives, judgement, drive, trips.name, fitted)
        records, findings = np.r_[stored.trips, records], np.r_[run.tables.findings(stored), findings]
        trips, drive = TripSet.join([trips, new]), np.r_[drive, both.drive_of_new]
        evidence, household = both.drives.evidence, both.drives.household
    nobody = np.empty(0, int)
    question = Question(
        trips, _by_trip(evidence, drive), fit.assessment.probes, drive, nobody, nobody, nobody, assessor
    )
    return Dossier(run, subject, trips, records, findings, question, household)


def _by_trip(evidence: Evidence, drive: np.ndarray) -> Evidence:
    return {name: np.where(drive >= 0, values[drive], np.float32(np.nan)) for name, values in evidence.items()}
