"""Changing a fitted fleet: more trips, more labels, or fewer drivers and trips."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np

from features.trips.copies import drive_numbers
from features.trips.describe import derive
from features.trips.recordings import Recordings, local_clock
from features.trips.splicing import spliced
from features.trips.tripset import TripSet
from pipeline.errors import InputError
from pipeline.fleet.drivers import Driver, to_fit
from pipeline.fleet.fitting import Fitted, check_one_frame, fit_fleet, refit_drivers, uses_places
from pipeline.fleet.folders import IndexedFolder
from pipeline.fleet.labels import Labels, labelled
from pipeline.fleet.reading import remade
from pipeline.fleet.regions import nearest_region
from pipeline.runtime.digests import digest
from pipeline.runtime.kept import Kept, latest, shared
from pipeline.runtime.records import encoded
from pipeline.runtime.session import Session

GROWTH = 1.25  # once a fleet has this many times the trips that it was fitted on, all of it is fitted again
SMALL_FLEET_TRIPS = 1500  # a smaller one always is: it takes no longer
LONGEST_STOP_S = 3600  # between two parts that have one trip id


@dataclass(frozen=True)
class Change:
    new: Sequence[IndexedFolder]
    labels: Labels
    remove: Sequence[str]
    remove_trips: Sequence[str]  # as driver_trip
    refit: bool


def check_removals(fitted: Fitted, remove: Sequence[str], remove_trips: Sequence[str], name: object) -> None:
    folders = [driver.folder for driver in fitted.drivers]
    if unknown := set(remove) - {f.driver for f in folders} - {f.driver for f in fitted.background if f.named}:
        raise InputError(f"{name}: has no driver {min(unknown)!r}, and is unchanged; check the name given to --remove")
    found = {f"{f.driver}_{trip}" for f in folders for trip in f.names[_listed(f, remove_trips)]}
    if unknown := set(remove_trips) - found:
        raise InputError(
            f"{name}: has no trip {min(unknown)!r}, and is unchanged; give --remove-trips ids as driver_trip"
        )


def updated(session: Session, fitted: Fitted, change: Change) -> Fitted:
    """Only the drivers that changed are fitted again, unless something was removed, which others' fits have seen."""
    before = {driver.folder.driver: driver for driver in fitted.drivers}
    folders, background = _without(session, fitted, change)
    for folder in change.new:
        if not folder.named and folder.driver not in folders:
            raise InputError(
                f"{folder.driver}: these trips name no driver; add a driver column, or file them in drivers/<driver>/"
            )
    items = [(folders.get(new.driver), new) for new in change.new]
    task = partial(_extended, session.cache, session.settings.pause)
    folders |= {folder.driver: folder for folder in session.workers.map(task, items, "Adding trips")}
    if not folders:
        raise InputError("the fleet would have no drivers left, and is unchanged; delete its file instead")
    after = labelled(list(folders.values()), change.labels)

    trips = sum(map(len, after))
    removed, grown = bool(change.remove or change.remove_trips), trips > GROWTH * fitted.trips_when_fitted
    if change.refit or removed or grown or trips < SMALL_FLEET_TRIPS:
        # Training is slow, and so is done again only when asked for.
        lessons = {} if change.refit else fitted.regions[0].load().lessons
        kept = shared(session.scratch, digest(encoded(lessons)), lessons) if lessons else None
        return fit_fleet(session, after, background, keep=True, lessons=kept)
    if uses_places(fitted.plan.scorers):
        check_one_frame(after)
    return refit_drivers(
        session, replace(fitted, drivers=[_driver(session, fitted, before.get(f.driver), f) for f in after])
    )


def _driver(session: Session, fitted: Fitted, before: Driver | None, folder: IndexedFolder) -> Driver:
    if before and (before.folder.digest, before.folder.labels) == (folder.digest, folder.labels):
        return before
    region, group = (before.region, before.group) if before else (nearest_region(fitted.regions, folder), folder.group)
    return to_fit(session.cache, fitted.plan, fitted.regions, region, folder, group, keep=True)


