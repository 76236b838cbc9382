"""Putting the rows of one label in order of time, and cutting them into trips."""

from typing import NamedTuple

import numpy as np

from pipeline.readers.cleaning.clocks import DAY_MS, HOUR_MS, NEXT_FIX_MS, QUARTER_MS, STRAY_FIXES, localise
from pipeline.readers.cleaning.fixes import DRIVING_MPS, ELAPSED, Label, impossible, norm, steps, typical
from pipeline.readers.cleaning.logs import Log
from pipeline.readers.cleaning.stops import Stops, may_be_parked

SLOWEST_TRACKER_MS = 1_800_000  # a longer silence is a pause for any tracker
PARKED_SHARE = 0.8  # of the rows of a log that never left its place; the rest are strays
RESET_MS = 5 * 365 * DAY_MS  # reset clocks and week rollovers are out by more, and no car stands that long


class Piece(NamedTuple):
    """One trip's rows, as indices into its label's."""

    rows: np.ndarray  # in order of time
    counted: np.ndarray | slice  # the rows whose faults are counted for this trip, dropped ones included
    parked: bool = False  # throughout


def split(log: Log, label: Label, pause_s: float) -> list[Piece]:
    """Mends `log.time_ms`, and marks the rows that are in no piece. Some row needs a time and a position or speed."""
    timed = np.isfinite(log.time_ms)
    log.mark(~timed & (log.placed | log.read), "no time")
    rows = (timed & (log.placed | log.read)).nonzero()[0]
    if log.fixes["zone"][rows[0]] == ELAPSED:  # a time of day without a date starts again at midnight
        log.time_ms[rows] = np.unwrap(log.time_ms[rows], period=DAY_MS, discont=0.9 * DAY_MS)
    may_jump = localise(log)
    pause_ms, longest_stop_ms = 1000 * pause_s, 1000 * max(pause_s, label.longest_stop_s)
    times = log.time_ms[rows]
    in_order = steps(times).min(initial=0) == 0
    if in_order and times[-1] - times[0] <= min(longest_stop_ms, HOUR_MS) and not may_be_parked(log, rows):
        return [Piece(rows, slice(None))]

    _mend_clock(log, rows, may_jump, pause_ms)
    stray = _wrongly_dated(log.time_ms[rows], pause_ms, max(HOUR_MS, pause_ms) if label.name else RESET_MS)
    if _moves_told(log, rows[~stray]).any():
        log.mark(rows[stray], "wrongly dated")
        rows = rows[~stray]
    log.mark(rows[1:][(steps(log.time_ms[rows]) < 0) & (log.fate[rows[1:]] == 0)], "out of order")
    rows = rows[np.argsort(log.time_ms[rows], kind="stable")]
    return _cut(log, rows, pause_ms, longest_stop_ms)


def _moves_told(log: Log, rows: np.ndarray) -> np.ndarray:
    """A sensor's rows do not say whether the car is moving."""
    return log.placed[rows] | np.isfinite(log.speed[rows])


def _cut(log: Log, rows: np.ndarray, pause_ms: float, longest_stop_ms: float) -> list[Piece]:
    telling = rows[_moves_told(log, rows)]
    times = log.time_ms[telling]
    if len(times) > 1:  # for a slow tracker, a missed report or two is no pause
        pause_ms = max(pause_ms, min(3 * typical(steps(times)), SLOWEST_TRACKER_MS))
    stops = Stops(log, telling, pause_ms)
    kept = np.flatnonzero(~stops.parked)
    cuts = (steps(times[kept]) > pause_ms) | (steps(kept) > 1)
    groups = np.split(telling[kept], np.flatnonzero(cuts) + 1)
    drives = [group for group in groups if stops.is_drive(group)]
    if not drives and stops.near.mean() > PARKED_SHARE:
        return [Piece(rows, slice(None), parked=True)]
    if max(steps(times).max(initial=0), stops.longest_ms) <= max(pause_ms, longest_stop_ms):
        wandering = stops.wandering(telling)
        log.mark(wandering, "parked")
        log.placed[wandering] = False
        return [Piece(rows, slice(None))]

    # A sensor's rows go with the drive that they fall in.
    spans_ms = np.array([log.time_ms[group[[0, -1]]] for group in drives or groups])
    ordered_ms = log.time_ms[rows]
    firsts, ends = np.searchsorted(ordered_ms, spans_ms[:, 0]), np.searchsorted(ordered_ms, spans_ms[:, 1], "right")
    owner = np.full(len(log.fate), -1)
    for number, (first, end) in enumerate(zip(firsts, ends, strict=True)):
        owner[rows[first:end]] = number
    log.mark(rows[owner[rows] < 0], "parked")
    if drives:  # which leaves a walk, a hop to a mast or a lone fix
        log.mark(telling[(owner[telling] < 0) & ~stops.near], "not in a drive")
    # A row that was left out is counted for the trip of the last row before it that was kept.
    owned = np.flatnonzero(owner >= 0)
    owner = owner[owned[np.maximum(np.cumsum(owner >= 0) - 1, 0)]]
    counted = np.split(np.argsort(owner, kind="stable"), np.cumsum(np.bincount(owner))[:-1])
    return [Piece(rows[first:end], faulty) for first, end, faulty in zip(firsts, ends, counted, strict=True)]


