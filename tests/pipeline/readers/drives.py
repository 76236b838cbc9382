"""Small made-up drives, and ways to write and read them."""

import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

from pipeline.readers import Account, ReadOptions, open_folders

EQUATOR_M_PER_DEGREE = 111_319.4908
XY = "x,y\n0.0,0.0\n3.0,4.0\n6.0,8.0\n"


def drive(seconds=20, start="2024-03-14 08:15:00", **ids):
    """Due east along the equator at 10 m/s, at sea, where the clocks show UTC."""
    t = np.arange(seconds + 1)
    time = pd.Timestamp(start) + pd.to_timedelta(t, "s")
    return pd.DataFrame({**ids, "time": time, "lat": 0.0, "lon": (3 + 10 * t / EQUATOR_M_PER_DEGREE).round(9)})


def gpx(*tracks):
    def point(row):
        time = f"<time>{row.time.isoformat()}Z</time>" if hasattr(row, "time") else ""
        return f'<trkpt lat="{row.lat}" lon="{row.lon}">{time}</trkpt>'

    body = "".join(f"<trk><trkseg>{''.join(map(point, track.itertuples()))}</trkseg></trk>" for track in tracks)
    return f'<gpx version="1.1">{body}</gpx>'


def write(root: Path, files: dict) -> Path:
    for name, content in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if not isinstance(content, pd.DataFrame):
            path.write_bytes(content if isinstance(content, bytes) else content.encode())
        elif path.suffix == ".parquet":
            content.to_parquet(path, index=False)
        else:
            content.to_csv(path, index=False)
    return root


def read(source, **options):
    """{driver: {trip name: Trip}}, with a question mark before a name that the data did not give."""
    with tempfile.TemporaryDirectory() as workspace:
        folders = open_folders(source, workspace=Path(workspace), options=ReadOptions(**options))
        return {"?" * (not f.named) + f.driver: {trip.name: trip for trip in f.read().trips} for f in folders}


def account(source, **options):
    with tempfile.TemporaryDirectory() as workspace:
        folders = open_folders(source, workspace=Path(workspace), options=ReadOptions(**options))
        return Account.total(folder.read().account for folder in folders)


def names(source, **options):
    return {driver: list(trips) for driver, trips in read(source, **options).items()}


def read_text(content, name="log.csv", **options):
    """The trips of a single file."""
    with tempfile.TemporaryDirectory() as root:
        fleet = read(write(Path(root), {name: content}) / name, **options)
    return [trip for trips in fleet.values() for trip in trips.values()]


def assert_is_the_drive(trip, seconds=20):
    np.testing.assert_allclose(trip.xy_m, np.c_[10 * np.arange(seconds + 1), np.zeros(seconds + 1)], atol=1e-3)
    assert trip.observed.all()
