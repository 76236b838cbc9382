"""One trial: split some drivers' trips, learn to tell the drivers apart in three ways, and test each."""

from dataclasses import dataclass

import numpy as np

from features.families.table import feature_table
from features.paper.urban import STATISTICS, WINDOW_S, urban_windows, window_signals, window_statistics
from features.trips.driving import driving_signals
from features.trips.trip import POSITION
from features.trips.tripset import TripSet, shuffled_keys
from models import paper_net
from models.paper_net import Weights
from models.ranks import learn_ranks, normal_scores
from models.scorers.style import kernel
from models.scorers.style.learning import Examples
from pipeline.fleet.folders import IndexedFolder
from pipeline.study.choice import FEWEST_TRIPS
from pipeline.study.drivers import styled_trips

TEST_SHARE = 0.2
# These bound a trial's cost. The paper's busiest driver has 460 trips.
MOST_TRIPS_EACH, MOST_TRIPS = 500, 6000


@dataclass(frozen=True)
class Outcome:
    """Arrays have a row for each trip, and drivers are numbered in the order in which they were given."""

    trip: np.ndarray
    driver: np.ndarray
    test: np.ndarray
    statistics: np.ndarray  # (trips, STATISTICS)
    examples: np.ndarray  # (drivers, seconds, channels): one window of each
    predicted: dict[str, np.ndarray]  # by method, for the test trips alone
    weights: Weights
    curves: np.ndarray

    def right(self, method: str) -> np.ndarray:
        return self.predicted[method] == self.driver[self.test]


@dataclass(frozen=True)
class Trial:
    folders: tuple[IndexedFolder, ...]
    seed: int
    length_s: int = WINDOW_S

    def run(self) -> Outcome | None:
        """None if a driver has too few trips this long. The network sits out windows too short for its layers."""
        most = max(min(MOST_TRIPS_EACH, MOST_TRIPS // len(self.folders)), FEWEST_TRIPS)
        parts, tests = zip(*(_split(folder, most, self.seed) for folder in self.folders), strict=True)
        trips, test = TripSet.join(parts), np.concatenate(tests)
        driver = np.repeat(np.arange(len(parts)), [len(part) for part in parts])

        s = driving_signals(trips)
        windows = urban_windows(s, self.length_s)
        order = np.argsort(shuffled_keys(trips.key[windows.trips], self.seed), kind="stable")
        rows, series = windows.trips[order], windows.series[order]
        trips, driver, test = trips.take(rows), driver[rows], test[rows]
        for i in range(len(parts)):
            if (driver == i).sum() < FEWEST_TRIPS or not test[driver == i].any() or test[driver == i].all():
                return None

        weights: Weights = {}
        predicted, curves = {}, np.empty((0, len(paper_net.CURVES)))
        if self.length_s >= paper_net.SHORTEST_S:
            # Each set of drivers draws its own first weights, or one bad draw would spoil every trial.
            seed = np.random.SeedSequence([self.seed, *(folder.group for folder in self.folders)]).generate_state(1)
            weights, curves = paper_net.train(series[~test], driver[~test], int(seed[0]))
            predicted["paper"] = paper_net.probabilities(weights, series[test]).argmax(axis=1)
        windowed = {POSITION: feature_table(window_signals(s, windows.seconds[order]))}
        predicted["same_windows"] = _by_style(windowed, driver, test)
        predicted["whole_trips"] = _by_style(trips.features, driver, test)
        examples = series[np.unique(driver, return_index=True)[1]]
        return Outcome(trips.name, driver, test, window_statistics(series), examples, predicted, weights, curves)


def stratified_test(mean_speed: np.ndarray, draw: np.ndarray) -> np.ndarray:
    """A mask of the test trips: of every five or so neighbours in mean speed, the one with the lowest draw."""
    strata = np.array_split(np.lexsort((draw, mean_speed)), round(TEST_SHARE * len(draw)))
    return np.isin(np.arange(len(draw)), [stratum[draw[stratum].argmin()] for stratum in strata])


def _split(folder: IndexedFolder, most: int, seed: int) -> tuple[TripSet, np.ndarray]:
    """A driver's urban trips and which of them are for testing. It is the same for every length of window."""
    trips = styled_trips(folder)
    windows = urban_windows(driving_signals(trips))
    rows = np.argsort(shuffled_keys(trips.key[windows.trips], seed))[:most]
    mean_speed = window_statistics(windows.series[rows])[:, STATISTICS.index("mean_speed_kmh")]
    draw = np.random.default_rng([seed, folder.group]).random(len(rows))
    return trips.take(windows.trips[rows]), stratified_test(mean_speed, draw)


def _by_style(features: dict[str, np.ndarray], driver: np.ndarray, test: np.ndarray) -> np.ndarray:
    """The `kernel` scorer, each driver against the rest; a test trip goes to the driver who scores it highest."""
    # A channel that only some of the trips have would give their drivers away.
    tables = {name: table for name, table in features.items() if np.isfinite(table).any(axis=1).all()}
    style = np.hstack([normal_scores(table, learn_ranks(table[~test], name)) for name, table in tables.items()])
    scores, known = [], style[~test]
    for i in range(driver.max() + 1):
        examples = Examples(known, driver[~test] == i, np.arange(len(known)), scored=0)
        # The scorer centres its target on the driver's share of the trips; with that put back, scores compare.
        scores.append(kernel.apply(known, kernel.learn(examples)[1], style[test]) + examples.is_own.mean())
    return np.argmax(scores, axis=0)
