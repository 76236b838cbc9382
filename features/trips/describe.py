"""Recordings to a `TripSet`: the work that is done once a trip."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from features.families.reductions import total
from features.families.table import feature_table, recorded_table
from features.trips.copies import marks_of
from features.trips.earth import on_grid, to_world
from features.trips.loggers import logger_kinds
from features.trips.ragged import Ragged
from features.trips.recordings import Recordings, joined_notes, recordings
from features.trips.signals import MOVING_MPS, Signals, signals
from features.trips.trip import POSITION, SPEED, Trip
from features.trips.tripset import TripSet, key_of

SHORTEST_S = 30  # a shorter trip holds hardly one manoeuvre
PARKED_M = 60.0  # GPS jitter keeps a parked car within this of where it stands
STYLE_S = 20  # seconds seen moving that style needs
CELL_M = 100.0  # about a city block
BATCH_S = 500_000  # seconds of driving worked on at once, which bounds memory
THURSDAY_H = 3 * 24  # 1970 began on one


def describe(trips: Sequence[Trip], *, location: bool = True) -> TripSet:
    """Without `location`, true places and clock hours are left out."""
    return derive(recordings(trips, location=location))


def derive(given: Recordings) -> TripSet:
    batch = np.cumsum(given.seconds) // BATCH_S
    batches = np.split(np.arange(len(given)), np.flatnonzero(np.diff(batch)) + 1)
    return TripSet.join([_derive(given.take(rows)) for rows in batches])


def _derive(given: Recordings) -> TripSet:
    xy_m = given.xy_m
    s = signals(xy_m, given.observed.values)
    speed_mps = _best_speed(given, s)
    reach_m, distance_m = _reach_and_distance(s, speed_mps)
    problems = [_problem(*sizes) for sizes in zip(given.seconds, reach_m, strict=True)]
    usable = np.array([not problem for problem in problems])

    moving_s = total(speed_mps.values >= MOVING_MPS, speed_mps.offsets)
    features = {POSITION: feature_table(s)} if len(xy_m.values) else {}
    features |= {name: recorded_table(name, given.recorded | {SPEED: speed_mps}) for name in given.recorded}
    logger = {}
    for channel, table in features.items():
        shows_style = usable & (_seconds_shown(channel, given, s, speed_mps) >= STYLE_S) & np.isfinite(table).any(1)
        logging = given.logging.get(channel, np.full((len(given), 2), np.nan))
        logger[channel] = np.where(shows_style, logger_kinds(channel, logging), np.float32(np.nan))
    has_style = np.any([np.zeros(len(given), bool), *map(np.isfinite, logger.values())], axis=0)
    notes = [
        _note(note, problem, seconds, styled)
        for note, problem, seconds, styled in zip(given.note, problems, given.seconds, has_style, strict=True)
    ]

    return TripSet(
        **replace(given, note=np.array(notes)).columns(),
        **whereabouts(given),
        usable=usable,
        moving_s=moving_s.astype(np.float32),
        distance_m=distance_m.astype(np.float32),
        logger=logger,
        features=features,
        style={},
        part_style={},
        prepared={},
    )


def whereabouts(given: Recordings) -> dict[str, Any]:
    """The columns of a `TripSet` that change if its trips are moved in space or time."""
    located, trips = np.isfinite(given.origin_m[:, 0]), range(len(given))
    worlds_m = [to_world(given.origin_m[i], given.track_cm[i] / 100) if located[i] else None for i in trips]
    keys = np.array([_key(given, i) for i in trips], np.uint64)
    local_h = (given.instant_s[:, 0] + _offset_of_place_s(given)) / 3600
    return {
        "key": keys,
        "marks": np.array([marks_of(*trip) for trip in zip(keys, given.instant_s[:, 0], worlds_m, strict=True)]),
        "group": keys,
        "cells": Ragged.of([_cells(world_m) for world_m in worlds_m]),
        "ends_m": np.array([np.full((2, 3), np.nan) if world_m is None else world_m[[0, -1]] for world_m in worlds_m]),
        "week_hour": np.where(located, (local_h + THURSDAY_H) % (7 * 24), np.nan),
    }


def _best_speed(given: Recordings, s: Signals) -> Ragged:
    """The recorded speed where a trip has one, and otherwise that of its positions."""
    from_positions = Ragged(s.speed_mps, s.offsets)
    if SPEED not in given.recorded:
        return from_positions
    recorded = given.recorded[SPEED]
    return Ragged.of([recorded[i] if len(recorded[i]) else from_positions[i] for i in range(len(given))])


def _seconds_shown(channel: str, given: Recordings, s: Signals, speed_mps: Ragged) -> np.ndarray:
    """For each trip, the seconds of driving in which this channel has a reading."""
    if channel == POSITION:
        return total(s.smooth_speed_mps >= MOVING_MPS, s.offsets)
    readings = given.recorded[channel]
    moving = speed_mps.take(np.flatnonzero(readings.lengths)).values >= MOVING_MPS
    return total(moving & np.isfinite(readings.values), readings.offsets)


def _reach_and_distance(s: Signals, speed_mps: Ragged) -> tuple[np.ndarray, np.ndarray]:
    """How far each trip got from its start, and how far it went. GPS jumps count toward neither."""
    steps_m = Ragged(np.where(s.hyperjump[:, None], 0, s.xy_m - np.roll(s.xy_m, 1, 0)), s.offsets)
    by_speed_m = total(speed_mps.values, speed_mps.offsets)
    reach_m = by_speed_m.copy()
    for trip in np.flatnonzero(steps_m.lengths):
        path_m = steps_m[trip][1:].cumsum(axis=0)
        reach_m[trip] = np.sqrt(np.einsum("ij,ij->i", path_m, path_m).max(initial=0))
    return reach_m, np.where(steps_m.lengths > 0, total(np.where(s.hyperjump, 0, s.step_m), s.offsets), by_speed_m)


def _problem(values: int, reach_m: float) -> str:
    if values <= SHORTEST_S:
        return f"too short: {max(values - 1, 0)} s, and {SHORTEST_S} s are needed"
    return f"parked: never {PARKED_M:g} m from its start" if reach_m < PARKED_M else ""


def _note(given: str, problem: str, values: int, has_style: bool) -> str:
    if given and not values:  # it could not be read, and says why
        return given
    return joined_notes(problem, given) or ("" if has_style else "too little driving seen for style")


def _key(given: Recordings, trip: int) -> int:
    values = given.track_cm[trip]
    if not len(values) and SPEED in given.recorded:
        values = np.nan_to_num(given.recorded[SPEED][trip])
    where_and_when = np.r_[given.origin_m[trip], given.instant_s[trip, 0]] * np.isfinite(given.origin_m[trip, 0])
    return key_of(values, np.nan_to_num(where_and_when).round().astype(np.int64))


def _offset_of_place_s(given: Recordings) -> np.ndarray:
    """A grid has no known zone, so an offset there is only how the time was spelled."""
    return np.nan_to_num(given.utc_offset_s[:, 0]) * ~on_grid(given.origin_m)


def _cells(world_m: np.ndarray | None) -> np.ndarray:
    """Cubes in the shared frame need no projection, and so work anywhere on Earth."""
    if world_m is None:
        return np.empty(0, np.int64)
    cells = np.floor(world_m / CELL_M).astype(np.int64) @ np.array([1, 2**21, 2**42])
    return np.unique(cells[np.r_[True, cells[1:] != cells[:-1]]])
