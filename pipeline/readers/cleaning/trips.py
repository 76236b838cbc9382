"""One trip's rows to a `Trip`."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np

from features.trips.trip import POSITION, SPEED, Logging, Trip
from pipeline.errors import InputError
from pipeline.readers.cleaning import fixes as limits
from pipeline.readers.cleaning.cadence import position_interval_s, position_step_m
from pipeline.readers.cleaning.channels import Readings, live_channels
from pipeline.readers.cleaning.clocks import clock
from pipeline.readers.cleaning.faults import drop_faults
from pipeline.readers.cleaning.fixes import SPEED_MPS, Track, norm, steps, typical
from pipeline.readers.cleaning.logs import MENDED, UNREADABLE, USED, Log
from pipeline.readers.cleaning.noise import calmed
from pipeline.readers.cleaning.places import ORIGIN_M, check_metres, east_and_north
from pipeline.readers.cleaning.resampling import SPARSE_S, resample
from pipeline.readers.cleaning.speed import STRETCH_S, UnfitSpeedError, checked_speed, driven_each_second
from pipeline.readers.cleaning.splitting import Piece

PARKED = "parked: the car stands in one place throughout"


def untimed_trip(name: str, xy_m: np.ndarray) -> Trip:
    """A trip from (2, n) metres, one a second. Jumps are left in: only the features can judge them."""
    observed, cleaned, lost = np.ones(xy_m.shape[1], bool), {}, np.isnan(xy_m).any()
    try:
        _check_size(fixes=len(observed))
        x, y = xy_m[:, ~np.isnan(xy_m[0])] if lost else xy_m
        logging = {POSITION: Logging(1.0, position_step_m(x, y, degrees=False))}
        if lost:
            xy_m, observed = _bridge(xy_m)
            cleaned = {"no position": missing} if (missing := int(np.count_nonzero(~observed))) else {}
        check_metres(xy_m)
        _check_size(duration_s=len(observed) - 1, length_m=norm(steps(xy_m)).sum())
    except InputError as error:
        return Trip(name, problem=str(error))
    return Trip(name, np.ascontiguousarray((xy_m - xy_m[:, :1]).T), observed, cleaned=cleaned, logging=logging)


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


@dataclass
class _Draft:
    """A trip in the making. Its times are in seconds from the instant `zero_ms`."""

    zero_ms: float
    span_s: tuple[float, float] = (0.0, 0.0)  # its first whole second, and its last fix or speed
    track: Track | None = None
    path_m: np.ndarray = field(default_factory=lambda: np.empty((3, 0)))
    observed: np.ndarray = field(default_factory=lambda: np.empty(0, bool))
    recorded: dict[str, np.ndarray] = field(default_factory=dict)
    logging: dict[str, Logging] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)


def timed_trip(log: Log, piece: Piece, label: str, first: bool) -> Trip:
    """The trip of one piece, named for its label if that is the first, and otherwise for its start too."""
    rows = piece.rows
    span_ms = [log.time_ms[rows[0]], log.time_ms[rows[-1]]]
    try:
        _check_size(fixes=len(rows), duration_s=0 if piece.parked else (span_ms[1] - span_ms[0]) / 1000)
        if piece.parked:
            raise InputError(PARKED)
        if np.count_nonzero(log.read):
            rows = _without_duplicates(log, rows)
        draft = _with_positions(log, rows)
        used = _add_readings(draft, log, rows) if np.count_nonzero(log.read) else rows[:0]
    except InputError as error:
        log.mark(piece.counted, "parked" if piece.parked else UNREADABLE)
        return Trip(**_named_and_timed(log, rows, span_ms, label, first), problem=str(error))
    cleaned = log.faults(piece.counted)
    log.mark(used, USED)  # a row whose position was dropped still counts for its readings

    xy_m, on_map, path_m = np.empty((2, 0)), False, draft.path_m
    span_ms = [draft.zero_ms + 1000 * seconds for seconds in draft.span_s]
    heading = _named_and_timed(log, rows if draft.track is None else draft.track.rows, span_ms, label, first)
    if draft.track is not None:
        degrees, logging = log.degrees, draft.logging[POSITION]
        path_m, draft.observed = calmed(path_m, draft.observed, logging, draft.recorded.get(SPEED))
        xy_m = east_and_north(path_m) if degrees else path_m[:2] - path_m[:2, :1]
        on_map = degrees or (heading["start"] is not None and np.abs(path_m[:, 0]).max() >= ORIGIN_M)
        if len(draft.track) > 1 and (interval_s := typical(draft.track.step_s)) > SPARSE_S:
            lack = "cornering; style comes from the recorded speed" if SPEED in draft.recorded else "driving style"
            draft.notes.append(f"positions about every {interval_s:.0f} s are too sparse for {lack}")
    return Trip(
        **heading,
        xy_m=np.ascontiguousarray(xy_m.T),
        observed=draft.observed,
        world_m=np.ascontiguousarray(path_m.T) if on_map else None,
        notes=tuple(draft.notes),
        cleaned=cleaned,
        recorded=draft.recorded,
        logging=draft.logging,
    )


def _without_duplicates(log: Log, rows: np.ndarray) -> np.ndarray:
    """A row that is another all over again adds no reading, and so must not count as used for it."""
    tied = steps(log.time_ms[rows]) == 0
    if not np.count_nonzero(tied):
        return rows
    shared = np.flatnonzero(np.r_[tied, False] | np.r_[False, tied])
    records = log.fixes.take(rows[shared]).view(f"V{log.fixes.itemsize}")
    again = np.delete(shared, np.unique(records, return_index=True)[1])
    log.mark(rows[again], "repeated")
    return np.delete(rows, again)


def _named_and_timed(log: Log, rows: np.ndarray, span_ms: list[float], label: str, first: bool) -> dict[str, Any]:
    """`Trip`'s name, start and end."""
    start, end = clock(log, rows[0], span_ms[0]), clock(log, rows[-1], span_ms[1])
    if label and first:
        return {"name": label, "start": start, "end": end}
    stamp = f"{start:%Y%m%dT%H%M%S}" if start else f"{span_ms[0] / 1000:.0f}s"
    return {"name": f"{label}-{stamp}" if label else stamp, "start": start, "end": end}


