"""Cleaned trips as columns, with a row for each trip: all that the user gave, and nothing derived from it."""

from collections.abc import Sequence
from dataclasses import astuple, dataclass, fields
from datetime import UTC, datetime, timedelta, timezone
from typing import Any, Self

import numpy as np

from features.trips.ragged import Ragged
from features.trips.trip import Trip

FARTHEST_CM = 2**31 - 1
EPOCH = datetime(1970, 1, 1)


@dataclass(frozen=True)
class Recordings:
    # For people. No scorer reads these.
    name: np.ndarray
    note: np.ndarray

    instant_s: np.ndarray  # (trips, 2): start and end, since 1970 in UTC; as written where no zone is known; or NaN
    utc_offset_s: np.ndarray  # (trips, 2): of the local clock then, or NaN
    origin_m: np.ndarray  # (trips, 3): the first position in the frame of `Trip.world_m`, or NaN
    track_cm: Ragged  # int32 (seconds, 2), from the origin; no values for a log with no positions
    observed: Ragged
    recorded: dict[str, Ragged]  # as `Trip.recorded`; no values for a trip that lacks the channel
    logging: dict[str, np.ndarray]  # by channel, (trips, 2): `Logging`'s interval and resolution, or NaN

    def __len__(self) -> int:
        return len(self.name)

    def columns(self) -> dict[str, Any]:
        return {field.name: getattr(self, field.name) for field in fields(self)}

    def given(self) -> "Recordings":
        """Without anything that a subclass derived."""
        return Recordings(**{field.name: getattr(self, field.name) for field in fields(Recordings)})

    def take(self, rows: np.ndarray) -> Self:
        """The trips at these row numbers, or where this mask holds."""
        rows = np.flatnonzero(rows) if rows.dtype == bool else rows
        if np.array_equal(rows, np.arange(len(self))):
            return self
        return type(self)(**{name: _taken(column, rows) for name, column in self.columns().items()})

    @classmethod
    def join(cls, parts: Sequence[Self]) -> Self:
        if len(parts) == 1 and type(parts[0]) is cls:
            return parts[0]
        sizes = [len(part) for part in parts]
        return cls(**{f.name: _joined([getattr(part, f.name) for part in parts], sizes) for f in fields(cls)})

    @property
    def seconds(self) -> np.ndarray:
        """How many values each trip has. None for one that could not be read."""
        return np.max([channel.lengths for channel in (self.track_cm, *self.recorded.values())], axis=0)

    @property
    def xy_m(self) -> Ragged:
        return Ragged(self.track_cm.values / 100, self.track_cm.offsets)


def recordings(trips: Sequence[Trip], *, location: bool = True) -> Recordings:
    """Without `location`, where the trips were is left out."""
    xy_m = Ragged.of([trip.xy_m for trip in trips])
    clocks = np.array([[instant_and_offset(trip.start), instant_and_offset(trip.end)] for trip in trips])
    origins_m = [t.world_m[0] if location and t.world_m is not None and len(t.xy_m) else [np.nan] * 3 for t in trips]
    return Recordings(
        name=np.array([trip.name for trip in trips]),
        note=np.array([joined_notes(trip.problem, *trip.notes) for trip in trips]),
        instant_s=clocks[:, :, 0],
        utc_offset_s=clocks[:, :, 1],
        origin_m=np.array(origins_m),
        track_cm=Ragged((xy_m.values * 100).round().clip(-FARTHEST_CM, FARTHEST_CM).astype(np.int32), xy_m.offsets),
        observed=Ragged.of([trip.observed for trip in trips]),
        recorded={
            name: Ragged.of([trip.recorded.get(name, np.empty(0, np.float32)) for trip in trips])
            for name in sorted({name for trip in trips for name in trip.recorded})
        },
        logging={
            name: np.array([astuple(t.logging[name]) if name in t.logging else (np.nan, np.nan) for t in trips], "f4")
            for name in sorted({name for trip in trips for name in trip.logging})
        },
    )


def joined_notes(*notes: str) -> str:
    return "; ".join(dict.fromkeys(part for note in notes if note for part in note.split("; ")))


def instant_and_offset(clock: datetime | None) -> tuple[float, float]:
    if clock is None:
        return np.nan, np.nan
    offset = clock.utcoffset()
    if offset is None:
        return clock.replace(tzinfo=UTC).timestamp(), np.nan
    return clock.timestamp(), offset.total_seconds()


def local_clock(instant_s: float, utc_offset_s: float) -> datetime | None:
    """The inverse of `instant_and_offset`."""
    if np.isnan(instant_s):
        return None
    if np.isnan(utc_offset_s):
        return EPOCH + timedelta(seconds=instant_s)
    offset = timedelta(seconds=utc_offset_s)
    return (EPOCH + timedelta(seconds=instant_s) + offset).replace(tzinfo=timezone(offset))


def _taken(column: Any, rows: np.ndarray) -> Any:
    if isinstance(column, dict):
        return {name: _taken(values, rows) for name, values in column.items()}
    return column.take(rows) if isinstance(column, Ragged) else column[rows]


def _joined(columns: Sequence[Any], sizes: Sequence[int]) -> Any:
    """A named column that only some parts have is blank in the others."""
    if not isinstance(columns[0], dict):
        return Ragged.join(columns) if isinstance(columns[0], Ragged) else np.concatenate(columns)
    examples = {name: values for column in columns for name, values in column.items()}
    return {
        name: _joined([c[name] if name in c else _blank(like, n) for c, n in zip(columns, sizes, strict=True)], sizes)
        for name, like in sorted(examples.items())
    }


def _blank(like: Any, size: int) -> Any:
    if isinstance(like, Ragged):
        return Ragged.from_lengths(like.values[:0], np.zeros(size, int))
    return np.full((size, *like.shape[1:]), np.nan, like.dtype)
