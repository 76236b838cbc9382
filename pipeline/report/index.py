"""The fleet's page: the answer in words, then the drivers and their trips."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.special import pdtrc

from pipeline.fleet.results import Scores
from pipeline.fleet.tables import FINDINGS, Tables
from pipeline.report import wording
from pipeline.report.pages import INDEX, VERDICTS, driver_page, write_page
from pipeline.report.subjects import SUSPECT, Run
from pipeline.runtime.files import write_table

NAMED_FIRST = 12  # referred drivers whom the opening names
MOST_LISTED = 600_000  # trips in the fleet's page, so that it opens at once. Each driver's page has all of theirs
FIRST_TRIPS = 500  # unpacked as the page opens: as many as table.js shows unasked
BY_CHANCE = 0.05  # a count that chance reaches this often does not stand out
LIKELY = 0.5
DRIVER_COLUMNS = ["driver", "trips", "second_driver_prob", "referred", "people", "since", "flagged", "unusual_driving"]
SHARE_COLUMNS = ["foreign_share", "foreign_share_low", "foreign_share_high"]


def write_index(folder: Path, scores: Scores, run: Run) -> None:
    verdicts, summary = scores.tables.drivers(), scores.summary
    write_table(verdicts, folder / VERDICTS)
    scored, referred = verdicts[verdicts["scored"]], verdicts[verdicts["referred"]]
    unscored = verdicts.loc[~verdicts["scored"], ["driver", "trips", "notes"]]
    trips = _trips(scores.tables, verdicts["driver"].tolist())
    timed = any(minute is not None for minute in trips["minute"])
    about_trips = {"count": len(trips["name"]), "timed": timed, "findings": FINDINGS.tolist()}
    write_page(
        folder / INDEX,
        "index.html",
        run=run,
        summary=summary,
        notes=str(scores).splitlines(),
        stands_out=stands_out(summary, referred["second_driver_prob"].to_numpy()),
        first=referred.head(NAMED_FIRST).to_dict("records"),
        mean_prob=referred["second_driver_prob"].mean(),
        unscored=len(unscored),
        first_trips={name: column[:FIRST_TRIPS] for name, column in trips.items()} | about_trips,
        drivers={"scored": _records(scored[DRIVER_COLUMNS + SHARE_COLUMNS]), "unscored": _records(unscored)},
        trips=trips,
    )


def stands_out(summary: dict[str, Any], referred_probs: np.ndarray) -> dict[str, bool]:
    """Whether there are more referrals, and more flagged trips, than a fleet with no foreign trips would get."""

    def beyond_chance(count: int, expected: float) -> bool:
        return bool(summary.get("signal", True) and count and pdtrc(count - 1, expected) < BY_CHANCE)

    by_chance = summary["scored_drivers"] * summary["settings"]["false_referrals"]
    own_flagged = (summary["trips"] - summary["no_evidence"]) * summary["false_finding_rate"]
    return {
        "drivers": beyond_chance(len(referred_probs), by_chance) or bool((referred_probs > LIKELY).any()),
        "trips": beyond_chance(summary["flagged"], own_flagged),
    }


def _records(drivers: pd.DataFrame) -> list[dict[str, Any]]:
    return drivers.assign(page=[driver_page(name) for name in drivers["driver"]]).to_dict("records")


def _trips(tables: Tables, ranked_drivers: list[str]) -> dict[str, Any]:
    """As columns: trips with a finding first, and the least likely first. Those that were not scored come last."""
    outcomes, place = tables.outcomes, {name: i for i, name in enumerate(ranked_drivers)}

    def column(name: str) -> np.ndarray:
        return np.concatenate([found.listing.index[name] for found in outcomes])

    findings = np.concatenate([tables.findings(found) for found in outcomes])
    prob = np.concatenate([np.where(found.trips["has_evidence"], found.trips["prob"], np.nan) for found in outcomes])
    rows = np.lexsort((prob, ~np.isin(findings, SUSPECT)))[:MOST_LISTED]
    drivers = np.repeat([place[found.driver] for found in outcomes], [len(found.trips) for found in outcomes])
    offset_s = 60 * column("utc_offset_min")[rows, 0].astype(float)
    return {
        "driver": drivers[rows].tolist(),
        "name": np.concatenate([found.listing.names for found in outcomes])[rows].tolist(),
        "prob": wording.numbers(prob[rows], 5),
        "finding": findings[rows].tolist(),
        "minute": wording.local_minutes(column("instant_s")[rows, 0], offset_s),
    }
