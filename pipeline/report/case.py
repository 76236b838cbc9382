"""A case file: one page about one driver or one trip, which holds nothing of any other driver."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import date
from pathlib import Path
from typing import Any

import numpy as np

from models.comparison import held_out_by_driver
from models.reasons.question import listed
from models.scorers import scorer_named
from pipeline.errors import InputError
from pipeline.fleet.outcomes import Outcome
from pipeline.fleet.summary import counted
from pipeline.report import wording
from pipeline.report.driver import folder_content, picture_data
from pipeline.report.pages import write_page
from pipeline.report.subjects import Dossier, Run, Subject, open_dossier
from pipeline.report.trips import label_of, trip_entries

LENGTH_FACTOR = 2  # a comparable trip lasts from half to twice as long
FEWEST_EXPECTED = 10  # trips or cars of a kind, for a share of them to be quoted
MOST_TRIPS = 5  # whose reasons a driver's case gives
DRIVER_RATIO_BOUNDS = (1 / 1000, 1000.0)


@dataclass(frozen=True)
class Rates:
    """How often trips of each kind score as low as one does, or as high. None where there are too few to say."""

    low: bool
    own: float | None
    foreign: float | None
    trips: int  # that were counted
    as_far: int  # of those
    alike: bool  # only trips of about its length were counted


def subject_of_case(subjects: Sequence[Subject], driver: str, trip: str | None, source: str) -> Subject:
    subject = next((each for each in subjects if each.outcome.driver == driver), None)
    if not subject:
        raise InputError(f"--only {driver}: {source} has no such driver; give one like {subjects[0].outcome.driver}")
    names, found = subject.outcome.listing.names, subject.outcome
    if not found.overall:
        raise InputError(
            f"--only {driver}: this driver was not scored ({subject.verdict['notes']}), so there is no case"
        )
    if trip is not None and trip not in names.tolist():
        raise InputError(f"--trip {trip}: {source} has no such trip of driver {driver}; give one like {names[0]}")
    if trip is not None and not found.trips["has_evidence"][row := names.tolist().index(trip)]:
        raise InputError(f"--trip {trip}: this trip was not scored ({subject.notes[row]}), so there is no case")
    return subject


def write_case(
    path: Path, run: Run, subject: Subject, trip: str | None, fleet: Sequence[Outcome], facts: dict[str, Any]
) -> None:
    """`fleet` is the outcome of the fleet's own trips, and `facts` what the page says of the run."""
    dossier = open_dossier(run, subject)
    trips = dossier.trips
    if trip is None:
        content = _of_driver(dossier, fleet)
    else:
        row = dossier.first + subject.outcome.listing.names.tolist().index(trip)
        content = _of_trip(dossier := replace(dossier, questioned=row), row, fleet)
    content |= {
        "run": run,
        "verdict": subject.verdict,
        "all": len(trips),
        "usual": len(dossier.usual),
        "period": wording.period(trips.instant_s[:, 0], trips.utc_offset_s[:, 0]),
        "today": wording.day(date.today()),
    }
    write_page(path, "case.html", **content, **facts)


def _of_trip(dossier: Dossier, row: int, fleet: Sequence[Outcome]) -> dict[str, Any]:
    rows = np.array([row])
    _, explanation = dossier.explained(rows, rows)
    (entry,) = trip_entries(dossier, rows, explanation.reasons, rows)
    ratio, seconds = float(dossier.records["likelihood_ratio"][row]), int(dossier.trips.seconds[row])
    return {
        "trip": entry,
        "data": picture_data(dossier, [entry], rows),
        "compared": _compared(dossier, rows, explanation.topics),
        "rates": trip_rates(fleet, ratio, seconds, dossier.trips.has_style[row])
        if label_of(dossier, row) < 0
        else None,
    }


def _of_driver(dossier: Dossier, fleet: Sequence[Outcome]) -> dict[str, Any]:
    overall, household = dossier.subject.outcome.overall, dossier.household
    assert overall and household
    content = folder_content(dossier, dossier.suspects[:MOST_TRIPS], None)
    odds = float(np.exp(np.clip(household.people.log_ratio, -50, 50)))
    others = [o.overall for o in fleet if o.overall and o.driver != dossier.subject.outcome.driver]
    tails, shared = np.array([(o.verdict.honest_tail, o.verdict.second_driver_prob) for o in others]).reshape(-1, 2).T
    return content | {
        "trip": None,
        "confirmed": overall.confirmed,
        "ratio": wording.ratio_in_words(
            odds, DRIVER_RATIO_BOUNDS, "the car has two regular drivers", "the car has one regular driver"
        ),
        "honest_tail": overall.verdict.honest_tail,
        "shared_tail": _share(tails <= overall.verdict.honest_tail, shared),
        "further": trip_entries(dossier, dossier.suspects[MOST_TRIPS:], {}, np.empty(0, int)),
        "without_finding": int((dossier.findings[dossier.reported] == 0).sum()),
        "compared": _compared(dossier, dossier.reported, content["topics"]),
    }


def trip_rates(fleet: Sequence[Outcome], ratio: float, seconds: int, has_style: bool) -> Rates:
    """Nobody knows which of the fleet's trips are foreign, so each counts toward both kinds, by its probability."""
    ratios, prob = (np.concatenate([found.trips[name] for found in fleet]) for name in ("likelihood_ratio", "prob"))
    lengths, styled = (
        np.concatenate([found.listing.index[name] for found in fleet]) for name in ("seconds", "has_style")
    )
    scored = np.isfinite(ratios)
    alike = scored & (styled == has_style) & (lengths >= seconds / LENGTH_FACTOR) & (lengths <= seconds * LENGTH_FACTOR)
    enough = bool(min(prob[alike].sum(), (1 - prob[alike]).sum()) >= FEWEST_EXPECTED)
    rows = alike if enough else scored
    as_far = ratios[rows] <= ratio if ratio < 1 else ratios[rows] >= ratio
    own, foreign = _share(as_far, prob[rows]), _share(as_far, 1 - prob[rows])
    return Rates(ratio < 1, own, foreign, int(rows.sum()), int(as_far.sum()), enough)


def _share(counted: np.ndarray, weights: np.ndarray) -> float | None:
    return float(weights[counted].sum() / weights.sum()) if weights.sum() >= FEWEST_EXPECTED else None


def _compared(dossier: Dossier, rows: np.ndarray, topics: dict[str, list[str]]) -> list[str]:
    """A sentence for each scorer, on whom it compared most of these trips with."""
    assert dossier.question
    assessor, trips, sentences = dossier.question.assessor, dossier.trips.take(rows), {}
    for name, loggers, its_rows in sorted(assessor.work(trips), key=lambda work: len(work[2])):
        scorer = scorer_named(name)
        sides = assessor.sides(name, loggers, assessor.plan.negatives)
        if not sides or not scorer.accepts(trips, tuple(loggers))[its_rows].any():
            continue
        strangers = sides.comparison.strangers
        drivers = len(np.unique(strangers.group))
        named = len(strangers) and held_out_by_driver(strangers, np.arange(len(strangers))).all()
        whose = counted(drivers, "other driver") if named else "other drivers"
        text = (
            f"{listed(topics[name]).capitalize()}: the {counted(len(sides.own_rows), 'drive')} filed under this driver"
        )
        if len(strangers):
            kind = " in the same area" if not scorer.probed else ", logged alike" * (scorer.view == "style")
            text += f", and {counted(len(strangers), 'trip')} of {whose}{kind}"
        sentences[name] = f"{text}."
    return list(dict.fromkeys(sentences.values()))