def _without(session: Session, fitted: Fitted, change: Change) -> tuple[dict[str, IndexedFolder], list[IndexedFolder]]:
    """The folders and the background, less what is removed. A background may hold it under any name."""
    folders = [driver.folder for driver in fitted.drivers]
    leaving = [_listed(folder, change.remove_trips) | (folder.driver in change.remove) for folder in folders]
    staying = {f.driver: f.where(~rows) for f, rows in zip(folders, leaving, strict=True) if not rows.all()}
    gone = [folder.where(rows) for folder, rows in zip(folders, leaving, strict=True) if rows.any()]
    gone += [folder for folder in fitted.background if folder.named and folder.driver in change.remove]
    background = [f for f in fitted.background if not (f.named and f.driver in change.remove)]
    if gone and background:
        trips = shared(session.scratch, digest(*(f.digest for f in gone)), TripSet.join([f.load() for f in gone]))
        copies = session.workers.map(partial(_copies_of, trips), background)
        background = [folder.where(~rows) for folder, rows in zip(background, copies, strict=True) if not rows.all()]
    return staying, background


def _listed(folder: IndexedFolder, ids: Sequence[str]) -> np.ndarray:
    prefix = f"{folder.driver}_"
    return np.isin(folder.names, np.array([each.removeprefix(prefix) for each in ids if each.startswith(prefix)], str))


def _copies_of(gone: Kept[TripSet], folder: IndexedFolder) -> np.ndarray:
    theirs, ours = np.split(drive_numbers(TripSet.join([folder.load(), latest("gone", gone)])), [len(folder)])
    return np.isin(theirs, ours)


def _extended(cache: Path, pause_s: float, item: tuple[IndexedFolder | None, IndexedFolder]) -> IndexedFolder:
    stored, new = item
    if stored is None:
        return new
    make = partial(_with_trips, stored.driver, stored.load, new.load, pause_s)
    return replace(remade(cache, stored, make, new.digest, pause_s), cleaned=new.cleaned, account=new.account)


def _with_trips(driver: str, load: Callable[[], TripSet], load_new: Callable[[], TripSet], pause_s: float) -> TripSet:
    stored, new = load(), load_new()
    row_of_name = {name: row for row, name in enumerate(stored.name.tolist())}
    unnamed_s = np.where(_named_by_start(stored)[:, None], stored.instant_s, np.nan)
    completed: dict[int, TripSet] = {}
    added = []
    for row, (name, by_start) in enumerate(zip(new.name.tolist(), _named_by_start(new), strict=True)):
        # With no trip ids, the rest of a drive goes by another name. It starts before a pause could end the trip.
        follows = (
            by_start & (unnamed_s[:, 0] <= new.instant_s[row, 0]) & (new.instant_s[row, 0] <= unnamed_s[:, 1] + pause_s)
        )
        partner = row_of_name.get(name, int(follows.argmax()) if follows.any() else -1)
        if partner < 0:
            added.append(row)
        elif stored.key[partner] != new.key[row]:
            so_far = completed.get(partner) or stored.take(np.array([partner]))
            if whole := _whole(so_far, new.take(np.array([row]))):
                completed[partner] = whole
            elif name not in row_of_name:
                added.append(row)
            else:
                raise InputError(
                    f"driver {driver} already has a different trip named {name}, so nothing was changed; rename the "
                    f"new one, or add --remove-trips {driver}_{name} to replace it"
                )
    rows = np.arange(len(stored))
    rows[list(completed)] = len(stored) + len(new) + np.arange(len(completed))
    return TripSet.join([stored, new, *completed.values()]).take(np.r_[rows, len(stored) + np.array(added, int)])


def _whole(stored: TripSet, new: TripSet) -> TripSet | None:
    """One trip from two recordings of it, or of its parts. None if they are different drives."""
    longer = max(stored, new, key=lambda trip: trip.seconds[0])
    if not (stored.seconds[0] and new.seconds[0]):
        return replace(longer, name=stored.name)
    if np.isnan([stored.instant_s, new.instant_s]).any():
        return longer if len(set(drive_numbers(TripSet.join([stored, new])))) == 1 else None
    whole = spliced(stored.given(), new.given(), LONGEST_STOP_S)
    if whole is None:
        return None
    return replace(longer, name=stored.name) if whole.seconds[0] <= longer.seconds[0] else derive(whole)


def _named_by_start(trips: Recordings) -> np.ndarray:
    clocks = map(local_clock, trips.instant_s[:, 0], trips.utc_offset_s[:, 0])
    return np.array([f"{clock:%Y%m%dT%H%M%S}" if clock else "" for clock in clocks]) == trips.name
