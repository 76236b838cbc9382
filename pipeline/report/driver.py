"""One driver's page: the verdict, the people, and every trip."""

from pathlib import Path
from typing import Any

import numpy as np

from pipeline.report.maps import UNIT_M, anchor_of, drawings, spaced
from pipeline.report.pages import driver_page, write_page
from pipeline.report.people import people_content
from pipeline.report.profiles import Profile
from pipeline.report.subjects import Dossier, Run, Subject, open_dossier
from pipeline.report.trips import trip_entries

USUAL_DRAWN = 80  # under a trip; more only blur
STORED_DRAWN = 200


def write_driver(folder: Path, run: Run, subject: Subject) -> Path:
    dossier = open_dossier(run, subject)
    content = folder_content(dossier, dossier.reported, run.fleet_profile)
    return write_page(folder / driver_page(subject.outcome.driver), "driver.html", **content)


def folder_content(dossier: Dossier, rows: np.ndarray, fleet: Profile | None) -> dict[str, Any]:
    """What a page says of the whole folder, with entries for the trips in these rows."""
    trips, anchor_m = dossier.trips, anchor_of(dossier.trips)
    reasons, topics, habits = {}, {}, []
    if dossier.question:
        question, explanation = dossier.explained(rows, np.intersect1d(rows, dossier.suspects))
        reasons, topics, habits = explanation.reasons, explanation.topics, question.habits
    entries = trip_entries(dossier, rows, reasons, dossier.suspects)
    people, people_data = people_content(dossier, habits, anchor_m, fleet)
    others = np.r_[spaced(np.arange(dossier.first), STORED_DRAWN), dossier.reported]
    data = people_data | picture_data(dossier, entries, others) | {"stored": dossier.first}
    verdict = dossier.subject.verdict
    return {"run": dossier.run, "verdict": verdict, "people": people, "topics": topics, "data": data, "all": len(trips)}


def picture_data(dossier: Dossier, entries: list[dict[str, Any]], others: np.ndarray) -> dict[str, Any]:
    """For pictures.js: these trips, their matches, some usual ones to show them against, and any `others`."""
    usual = spaced(dossier.usual, USUAL_DRAWN)
    wanted = [entry[key] for entry in entries for key in ("row", "match") if entry[key] >= 0]
    rows = np.unique(np.r_[wanted, usual, others]).astype(int)
    drawn = drawings(dossier.trips, rows, anchor_of(dossier.trips))
    return {"trips": entries, "usual": usual.tolist(), "drawings": drawn, "unitM": UNIT_M}
