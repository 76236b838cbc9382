"""The study's tables and its summary."""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

import numpy as np
import pandas as pd

from features.paper.heatmap import ACCELERATION_EDGES_MPS2, SPEED_EDGES_KMH
from features.paper.urban import STATISTICS
from models.paper_net import CURVES
from pipeline.study import METHODS
from pipeline.study.choice import Group
from pipeline.study.drivers import Driver
from pipeline.study.findings import MAIN, Findings
from pipeline.study.trial import Outcome


def tables(found: Findings) -> Iterator[tuple[str, pd.DataFrame]]:
    yield "drivers", _drivers(found)
    yield "trips", _trips(found)
    for name, table in (("accuracy", _accuracy), ("confusion", _confusion), ("split", _split)):
        parts = {kind: table(*tested) for kind, tested in found.triples.items()}
        yield name, pd.concat(parts, names=["triple"]).reset_index("triple")
    yield (
        "learning_curves",
        pd.DataFrame({"epoch": 1 + np.arange(len(found.main.curves))} | _named(CURVES, found.main.curves)),
    )
    yield "allocation", _allocation(found)
    yield "heatmaps", _heatmaps(found)
    values = found.components.singular_values
    columns = {"singular_value": values, "variance_share": values**2 / (values**2).sum()}
    yield "singular_values", pd.DataFrame({"component": 1 + np.arange(len(values))} | columns)
    yield "accuracy_by_seconds", accuracy_by("seconds", found.by_seconds)
    if found.by_drivers:
        yield "accuracy_by_drivers", accuracy_by("drivers", found.by_drivers)


def summary(found: Findings) -> dict[str, Any]:
    def result(group: Group, outcome: Outcome) -> dict[str, Any]:
        return {
            "drivers": _names(group).tolist(),
            "test_trips": int(outcome.test.sum()),
            "accuracy": _pooled([outcome]),
        }

    return result(found.archetypes, found.main) | {
        "parameters": sum(weights.size for weights in found.main.weights.values()),
        "other_triples": {kind: result(*tested) for kind, tested in found.triples.items() if kind != MAIN},
        "fleet": {
            "drivers": len(found.fleet),
            "trips": sum(len(driver.folder) for driver in found.fleet),
            "urban_trips": sum(driver.urban_trips for driver in found.fleet),
        },
        "seed": found.seed,
        "skipped": found.skipped,
    }


def accuracy_by(what: str, outcomes: dict[int, list[Outcome]]) -> pd.DataFrame:
    rows = [
        {what: amount, "test_trips": sum(o.test.sum() for o in some), "chance": 1 / len(some[0].examples)}
        | _pooled(some)
        for amount, some in outcomes.items()
    ]
    return pd.DataFrame(rows, columns=[what, "test_trips", "chance", *METHODS])


def _pooled(outcomes: list[Outcome]) -> dict[str, float]:
    return {
        method: float(np.concatenate([o.right(method) for o in outcomes]).mean()) for method in outcomes[0].predicted
    }


def _accuracy(group: Group, outcome: Outcome) -> pd.DataFrame:
    truth = outcome.driver[outcome.test]
    trips, tested = np.bincount(outcome.driver), np.bincount(truth)
    table = {"driver": _names(group), "trips": trips, "learning_trips": trips - tested, "test_trips": tested}
    for method in METHODS:
        wrong = np.bincount(truth[~outcome.right(method)], minlength=len(group))
        table |= {f"{method}_accuracy": 1 - wrong / tested, f"{method}_misclassified": wrong}
    return pd.DataFrame(table)


def _confusion(group: Group, outcome: Outcome) -> pd.DataFrame:
    cell = outcome.driver[outcome.test] * len(group)
    counts = {method: np.bincount(cell + outcome.predicted[method], minlength=len(group) ** 2) for method in METHODS}
    return pd.DataFrame(product(_names(group), repeat=2), columns=["driver", "predicted"]).assign(**counts)


def _split(group: Group, outcome: Outcome) -> pd.DataFrame:
    names, sample = _names(group), np.where(outcome.test, "test", "learning")
    table = pd.DataFrame({"driver": names[outcome.driver], "trip": outcome.trip, "sample": sample})
    table = table.assign(**_named(STATISTICS, outcome.statistics))
    for method in METHODS:
        table[method] = pd.Series(names[outcome.predicted[method]], np.flatnonzero(outcome.test))
    return table.sort_values(["driver", "trip"])


def _drivers(found: Findings) -> pd.DataFrame:
    archetypes, scores = _names(found.archetypes), found.components.scores
    table = {
        "driver": _names(found.fleet),
        "trips": [len(driver.folder) for driver in found.fleet],
        "urban_trips": [driver.urban_trips for driver in found.fleet],
        **_named(STATISTICS, found.statistics),
        "archetype": np.where(found.nearest >= 0, archetypes[found.nearest], ""),
        **_named([f"share_{name}" for name in archetypes], found.shares),
        **_named([f"pc{i + 1}" for i in range(scores.shape[1])], scores),
    }
    return pd.DataFrame(table).sort_values("driver")


def _trips(found: Findings) -> pd.DataFrame:
    table = {
        "driver": np.repeat(_names(found.fleet), found.allocated.sum(axis=1)),
        "trip": np.concatenate([a.trip.astype(object) for a in found.allocations]),
        "archetype": _names(found.archetypes)[np.concatenate([a.archetype for a in found.allocations])],
        "probability": np.concatenate([a.probability for a in found.allocations]),
    }
    return pd.DataFrame(table).sort_values(["driver", "trip"])


def _allocation(found: Findings) -> pd.DataFrame:
    trips = found.allocated.sum(axis=0)
    drivers = np.bincount(found.nearest[found.nearest >= 0], minlength=len(trips))
    table = {
        "trips": trips,
        "trip_share": trips / trips.sum(),
        "drivers": drivers,
        "driver_share": drivers / drivers.sum(),
    }
    return pd.DataFrame({"archetype": _names(found.archetypes)} | table)


def _heatmaps(found: Findings) -> pd.DataFrame:
    cells = product(*((edges[:-1] + edges[1:]) / 2 for edges in (SPEED_EDGES_KMH, ACCELERATION_EDGES_MPS2)))
    maps = {f"share_{driver.name}": driver.heatmap.ravel() for driver in found.archetypes}
    maps |= {f"singular_vector_{i}": vector.ravel() for i, vector in enumerate(found.components.vectors, 1)}
    return pd.DataFrame(cells, columns=["speed_kmh", "acceleration_mps2"]).join(pd.DataFrame(maps))


def _names(drivers: Sequence[Driver]) -> np.ndarray:
    return np.array([driver.name for driver in drivers], object)


def _named(names: Sequence[str], columns: np.ndarray) -> dict[str, np.ndarray]:
    return dict(zip(names, columns.T, strict=True))
