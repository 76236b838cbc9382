"""Cleaned trips to a `TripSet`: the work that is done once a trip."""

from collections.abc import Sequence
from dataclasses import astuple
from datetime import datetime

import numpy as np

from features.families.reductions import total
from features.families.table import feature_table
from features.trips.ragged import Ragged
from features.trips.signals import MOVING_MPS, signals
from features.trips.trip import Trip
from features.trips.tripset import TripSet, key_of

SHORTEST_S = 30  # a shorter trip holds hardly one manoeuvre
PARKED_M = 60.0  # GPS jitter keeps a parked car within this of where it stands
STYLE_S = 20  # seconds seen moving that style needs
CELL_M = 100.0  # about a city block
BATCH_S = 500_000  # seconds of driving worked on at once, which bounds memory
FARTHEST_CM = 2**31 - 1


def describe(trips: Sequence[Trip], *, location: bool = True) -> TripSet:
    """Without `location`, true places and clock hours are left out."""
    batch = np.cumsum([len(trip.xy_m) for trip in trips]) // BATCH_S
    batches = np.split(np.arange(len(trips)), np.flatnonzero(np.diff(batch)) + 1)
    return TripSet.join([_describe([trips[i] for i in rows], location) for rows in batches])


def _describe(trips: Sequence[Trip], location: bool) -> TripSet:
    xy_m, observed = Ragged.of([trip.xy_m for trip in trips]), Ragged.of([trip.observed for trip in trips])
    track_cm = Ragged((xy_m.values * 100).round().clip(-FARTHEST_CM, FARTHEST_CM).astype(np.int32), xy_m.offsets)
    s = signals(xy_m, observed.values)
    sound_steps = Ragged(np.where(s.hyperjump[:, None], 0, xy_m.values - np.roll(xy_m.values, 1, 0)), xy_m.offsets)
    problems = [trip.problem or _problem(sound_steps[i][1:]) for i, trip in enumerate(trips)]
    usable = np.array([not problem for problem in problems])
    has_style = usable & (total(s.smooth_speed_mps >= MOVING_MPS, s.offsets) >= STYLE_S)
    notes = [
        [problem, *trip.notes] if problem or trip.notes or styled else ["too little driving seen for style"]
        for trip, problem, styled in zip(trips, problems, has_style, strict=True)
    ]
    worlds = [trip.world_m if location and len(trip.xy_m) else None for trip in trips]
    ends_m = np.array([np.full((2, 3), np.nan) if world is None else world[[0, -1]] for world in worlds])
    week_hour = np.array([_week_hour(trip.start if location else None) for trip in trips])
    where_and_when = np.nan_to_num(np.c_[ends_m[:, 0], week_hour]).round().astype(np.int64)
    keys = np.array([key_of(track_cm[i], where_and_when[i]) for i in range(len(trips))], np.uint64)
    return TripSet(
        name=np.array([trip.name for trip in trips]),
        note=np.array(["; ".join(filter(None, note)) for note in notes]),
        start=np.array([trip.start.isoformat() if trip.start else "" for trip in trips]),
        end=np.array([trip.end.isoformat() if trip.end else "" for trip in trips]),
        key=keys,
        group=keys,
        usable=usable,
        has_style=has_style,
        track_cm=track_cm,
        observed=observed,
        recorded={
            name: Ragged.of([trip.recorded.get(name, np.empty(0, np.float32)) for trip in trips])
            for name in sorted({name for trip in trips for name in trip.recorded})
        },
        logging={
            name: np.array([astuple(t.logging[name]) if name in t.logging else (np.nan, np.nan) for t in trips], "f4")
            for name in sorted({name for trip in trips for name in trip.logging})
        },
        features=feature_table(s),
        cells=Ragged.of([_cells(world) for world in worlds]),
        ends_m=ends_m,
        week_hour=week_hour,
        style=np.empty((len(trips), 0), np.float32),
        embedding=np.empty((len(trips), 0, 0), np.float32),
    )


def _problem(sound_steps_m: np.ndarray) -> str:
    if len(sound_steps_m) < SHORTEST_S:
        return f"too short: {len(sound_steps_m)} s, and {SHORTEST_S} s are needed"
    if (sound_steps_m.cumsum(axis=0) ** 2).sum(axis=1).max() < PARKED_M**2:
        return f"parked: never {PARKED_M:g} m from its start"
    return ""


def _cells(world_m: np.ndarray | None) -> np.ndarray:
    """Cubes in the shared frame need no projection, and so work anywhere on Earth."""
    if world_m is None:
        return np.empty(0, np.int64)
    return np.unique(np.floor(world_m / CELL_M).astype(np.int64) @ np.array([1, 2**21, 2**42]))


def _week_hour(start: datetime | None) -> float:
    return start.weekday() * 24 + start.hour + start.minute / 60 if start else np.nan
