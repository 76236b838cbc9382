"""Running the study: everything that its tables and figures are made from."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np

from features.paper.urban import WINDOW_S
from models.paper_net import SHORTEST_S
from pipeline.fleet.folders import IndexedFolder
from pipeline.runtime.session import Session
from pipeline.study import choice
from pipeline.study.choice import Group
from pipeline.study.components import Components, decompose
from pipeline.study.drivers import Allocation, Driver, allocate, describe_driver
from pipeline.study.trial import Outcome, Trial

LENGTHS_S = (30, SHORTEST_S, 120, WINDOW_S, 270, 360)
MAIN = "main"


@dataclass(frozen=True)
class Findings:
    seed: int
    fleet: list[Driver]
    triples: dict[str, tuple[Group, Outcome]]  # `MAIN` first, which may be of any size
    by_seconds: dict[int, list[Outcome]]
    by_drivers: dict[int, list[Outcome]]
    allocations: list[Allocation]  # one for each of the fleet
    components: Components
    skipped: dict[str, str]

    @property
    def archetypes(self) -> Group:
        return self.triples[MAIN][0]

    @property
    def main(self) -> Outcome:
        return self.triples[MAIN][1]

    @cached_property
    def statistics(self) -> np.ndarray:
        return np.array([driver.statistics for driver in self.fleet])

    @cached_property
    def allocated(self) -> np.ndarray:
        """Shape (fleet, archetypes): how many of a driver's trips went to each archetype."""
        return np.array([np.bincount(a.archetype, minlength=len(self.archetypes)) for a in self.allocations])

    @cached_property
    def shares(self) -> np.ndarray:
        trips = self.allocated.sum(axis=1, keepdims=True)
        return self.allocated / np.where(trips > 0, trips, np.nan)

    @cached_property
    def nearest(self) -> np.ndarray:
        """The archetype that has most of each driver's trips; -1 for a driver without urban trips."""
        return np.where(self.allocated.any(axis=1), self.allocated.argmax(axis=1), -1)


def investigate(
    session: Session, folders: Sequence[IndexedFolder], names: Sequence[str] | None, source: str
) -> Findings:
    seed, workers = session.settings.seed, session.workers
    choice.check_names(names or (), [folder.driver for folder in folders], source)
    folders = sorted(folders, key=lambda folder: folder.group)
    described = workers.map(describe_driver, folders, "Describing drivers")
    fleet = [Driver(folder, *rest) for folder, rest in zip(folders, described, strict=True)]

    named = choice.named(fleet, names or (), source)
    pool = choice.candidates(fleet, source)
    triples, skipped = {MAIN: named or choice.archetypes(pool)}, {}
    if len(pool) > 3:
        triples |= choice.other_triples(pool)
    else:
        skipped["other_triples"] = f"choosing them takes four drivers with enough urban trips, and {len(pool)} have"
    groups = choice.random_groups(pool, seed) if len(pool) > 2 else []
    if not groups:
        skipped["accuracy_by_drivers"] = "it takes three drivers with enough urban trips, and 2 have"

    # On a small fleet the parts ask for some of the same trials. The largest go first, so the workers end together.
    wanted = [(group, WINDOW_S) for group in (*triples.values(), *groups)] + [(triples[MAIN], s) for s in LENGTHS_S]
    plans = sorted(dict.fromkeys(wanted), key=lambda plan: -len(plan[0]) * plan[1])
    trials = [Trial(tuple(driver.folder for driver in group), seed, length_s) for group, length_s in plans]
    outcomes = {
        p: outcome for p, outcome in zip(plans, workers.map(Trial.run, trials, "Training"), strict=True) if outcome
    }

    by_seconds = {s: [outcomes[triples[MAIN], s]] for s in LENGTHS_S if (triples[MAIN], s) in outcomes}
    if too_long := [str(s) for s in LENGTHS_S if s not in by_seconds]:
        skipped["long_windows"] = f"an archetype has too few trips with {' or '.join(too_long)} s of urban driving"
    by_drivers: dict[int, list[Outcome]] = {}
    for group in groups:
        by_drivers.setdefault(len(group), []).append(outcomes[group, WINDOW_S])

    task = partial(allocate, outcomes[triples[MAIN], WINDOW_S].weights)
    allocations = list(workers.map(task, folders, "Allocating trips"))
    components = decompose(np.array([driver.heatmap for driver in fleet]))
    if len(components.vectors) < 2:
        skipped["component_plots"] = "they take three drivers with different heatmaps"
    tested = {kind: (group, outcomes[group, WINDOW_S]) for kind, group in triples.items()}
    return Findings(seed, fleet, tested, by_seconds, by_drivers, allocations, components, skipped)
