"""Which drivers to tell apart. Lists of drivers come in an order that owes nothing to names, which settles ties."""

from collections.abc import Sequence
from itertools import combinations
from math import isqrt

import numpy as np

from features.paper.urban import FASTEST_KMH, SLOWEST_KMH, STATISTICS, WINDOW_S
from pipeline.errors import InputError
from pipeline.fleet.reading import NAMED_EXAMPLES
from pipeline.study.drivers import Driver

FEWEST_TRIPS = 10  # leaves two to test on
EXTREME_SHARE = 10 / 416  # the paper takes the tenth of its 416 drivers from each end
MOST_CANDIDATES = 120  # 280,840 triples to search
CROWD = 12  # the most drivers told apart at once; each of the smaller sizes divides it
GROUP_SIZES = (2, 3, 6)

SPEED, ACCELERATION, ANGLE = (STATISTICS.index(name) for name in STATISTICS if name.startswith("sd_"))
# The paper's section 4: the statistics in which a triple is alike, and the one in which it differs.
TRIPLES = {
    "alike_in_acceleration": ([ACCELERATION], ANGLE),
    "alike_in_everything": (list(range(len(STATISTICS))), None),
    "alike_in_speed_and_angle": ([SPEED, ANGLE], ACCELERATION),
}
NEEDED = f"{FEWEST_TRIPS} trips with {WINDOW_S} s of driving at {SLOWEST_KMH:g} to {FASTEST_KMH:g} km/h"
Group = tuple[Driver, ...]


def check_names(names: Sequence[str], known: Sequence[str], source: str) -> None:
    if unknown := [name for name in names if name not in known]:
        examples = ", ".join(map(repr, sorted(known)[:NAMED_EXAMPLES]))
        raise InputError(f"{source}: has no driver {unknown[0]!r}; give --drivers names such as {examples}")


def named(fleet: Sequence[Driver], names: Sequence[str], source: str) -> Group:
    by_name = {driver.name: driver for driver in fleet}
    for name in names:
        if (count := by_name[name].urban_trips) < FEWEST_TRIPS:
            remedy = _remedy([by_name[name]], "name another with --drivers")
            raise InputError(f"{source}: a driver needs {NEEDED}, and {name!r} has {count}; {remedy}")
    return tuple(by_name[name] for name in names)


def candidates(fleet: Sequence[Driver], source: str) -> list[Driver]:
    """Those with enough trips. Few trips make extreme averages, so where it can it wants half the usual number."""
    able = [driver for driver in fleet if driver.urban_trips >= FEWEST_TRIPS]
    if len(able) < 2:
        found = f"{len(able)} of its {len(fleet)} have them"
        raise InputError(
            f"{source}: a study needs two drivers with {NEEDED}, and {found}; {_remedy(fleet, 'add more')}"
        )
    usual = np.median([driver.urban_trips for driver in able])
    ample = [driver for driver in able if 2 * driver.urban_trips >= usual]
    return ample if len(ample) >= CROWD else able


def archetypes(pool: Sequence[Driver]) -> Group:
    """A low, the median and a high deviation of acceleration; both drivers, where there are only two."""
    ranked, last = _by_acceleration(pool), len(pool) - 1
    inset = max(round(EXTREME_SHARE * len(pool)) - 1, 0)
    return tuple(ranked[rank] for rank in sorted({inset, last // 2, last - inset}))


def other_triples(pool: Sequence[Driver]) -> dict[str, Group]:
    """For each kind: of the most alike triples, the one whose least gap where it differs most exceeds its width."""
    pool = sorted(pool, key=lambda driver: -driver.urban_trips)[:MOST_CANDIDATES]
    values = np.array([driver.statistics for driver in pool])
    values /= np.where(values.std(axis=0) > 0, values.std(axis=0), 1)
    triples = np.array(list(combinations(range(len(pool)), 3)))
    shortlist = isqrt(len(triples))  # leaves a small fleet some choice, and a large one only the very alike
    chosen = {}
    for kind, (alike, differs) in TRIPLES.items():
        width = np.linalg.norm(np.ptp(values[:, alike][triples], axis=1), axis=1)
        close = np.argsort(width, kind="stable")[:shortlist]
        gap = 0 if differs is None else np.diff(np.sort(values[triples[close], differs])).min(axis=1)
        chosen[kind] = _by_acceleration([pool[i] for i in triples[close[np.argmax(gap - width[close])]]])
    return chosen


def random_groups(pool: Sequence[Driver], seed: int) -> list[Group]:
    """One random crowd, cut into groups of each size, so that sizes are compared on the same drivers."""
    crowd = [pool[i] for i in np.random.default_rng(seed).permutation(len(pool))[:CROWD]]
    return [
        _by_acceleration(crowd[first : first + size])
        for size in sorted({*GROUP_SIZES, len(crowd)})
        for first in range(0, len(crowd) - size + 1, size)
    ]


def _by_acceleration(drivers: Sequence[Driver]) -> Group:
    return tuple(sorted(drivers, key=lambda driver: driver.statistics[ACCELERATION]))


def _remedy(drivers: Sequence[Driver], otherwise: str) -> str:
    usable, styled = (sum(d.folder.index[flag].sum() for d in drivers) for flag in ("usable", "has_style"))
    if 2 * styled < usable:
        return "the fixes are too far apart to show driving style: log a position every second or so"
    return otherwise
