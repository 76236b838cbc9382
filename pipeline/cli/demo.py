"""The simulated fleet that a command runs on when it is given no data."""

import json
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pipeline

if TYPE_CHECKING:
    from pipeline.fleet.results import Scores

DRIVERS, TRIPS = 16, 120


def demo_fleet(folder: Path, **pool: Any) -> Path:
    """A small book: several towns, mixed loggers, borrowed cars, and a few regular second drivers."""
    return Path(pipeline.simulate(folder, drivers=DRIVERS, trips=TRIPS, layout="table", **pool)) / "trips.csv"


def demo_truth_lines(scores: "Scores", submission: Path, folder: Path) -> list[str]:
    auc = pipeline.evaluate_submission(submission, folder / "truth.csv").table["auc"][0]
    truth = json.loads((folder / "truth.json").read_text())
    shared = {str(car["driver"]) for car in truth if car["second_driver"]}
    found = shared & set(scores.drivers["driver"][scores.drivers["referred"]])
    return [
        f"The truth about this simulated fleet: the AUC is {auc:.3f}. Of the {len(shared)} cars with a second regular "
        f"driver, {len(found)} were referred, and {scores.summary['referred'] - len(found)} of the others."
    ]
