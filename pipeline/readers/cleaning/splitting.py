"""Putting the fixes of one label in order of time, and cutting them into trips."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from pipeline.readers.cleaning.fixes import DRIVING_MPS, Label, impossible, norm, steps, typical

HOUR_MS = 3_600_000
DAY_MS = 24 * HOUR_MS
NEXT_FIX_MS = 35_000  # trackers on the move report at least every half minute
SLOWEST_TRACKER_MS = 1_800_000  # a longer silence is a pause for any tracker
STRAY_FIXES = 10  # a receiver has the right date within this many fixes
RESET_MS = 5 * 365 * DAY_MS  # reset clocks and week rollovers are out by more, and no car stands that long
PARKED_M = 40.0  # a parked receiver wanders this far among buildings
PARKED_MS = 300_000  # even a traffic jam moves further than that in this time
PARKED_PROBES = 8  # enough looks during that time to tell a stop from a drive round the block
PULL_AWAY_MS = 10_000  # kept at each end of a pause, in which a car covers PARKED_M


@dataclass
class Piece:
    """One trip's fixes, as indices into its label's, in order of time."""

    rows: np.ndarray
    time_ms: np.ndarray
    cleaned: Counter[str] = field(default_factory=Counter)


def split(time_ms: np.ndarray, world_m: np.ndarray, label: Label, pause_s: float) -> list[Piece]:
    """`time_ms` (n,) and `world_m` (3, n) are in the source's order. A fix with a NaN in either is dropped."""
    placed, timed = np.isfinite(world_m[0]), np.isfinite(time_ms)
    rows = (placed & timed).nonzero()[0]
    pause_ms, longest_stop_ms = 1000 * pause_s, 1000 * max(pause_s, label.longest_stop_s)
    faults = {"no position": ~placed, "no time": placed & ~timed} if len(rows) < len(time_ms) else {}
    times = time_ms[rows]
    if times[-1] - times[0] <= min(longest_stop_ms, HOUR_MS) and steps(times).min(initial=0) == 0:
        return [Piece(rows, times, Counter({kind: int(mask.sum()) for kind, mask in faults.items()}))]

    written_ms, time_ms = time_ms, time_ms.copy()
    time_ms[rows] = _mend_clock(times, world_m[:, rows], pause_ms)
    stray = _wrongly_dated(time_ms[rows], pause_ms, max(HOUR_MS, pause_ms) if label.name else RESET_MS)
    faults |= {
        kind: np.zeros(len(time_ms), bool) for kind in ("wrongly dated", "clock mended", "out of order", "parked")
    }
    faults["wrongly dated"][rows] = stray
    faults["clock mended"][rows] = ~stray & (time_ms[rows] != written_ms[rows])
    rows = rows[~stray]
    faults["out of order"][rows[1:]] = steps(time_ms[rows]) < 0
    rows = rows[np.argsort(time_ms[rows], kind="stable")]

    groups = [rows]
    times = time_ms[rows]
    if len(times) > 1:  # for a slow tracker, a missed report or two is no pause
        pause_ms = max(pause_ms, min(3 * typical(steps(times)), SLOWEST_TRACKER_MS))
    parked, parked_ms = _parked(times, world_m[:, rows], pause_ms)
    if max(steps(times).max(initial=0), parked_ms) > max(pause_ms, longest_stop_ms):
        kept = np.flatnonzero(~parked)
        cuts = (steps(times[kept]) > pause_ms) | (steps(kept) > 1)
        groups = np.split(rows[kept], np.flatnonzero(cuts) + 1)
        # What is left of a log that starts or ends parked is no trip.
        driven = [g for g in groups if not parked.any() or norm(world_m[:, g] - world_m[:, g[:1]]).max() > PARKED_M]
        groups = driven or groups[:1]
        faults["parked"][np.setdiff1d(rows, np.concatenate(groups), assume_unique=True)] = True
    return _with_counts([Piece(group, time_ms[group]) for group in groups], faults)


