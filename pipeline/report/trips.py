"""What is said of each trip. The keys are those that the `trip` macro of parts.html shows."""

from typing import Any

import numpy as np

from features.trips.earth import on_grid
from models.fusion.judge import LIKELIHOOD_RATIO_BOUNDS, ROUTE, STYLE
from models.household import NAMED
from models.reasons.habits import has_recorded_speed
from models.reasons.question import Reason
from pipeline.fleet.tables import FINDINGS
from pipeline.report import wording
from pipeline.report.maps import turned_match
from pipeline.report.subjects import SUSPECT, Dossier

OWN, FOREIGN = "the named driver drove", "someone else did"
NO_ONE_FACT = "No single fact stands out. The finding rests on all the evidence together."
VIEWS = {STYLE: "driving", ROUTE: "its route"}


def trip_entries(
    dossier: Dossier, rows: np.ndarray, reasons: dict[int, list[Reason]], closely: np.ndarray
) -> list[dict[str, Any]]:
    trips, subject, overlaid = dossier.trips, dossier.subject, set(closely.tolist())
    seconds, recorded = trips.seconds, has_recorded_speed(trips)
    on_earth = np.isfinite(trips.origin_m[:, 0]) & ~on_grid(trips.origin_m)
    starts, ends = (wording.places(trips.ends_m[rows, end]) for end in (0, 1))
    entries = []
    for row, start, end in zip(rows.tolist(), starts, ends, strict=True):
        own_row, match = row - dossier.first, dossier.match(row)
        entry: dict[str, Any] = {
            "row": row,
            "name": str(trips.name[row]),
            "finding": FINDINGS[dossier.findings[row]],
            "findingWords": FINDINGS[dossier.findings[row]] or "none",
            "when": wording.clock_text(trips.instant_s[row, 0], trips.utc_offset_s[row, 0], on_earth=on_earth[row]),
            "length": f"{trips.distance_m[row] / 1000:,.1f} km in {wording.duration(seconds[row] - 1)}"
            * bool(seconds[row]),
            "km": round(float(np.nan_to_num(trips.distance_m[row])) / 1000, 1),
            **dict(zip(("start", "startMap", "end", "endMap"), (*start, *end), strict=True)),
            "notes": subject.notes[own_row],
            "speedSource": "as recorded" if recorded[row] else "from GPS",
            "match": match,
            "matchName": str(trips.name[match]) if match >= 0 else "",
            "resembles": "",
            **_scores(dossier, row),
        }
        if subject.resembles and subject.resembles[own_row][0]:
            name, prob = subject.resembles[own_row]
            entry["resembles"] = f"{name} (probability {wording.probability(prob)})"
        said = [*_by_people(dossier, row), *reasons.get(row, ())]
        if dossier.findings[row] in SUSPECT and all(reason.side != "against" for reason in said):
            said.insert(0, Reason("against", NO_ONE_FACT))
        entry |= {side: [r.text for r in said if r.side == side] for side in ("against", "for", "neither")}
        if match >= 0 and row in overlaid and np.isnan(trips.origin_m[row, 0]):
            entry["turned"] = turned_match(trips, row, match, subject.outcome.details["shared_m"][own_row])
        entries.append(entry)
    return entries


def label_of(dossier: Dossier, row: int) -> int:
    """The number of the person whom the user's labels confirm, or -1."""
    if not (dossier.question and dossier.household) or dossier.question.drive[row] < 0:
        return -1
    return int(dossier.household.labels[dossier.question.drive[row]])


def _scores(dossier: Dossier, row: int) -> dict[str, Any]:
    record = dossier.records[row]
    if not record["has_evidence"]:
        return {"prob": None, "probability": "", "views": "", "ratio": "This trip was not scored."}
    ratio = "The driver of this trip was confirmed by a label, so no likelihood ratio is given."
    if label_of(dossier, row) < 0:
        ratio = wording.ratio_in_words(float(record["likelihood_ratio"]), LIKELIHOOD_RATIO_BOUNDS, OWN, FOREIGN)
    views = [f"{wording.probability(record[v])} from {name}" for v, name in VIEWS.items() if not np.isnan(record[v])]
    return {
        "prob": float(f"{record['prob']:.6g}"),
        "probability": wording.probability(record["prob"]),
        "views": ", ".join(views) if len(views) > 1 else "",
        "ratio": ratio,
    }


def _by_people(dossier: Dossier, row: int) -> list[Reason]:
    """Evidence that no scorer has: labels, and how the folder divides among people."""
    question, household, label = dossier.question, dossier.household, label_of(dossier, row)
    if not (question and household):
        return []
    if label >= 0:
        return [
            Reason("for" if label == NAMED else "against", f"A label confirms that {household.names[label]} drove.")
        ]
    person, verdict = dossier.person[row], dossier.subject.verdict
    if person < 0 or not dossier.divided:
        return []
    chance = wording.probability(household.people.membership[question.drive[row], person])
    whose = "the named driver's" if person == NAMED else f"those of {household.names[person]}"
    text = (
        f"The car may have a second regular driver (probability {wording.probability(verdict['second_driver_prob'])}). "
        f"If so, this trip belongs with {whose} (probability {chance})."
    )
    return [Reason("for" if person == NAMED else "against", text)]
