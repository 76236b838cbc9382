"""Format 1, a zip of JSON and NumPy arrays. Its trips and settings are read; the rest is derived again."""

import io
import json
import zipfile
from datetime import datetime
from functools import lru_cache, partial
from pathlib import Path

import numpy as np

from features.trips.earth import latitude_and_longitude, on_grid
from features.trips.ragged import Ragged
from features.trips.recordings import Recordings, instant_and_offset
from pipeline.errors import InputError
from pipeline.readers.archive import members, open_member
from pipeline.readers.cleaning.clocks import local_time
from pipeline.runtime.digests import digest
from pipeline.runtime.protected import FLEET_MANIFEST
from pipeline.store.contents import GivenFolder, Stored, check_format, reading


def read_format_1(path: Path) -> Stored:
    text = _member(path, FLEET_MANIFEST)
    manifest = json.loads(text)
    check_format(path, manifest["format"])
    revision = digest(text)  # the members' names hold their checksums
    folders = [
        GivenFolder(
            m["driver"],
            m["named"],
            part == "drivers",
            digest(revision, m["file"]),
            partial(_trips, path, m["file"]),
            {},
        )
        for part in ("drivers", "background")
        for m in manifest[part]
    ]
    return Stored(path, revision, manifest["settings"], folders, None)


def _trips(path: Path, file: str) -> Recordings:
    with reading(path), np.load(io.BytesIO(_member(path, file)), allow_pickle=False) as arrays:
        origin_m, offsets = arrays["trips/ends_m"][:, 0], arrays["trips/track_cm.offsets"]
        written = zip(arrays["trips/start"], arrays["trips/end"], origin_m, strict=True)
        clocks = np.array([[_clock(start, place_m), _clock(end, place_m)] for start, end, place_m in written])
        return Recordings(
            name=arrays["trips/name"],
            note=arrays["trips/note"],
            instant_s=clocks[:, :, 0],
            utc_offset_s=clocks[:, :, 1],
            origin_m=origin_m,
            track_cm=Ragged(arrays["trips/track_cm"], offsets),
            observed=Ragged(arrays["trips/observed"], offsets),
            recorded={},
            logging={},  # it was not kept
        )


def _clock(written: str, place_m: np.ndarray) -> tuple[float, float]:
    """Times were kept as the source spelled them."""
    clock = datetime.fromisoformat(written) if written else None
    if clock and np.isfinite(place_m[0]) and not on_grid(place_m):
        clock = local_time(clock, *np.degrees(latitude_and_longitude(place_m)))
    return instant_and_offset(clock)


def _member(path: Path, name: str) -> bytes:
    status = path.stat()
    with path.open("rb") as stream:
        return open_member(stream, name, _directory(path, status.st_ino, status.st_ctime_ns)[name]).read()


@lru_cache(maxsize=1)
def _directory(path: Path, *_version: int) -> dict[str, bytes]:
    """Listed once for each version of the file: to list it for each driver would take quadratic time."""
    try:
        return dict(members(path))
    except InputError:  # whose remedy is for a zip of trips
        raise zipfile.BadZipFile("it cannot be read as a zip") from None
