"""A submission against the truth."""

import zlib
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import average_precision_score

from models.fusion.curves import INTERVAL, auc, auc_of_levels, levels
from pipeline.errors import InputError
from pipeline.readers.folder import blaming
from pipeline.readers.sources import File
from pipeline.readers.tables import named_columns
from pipeline.readers.values import as_text, numbers
from pipeline.runtime.files import unescaped

RESAMPLES = 200
PUBLIC_PERCENT = 30
MANY_DRIVERS = 20  # from here the bootstrap draws whole drivers, whose trips err together


def metrics(driver: np.ndarray, public: np.ndarray, prob: np.ndarray, own: np.ndarray, seed: int) -> dict[str, float]:
    """NaN for a figure whose trips are all own or all foreign."""

    def auc_of(rows: np.ndarray) -> float:
        with np.errstate(invalid="ignore"):
            return auc(prob[rows], own[rows]) if len(rows) else np.nan

    everyone, rng, code = np.arange(len(prob)), np.random.default_rng(seed), pd.factorize(driver)[0]
    unit = code if code.max() + 1 >= MANY_DRIVERS else everyone
    level = levels(prob)  # sorted once for all the resamples
    with np.errstate(invalid="ignore"):
        resampled = [auc_of_levels(level, own, rng.poisson(1, unit.max() + 1)[unit]) for _ in range(RESAMPLES)]
    by_driver = pd.Series([auc_of(rows) for rows in pd.Series(code).groupby(code).indices.values()])
    return {
        "auc": auc_of(everyone),
        **dict(zip(("auc_low", "auc_high"), np.nanquantile(resampled, INTERVAL), strict=True)),
        "public_auc": auc_of(np.flatnonzero(public)),
        "private_auc": auc_of(np.flatnonzero(~public)),
        "per_driver_auc": by_driver.mean(),
        "foreign_precision": average_precision_score(~own, -prob),
    }


def is_public(hashes: np.ndarray) -> np.ndarray:
    return hashes // 2**8 % 100 < PUBLIC_PERCENT


def score_submission(submission: Path, truth: Path, seed: int) -> dict[str, float]:
    prob, own = _read(submission, "prob"), _read(truth, "own")
    if not own.isin([0, 1]).all() or own.nunique() < 2:
        raise InputError(f"{truth}: `own` must be 1 for own trips and 0 for foreign ones, with some of each")
    for path, ids, other in ((submission, prob.index, own.index), (truth, own.index, prob.index)):
        if len(missing := other.difference(ids)):
            raise InputError(f"{path}: lacks {len(missing)} trips, such as {missing[0]}; give files of the same trips")
    public = is_public(np.array([zlib.crc32(name.encode()) for name in own.index]))
    driver = own.index.str.replace(r"_[^_]*$", "", regex=True).to_numpy()
    return metrics(driver, public, prob[own.index].to_numpy(), own.to_numpy() == 1, seed)


def _read(path: Path, column: str) -> pd.Series:
    with blaming(path):
        ids, cells = named_columns(File(path.parent, path.name), ("driver_trip", column))
        values = pd.Series(numbers(cells), unescaped(as_text(ids).to_pandas()))
        values = values[(values.index != "") | values.notna()].sort_index()
        if (blank := ~np.isfinite(values)).any():
            raise InputError(f"{values.index[blank][0]} has no number for `{column}`; give every trip one")
        if values.index.has_duplicates:
            raise InputError(f"{values.index[values.index.duplicated()][0]} is listed twice; give each trip one row")
    return values
