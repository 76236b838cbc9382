"""One driver's pages: the profiles, a card for each suspect trip, and all the trips ranked."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np

from features.families.table import feature_columns
from features.trips.tripset import TripSet
from models.reasons import Reason
from pipeline.fleet.results import BY_STYLE
from pipeline.report.charts import Chart
from pipeline.report.maps import Backdrop, Map, overlay_by_shape, overlay_in_place
from pipeline.report.pages import MOST_ROWS, page_name, write_page
from pipeline.report.profiles import heat_charts, profile, profile_charts
from pipeline.report.subjects import Comparison, Run, Subject, is_suspect, ranked, rows_of
from pipeline.report.traces import speed_charts

MOST_CARDS = 24  # on one page
PROFILE_TRIPS = 60  # some ten hours; more hardly moves the lines


@dataclass(frozen=True)
class Card:
    trip: dict[str, Any]
    reasons: list[Reason]
    located: bool
    path: Map
    speed: Chart | None
    match: Map | None


def write_driver(folder: Path, run: Run, subject: Subject) -> list[Path]:
    comparison = run.comparison(subject)
    trips, order, suspect = comparison.trips, ranked(subject.table), is_suspect(subject.table)
    usual = comparison.explainer.case.own if comparison.explainer else trips.take(order[:0])
    records = subject.table.to_dict("records")
    sizes = trips.features[:, [list(feature_columns()).index(name) for name in ("distance_m", "duration_s")]]
    for rank, row in enumerate(order, 1):
        records[row] |= {"rank": rank, "distance_m": sizes[row, 0], "duration_s": sizes[row, 1]}

    backdrops = {located: Backdrop.of(usual, located=located) for located in set(trips.located[suspect].tolist())}
    pages = paged(order, int(suspect.sum()))
    shared = {
        "run": run,
        "subject": subject,
        "known": bool(comparison.explainer),
        "usual_trips": len(usual),
        "suspects": int(suspect.sum()),
        "flagged_names": set() if run.stored else set(trips.name[suspect].tolist()),
        "backdrops": backdrops,
        "pages": len(pages),
    }
    return [
        write_page(
            folder / page_name(subject.rank, number),
            "driver.html",
            number=number,
            trips=[records[row] for row in rows],
            cards=_cards(run, subject, comparison, rows[suspect[rows]], records, backdrops),
            habits=_habits(run, usual, trips, suspect) if number == 1 else None,
            **shared,
        )
        for number, rows in enumerate(pages, 1)
    ]


def paged(order: np.ndarray, suspects: int) -> list[np.ndarray]:
    """Ranked rows, suspects first, cut so that no page has too many cards or too many rows."""
    cuts = [*range(0, max(suspects, 1), MOST_CARDS)]
    return np.split(order, [*cuts[1:], *range(cuts[-1] + MOST_ROWS, len(order), MOST_ROWS)])


def _habits(run: Run, usual: TripSet, trips: TripSet, suspect: np.ndarray) -> dict[str, Any] | None:
    driver = profile(usual if len(usual) else trips.take(~suspect), PROFILE_TRIPS)
    lines = {"fleet": run.fleet_profile, "usual": driver, "trip": profile(trips.take(suspect), PROFILE_TRIPS)}
    drawn = {css: line for css, line in lines.items() if line}
    if not drawn.keys() - {"fleet"}:
        return None
    heat = heat_charts(driver, run.fleet_profile) if driver and run.fleet_profile else {}
    return {"lines": list(drawn), "profiles": profile_charts(drawn), "heat": heat}


def _cards(
    run: Run,
    subject: Subject,
    comparison: Comparison,
    rows: np.ndarray,
    records: list[dict[str, Any]],
    backdrops: dict[bool, Backdrop],
) -> list[Card]:
    if not len(rows) or not comparison.explainer:
        return []
    suspects, evidence = comparison.trips.take(rows), rows_of(subject.evidence, rows)
    by_style = np.array([records[row]["finding"] in BY_STYLE for row in rows])
    reasons = comparison.explainer.reasons(suspects, evidence, by_style)
    speeds, cards = speed_charts(suspects, comparison.explainer.case.own), []
    for i, (row, located) in enumerate(zip(rows, suspects.located.tolist(), strict=True)):
        overlay = None
        if records[row].get("best_match"):
            pair = suspects.take(np.array([i])), comparison.known.take(evidence["best_match"][[i]].astype(int))
            in_place = "places" in run.plan.sources
            overlay = overlay_in_place(*pair) if in_place else overlay_by_shape(*pair, records[row]["shared_m"])
        path = backdrops[located].under(suspects, i)
        cards.append(Card(records[row], reasons[i], located, path, speeds[i], overlay.map if overlay else None))
    return cards
