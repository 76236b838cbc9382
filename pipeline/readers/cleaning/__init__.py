"""Raw fixes to trips with one position a second."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from datetime import datetime, timedelta, timezone
from typing import NamedTuple

import numpy as np

from features.trips.trip import Trip
from pipeline.errors import InputError
from pipeline.readers.cleaning import fixes as limits
from pipeline.readers.cleaning.faults import drop_faults
from pipeline.readers.cleaning.fixes import ELAPSED, LOCAL, Label, Track, norm, steps, typical
from pipeline.readers.cleaning.places import ORIGIN_M, check_metres, east_and_north, to_world
from pipeline.readers.cleaning.resampling import SPARSE_S, resample
from pipeline.readers.cleaning.splitting import DAY_MS, Piece, split

EPOCH = datetime(1970, 1, 1)
MILLISECOND_STEP = 90  # a stopwatch column that counts in steps this large is not in seconds
USED, UNREADABLE = "used", "in an unreadable trip"
MENDED = ("out of order", "clock mended")  # faults that cost no row


class Cleaned(NamedTuple):
    trips: list[Trip]
    fates: Counter[str]  # every row once: as USED, or under the cause for which it was left out


def clean_trips(fixes: np.ndarray, labels: Mapping[int, Label], pause_s: float) -> Cleaned:
    """One driver's trips from their FIX records. Every label that has a fix gives at least one trip."""
    fixes = fixes.take(np.argsort(fixes["trip"], kind="stable"))
    world_m = to_world(fixes)
    starts = np.flatnonzero(np.diff(fixes["trip"], prepend=-1)).tolist()
    trips: dict[str, Trip] = {}
    taken = {label.name for label in labels.values()}
    seconds = 0
    fates: Counter[str] = Counter()
    for start, end in zip(starts, [*starts[1:], len(fixes)], strict=False):
        label = labels[int(fixes["trip"][start])]
        for trip in _label_trips(fixes[start:end], world_m[:, start:end], label, pause_s, fates):
            name, copy = trip.name, 1
            while name in trips or (name != label.name and name in taken):
                copy += 1
                name = f"{trip.name}-{copy}"
            trips[name] = trip if copy == 1 else replace(trip, name=name)
            seconds += len(trip.xy_m)
            check_folder_size(len(trips), seconds)
    fates[UNREADABLE] = len(fixes) - fates.total()
    return Cleaned(list(trips.values()), +fates)


def check_folder_size(trips: int, fixes: int) -> None:
    for count, limit, unit in ((trips, limits.MAX_FOLDER_TRIPS, "trips"), (fixes, limits.MAX_FOLDER_FIXES, "fixes")):
        if count > limit:
            raise InputError(
                f"more than {limit:,} {unit} for one driver, which is the limit; "
                "score a shorter period, or name the column of drivers with --columns driver=NAME"
            )


def untimed_trip(name: str, xy_m: np.ndarray) -> Trip:
    """A trip from (2, n) metres, one a second. Jumps are left in: only the features can judge them."""
    observed, cleaned = np.ones(xy_m.shape[1], bool), {}
    try:
        _check_size(fixes=len(observed))
        if np.isnan(xy_m).any():
            xy_m, observed = _bridge(xy_m)
            cleaned = {"no position": missing} if (missing := int(np.count_nonzero(~observed))) else {}
        check_metres(xy_m)
        _check_size(duration_s=len(observed) - 1, length_m=norm(steps(xy_m)).sum())
    except InputError as error:
        return Trip(name, problem=str(error))
    return Trip(name, np.ascontiguousarray((xy_m - xy_m[:, :1]).T), observed, cleaned=cleaned)


