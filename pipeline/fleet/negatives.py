"""The pool: a bounded sample of the whole fleet, from which every driver's negatives are drawn."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from features.trips.tripset import TripSet, shuffled_keys
from models.case import State, prefixed, under
from models.ranks import normal_scores, rank_knots
from pipeline.errors import InputError
from pipeline.fleet.folders import Filed
from pipeline.runtime.cache import read_arrays, write_arrays
from pipeline.runtime.digests import digest
from pipeline.runtime.session import Session

POOL_OVER_NEGATIVES = 4  # so that drivers do not all meet the same strangers
SMALLEST_POOL = 2000  # the features' ranks are read from it too


@dataclass(frozen=True)
class Pool:
    """The trips, and what was learned from the fleet to prepare any other trips as they were."""

    trips: TripSet
    knots: np.ndarray
    trunks: State

    def prepared(self, trips: TripSet, *, new: bool = False) -> TripSet:
        """`new` trips can be scored, but not fitted to."""
        return replace(_embedded(trips, self.trunks, new), style=normal_scores(trips.features, self.knots))

    def negatives(self, own: TripSet, group: int, count: int, seed: int) -> np.ndarray:
        """Rows of other drivers' trips, in random order."""
        others = np.flatnonzero((self.trips.group != np.uint64(group)) & ~np.isin(self.trips.key, own.key))
        return np.random.default_rng([seed, group]).permutation(others)[:count]


@dataclass(frozen=True)
class PoolFile:
    """What a task carries in place of the pool. Each worker reads the file once."""

    path: Path
    digest: str

    @lru_cache(maxsize=1)  # noqa: B019 (one pool a process is the point)
    def load(self) -> Pool:
        if not self.path.exists():
            raise InputError(f"{self.path}: a worker cannot see it; give --cache-dir a folder that all workers share")
        return pool_from(read_arrays(self.path))


def pool_from(arrays: State) -> Pool:
    return Pool(TripSet.from_arrays(under("trips", arrays)), arrays["knots"], under("trunks", arrays))


def with_groups(folders: Sequence[Filed], background: Sequence[Filed]) -> list[tuple[Filed, int | None]]:
    """Each folder and its driver's group. A background driver may be one of the fleet's, or nobody in particular."""
    groups = {folder.driver: folder.group for folder in folders}
    others = [(f, groups.get(f.driver, f.group) if f.named else None) for f in background]
    return [(folder, groups[folder.driver]) for folder in folders] + others


def build_pool(session: Session, fleet: Sequence[tuple[Filed, int | None]], trunks: State) -> PoolFile:
    seed, negatives = session.settings.seed, session.settings.negatives
    # No driver may fill the pool, or that driver would find too few strangers in it.
    draws = [np.unique(shuffled_keys(f.index["key"][f.index["usable"]], seed)) for f, _ in fleet]
    draws = [draw if group is None else draw[:negatives] for draw, (_, group) in zip(draws, fleet, strict=True)]
    last = np.unique(np.concatenate(draws))[: max(POOL_OVER_NEGATIVES * negatives, SMALLEST_POOL)][-1]
    chosen = [
        (f.where(np.isin(shuffled_keys(f.index["key"], seed), draw[draw <= last])), group)
        for draw, (f, group) in zip(draws, fleet, strict=True)
        if (draw <= last).any()
    ]
    trips = TripSet.join(list(session.workers.map(partial(_gather, trunks), chosen, "Sampling negatives")))
    order = np.lexsort((trips.group, trips.key))
    trips = trips.take(order[np.unique(trips.key[order], return_index=True)[1]])
    knots, blank = rank_knots(trips.features[trips.has_style]), np.full(len(trips), "")
    trips = replace(trips, style=normal_scores(trips.features, knots), name=blank, note=blank, start=blank, end=blank)

    name = digest(sorted((f.digest, group or 0) for f, group in chosen), [digest(w.tobytes()) for w in trunks.values()])
    path = session.scratch / f"pool-{name}.npz"
    write_arrays(path, prefixed("trips", trips.to_arrays()) | prefixed("trunks", trunks) | {"knots": knots})
    return PoolFile(path, name)


def _gather(trunks: State, item: tuple[Filed, int | None]) -> TripSet:
    folder, group = item
    trips = _embedded(folder.load(), trunks)
    groups = trips.key if group is None else np.full(len(trips), group, np.uint64)
    return replace(trips, group=groups)


def _embedded(trips: TripSet, trunks: State, new: bool = False) -> TripSet:
    if not trunks:
        return trips
    from models.scorers.convnet.trunk import embeddings

    return replace(trips, embedding=embeddings(trips, trunks, new=new))
