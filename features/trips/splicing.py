"""Joining two recordings that are parts of one drive, as when a night's export cuts it at midnight."""

from dataclasses import replace

import numpy as np

from features.trips.earth import from_world
from features.trips.ragged import Ragged
from features.trips.recordings import Recordings

FASTEST_MPS, SAME_PLACE_M = 60.0, 200.0  # what may lie between the parts: a drive in the gap, and a cold fix's error
COMPLETED = "joined from parts that arrived apart"


def spliced(one: Recordings, other: Recordings, longest_gap_s: float) -> Recordings | None:
    """Two single trips with clock times as one, named as `one`. None if no car could have made both as one drive."""
    first, second = sorted((one, other), key=lambda trip: trip.instant_s[0, 0])
    shift_s, (length, more) = second.instant_s[0, 0] - first.instant_s[0, 0], (first.seconds[0], second.seconds[0])
    if not shift_s - length <= longest_gap_s or first.track_cm.lengths.any() != second.track_cm.lengths.any():
        return None
    shift = round(shift_s)
    skipped, size = max(length - shift, 0), max(length, shift + more)

    def laid_out(before: np.ndarray, after: np.ndarray, blank: float) -> np.ndarray:
        values = np.full((size, *before.shape[1:]), blank, before.dtype)
        values[: len(before)], values[shift + skipped :][: max(len(after) - skipped, 0)] = before, after[skipped:]
        return values

    track_cm, observed = first.track_cm.values, first.observed.values
    if len(track_cm):
        start_cm = _start_of(second, first, shift)
        apart_m = np.linalg.norm(start_cm - track_cm[min(shift, length - 1)]) / 100
        if apart_m > SAME_PLACE_M + FASTEST_MPS * max(shift - length + 1, 0):
            return None
        path_cm = laid_out(track_cm.astype(float), second.track_cm.values + start_cm, np.nan)
        known = np.flatnonzero(np.isfinite(path_cm[:, 0]))
        track_cm = np.column_stack([np.interp(np.arange(size), known, axis[known]) for axis in path_cm.T]).round()
        observed = laid_out(observed, second.observed.values, False)
    nothing = Ragged.of([np.empty(0, np.float32)])
    readings = {
        name: [trip.recorded.get(name, nothing).values for trip in (first, second)]
        for name in first.recorded | second.recorded
    }
    last = max(first, second, key=lambda trip: trip.instant_s[0, 1])
    return replace(
        first,
        name=one.name,
        note=np.array([COMPLETED]),
        instant_s=np.array([[first.instant_s[0, 0], last.instant_s[0, 1]]]),
        utc_offset_s=np.array([[first.utc_offset_s[0, 0], last.utc_offset_s[0, 1]]]),
        track_cm=Ragged.of([track_cm.astype(np.int32)]),
        observed=Ragged.of([observed]),
        recorded={name: Ragged.of([laid_out(a, b, np.nan)]) for name, (a, b) in readings.items() if len(a) or len(b)},
        logging=max(first, second, key=lambda trip: trip.seconds[0]).logging,
    )


def _start_of(second: Recordings, first: Recordings, shift: int) -> np.ndarray:
    """In the first part's centimetres. With no true places, it is taken to go on from where that was."""
    if np.isfinite(first.origin_m).all() and np.isfinite(second.origin_m).all():
        return 100 * from_world(first.origin_m[0], second.origin_m)[0]
    track_cm = first.track_cm.values
    return track_cm[shift] if shift < len(track_cm) else 2.0 * track_cm[-1] - track_cm[max(len(track_cm) - 2, 0)]