def _with_positions(log: Log, rows: np.ndarray) -> _Draft:
    placed = rows[log.placed[rows]]
    if not len(placed) or (len(placed) == 1 and np.isfinite(log.speed[rows]).sum() > STRETCH_S):
        log.mark(placed, "not in a drive")
        return _Draft(log.time_ms[rows[np.isfinite(log.speed[rows]).argmax()]])
    time_ms, degrees = log.time_ms[placed], log.degrees
    track = Track((time_ms - time_ms[0]) / 1000, log.world_m.take(placed, axis=1), placed)
    if not degrees:
        check_metres(track.world_m[:2])
    track = drop_faults(track, log)
    _check_size(length_m=track.length_m.sum())
    step_m = position_step_m(log.fixes["x"][track.rows], log.fixes["y"][track.rows], degrees)
    path_m, observed = resample(track)
    logging = {POSITION: Logging(position_interval_s(track), step_m)}
    span_s = (0.0, track.time_s[-1] - track.time_s[0])
    return _Draft(time_ms[0] + 1000 * track.time_s[0], span_s, track, path_m, observed, logging=logging)


def _add_readings(draft: _Draft, log: Log, rows: np.ndarray) -> np.ndarray:
    """Returns the rows whose readings are used."""
    time_s, speed = (log.time_ms[rows] - draft.zero_ms) / 1000, log.speed[rows]
    if np.count_nonzero(used := np.isfinite(speed)):
        with_unit = log.fixes[SPEED_MPS][rows] >= 0 if SPEED_MPS in (log.fixes.dtype.names or ()) else used[:0]
        if in_mps := bool(np.count_nonzero(with_unit)):
            speed[~with_unit] = np.nan
        try:
            _add_speed(draft, Readings.of(time_s, speed), in_mps)
        except UnfitSpeedError as reason:
            if draft.track is None:
                raise InputError(f"there are no positions, and the recorded speed {reason}") from None
            draft.notes.append(f"the recorded speed was set aside: it {reason}")
            used[:] = False
    seconds = np.arange(draft.span_s[0], int(round(draft.span_s[1], 3)) + 1)
    for name, readings, its_rows in live_channels(log.fixes, rows, time_s):
        values = readings.each_second(seconds)
        if np.fmax.reduce(values) > np.fmin.reduce(values):
            draft.recorded[name], draft.logging[name] = values, readings.logging
            used |= its_rows & (time_s >= seconds[0] - 1) & (time_s <= seconds[-1] + 1)
    if len(unused := rows[~used]):
        log.mark(unused[~log.placed[unused] & (log.fate[unused] <= len(MENDED))], "reading set aside")
    return rows[used]


def _add_speed(draft: _Draft, readings: Readings, in_mps: bool) -> None:
    """The trip grows to hold all of the speed. Before the first fix and after the last, the position is held."""
    first_s, last_s = min(int(readings.time_s[0]), 0), max(readings.time_s[-1], draft.span_s[1])
    seconds = np.arange(first_s, int(round(last_s, 3)) + 1)
    margins, driven_m = (-first_s, len(seconds) + first_s - len(draft.observed)), None
    if draft.track is not None:
        driven_m = driven_each_second(draft.path_m, draft.track.time_s - draft.track.time_s[0])
        driven_m = np.concatenate((np.full(margins[0], np.nan), driven_m, np.full(margins[1], np.nan)))
    draft.recorded[SPEED], draft.logging[SPEED] = checked_speed(readings, in_mps, seconds, driven_m)
    draft.span_s = (first_s, last_s)
    if draft.track is not None and any(margins):
        draft.path_m = np.pad(draft.path_m, ((0, 0), margins), "edge")
        draft.observed = np.pad(draft.observed, margins)
