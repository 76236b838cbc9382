"""Running the scorers on one folder."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from features.trips.tripset import TripSet
from models.comparison import FEWEST_TRIPS, Comparison, Plan, Strangers, held_out_by_driver, like, logger_groups
from models.evidence import Evidence, column_name, fill, habit_name, rows_of, stacked
from models.scorers import scorer_named
from models.scorers.scorer import BEST_MATCH

CHUNK = 1000  # new trips scored at once, which bounds memory
FEWEST_PROBES = 60  # for a kind of logger that few of the folder's trips have
WEIGHT = "weight"  # the probes' column that makes them count, together, as much as the trips they stand beside


@dataclass(frozen=True)
class Fit:
    """One scorer, fitted to the trips that were logged one way."""

    scorer: str
    loggers: dict[str, float]
    probes: int
    state: Any
    habit: float


@dataclass(frozen=True)
class Assessment:
    evidence: Evidence  # a row for each of the folder's trips
    probes: Evidence
    fits: list[Fit]
    negatives: int  # that most of the trips were compared with
    held_out_by_driver: int  # of those
    neighbours: int  # trips by people who live near

    @property
    def probe_count(self) -> int:
        return len(self.probes.get(WEIGHT, ()))


@dataclass(frozen=True)
class Sides:
    """A comparison as one scorer sees it, and where its trips are in the folder and among the probes."""

    comparison: Comparison
    own_rows: np.ndarray
    probe_rows: np.ndarray


@dataclass
class Assessor:
    """`own` are a folder's distinct drives, prepared by the pool that `strangers` are of."""

    own: TripSet
    strangers: Strangers
    plan: Plan
    fits: list[Fit] = field(default_factory=list)  # any that is lacking is made when it is needed

    def assess(self) -> Assessment:
        """Held-out evidence for the folder's trips and for probes."""
        evidence = Evidence()
        probe_tables: list[tuple[dict[str, float], Evidence]] = []
        for name, loggers, rows in self.work(self.own):
            if not probe_tables or loggers != probe_tables[-1][0]:
                probe_tables.append((loggers, Evidence()))
            probes = self._probe_count(name, loggers, len(rows))
            if sides := self.sides(name, loggers, probes):
                found, own = self._fit(name, loggers, probes, sides), len(sides.own_rows)
                wanted = np.isin(sides.own_rows, rows)
                fill(evidence, len(self.own), sides.own_rows[wanted], rows_of(found, np.flatnonzero(wanted)))
                if probes:
                    fill(probe_tables[-1][1], probes, sides.probe_rows, rows_of(found, slice(own, None)))
                    probe_tables[-1][1][WEIGHT] = np.full(probes, len(rows) / probes, np.float32)

        groups = logger_groups(self.own, self.own, self.strangers)
        main_loggers = max(groups, key=lambda group: len(group[1]))[0] if groups else {}
        negatives = self.strangers.negatives(main_loggers, self.plan.negatives)
        return Assessment(
            evidence,
            stacked([(table, len(table[WEIGHT])) for _, table in probe_tables if table]),
            self.fits,
            len(negatives),
            int(held_out_by_driver(self.strangers.pool, negatives).sum()),
            len(self.strangers.neighbours(self.plan.negatives)),
        )

    def score(self, new: TripSet) -> Evidence:
        """The same columns for trips that the fits did not see."""
        evidence = Evidence()
        for name, loggers, rows in self.work(new):
            scorer, fit = scorer_named(name), self._fitted(name, loggers)
            probes = fit.probes if fit else self._probe_count(name, loggers, len(self.own))
            rows = rows[scorer.accepts(new, tuple(loggers))[rows]]
            if not len(rows) or not (sides := self.sides(name, loggers, probes)):
                continue
            if not fit:
                self._fit(name, loggers, probes, sides)
                fit = self.fits[-1]
            for chunk in np.split(rows, range(CHUNK, len(rows), CHUNK)):
                found = scorer.score(sides.comparison, fit.state, new.take(chunk))
                fill(evidence, len(new), chunk, _filed(name, found, sides, np.full(len(chunk), fit.habit)))
        return evidence

    def work(self, trips: TripSet) -> Iterator[tuple[str, dict[str, float], np.ndarray]]:
        """Each scorer, with each way of logging that it compares on and the rows of `trips` logged that way."""
        probed = [name for name in self.plan.scorers if scorer_named(name).probed]
        for loggers, rows in logger_groups(trips, self.own, self.strangers):
            yield from ((name, loggers, rows) for name in probed)
        yield from ((name, {}, np.arange(len(trips))) for name in self.plan.scorers if name not in probed)

    def sides(self, name: str, loggers: dict[str, float], probes: int) -> Sides | None:
        """None if either side has too few trips."""
        scorer, channels, pool = scorer_named(name), tuple(loggers), self.strangers.pool
        own = scorer.accepts(self.own, channels) & (like(self.own, loggers) if scorer.view == "style" else True)
        count = self.plan.negatives
        negatives = self.strangers.negatives(loggers, count) if scorer.probed else self.strangers.neighbours(count)
        accepted = scorer.accepts(pool, channels)[negatives]
        probe_rows = np.flatnonzero(accepted[:probes])
        if own.sum() < FEWEST_TRIPS or scorer.probed and len(probe_rows) < FEWEST_TRIPS:
            return None
        strangers = (pool if scorer.reads_strangers_seconds else pool.without_seconds()).take(negatives[accepted])
        comparison = Comparison(self.own.take(own), strangers, len(probe_rows), channels, self.plan)
        return Sides(comparison, np.flatnonzero(own), probe_rows)

    def _probe_count(self, name: str, loggers: dict[str, float], trips: int) -> int:
        if not scorer_named(name).probed:
            return 0
        wanted = max(self.plan.probes * trips // len(self.own), FEWEST_PROBES)
        return len(self.strangers.negatives(loggers, min(wanted, self.plan.negatives)))

    def _fitted(self, name: str, loggers: dict[str, float]) -> Fit | None:
        return next((fit for fit in self.fits if (fit.scorer, fit.loggers) == (name, loggers)), None)

    def _fit(self, name: str, loggers: dict[str, float], probes: int, sides: Sides) -> Evidence:
        scorer = scorer_named(name)
        found, state = scorer.fit(sides.comparison)
        habit = found[scorer.habit][: len(sides.own_rows)].astype(float)
        self.fits.append(Fit(name, loggers, probes, state, float(habit.mean())))
        # No trip counts toward its own context. Probes take the folder's values in turn, or it would give them away.
        of_the_others = np.resize((habit.sum() - habit) / (len(habit) - 1), sides.comparison.scored)
        return _filed(name, found, sides, of_the_others)


def _filed(scorer: str, found: Evidence, sides: Sides, habit: np.ndarray) -> Evidence:
    if BEST_MATCH in found:
        found = found | {BEST_MATCH: rows_matched(found[BEST_MATCH], sides.own_rows)}
    return {column_name(scorer, name): values for name, values in found.items()} | {habit_name(scorer): habit}


def rows_matched(best_match: np.ndarray, rows: Sequence[int] | np.ndarray) -> np.ndarray:
    """Places among `rows` as those rows themselves; -1 for none."""
    return np.r_[rows, -1][np.nan_to_num(best_match, nan=-1).astype(int)]