def _bridge(xy_m: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A row with no position is a lost second if the car moved on meanwhile, and otherwise just an empty row."""
    rows = np.flatnonzero(~np.isnan(xy_m[0]))
    step_m = norm(steps(xy_m[:, rows]))
    usual_m = np.maximum(np.r_[step_m[1:2], step_m[:-1]] if len(step_m) > 1 else step_m, 1e-9)
    time_s = np.r_[0, np.cumsum(np.clip(np.round(step_m / usual_m), 1, steps(rows)))]
    seconds = np.arange(time_s[-1] + 1)
    return np.stack([np.interp(seconds, time_s, axis) for axis in xy_m[:, rows]]), np.isin(seconds, time_s)


def _check_size(*, fixes: int = 0, duration_s: float = 0, length_m: float = 0) -> None:
    for value, limit, unit, remedy in (
        (fixes, limits.MAX_TRIP_FIXES, "fixes", "split it into trips"),
        (duration_s / 3600, limits.MAX_TRIP_S / 3600, "hours", "check its times, or split it into trips"),
        (length_m / 1000, limits.MAX_TRIP_M / 1000, "km", "check its positions and their unit"),
    ):
        if not value <= limit:
            raise InputError(f"the trip has {value:,.0f} {unit}, over the limit of {limit:,.0f}; {remedy}")


def _label_trips(
    fixes: np.ndarray, world_m: np.ndarray, label: Label, pause_s: float, fates: Counter[str]
) -> Iterator[Trip]:
    name, time_ms, degrees = label.name or "trip", fixes["time_ms"], fixes["degrees"]
    placed, timed = np.isfinite(world_m[0]), np.isfinite(time_ms)
    if not placed.any():
        cause = "no latitude within 90 degrees and longitude within 180" if degrees[0] else "no x and y in numbers"
        yield Trip(name, problem=f"no usable position: there is {cause}; check the position columns and their unit")
    elif degrees.min() != degrees.max():
        yield Trip(name, problem="some positions are in degrees and some in metres; use one kind for a driver")
    elif not timed.any() and not degrees[0]:
        trip = untimed_trip(name, world_m[:2])
        if not trip.problem:
            fates.update({USED: int(placed.sum()), "no position": int((~placed).sum())})
        yield trip
    elif not (placed & timed).any():
        yield Trip(name, problem="the positions have no times, so speeds are unknown; export the trip with its times")
    elif (elapsed := fixes["zone"][timed.argmax()] == ELAPSED) and _counts_milliseconds(time_ms[timed]):
        yield Trip(name, problem="the times do not seem to count seconds; if milliseconds, call the column time_ms")
    else:
        if elapsed:  # a time of day without a date starts again at midnight
            time_ms = time_ms.copy()
            time_ms[timed] = np.unwrap(time_ms[timed], period=DAY_MS, discont=0.9 * DAY_MS)
        pieces = split(time_ms, world_m, label, pause_s)
        check_folder_size(len(pieces), 0)
        notes = (f"{label.name} holds long stops and was split into {len(pieces)} trips",)
        for piece in pieces:
            trip = _timed_trip(fixes, world_m, piece, label.name, piece is pieces[0], fates)
            yield replace(trip, notes=trip.notes + notes) if label.name and len(pieces) > 1 else trip


def _counts_milliseconds(time_ms: np.ndarray) -> bool:
    ticks_ms = steps(np.unique(time_ms))
    return len(ticks_ms) > 0 and typical(ticks_ms) >= 1000 * MILLISECOND_STEP


def _timed_trip(
    fixes: np.ndarray, world_m: np.ndarray, piece: Piece, name: str, first: bool, fates: Counter[str]
) -> Trip:
    head, tail = fixes[piece.rows[0]], fixes[piece.rows[-1]]
    start, end = _clock(piece.time_ms[0], head["zone"]), _clock(piece.time_ms[-1], tail["zone"])
    if not (name and first):
        stamp = f"{start:%Y%m%dT%H%M%S}" if start else f"{piece.time_ms[0] / 1000:.0f}s"
        name = f"{name}-{stamp}" if name else stamp
    track = Track((piece.time_ms - piece.time_ms[0]) / 1000, world_m.take(piece.rows, axis=1))
    try:
        _check_size(fixes=len(track), duration_s=track.time_s[-1])
        if not head["degrees"]:
            check_metres(track.world_m[:2])
        track = drop_faults(track, piece.cleaned)
        _check_size(length_m=track.length_m.sum())
    except InputError as error:
        return Trip(name, start=start, end=end, problem=str(error))
    fates.update({kind: int(count) for kind, count in piece.cleaned.items() if kind not in MENDED})
    fates[USED] += len(track)
    path_m, observed, interval_s = resample(track)
    xy_m = east_and_north(path_m) if head["degrees"] else path_m[:2] - path_m[:2, :1]
    on_map = head["degrees"] or (start is not None and np.abs(path_m[:, 0]).max() >= ORIGIN_M)
    sparse = f"fixes about every {interval_s:.0f} s are too sparse for driving style"
    return Trip(
        name,
        np.ascontiguousarray(xy_m.T),
        observed,
        np.ascontiguousarray(path_m.T) if on_map else None,
        start,
        end,
        notes=(sparse,) if interval_s > SPARSE_S else (),
        cleaned={kind: int(count) for kind, count in piece.cleaned.items() if count},
    )


def _clock(time_ms: float, zone: int) -> datetime | None:
    if zone == ELAPSED:
        return None
    written = EPOCH + timedelta(milliseconds=float(time_ms))
    if zone == LOCAL:
        return written
    offset = timedelta(minutes=int(zone))
    return (written + offset).replace(tzinfo=timezone(offset))
