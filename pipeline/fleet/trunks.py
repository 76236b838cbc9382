"""Training the ConvNet's trunks on a bounded sample of the fleet."""

from collections.abc import Sequence
from functools import partial
from importlib.util import find_spec
from pathlib import Path

import numpy as np
from tqdm import tqdm

from features.trips.driving import driving_signals
from features.trips.ragged import Ragged
from features.trips.series import channels
from features.trips.tripset import shuffled_keys
from models.case import State, prefixed
from models.scorers.convnet.evidence import TRUNKS, unseen_by
from pipeline.errors import InputError
from pipeline.fleet.folders import Filed
from pipeline.runtime.cache import read_arrays, remembered, write_arrays
from pipeline.runtime.digests import digest
from pipeline.runtime.session import Session
from pipeline.settings import MODELS, Settings

# These bound the cost of training, however large the fleet.
MOST_DRIVERS, MOST_TRIPS, MOST_SECONDS = 300, 24_000, 1500
NO_DRIVER = 0


def require_torch(what: str) -> None:
    if find_spec("torch") is None:
        raise InputError(f'{what} needs PyTorch. In the project\'s folder, run: pip install ".[convnet]"')


def check_torch(settings: Settings) -> Settings:
    if "convnet" in MODELS[settings.model]:
        require_torch(f"--model {settings.model}")
    return settings


def train_trunks(session: Session, fleet: Sequence[tuple[Filed, int | None]]) -> State:
    """Each trunk's weights. The trunks train side by side, on one thread each, so --jobs changes nothing."""
    seed = session.settings.seed
    groups = np.unique(np.array([group for f, group in fleet if group and f.index["has_style"].any()], np.uint64))
    drivers = set(groups[np.argsort(shuffled_keys(groups, seed))[:MOST_DRIVERS]].tolist())
    fleet = [(f, group) for f, group in fleet if group is None or group in drivers]
    draws = [shuffled_keys(f.index["key"], seed) for f, _ in fleet]
    styled = [draw[f.index["has_style"]] for draw, (f, _) in zip(draws, fleet, strict=True)]
    if not sum(map(len, styled)):
        return {}
    last = np.sort(np.concatenate(styled))[:MOST_TRIPS][-1]
    sample = [(f.where(f.index["has_style"] & (draw <= last)), g) for draw, (f, g) in zip(draws, fleet, strict=True)]
    sample = [(folder, group or NO_DRIVER) for folder, group in sample if len(folder)]

    parts = session.workers.map(_examples, [folder for folder, _ in sample], "Preparing series")
    each_series, features = zip(*parts, strict=True)
    series = Ragged.join(each_series)
    key = np.concatenate([folder.index["key"] for folder, _ in sample])
    group = np.concatenate([np.full(len(folder), group, np.uint64) for folder, group in sample])
    name = digest(sorted((folder.digest, group) for folder, group in sample), seed)
    path = session.scratch / f"series-{name}.npz"
    write_arrays(path, vars(series) | {"key": key, "group": group, "features": np.concatenate(features)})
    task = partial(_train, session.cache / "trunks" / name, path, seed, session.settings.progress)
    return {key: value for weights in session.workers.map(task, range(TRUNKS)) for key, value in weights.items()}


def _examples(folder: Filed) -> tuple[Ragged, np.ndarray]:
    trips = folder.load()
    series = channels(driving_signals(trips))
    return Ragged.of([series[i][:MOST_SECONDS] for i in range(len(series))]), trips.features


def _train(stem: Path, series_path: Path, seed: int, progress: bool, trunk: int) -> State:
    def make() -> State:
        from models.scorers.convnet.training import train

        sample = read_arrays(series_path)
        rows = np.lexsort((sample["group"], sample["key"]))
        rows = rows[unseen_by(sample["key"][rows]) != trunk]
        group = sample["group"][rows]
        driver = np.unique(np.r_[np.uint64(NO_DRIVER), group], return_inverse=True)[1][1:] - 1
        bar = partial(tqdm, desc=f"Training trunk {trunk + 1}", position=trunk % 2, leave=False, disable=not progress)
        series = Ragged(sample["values"], sample["offsets"]).take(rows)
        return prefixed(
            str(trunk),
            train(series, sample["features"][rows], driver, seed * TRUNKS + trunk, partial(bar, mininterval=1)),
        )

    return remembered(stem.with_name(f"{stem.name}-{trunk}.npz"), make)
