"""A folder's recordings as bytes. Every later release must read these, so they name none of the project's classes."""

import io
import json
import zipfile
from collections.abc import Mapping

import numpy as np

from features.trips.ragged import Ragged
from features.trips.recordings import Recordings

PLAIN = ("name", "note", "instant_s", "utc_offset_s", "origin_m")
COMPRESSION = 3  # nearly as small as zlib's best, several times as fast


def trips_to_bytes(trips: Recordings) -> bytes:
    """A NumPy .npz file."""
    arrays = {name: getattr(trips, name) for name in PLAIN}
    # A car's acceleration is a far smaller number than its position. Overflow undoes itself on the way back.
    changes = np.diff(trips.track_cm.values, 2, axis=0, prepend=np.zeros((2, 2), np.int32))
    arrays["track"] = _by_byte(((changes << 1) ^ (changes >> 31)).astype("<i4"))
    arrays |= {"seconds": trips.track_cm.lengths, "observed": trips.observed.values}
    arrays["channels"] = np.array(json.dumps({"recorded": list(trips.recorded), "logging": list(trips.logging)}))
    for i, channel in enumerate(trips.recorded.values()):
        arrays |= {f"recorded{i}": channel.values.astype("<f4"), f"seconds{i}": channel.lengths}
    arrays |= {f"logging{i}": logging for i, logging in enumerate(trips.logging.values())}
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, array in arrays.items():
            np.save(content := io.BytesIO(), array, allow_pickle=False)
            archive.writestr(zipfile.ZipInfo(f"{name}.npy"), content.getvalue(), zipfile.ZIP_DEFLATED, COMPRESSION)
    return buffer.getvalue()


def trips_from_bytes(content: bytes) -> Recordings:
    with np.load(io.BytesIO(content), allow_pickle=False) as arrays:
        return _recordings(arrays)


def _recordings(arrays: Mapping[str, np.ndarray]) -> Recordings:
    folded = np.ascontiguousarray(arrays["track"].T).reshape(-1).view("<u4").reshape(-1, 2)
    changes = (folded >> 1).astype(np.int32) ^ -(folded & 1).astype(np.int32)
    track_cm = changes.cumsum(axis=0, dtype=np.int32).cumsum(axis=0, dtype=np.int32)
    channels, seconds = json.loads(str(arrays["channels"])), arrays["seconds"]
    return Recordings(
        **{name: arrays[name] for name in PLAIN},
        track_cm=Ragged.from_lengths(track_cm, seconds),
        observed=Ragged.from_lengths(arrays["observed"], seconds),
        recorded={
            name: Ragged.from_lengths(arrays[f"recorded{i}"], arrays[f"seconds{i}"])
            for i, name in enumerate(channels["recorded"])
        },
        logging={name: arrays[f"logging{i}"] for i, name in enumerate(channels["logging"])},
    )


def _by_byte(numbers: np.ndarray) -> np.ndarray:
    """All the first bytes, then all the second ones, and so on: most of the later ones are 0."""
    return np.ascontiguousarray(numbers.reshape(-1).view(np.uint8).reshape(-1, numbers.itemsize).T)
