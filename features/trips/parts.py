"""Long trips cut into parts, for folders that have few trips to learn from."""

from dataclasses import replace

import numpy as np

from features.trips.describe import derive
from features.trips.ragged import Ragged
from features.trips.tripset import TripSet

PART_S = 300  # long enough for a few starts, stops and bends
MOST_PARTS = 24  # of one trip; those of a longer one are longer


def part_features(trips: TripSet) -> dict[str, Ragged]:
    """By channel, each trip's rows of features: one for each of its parts in which the car moved."""
    counts = np.clip(np.round(trips.seconds / PART_S), 1, MOST_PARTS).astype(int)
    trip = np.repeat(np.arange(len(trips)), counts)

    def cut(channel: Ragged) -> Ragged:
        edges = [np.linspace(0, length, n + 1).astype(int) for length, n in zip(channel.lengths, counts, strict=True)]
        return Ragged.from_lengths(channel.values, np.concatenate([np.diff(each) for each in edges]))

    whole = trips.given()
    repeated = replace(whole, track_cm=cut(whole.track_cm), observed=cut(whole.observed))
    parts = derive(
        replace(
            repeated,
            **{name: getattr(whole, name)[trip] for name in ("name", "note", "instant_s", "utc_offset_s")},
            origin_m=np.full((len(trip), 3), np.nan),
            recorded={name: cut(channel) for name, channel in whole.recorded.items()},
            logging={name: logging[trip] for name, logging in whole.logging.items()},
        )
    )
    # A trip keeps all its parts if none shows style, so that it has a row.
    keep = parts.has_style | (np.bincount(trip, parts.has_style)[trip] == 0)
    kept = np.bincount(trip[keep], minlength=len(trips))
    return {channel: Ragged.from_lengths(table[keep], kept) for channel, table in parts.features.items()}
