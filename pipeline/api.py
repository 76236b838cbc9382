"""The Python API. Keyword `options` are the fields of `Settings`, which are the command line's options."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from features.families.table import feature_columns
from pipeline.cli.submission import check_ids
from pipeline.errors import InputError
from pipeline.fleet.folders import Filed
from pipeline.fleet.prediction import predict_folders, read_new
from pipeline.fleet.results import Scores, fleet_scores
from pipeline.fleet.scoring import score_fleet
from pipeline.fleet.trunks import check_torch
from pipeline.runtime.files import check_writable
from pipeline.runtime.session import Data, open_session
from pipeline.settings import Settings
from pipeline.store import check_replaceable, open_store, write_store

if TYPE_CHECKING:
    from pipeline.evaluation import Leaderboard
    from pipeline.readers.inspection import Inspection


def score(data: Data, background: "Data | None" = None, **options: Any) -> Scores:
    """How likely each trip is to be its folder's driver's. `background` is other drivers' trips, used as negatives."""
    settings = check_torch(Settings(**options))
    with open_session(settings, [data, background]) as session:
        session.workers.warm(score_fleet.__module__)
        folders = session.read(data)
        check_ids(folders)
        return fleet_scores(score_fleet(session, folders, session.read(background, background=True)), settings)


def evaluate(
    data: Data,
    background: "Data | None" = None,
    *,
    outsiders: "Data | None" = None,
    contamination: float = 0.1,
    model: str | Sequence[str] = Settings.model,
    negatives: int | Sequence[int] = Settings.negatives,
    **options: Any,
) -> "Leaderboard":
    """Plant strangers' trips in the folders, and rank each model and number of negatives by how well it finds them."""
    from pipeline.evaluation import leaderboard, plant

    pairs = product(np.atleast_1d(model).tolist(), np.atleast_1d(negatives).tolist())
    entries = [check_torch(Settings(model=name, negatives=count, **options)) for name, count in pairs]
    with open_session(entries[0], [data, background, outsiders]) as session:
        others = session.read(background, background=True), session.read(outsiders, background=True)
        return leaderboard(session, plant(session.read(data), *others, contamination, session.settings.seed), entries)


def evaluate_submission(submission: str | Path, truth: str | Path, *, seed: int = 0) -> "Leaderboard":
    """Score a `driver_trip,prob` file against a `driver_trip,own` file."""
    from pipeline.evaluation import Leaderboard
    from pipeline.evaluation.metrics import score_submission

    figures = score_submission(Path(submission).expanduser(), Path(truth).expanduser(), Settings(seed=seed).seed)
    return Leaderboard(pd.DataFrame([{"submission": Path(submission).name, **figures}]))


def inspect(data: Data, **options: Any) -> "Inspection":
    """How `data` is read: columns, drivers, trips and what became of every row. Scores nothing."""
    from pipeline.readers import open_folders
    from pipeline.readers.inspection import inspect_folders

    with open_session(settings := Settings(**options), [data]) as session:
        folders = open_folders(data, workspace=session.cache, options=settings.reading)
        return inspect_folders(folders, session.workers.map, settings.channels)


def trip_features(data: Data, **options: Any) -> pd.DataFrame:
    """A row for each trip: driver, trip, the features of `docs/features.md`, and notes."""
    with open_session(Settings(**options), [data]) as session:
        folders = session.read(data)
        values = np.empty((sum(map(len, folders)), len(feature_columns())), np.float32)
        ends = np.cumsum(list(map(len, folders)))
        for end, part in zip(ends, session.workers.map(_features, folders), strict=True):
            values[end - len(part) : end] = part
    index = np.concatenate([folder.index for folder in folders])
    values[index["unreadable"]] = np.nan
    table = pd.DataFrame(values, columns=list(feature_columns()), copy=False)
    table.insert(0, "driver", np.repeat([folder.driver for folder in folders], list(map(len, folders))))
    table.insert(1, "trip", index["name"])
    table["start"], table["end"], table["notes"] = index["start"], index["end"], index["note"]
    return table


