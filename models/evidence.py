"""The sources of evidence, and running them on one driver."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from features.trips.tripset import TripSet
from models.case import Case, Columns, Source, State, prefixed, under
from models.scorers.convnet.evidence import CONVNET
from models.scorers.places import PLACES
from models.scorers.routes.evidence import ROUTES
from models.scorers.style import style_source

SOURCES = {
    "rf": style_source("rf"),
    "lightgbm": style_source("lightgbm"),
    "logistic": style_source("logistic"),
    "kernel": style_source("kernel"),
    "convnet": CONVNET,
    "routes": ROUTES,
    "places": PLACES,
}
FEWEST_TRIPS = 3  # with fewer on either side, nothing is left to learn from once one is held out
CHUNK = 1000  # new trips scored at once, which bounds memory


def fit_evidence(case: Case, sources: Sequence[str]) -> tuple[Columns, State]:
    """Held-out evidence for the folder's trips and then the probes; NaN where a source has nothing to say."""
    columns, state = Columns(), State()
    for name in sources:
        source, narrow = SOURCES[name], narrowed(case, SOURCES[name])
        if min(len(narrow.own), narrow.probes) >= FEWEST_TRIPS:
            found, kept = source.fit(narrow)
            accepted = np.r_[source.accepts(case.own), source.accepts(case.strangers)[: case.probes]]
            columns |= _widened(found, accepted, source.accepts(case.own))
            state |= prefixed(name, kept)
    return columns, state


def score_evidence(case: Case, sources: Sequence[str], state: State, new: TripSet) -> Columns:
    """The same columns for trips that the fit did not see."""
    columns = Columns()
    for name in sources:
        source = SOURCES[name]
        kept = under(name, state)
        rows = np.flatnonzero(source.accepts(new))
        if kept and len(rows):
            narrow = narrowed(case, source)
            chunks = [new.take(rows[i : i + CHUNK]) for i in range(0, len(rows), CHUNK)]
            found = stack([(source.score(narrow, kept, chunk), len(chunk)) for chunk in chunks])
            columns |= _widened(found, source.accepts(new), source.accepts(case.own))
    return columns


def narrowed(case: Case, source: Source) -> Case:
    """The case without the trips that this source cannot use."""
    strangers = source.accepts(case.strangers)
    own, probes = case.own.take(source.accepts(case.own)), int(strangers[: case.probes].sum())
    return replace(case, own=own, strangers=case.strangers.take(strangers), probes=probes)


def stack(parts: Sequence[tuple[Columns, int]]) -> Columns:
    """Tables and their lengths, one under another. A column that a table lacks is NaN there."""
    names = dict.fromkeys(name for columns, _ in parts for name in columns)
    return {n: np.concatenate([c.get(n, np.full(rows, np.nan, np.float32)) for c, rows in parts]) for n in names}


def rows_matched(best_match: np.ndarray, fitted_rows: np.ndarray) -> np.ndarray:
    """Rows of the fitted trips as rows of the whole folder; -1 for none."""
    return np.r_[fitted_rows, -1][np.nan_to_num(best_match, nan=-1).astype(int)].astype(np.float32)


def _widened(columns: Columns, accepted: np.ndarray, accepted_own: np.ndarray) -> Columns:
    if "best_match" in columns:
        columns["best_match"] = rows_matched(columns["best_match"], np.flatnonzero(accepted_own))
    wide = {name: np.full(len(accepted), np.nan, np.float32) for name in columns}
    for name, values in columns.items():
        wide[name][accepted] = values
    return wide
