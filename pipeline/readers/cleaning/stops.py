"""Telling a parked car, whose receiver wanders and now and then reports a mast, from one that is driven."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from pipeline.readers.cleaning.fixes import DRIVING_MPS, impossible, norm, steps
from pipeline.readers.cleaning.logs import Log

PARKED_M = 40.0  # a parked receiver wanders at least this far among buildings
SCATTER_M = 100.0  # and at worst half of its fixes are within this
PARKED_MS = 300_000  # even a traffic jam moves further than PARKED_M in this time
LOOKS = 7  # enough during that time to outvote two stray fixes
PULL_AWAY_MS = 10_000  # kept at each end of a pause, in which a car covers PARKED_M
DRIVE_RADII = 3  # a drive goes this many times as far as the receiver wanders
WANDER_SHARE = 0.25  # of the steps in a stop: a steady receiver seems to move in fewer
MOST_HOPS = 20  # more fast steps than this are not a few masts
# Recorded speeds, in whichever of the usual units.
AT_REST, UNDER_WAY = 0.5, 5.0


def may_be_parked(log: Log, rows: np.ndarray) -> bool:
    """A quick look at rows in order of time: do they stay in one place, or move about in one for some minutes?"""
    if log.time_ms[rows[-1]] - log.time_ms[rows[0]] <= PARKED_MS:
        return False
    placed = rows[log.placed[rows]]
    if not len(placed):
        return True
    time_ms = log.time_ms[placed]
    looks = time_ms.searchsorted(np.arange(time_ms[0], time_ms[-1], PARKED_MS / 3))
    looks_m = log.world_m.take(placed[looks], axis=1)
    stays = norm(looks_m[:, 3:] - looks_m[:, :-3]) < SCATTER_M
    if (count := np.count_nonzero(stays)) in (0, len(stays)):
        return bool(count)
    walked_m = np.r_[0, norm(steps(log.world_m.take(placed, axis=1))).cumsum()][looks]
    return bool((walked_m[3:] - walked_m[:-3])[stays].max() > 2 * SCATTER_M)


class Stops:
    """The stops of over `pause_ms` that a logger went on writing through, among rows in order of time."""

    def __init__(self, log: Log, rows: np.ndarray, pause_ms: float) -> None:
        self.log, self.pause_ms = log, pause_ms
        self.radius_m = np.full(len(log.fate), PARKED_M, np.float32)  # how far the receiver wanders at each row
        self.parked, self.longest_ms = np.zeros(len(rows), bool), 0.0
        self.near = self.parked.copy()  # parked, or in the margin of a stop
        time_ms = log.time_ms[rows]

        def between(first: int, last: int) -> np.ndarray:
            return rows[np.searchsorted(time_ms, log.time_ms[first]) : np.searchsorted(time_ms, log.time_ms[last])]

        # Either witness can be stuck, so each may overrule the other.
        by_place = [stay for stay in self._stays(rows[log.placed[rows]]) if not self._speeds_up(between(*stay))]
        by_speed = [rest for rest in self._rests(rows[np.isfinite(log.speed[rows])]) if not self._goes(between(*rest))]
        for first, last in by_place + by_speed:
            begin_ms, end_ms = log.time_ms[[first, last]]
            margins_ms = PULL_AWAY_MS * self.radius_m[[first, last]].astype(float) / PARKED_M
            begin = np.searchsorted(time_ms, begin_ms + margins_ms[0], "right")
            self.parked[begin : np.searchsorted(time_ms, end_ms - margins_ms[1])] = True
            self.near[np.searchsorted(time_ms, begin_ms) : np.searchsorted(time_ms, end_ms, "right")] = True
            self.longest_ms = max(self.longest_ms, end_ms - begin_ms)

    def wandering(self, rows: np.ndarray) -> np.ndarray:
        """The parked fixes among these rows, if they move about enough to pass for driving."""
        fixes = rows[self.parked & self.log.placed[rows]]
        length_m = norm(steps(self.log.world_m.take(fixes, axis=1)))
        moving = length_m > DRIVING_MPS * steps(self.log.time_ms[fixes]) / 1000
        return fixes if np.count_nonzero(moving) > WANDER_SHARE * len(fixes) else fixes[:0]

    def is_drive(self, rows: np.ndarray) -> bool:
        return self._goes(rows) or self._speeds_up(rows)

    def _speeds_up(self, rows: np.ndarray) -> bool:
        speed = self.log.speed[rows]
        fast = speed[speed > UNDER_WAY]
        return 4 * len(fast) > int(np.isfinite(speed).sum()) and len(np.unique(fast)) > 2

    def _goes(self, rows: np.ndarray) -> bool:
        """Whether the positions get somewhere, by steps that carry on from each other as a mast's do not."""
        rows = rows[self.log.placed[rows]]
        world_m = self.log.world_m.take(rows, axis=1)
        away = norm(world_m - world_m[:, :1]) > DRIVE_RADII * self.radius_m[rows].max(initial=0)
        if not away.any():
            return False
        step_m = steps(world_m)
        moves = np.flatnonzero(step_m.any(axis=0))
        step_m, step_s = step_m[:, moves], steps(self.log.time_ms[rows[np.r_[0, moves + 1]]]) / 1000
        length_m = norm(step_m)
        fast = length_m > DRIVING_MPS * step_s
        driven = fast & ~impossible(step_s, length_m)
        arrives = away[moves + 1]
        onward = driven[1:] & driven[:-1] & arrives[:-1] & ((step_m[:, 1:] * step_m[:, :-1]).sum(axis=0) > 0)
        return bool(onward.sum() >= (1 if away[-1] else 2) or (fast & arrives).sum() > MOST_HOPS)

    def _rests(self, rows: np.ndarray) -> list[tuple[int, int]]:
        """The first and last row of each long run of no speed."""
        edges = np.flatnonzero(steps(np.r_[False, self.log.speed[rows] < AT_REST, False].astype(np.int8)))
        return self._long(rows[edges[::2]], rows[edges[1::2] - 1])

    def _stays(self, rows: np.ndarray) -> list[tuple[int, int]]:
        """The first and last row of each long run in one place."""
        time_ms, world_m = self.log.time_ms[rows], self.log.world_m.take(rows, axis=1)
        slot = (time_ms - time_ms[:1]) // (min(self.pause_ms, PARKED_MS) / (LOOKS - 1))
        looks = np.flatnonzero(np.diff(slot, prepend=-1))
        if len(looks) < LOOKS:
            return []
        windows_m = sliding_window_view(world_m[:, looks], LOOKS, axis=1)
        centre_m = _middle(windows_m)
        scatter_m = _middle(np.linalg.norm(windows_m - centre_m[..., None], axis=0))
        progress_m = norm(_middle(windows_m[..., -3:]) - _middle(windows_m[..., :3]))
        still = np.flatnonzero((scatter_m < SCATTER_M) & (progress_m < np.maximum(PARKED_M * 2 / 3, 1.5 * scatter_m)))
        if not len(still):
            return []

        # Each fix is judged by the still window that is nearest in time.
        middle_ms = time_ms[looks[still + LOOKS // 2]]
        window = still[np.searchsorted((middle_ms[1:] + middle_ms[:-1]) / 2, time_ms)]
        covered = (np.arange(len(rows)) >= np.r_[0, looks][window]) & (
            np.arange(len(rows)) < np.r_[looks, len(rows)][window + LOOKS]
        )
        radius_m = np.where(covered, np.maximum(PARKED_M, 2 * scatter_m[window]), PARKED_M)
        self.radius_m[rows] = radius_m
        home = np.flatnonzero(covered & (norm(world_m - centre_m[:, window]) < radius_m))
        if not len(home):
            return []
        leaves = norm(steps(centre_m[:, window[home]])) > DRIVE_RADII / 2 * radius_m[home[1:]]
        for i in np.flatnonzero((steps(home) > 3) & ~leaves):
            leaves[i] = self._goes(rows[home[i] : home[i + 1] + 1])
        return self._long(rows[home[np.r_[True, leaves]]], rows[home[np.r_[leaves, True]]])

    def _long(self, first: np.ndarray, last: np.ndarray) -> list[tuple[int, int]]:
        long = self.log.time_ms[last] - self.log.time_ms[first] > self.pause_ms
        return list(zip(first[long].tolist(), last[long].tolist(), strict=True))


def _middle(windows: np.ndarray) -> np.ndarray:
    """The median along a short last axis of odd length."""
    return np.sort(windows)[..., windows.shape[-1] // 2]
