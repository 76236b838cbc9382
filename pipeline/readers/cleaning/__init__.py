"""Raw fixes to trips with one value a second."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice, pairwise
from typing import NamedTuple

import numpy as np

from features.trips.trip import Trip
from pipeline.errors import InputError
from pipeline.readers.cleaning import fixes as limits
from pipeline.readers.cleaning.fixes import ELAPSED, Label, steps, typical
from pipeline.readers.cleaning.logs import FATES, MENDED, UNREADABLE, USED, Log, tally
from pipeline.readers.cleaning.places import to_world
from pipeline.readers.cleaning.splitting import split
from pipeline.readers.cleaning.stops import PARKED_M
from pipeline.readers.cleaning.trips import PARKED, timed_trip, untimed_trip

__all__ = ["UNREADABLE", "USED", "Cleaned", "check_folder_size", "clean_trips", "untimed_trip"]

MILLISECOND_STEP = 90  # a stopwatch column that counts in steps this large is not in seconds
BATCH_FIXES = 100_000  # copied and projected at once


class Cleaned(NamedTuple):
    trips: list[Trip]
    fates: Counter[str]  # every row once: as USED, or under the cause for which it was left out


def clean_trips(fixes: np.ndarray, labels: Mapping[int, Label], pause_s: float) -> Cleaned:
    """One driver's trips from their fix records.

    Every label gives at least one trip, but for a nameless one that goes nowhere while others do.
    """
    trips: dict[str, Trip] = {}
    fates, idle = [], []
    taken = {label.name for label in labels.values()}
    seconds = 0
    for log in _logs(fixes):
        label, before = labels[int(log.fixes["trip"][0])], len(trips)
        for trip in _label_trips(log, label, pause_s):
            name, copy = trip.name, 1
            while name in trips or (name != label.name and name in taken):
                copy += 1
                name = f"{trip.name}-{copy}"
            trips[name] = trip if copy == 1 else replace(trip, name=name)
            seconds += max(map(len, (trip.xy_m, *trip.recorded.values())))
            check_folder_size(len(trips), 0, seconds)
        fates.append(log.fate)
        if not label.name:  # as a second device left at home is
            own = list(islice(reversed(trips.values()), len(trips) - before))
            idle += [(log.fate, own)] if all(map(_goes_nowhere, own)) else []
    if len(idle) < len(fates):
        for fate, own in idle:
            fate[fate <= len(MENDED)] = FATES.index("parked")
            for trip in own:
                del trips[trip.name]
    return Cleaned(list(trips.values()), tally(fates))


def _goes_nowhere(trip: Trip) -> bool:
    return trip.problem == PARKED or (len(trip.xy_m) > 0 and np.abs(trip.xy_m).max() < PARKED_M and not trip.recorded)


def check_folder_size(trips: int, fixes: int, seconds: int = 0) -> None:
    for count, limit, unit in (
        (trips, limits.MAX_FOLDER_TRIPS, "trips"),
        (fixes, limits.MAX_FOLDER_FIXES, "fixes"),
        (seconds, limits.MAX_FOLDER_S, "seconds of trips"),
    ):
        if count > limit:
            raise InputError(
                f"more than {limit:,} {unit} for one driver, which is the limit; "
                "score a shorter period, or name the column of drivers with --columns driver=NAME"
            )


def _logs(fixes: np.ndarray) -> Iterator[Log]:
    order = np.argsort(fixes["trip"], kind="stable")
    if not len(order):
        return
    edges = np.r_[0, np.flatnonzero(steps(fixes["trip"][order])) + 1, len(order)].tolist()
    batch, world_m, offset = fixes[:0], np.empty((3, 0)), 0
    for start, end in pairwise(edges):
        if end > offset + len(batch):
            batch, offset = fixes.take(order[start : max(end, start + BATCH_FIXES)]), start
            world_m = to_world(batch)
        yield Log.of(batch[start - offset : end - offset], world_m[:, start - offset : end - offset])


def _label_trips(log: Log, label: Label, pause_s: float) -> Iterator[Trip]:
    name, timed = label.name or "trip", np.isfinite(log.time_ms)
    placed, in_degrees = np.count_nonzero(log.placed), np.count_nonzero(log.fixes["degrees"][log.placed])
    log.degrees = bool(in_degrees)
    if placed and not (in_degrees or timed.any()):  # bare x and y are one second apart
        if not log.read.any():
            trip = untimed_trip(name, np.where(log.placed, log.world_m[:2], np.nan))
            if trip.problem:
                log.mark(slice(None), UNREADABLE)
            yield trip
            return
        log.time_ms, log.fixes["zone"], timed = 1000.0 * np.arange(len(timed)), ELAPSED, ~timed
    mixed = "some positions are in degrees and some in metres; use one kind for a driver"
    if problem := mixed if 0 < in_degrees < placed else _problem(log, timed):
        log.mark(log.fate == 0, UNREADABLE)
        yield Trip(name, problem=problem)
        return
    pieces = split(log, label, pause_s)
    check_folder_size(len(pieces), 0)
    name = label.name if label.names_parts or len(pieces) == 1 else ""
    notes = (f"{name} holds long stops and was split into {len(pieces)} trips",)
    for piece in pieces:
        trip = timed_trip(log, piece, name, piece is pieces[0])
        yield replace(trip, notes=trip.notes + notes) if name and len(pieces) > 1 else trip


def _problem(log: Log, timed: np.ndarray) -> str:
    """Why no trip can be made of a whole label, if so."""
    telling = log.placed | np.isfinite(log.speed)
    if not np.count_nonzero(telling):
        if log.faults(slice(None)).keys() & {"invalid", "inaccurate"}:
            return "no usable position: every fix is marked as invalid or inaccurate; check the column that says so"
        in_degrees = log.fixes["degrees"][0]
        cause = "no latitude within 90 degrees and longitude within 180" if in_degrees else "no x and y in numbers"
        return f"no usable position: there is {cause}; check the position columns and their unit"
    if not np.count_nonzero(telling & timed):
        if not log.placed.any():
            return "the speeds have no times; export the trip with its times"
        return "the positions have no times, so speeds are unknown; export the trip with its times"
    if log.fixes["zone"][timed.argmax()] == ELAPSED:
        ticks_ms = steps(np.unique(log.time_ms[timed]))
        if len(ticks_ms) and typical(ticks_ms) >= 1000 * MILLISECOND_STEP:
            return "the times do not seem to count seconds; if milliseconds, call the column time_ms"
    return ""
