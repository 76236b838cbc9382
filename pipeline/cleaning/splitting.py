"""Putting the fixes of one label in order of time, and cutting them into trips."""

from collections import Counter
from dataclasses import dataclass, field

import numpy as np

from pipeline.cleaning.fixes import DRIVING_MPS, NOISE_M, TOP_SPEED_MPS, Label, norm, steps

HOUR_MS = 3_600_000
DAY_MS = 24 * HOUR_MS
NEXT_FIX_MS = 35_000  # trackers on the move report at least every half minute
STRAY_FIXES = 10  # a receiver has the right date within this many fixes
STRAY_MS = 365 * DAY_MS  # reset clocks and week rollovers are years out
PARKED_M = 40.0  # a parked receiver wanders this far among buildings
PARKED_PROBES = 8  # enough looks during a pause to tell it from a drive round the block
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
    rows = np.flatnonzero(placed & timed)
    pause_ms, longest_stop_ms = 1000 * pause_s, 1000 * max(pause_s, label.longest_stop_s)
    faults = {"no position": ~placed, "no time": placed & ~timed}
    times = time_ms[rows]
    if times[-1] - times[0] <= min(longest_stop_ms, HOUR_MS) and (steps(times) >= 0).all():
        return [Piece(rows, times, Counter({kind: np.count_nonzero(mask) for kind, mask in faults.items()}))]

    written_ms, time_ms = time_ms, time_ms.copy()
    time_ms[rows] = _mend_clock(times, world_m[:, rows], pause_ms)
    stray = _wrongly_dated(time_ms[rows], pause_ms, longest_stop_ms if label.name else STRAY_MS)
    faults |= {kind: np.zeros(len(time_ms), bool) for kind in ("wrongly dated", "out of order", "parked")}
    faults["wrongly dated"][rows] = stray | (time_ms[rows] != written_ms[rows])
    rows = rows[~stray]
    faults["out of order"][rows[1:]] = steps(time_ms[rows]) < 0
    rows = rows[np.argsort(time_ms[rows], kind="stable")]

    groups = [rows]
    times, places = time_ms[rows], world_m[:, rows]
    if not label.name or steps(times).max(initial=0) > longest_stop_ms or _parked(times, places, longest_stop_ms).any():
        parked = _parked(times, places, pause_ms)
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
    """Undo jumps of whole hours through which the car drove on: summer time, a stuck date, a week rollover."""
    step_ms = steps(time_ms)
    jump_ms = np.round(step_ms / HOUR_MS) * HOUR_MS
    true_ms = step_ms - jump_ms
    if not jump_ms.any():
        return time_ms
    step_m = norm(steps(world_m))
    follows = (true_ms > 0) & (true_ms <= NEXT_FIX_MS) & (step_m <= TOP_SPEED_MPS * true_ms / 1000 + NOISE_M)
    driving = follows & (step_m > DRIVING_MPS * true_ms / 1000)
    # Forward, it could be a stop of that length unless the car is moving; backward, it can be nothing else.
    sound = np.pad(np.where(jump_ms < 0, follows, driving), 1)
    around = np.pad(follows, 1)
    jumps = (jump_ms != 0) & sound[1:-1] & np.where(jump_ms < 0, around[:-2] & around[2:], sound[:-2] & sound[2:])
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
    alone[order] = np.repeat(sizes <= STRAY_FIXES, sizes)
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


def _parked(time_ms: np.ndarray, world_m: np.ndarray, pause_ms: float) -> np.ndarray:
    """Fixes that a logger went on writing through a stop longer than `pause_ms`."""
    first = last = np.flatnonzero(time_ms + pause_ms < time_ms[-1])
    for probe in range(1, PARKED_PROBES + 1):
        last = np.searchsorted(time_ms, time_ms[first] + pause_ms * probe / PARKED_PROBES, "right")
        still = norm(world_m[:, last] - world_m[:, first]) < PARKED_M
        first, last = first[still], last[still]
    # A silence needs no margins: its neighbours are the ends of two trips already.
    begin = np.searchsorted(time_ms, time_ms[first] + PULL_AWAY_MS, "right")
    end = np.maximum(begin, np.searchsorted(time_ms, time_ms[last] - PULL_AWAY_MS))
    size = len(time_ms)
    return np.cumsum(np.bincount(begin, minlength=size + 1) - np.bincount(end, minlength=size + 1))[:size] > 0