def _mend_clock(log: Log, rows: np.ndarray, may_jump: np.ndarray, pause_ms: float) -> None:
    """Undo jumps of the clock through which the car drove on, where such a clock can jump.

    One without a zone can jump by an hour, a date can turn early or late at midnight, and a reset is by years.
    """
    time_ms = log.time_ms[rows]
    step_ms = steps(time_ms)
    jump_ms = np.round(step_ms / HOUR_MS) * HOUR_MS
    if not jump_ms.any():
        return
    usual_ms, reset = typical(step_ms), np.abs(step_ms) > RESET_MS
    jump_ms[reset] = step_ms[reset] - usual_ms
    some_midnight = time_ms[1:] % (2 * QUARTER_MS) <= NEXT_FIX_MS
    possible = ((np.abs(jump_ms) == HOUR_MS) & may_jump[rows[1:]]) | ((np.abs(jump_ms) == DAY_MS) & some_midnight)
    if not (reset | possible).any():
        return
    true_ms, placed = step_ms - jump_ms, np.flatnonzero(log.placed[rows])
    if len(placed):
        world_m = np.array([np.interp(np.arange(len(rows)), placed, axis) for axis in log.world_m[:, rows[placed]]])
        step_m = norm(steps(world_m))
    else:
        step_m = np.minimum(np.nan_to_num(log.speed[rows[1:]]), 2 * DRIVING_MPS) * true_ms / 1000
    follows = (true_ms > 0) & (true_ms <= min(3 * usual_ms, NEXT_FIX_MS)) & ~impossible(true_ms / 1000, step_m)
    driving = follows & (step_m > DRIVING_MPS * true_ms / 1000)

    def thrice(mask: np.ndarray) -> np.ndarray:
        return mask & np.r_[False, mask[:-1]] & np.r_[mask[1:], False]

    # A jump forward, with the car at rest, could be the time between two trips.
    jumps = (reset | possible) & np.where(reset | (jump_ms < 0), thrice(follows), thrice(driving))
    drive = np.r_[0, np.cumsum((np.abs(step_ms) > pause_ms) & ~jumps)]
    for number in np.unique(drive[1:][jumps]):
        first, end = np.searchsorted(drive, [number, number + 1])
        shift_ms = np.r_[0, np.cumsum((jump_ms * jumps)[first : end - 1])]
        if np.abs(shift_ms).max() > HOUR_MS:  # one of the dates is wrong: trust most of the fixes
            shifts, counts = np.unique(shift_ms, return_counts=True)
            shift_ms -= shifts[counts.argmax()] if counts.max() > 0.6 * len(shift_ms) else shifts.max()
        log.time_ms[rows[first:end]] -= shift_ms
    log.mark(rows[(log.time_ms[rows] != time_ms) & (log.fate[rows] == 0)], "clock mended")


def _wrongly_dated(time_ms: np.ndarray, pause_ms: float, far_ms: float) -> np.ndarray:
    """Fixes alone in time, and either written in the middle of a drive or `far_ms` away from any."""
    order = np.argsort(time_ms, kind="stable")
    ordered_ms = time_ms[order]
    starts = np.flatnonzero(np.r_[True, steps(ordered_ms) > pause_ms])
    sizes = np.diff(starts, append=len(order))
    alone = np.zeros(len(order), bool)
    brief = ordered_ms[starts + sizes - 1] - ordered_ms[starts] <= NEXT_FIX_MS
    alone[order] = np.repeat(brief & (sizes <= STRAY_FIXES), sizes)
    if alone.all() or not alone.any():
        return np.zeros(len(order), bool)
    suspects, others = np.flatnonzero(alone), np.flatnonzero(~alone)
    after = np.searchsorted(others, suspects)
    written_ms = np.r_[-np.inf, time_ms[others], np.inf]
    mid_drive = np.abs(written_ms[after + 1] - written_ms[after]) <= NEXT_FIX_MS
    drives_ms = np.sort(written_ms)
    later = np.searchsorted(drives_ms, time_ms[suspects])
    apart_ms = np.minimum(drives_ms[later] - time_ms[suspects], time_ms[suspects] - drives_ms[later - 1])
    alone[suspects] = (mid_drive | (apart_ms > far_ms)) & (len(suspects) < len(others))
    return alone
