"""Raw fixes, as every reader hands them over, and the limits on them."""

from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

FIX = np.dtype(
    [
        ("trip", "<i4"),  # key of the fix's Label
        ("zone", "<i2"),  # minutes east of UTC, LOCAL or ELAPSED
        ("degrees", "<i2"),  # 1 where x and y are longitude and latitude, 0 where they are metres
        ("time_ms", "<f8"),  # since 1970 in UTC, or as written where the zone is unknown; NaN for none
        ("x", "<f8"),  # NaN, as y is, on a row with no position
        ("y", "<f8"),
    ]
)
# Fields that follow those of FIX where the source has them. Each is NaN on a row with no value.
SPEED_MPS = "speed_mps"  # the logger's own speed, converted from the unit in its column's name
BARE_SPEED = "speed"  # the same, in a unit that only the positions can tell
ACCURACY_M = "accuracy_m"  # infinite where the source marks the fix as invalid, or as a mast's
CHANNEL = "channel:"  # followed by the user's name for the column
LOCAL = 10_000  # a clock time with no UTC offset
ELAPSED = 10_001  # a time with no date

MAX_TRIP_FIXES = 5_000_000  # a day's shift at 100 Hz
MAX_TRIP_S = 48 * 3600  # two drivers taking turns across a continent
MAX_TRIP_M = 10_000_000  # more than can be driven in that time
MAX_FOLDER_TRIPS = 50_000  # ten years of a taxi's
MAX_FOLDER_FIXES = 40_000_000  # 110 hours at 100 Hz: 2 GB in a worker, and five times that as one uncut log
MAX_FOLDER_S = 20_000_000  # after resampling: 5,500 hours, about 1 GB

METRES_PER_DEGREE = 111_195
DRIVING_MPS = 2.0  # faster than the drift of a receiver at rest
TOP_SPEED_MPS = 90.0  # 324 km/h
GRIP_MPS2 = 12.0  # more than tyres can give
NOISE_M = 10.0  # how far a good fix may be from the truth


def fix_type(optional_fields: Iterable[str] = ()) -> np.dtype:
    """FIX with these fields added. Neither their order nor repeats matter."""
    return np.dtype(FIX.descr + [(name, "<f4") for name in sorted(set(optional_fields))])


class Label(NamedTuple):
    """What the source says about the trip that some fixes belong to."""

    name: str
    # Fixes that hold a longer stop than this are not one trip, whatever the source says.
    longest_stop_s: float
    names_parts: bool = True  # whether the name is kept if the fixes turn out to be several trips

    @classmethod
    def of_column(cls, name: str) -> "Label":
        """Trip ids that come back after six hours are being reused. A blank id says nothing."""
        return cls(name, 6 * 3600 if name else 0)

    @classmethod
    def of_file(cls, name: str) -> "Label":
        """A file with an hour's stop in it is a day's log."""
        return cls(name, 3600)

    def as_only_id(self) -> "Label":
        """An id that never changes says no more than a file's name does, and 0 says only that none was given."""
        if self != self.of_column(self.name):
            return self
        return Label(self.name, 0 if self.name in ("", "0") else self.of_file(self.name).longest_stop_s, False)


class Track:
    """One trip's fixes in order of time, and the steps between them."""

    def __init__(self, time_s: np.ndarray, world_m: np.ndarray, rows: np.ndarray) -> None:
        self.time_s, self.world_m = time_s, world_m  # (n,) and (3, n)
        self.rows = rows  # where each fix is in its log
        self.step_s, self.step_m = steps(time_s), steps(world_m)
        self.length_m = norm(self.step_m)

    def __len__(self) -> int:
        return len(self.time_s)

    def without(self, faulty: np.ndarray) -> "Track":
        return Track(self.time_s[~faulty], self.world_m.compress(~faulty, axis=1), self.rows[~faulty])


def impossible(step_s: np.ndarray, step_m: np.ndarray) -> np.ndarray:
    """Steps that no car could make."""
    return step_m > TOP_SPEED_MPS * step_s + NOISE_M


def norm(vectors: np.ndarray) -> np.ndarray:
    """The lengths of the columns of a (dimensions, n) array."""
    return np.sqrt(np.einsum("ij,ij->j", vectors, vectors))


def steps(values: np.ndarray) -> np.ndarray:
    """np.diff without its overhead, which would be most of the cost on a short trip."""
    return values[..., 1:] - values[..., :-1]


def typical(values: np.ndarray) -> float:
    """The lower median."""
    ordered = values.copy()
    ordered.sort()  # without np.sort's overhead
    return float(ordered[(len(values) - 1) // 2])
