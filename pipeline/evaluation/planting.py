"""Planting other drivers' trips in folders: one-off strangers, regular second drivers and handovers."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from features.trips.tripset import shuffled_keys
from models.comparison import FEWEST_TRIPS, NEIGHBOUR_M
from pipeline.errors import InputError
from pipeline.evaluation.guests import DOORSTEP, HANDOVER, REGULAR, TOWN, Guest, Visit, doorsteps, visited
from pipeline.fleet.folders import IndexedFolder, indexes
from pipeline.fleet.reading import remade
from pipeline.runtime.session import Session

SHARED_CARS = 0.2  # of the folders, by default where there are coordinates
SECOND_DRIVER_SHARE, FEWEST_SECOND_TRIPS = 0.3, 6  # of such a folder's trips
CHOICE = 300  # of this many trips, the one that ends nearest to a doorstep is planted there


@dataclass(frozen=True)
class Contest:
    """The truth stays here."""

    folders: list[IndexedFolder]
    background: list[IndexedFolder]
    kinds: np.ndarray  # for each trip, the kind of guest that it is, or "" for the folder's own
    source: str
    from_afar: int  # planted trips that had to be brought from another town


def plant(
    session: Session,
    folders: Sequence[IndexedFolder],
    background: Sequence[IndexedFolder],
    outsiders: Sequence[IndexedFolder],
    *,
    contamination: float,
    shared_cars: float | None,
) -> Contest:
    """Replace part of each folder by trips of drivers who own no folder and supply no negatives."""
    if not 0 < contamination <= 0.5:
        raise InputError(f"--contamination is {contamination}; give a share above 0 and up to 0.5")
    if shared_cars is not None and not 0 <= shared_cars <= 0.5:
        raise InputError(f"--shared-cars is {shared_cars}; give a share from 0 to 0.5")
    seed = session.settings.seed
    rng, located = np.random.default_rng(seed), 2 * indexes(folders, "located").sum() > indexes(folders, "usable").sum()
    shared_cars = SHARED_CARS * located if shared_cars is None else shared_cars
    from_background = not outsiders and len(folders) == 1
    mean_share = contamination + shared_cars * max(SECOND_DRIVER_SHARE - contamination, 0)
    hosts, outsiders, source = _hosts_and_outsiders(folders, background, outsiders, mean_share, rng)

    supply = _Supply(session, hosts, outsiders, located, rng)
    visits = [
        supply.second_driver(host, (REGULAR, HANDOVER)[i % 2])
        for i, host in enumerate(hosts[: round(shared_cars * len(hosts))])
    ]
    visits += [None] * (len(hosts) - len(visits))
    # Rounded so that the total is right however small the folders are.
    wanted = np.cumsum([0 if visit else len(host) * contamination for host, visit in zip(hosts, visits, strict=True)])
    counts = np.diff(np.r_[0, wanted.round()]).astype(int)
    if not 0 < counts.sum() <= supply.unused.sum():
        raise InputError(
            f"{counts.sum()} trips are to be planted, and drivers outside the folders have {supply.unused.sum()}; "
            "give other drivers' trips with --outsiders, or change --contamination"
        )
    chosen = [visit or supply.strangers(host, count) for host, visit, count in zip(hosts, visits, counts, strict=True)]
    mixed = list(session.workers.map(partial(_planted, session.cache), chosen, "Planting"))

    kinds = [
        kind for visit in chosen for kind in [""] * int(visit.staying.sum()) + [guest.kind for guest in visit.guests]
    ]
    taken = supply.keys[~supply.unused] if from_background else supply.keys
    strangers = {f.driver for f in outsiders if f.named and np.isin(f.index["key"], taken).any()}
    spared = [f.where(~np.isin(f.index["key"], taken)) for f in background if not (f.named and f.driver in strangers)]
    return Contest(mixed, [f for f in spared if len(f)], np.array(kinds), source, supply.from_afar)


def _planted(cache: Path, visit: Visit) -> IndexedFolder:
    facts = [(g.folder.digest, g.row, g.kind) for g in visit.guests], visit.staying.tobytes(), visit.seed
    return remade(cache, visit.host, partial(visited, visit), facts)


def _hosts_and_outsiders(
    folders: Sequence[IndexedFolder],
    background: Sequence[IndexedFolder],
    outsiders: Sequence[IndexedFolder],
    share: float,
    rng: np.random.Generator,
) -> tuple[list[IndexedFolder], list[IndexedFolder], str]:
    def shuffled(some: Sequence[IndexedFolder]) -> list[IndexedFolder]:
        ordered = sorted(some, key=lambda folder: folder.group)
        return [ordered[i] for i in rng.permutation(len(ordered))]

    # A folder with nothing to score would test nothing, whether it were kept or held out.
    hosts = shuffled([folder for folder in folders if folder.index["usable"].sum() >= FEWEST_TRIPS] or folders)
    if outsiders:
        held_out, source = shuffled(outsiders), "from --outsiders"
    elif len(hosts) == 1:
        # A driver whose trips are planted supplies no negatives, so half of the named ones are spared.
        named = shuffled([folder for folder in background if folder.named])
        held_out, source = [f for f in background if not f.named] + named[: len(named) // 2], "from the background"
    else:
        held_out = []
        while sum(map(len, held_out)) < share * sum(map(len, hosts)) + 1 and len(hosts) > (1 if background else 2):
            held_out.append(hosts.pop())
        source = f"of {len(held_out)} held-out drivers"
    names = {folder.driver for folder in hosts}
    return hosts, [folder for folder in held_out if not (folder.named and folder.driver in names)], source


class _Supply:
    """The outsiders' trips, each of which is planted once at most."""

    def __init__(
        self,
        session: Session,
        hosts: Sequence[IndexedFolder],
        outsiders: Sequence[IndexedFolder],
        located: bool,
        rng: np.random.Generator,
    ) -> None:
        self.outsiders, self.rng, self.seed, self.from_afar = outsiders, rng, session.settings.seed, 0
        self.keys, self.loggers = indexes(outsiders, "key"), indexes(outsiders, "logger")
        self.owner = np.repeat(np.arange(len(outsiders)), list(map(len, outsiders)))
        self.row = np.concatenate([np.empty(0, int), *(np.arange(len(folder)) for folder in outsiders)])
        self.order = np.argsort(shuffled_keys(self.keys, self.seed), kind="stable")
        self.unused = np.zeros(len(self.keys), bool)
        self.unused[np.unique(self.keys, return_index=True)[1]] = True
        self.unused &= (indexes(outsiders, "seconds") > 0) & ~np.isin(self.keys, indexes(hosts, "key"))
        self.located = located
        ends = session.workers.map(_ends_m, [*outsiders, *hosts] if located else [])
        found = list(ends) or [np.full((len(folder), 2, 3), np.nan) for folder in outsiders]
        self.ends_m = np.concatenate([np.empty((0, 2, 3)), *found[: len(outsiders)]])
        self.doorsteps_m = {
            host.driver: doorsteps(ends_m) for host, ends_m in zip(hosts, found[len(outsiders) :], strict=False)
        }

    def strangers(self, host: IndexedFolder, count: int) -> Visit:
        """Where there are coordinates, every other one comes to a doorstep: an end of the trip that it replaces."""
        leaving, guests = self._some(host, count), []
        for row in leaving:
            kind = DOORSTEP if self.located and self.rng.random() < 0.5 else TOWN
            trips = self._best_suited(host, row)[: CHOICE if kind == DOORSTEP else 1]
            if kind == DOORSTEP:
                away_m = np.linalg.norm(self.ends_m[trips] - self.doorsteps_m[host.driver][row], axis=2)
                trips = trips[np.argsort(away_m.min(axis=1), kind="stable")]
            guests.append(self._guest(host, trips[0], kind))
        return Visit(host, leaving, guests, self.seed)

    def second_driver(self, host: IndexedFolder, kind: str) -> Visit | None:
        """None if the folder is too small to show one, or no outsider has enough trips left."""
        count = round(SECOND_DRIVER_SHARE * len(host))
        left = np.bincount(self.owner, self.unused, len(self.outsiders)) * [f.named for f in self.outsiders]
        if count < FEWEST_SECOND_TRIPS or not (left >= count).any():
            return None
        latest = np.argsort(np.nan_to_num(host.index["instant_s"][:, 0]), kind="stable")[-count:]
        timed = np.isfinite(host.index["instant_s"][latest]).all()
        kind, leaving = (HANDOVER, latest) if kind == HANDOVER and timed else (REGULAR, self._some(host, count))
        person = self.owner[self._best_suited(host, leaving[0], left[self.owner] >= count)[0]]
        trips = self.order[(self.unused & (self.owner == person))[self.order]][:count]
        return Visit(host, leaving, [self._guest(host, trip, kind) for trip in trips], self.seed)

    def _some(self, host: IndexedFolder, count: int) -> np.ndarray:
        return np.argsort(shuffled_keys(host.index["key"], self.seed), kind="stable")[:count]

    def _best_suited(self, host: IndexedFolder, row: int, among: np.ndarray | bool = True) -> np.ndarray:
        """Unused trips in random order: those of the host's town, and then of its kind of logger, if there are any."""
        trips = self.order[(self.unused & among)[self.order]]
        local = trips[np.linalg.norm(self.ends_m[trips, 0] - host.listing.home_m, axis=1) < NEIGHBOUR_M]
        trips = local if len(local) else trips
        alike = trips[self.loggers[trips] == host.index["logger"][row]]
        return alike if len(alike) else trips

    def _guest(self, host: IndexedFolder, trip: int, kind: str) -> Guest:
        self.unused[trip] = False
        from_afar = bool(np.linalg.norm(self.ends_m[trip, 0] - host.listing.home_m) >= NEIGHBOUR_M)
        self.from_afar += from_afar
        return Guest(self.outsiders[self.owner[trip]], int(self.row[trip]), kind, from_afar)


def _ends_m(folder: IndexedFolder) -> np.ndarray:
    return folder.load().ends_m
