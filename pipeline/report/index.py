"""The fleet's pages: what the run found, the estimated ROC curve, and the drivers ranked."""

from pathlib import Path
from typing import Any

import numpy as np

from pipeline.fleet.results import Scores
from pipeline.report.charts import WIDTH, Axis, Chart, line_chart
from pipeline.report.pages import MOST_ROWS, page_name, write_page
from pipeline.report.subjects import Run, is_suspect, ranked

FIRST_TRIPS = 8  # no more than a driver's first page holds, since the links go there


def write_index(folder: Path, scores: Scores, run: Run, unknown: set[str]) -> None:
    """`unknown` are the drivers whom the stored fleet does not have."""
    drivers = scores.drivers.assign(rank=np.arange(1, len(scores.drivers) + 1))
    starts = range(0, len(drivers), MOST_ROWS)
    shared = {
        "run": run,
        "unknown": unknown,
        "summary": scores.summary,
        "notes": str(scores).splitlines(),
        "roc": None if run.stored else _roc(np.array(scores.summary["roc"])),
        "first_trips": _first_trips(scores, dict(zip(drivers["driver"], drivers["rank"], strict=True))),
        "widest_share": None if run.stored else drivers["share_at_most_high"].max(),
        "pages": len(starts),
    }
    for number, start in enumerate(starts, 1):
        rows = drivers.iloc[start : start + MOST_ROWS].to_dict("records")
        write_page(folder / page_name(None, number), "index.html", number=number, drivers=rows, **shared)


def _roc(kept: np.ndarray) -> Chart:
    x, y = Axis("share of strangers' trips accepted", 0, 1), Axis("share of filed trips accepted", 0, 1)
    ends = np.array([0.0, 1.0])
    curve = "usual", np.r_[0, np.linspace(0, 1, len(kept))], np.r_[0, kept]
    return line_chart(x, y, [("chance", ends, ends), curve], height=WIDTH * 3 // 4)


def _first_trips(scores: Scores, driver_rank: dict[str, int]) -> list[dict[str, Any]]:
    suspects = scores.trips[is_suspect(scores.trips)]
    first = suspects.iloc[ranked(suspects)[:FIRST_TRIPS]]
    places = {"rank": first.groupby("driver").cumcount() + 1, "driver_rank": first["driver"].map(driver_rank)}
    return first.assign(**places).to_dict("records")