def _features(folder: Filed) -> np.ndarray:
    return folder.load().features


def fit(data: Data, output: str | Path, background: "Data | None" = None, **options: Any) -> Scores:
    """Score a fleet as `score` does, and store it in the file `output` for `predict`. The file holds locations."""
    settings, output = check_torch(Settings(**options)), Path(output).expanduser()
    check_writable(output, [data, background], "--output", may_replace_fleet=True)
    check_replaceable(output)
    with open_session(settings, [data, background]) as session:
        session.workers.warm(score_fleet.__module__)
        folders, others = session.read(data), session.read(background, background=True)
        scoring = score_fleet(session, folders, others, keep_fits=True)
        scores = fleet_scores(scoring, settings)
        write_store(output, session, scoring, others)
    return scores


def predict(fleet: str | Path, data: Data, *, identify: bool = False, **options: Any) -> Scores:
    """Score new trips against a stored fleet.

    Trips with no driver, or with `identify` all trips, also get the stored driver whom they most resemble.
    """
    stored, drivers, _ = open_store(fleet)
    with open_session(check_torch(stored.with_options(options)), [data]) as session:
        folders = read_new(session, data)
        check_ids(folders)
        return predict_folders(session, stored, drivers, folders, identify).scores


def update(fleet: str | Path, data: "Data | None" = None, *, remove: Sequence[str] = (), **options: Any) -> Scores:
    """Remove drivers from a stored fleet, add the trips of `data`, and fit again from what the store holds.

    To replace a driver's trips, remove the driver and give the new trips in one call.
    """
    stored, drivers, background = open_store(fleet)
    remove = [remove] if isinstance(remove, str) else list(map(str, remove))
    if data is None and not remove:
        raise InputError("nothing to update; give --data, --remove or both")
    if unknown := set(remove) - set(drivers) - {member.driver for member in background if member.named}:
        raise InputError(f"{fleet}: has no driver {min(unknown)!r}, and is unchanged; check the name given to --remove")
    check_writable(stored.path, [data], "--fleet", may_replace_fleet=True)
    # Without the cache, so that no copy of the store's positions outlives a later removal.
    settings = replace(check_torch(stored.with_options(options)), cache=False)
    with open_session(settings, [data]) as session:
        filed, others = (list(session.workers.map(stored.filed, list(m))) for m in (drivers.values(), background))
        folders = {folder.driver: folder for folder in filed if folder.driver not in remove}
        gone = [f for f in filed if f.driver in remove] + [f for f in others if f.named and f.driver in remove]
        gone_keys = np.concatenate([np.empty(0, np.uint64), *(f.index["key"] for f in gone)])
        others = [kept for f in others if len(kept := f.where(~np.isin(f.index["key"], gone_keys)))]
        for new in read_new(session, data):
            folders[new.driver] = _extended(folders.get(new.driver), new)
        if not folders:
            raise InputError(f"{fleet}: would have no drivers left, and is unchanged; delete the file instead")
        scoring = score_fleet(session, list(folders.values()), others, keep_fits=True, trunks=stored.pool.trunks)
        scores = fleet_scores(scoring, settings)
        if open_store(fleet)[1] != drivers:
            raise InputError(f"{fleet}: another run changed it meanwhile, so this one has not; run it again")
        write_store(stored.path, session, scoring, others)
    return scores


def _extended(stored: Filed | None, new: Filed) -> Filed:
    if stored is None:
        if not new.named:
            raise InputError(
                f"{new.driver}: these trips name no driver; add a driver column, or file them in drivers/<driver>/"
            )
        return new
    key_of_name = dict(zip(stored.index["name"], stored.index["key"], strict=True))
    for trip in new.index:
        if key_of_name.get(trip["name"], trip["key"]) != trip["key"]:
            raise InputError(
                f"driver {new.driver} already has a different trip named {trip['name']}, so nothing was changed; "
                f"rename the new one, or add --remove {new.driver} to replace all the driver's trips"
            )
    return stored.plus([new.where(np.array([name not in key_of_name for name in new.index["name"]]))])