def _with_counts(pieces: list[Piece], faults: dict[str, np.ndarray]) -> list[Piece]:
    """Count each fault against the trip of its row, or of the last row before it that was kept."""
    rows = np.concatenate([piece.rows for piece in pieces])
    order = np.argsort(rows)
    owners = np.repeat(np.arange(len(pieces)), [len(piece.rows) for piece in pieces])[order]
    for kind, mask in faults.items():
        before = np.maximum(np.searchsorted(rows[order], np.flatnonzero(mask), "right") - 1, 0)
        for owner, count in zip(*np.unique(owners[before], return_counts=True), strict=True):
            pieces[owner].cleaned[kind] = count
    return pieces


def _mend_clock(time_ms: np.ndarray, world_m: np.ndarray, pause_ms: float) -> np.ndarray:
    """Undo jumps of the clock through which the car drove on.

    Those of summer time and stuck dates are whole hours. A reset or a week rollover is years.
    """
    step_ms = steps(time_ms)
    jump_ms = np.round(step_ms / HOUR_MS) * HOUR_MS
    if not jump_ms.any():
        return time_ms
    usual_ms, reset = typical(step_ms), np.abs(step_ms) > RESET_MS
    jump_ms[reset] = step_ms[reset] - usual_ms
    true_ms, step_m = step_ms - jump_ms, norm(steps(world_m))
    follows = (true_ms > 0) & (true_ms <= min(3 * usual_ms, NEXT_FIX_MS)) & ~impossible(true_ms / 1000, step_m)
    driving = follows & (step_m > DRIVING_MPS * true_ms / 1000)

    def thrice(mask: np.ndarray) -> np.ndarray:
        return mask & np.r_[False, mask[:-1]] & np.r_[mask[1:], False]

    # Any other jump, with the car at rest, could be the time between two trips.
    jumps = (jump_ms != 0) & np.where(reset | (jump_ms == -HOUR_MS), thrice(follows), thrice(driving))
    mended = time_ms.copy()
    drive = np.r_[0, np.cumsum((np.abs(step_ms) > pause_ms) & ~jumps)]
    for number in np.unique(drive[1:][jumps]):
        first, end = np.searchsorted(drive, [number, number + 1])
        shift_ms = np.r_[0, np.cumsum((jump_ms * jumps)[first : end - 1])]
        if np.abs(shift_ms).max() > HOUR_MS:  # one of the dates is wrong: trust most of the fixes
            shifts, counts = np.unique(shift_ms, return_counts=True)
            shift_ms -= shifts[counts.argmax()] if counts.max() > 0.6 * len(shift_ms) else shifts.max()
        mended[first:end] -= shift_ms
    return mended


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


def _parked(time_ms: np.ndarray, world_m: np.ndarray, pause_ms: float) -> tuple[np.ndarray, float]:
    """Fixes that a logger went on writing through a stop longer than `pause_ms`, and the longest such stop."""
    window_ms = min(pause_ms, PARKED_MS)
    first = last = np.flatnonzero(time_ms + window_ms < time_ms[-1])
    for probe in range(1, PARKED_PROBES + 1):
        last = np.searchsorted(time_ms, time_ms[first] + window_ms * probe / PARKED_PROBES, "right")
        before_m, after_m = (norm(world_m[:, probed] - world_m[:, first]) for probed in (last - 1, last))
        still = np.maximum(before_m, after_m) < PARKED_M
        first, last = first[still], last[still]
    parked, longest_ms = np.zeros(len(time_ms), bool), 0.0
    if len(first):
        apart = first[1:] > last[:-1]  # windows that overlap are one stop
        for begin_ms, end_ms in zip(time_ms[first[np.r_[True, apart]]], time_ms[last[np.r_[apart, True]]], strict=True):
            if end_ms - begin_ms > pause_ms:
                begin, end = np.searchsorted(time_ms, [begin_ms + PULL_AWAY_MS, end_ms - PULL_AWAY_MS])
                parked[begin:end], longest_ms = True, max(longest_ms, end_ms - begin_ms)
    return parked, longest_ms
