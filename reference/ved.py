"""The Vehicle Energy Dataset, read as whodrove reads an insurer's table."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.interpolate import PchipInterpolator
from scipy.spatial.distance import cdist

from features.trips.describe import describe
from features.trips.ragged import Ragged
from features.trips.trip import POSITION, SPEED, Trip
from features.trips.tripset import TripSet
from models.ranks import learn_ranks, normal_scores
from pipeline.readers import open_folders

INTERVAL_S = 3  # one cadence for all, since a logger's own would tell the vehicles apart
FEWEST_FIXES, SHORTEST_S = 30, 120
NEIGHBOURHOOD_M = 500


@dataclass(frozen=True)
class Vehicles:
    """Columns with a row for each trip, then what is known of each vehicle, by its number from 0."""

    seconds: np.ndarray
    start_s: np.ndarray
    cells: Ragged
    ends_m: np.ndarray
    week_hour: np.ndarray
    position: np.ndarray  # style from positions
    both: np.ndarray  # and with that from recorded speed beside it
    rows: list[np.ndarray]  # in order of time
    home_m: np.ndarray  # the most used place
    nearness: np.ndarray  # (vehicles, vehicles): how far their trips end in the same neighbourhoods

    @cached_property
    def vehicle(self) -> np.ndarray:
        return np.repeat(np.arange(len(self.rows)), [len(rows) for rows in self.rows])

    @classmethod
    def of(cls, by_vehicle: Sequence[Sequence[Trip]]) -> "Vehicles":
        flat = [trip for trips in by_vehicle for trip in trips]
        trips = describe(flat)
        start_s = np.array([trip.start.timestamp() if trip.start else np.nan for trip in flat])
        rows = np.split(np.arange(len(flat)), np.cumsum([len(trips) for trips in by_vehicle])[:-1])
        rows = [own[np.argsort(start_s[own])] for own in rows]
        ends_m = [trips.ends_m[own].reshape(-1, 3) for own in rows]
        home_m = np.array([ends[(cdist(ends, ends) < NEIGHBOURHOOD_M / 2).sum(axis=1).argmax()] for ends in ends_m])
        block = np.unique((trips.ends_m.reshape(-1, 3) / NEIGHBOURHOOD_M).round(), axis=0, return_inverse=True)[1]
        use = np.array([np.bincount(block.reshape(-1, 2)[own].ravel(), minlength=block.max() + 1) for own in rows])
        use = np.sqrt(use / use.sum(axis=1, keepdims=True))
        position, speed = _styles(trips)
        places = trips.cells, trips.ends_m, trips.week_hour
        return cls(
            trips.track_cm.lengths, start_s, *places, position, np.c_[position, speed], rows, home_m, use @ use.T
        )


def _styles(trips: TripSet) -> list[np.ndarray]:
    tables = {channel: trips.features[channel] for channel in (POSITION, SPEED)}
    return [normal_scores(table, learn_ranks(table, channel)) for channel, table in tables.items()]


def read_trips(trips_path: Path, speeds_path: Path) -> dict[str, list[Trip]]:
    speeds = pd.read_parquet(speeds_path).set_index(["driver", "trip"]).speed_kmh
    parts = []
    for (driver, trip), rows in pd.read_parquet(trips_path).groupby(["driver", "trip"]):
        start = rows.time.iloc[0]
        seconds, first = np.unique((rows.time - start).dt.total_seconds(), return_index=True)
        if len(rows) >= FEWEST_FIXES and seconds[-1] >= SHORTEST_S:
            grid = np.arange(0, int(seconds[-1]) + 1, INTERVAL_S)
            degrees = PchipInterpolator(seconds, np.c_[rows.lat, rows.lon][first])(grid).round(6)
            parts.append(np.c_[np.tile([driver, trip], (len(grid), 1)), int(start.timestamp()) + grid, degrees])
    table = pd.DataFrame(np.concatenate(parts), columns=["driver", "trip", "time", "lat", "lon"])
    table = table.astype({"driver": int, "trip": int}).assign(time=pd.to_datetime(table.time, unit="s", utc=True))
    with TemporaryDirectory() as workspace:
        found = {folder.driver: folder.read().trips for folder in open_folders(table, workspace=Path(workspace))}
    return {
        driver: [_with_speed(trip, speeds[int(driver), int(trip.name)]) for trip in trips if trip.name.isdigit()]
        for driver, trips in found.items()
    }


def _with_speed(trip: Trip, speed_kmh: np.ndarray) -> Trip:
    speed_mps = np.r_[speed_kmh / 3.6, np.full(len(trip.xy_m), np.nan)][: len(trip.xy_m)]
    return replace(trip, recorded={SPEED: speed_mps.astype(np.float32)})
