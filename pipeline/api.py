"""The Python API. Keyword `options` are the fields of `Settings`, which are the command line's options."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

import numpy as np
import pandas as pd

from pipeline.fleet.fleet import Fleet
from pipeline.fleet.folders import reading_lines
from pipeline.fleet.lessons import check_installed
from pipeline.fleet.reading import read_folders, read_new
from pipeline.fleet.results import Scores
from pipeline.runtime.session import Data, open_session
from pipeline.settings import FitOptions, Options, Settings, VerdictOptions, with_keywords
from pipeline.store import check_replaceable, open_store, writing_lock

if TYPE_CHECKING:
    from pipeline.evaluation import Leaderboard
    from pipeline.readers.inspection import Inspection


@with_keywords
def score(
    data: Data, background: "Data | None" = None, *, labels: "Data | None" = None, **options: Unpack[Options]
) -> Scores:
    """How likely each trip is to be its folder's driver's, and which cars have a second regular driver.

    `background` is other drivers' trips, used as negatives. `labels` has rows of driver, trip and confirmed person.
    """
    fleet = Fleet(Settings(**options))
    with open_session(fleet.settings, [data, background]) as session:
        return fleet.fit_in(session, data, background, labels, keep=False)


@with_keywords
def fit(
    data: Data,
    output: str | Path,
    background: "Data | None" = None,
    *,
    labels: "Data | None" = None,
    **options: Unpack[Options],
) -> Scores:
    """Score a fleet as `score` does, and store it in the file `output` for `predict`. The file holds locations."""
    fleet, output = Fleet(Settings(**options)), Path(output).expanduser()
    check_replaceable(output, [data, background, labels], "--output")
    with open_session(fleet.settings, [data, background]) as session:
        scores = fleet.fit_in(session, data, background, labels, keep=True)
        with writing_lock(output):
            fleet.store(session, output)
    return scores


@with_keywords
def predict(fleet: str | Path, data: Data, *, identify: bool = False, **options: Unpack[VerdictOptions]) -> Scores:
    """Score new trips against a stored fleet, which is left as it is.

    Trips with no driver, or with `identify` all trips, also get the person whom they most resemble.
    """
    stored = Fleet.load(fleet)
    with stored.session(options, data) as session:
        return stored.predict_in(session, read_new(session, data), data, identify=identify)


@with_keywords
def update(
    fleet: str | Path,
    data: "Data | None" = None,
    *,
    labels: "Data | None" = None,
    remove: Sequence[object] = (),
    remove_trips: Sequence[str] = (),
    refit: bool = False,
    **options: Unpack[VerdictOptions],
) -> Scores:
    """Remove drivers and trips from a stored fleet, then add trips and labels. Returns the whole fleet's scores.

    To replace a driver's trips, remove the driver and give the new trips in one call.
    """
    path = open_store(fleet).path
    check_replaceable(path, [data, labels], "--fleet")
    with writing_lock(path):
        return Fleet.load(path).update_to(path, data, labels, remove, remove_trips, refit, options)


@with_keywords
def evaluate(
    data: Data,
    background: "Data | None" = None,
    *,
    outsiders: "Data | None" = None,
    contamination: float = 0.1,
    shared_cars: float | None = None,
    model: str | Sequence[str] = Settings.model,
    negatives: int | Sequence[int] = Settings.negatives,
    **options: Unpack[FitOptions],
) -> "Leaderboard":
    """Plant other drivers' trips in the folders, and rank models and numbers of negatives by what they find."""
    from pipeline.evaluation import leaderboard
    from pipeline.evaluation.planting import plant

    pairs = product(np.atleast_1d(model).tolist(), np.atleast_1d(negatives).tolist())
    entries = [Settings(model=name, negatives=count, **options) for name, count in pairs]
    for settings in entries:
        check_installed(settings.model)
    with open_session(entries[0], [data, background, outsiders]) as session:
        others = (read_folders(session, each, background=True) for each in (background, outsiders))
        folders = read_folders(session, data)
        contest = plant(session, folders, *others, contamination=contamination, shared_cars=shared_cars)
        board = leaderboard(session, contest, entries)
    return replace(board, notes=(*reading_lines(folders), *board.notes))


def evaluate_submission(submission: str | Path, truth: str | Path, *, seed: int = 0) -> "Leaderboard":
    """Score a `driver_trip,prob` file against a `driver_trip,own` file."""
    from pipeline.evaluation import Leaderboard
    from pipeline.evaluation.metrics import score_submission

    figures = score_submission(Path(submission).expanduser(), Path(truth).expanduser(), Settings(seed=seed).seed)
    return Leaderboard(pd.DataFrame([{"submission": Path(submission).name, **figures}]))


@with_keywords
def inspect(data: Data, **options: Unpack[Options]) -> "Inspection":
    """How `data` is read: columns, drivers, trips and what became of every row. Scores nothing."""
    from pipeline.readers import open_folders
    from pipeline.readers.inspection import inspect_folders

    with open_session(settings := Settings(**options), [data]) as session:
        folders = open_folders(data, workspace=session.cache, options=settings.reading, run=session.workers.map)
        return inspect_folders(folders, session.workers.map, settings.channels)


@with_keywords
def trip_features(data: Data, **options: Unpack[Options]) -> pd.DataFrame:
    """A row for each trip: driver, trip, the features of `docs/features.md`, and notes."""
    from pipeline.fleet.feature_table import feature_table

    with open_session(Settings(**options), [data]) as session:
        return feature_table(session, data)
