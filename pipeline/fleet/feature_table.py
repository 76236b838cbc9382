"""Every trip's features, as a table for the user."""

import numpy as np
import pandas as pd

from features.families.table import feature_columns
from features.trips.trip import POSITION
from pipeline.fleet.folders import IndexedFolder, clock_texts, reading_lines
from pipeline.fleet.ids import original_ids, with_ids
from pipeline.fleet.reading import read_folders
from pipeline.runtime.session import Data, Session


def feature_table(session: Session, data: Data) -> pd.DataFrame:
    """The features from positions, and then those of each recorded channel that any trip has."""
    folders = read_folders(session, data)
    index, sizes = np.concatenate([folder.index for folder in folders]), list(map(len, folders))
    tables = {POSITION: np.full((len(index), len(feature_columns())), np.nan, np.float32)}
    for end, size, found in zip(np.cumsum(sizes), sizes, session.workers.map(_features, folders), strict=True):
        for channel, values in found.items():
            if channel not in tables:
                tables[channel] = np.full((len(index), values.shape[1]), np.nan, np.float32)
            tables[channel][end - size : end] = values
    tables[POSITION][~index["has_positions"]] = np.nan
    ids = {"driver": np.repeat([f.driver for f in folders], sizes), "trip": np.concatenate([f.names for f in folders])}
    parts = [pd.DataFrame(values, columns=list(feature_columns(name)), copy=False) for name, values in tables.items()]
    words = clock_texts(index) | {"notes": np.concatenate([folder.listing.trip_notes() for folder in folders])}
    table = pd.concat([pd.DataFrame(ids), *parts, pd.DataFrame(words)], axis=1)
    table.attrs["reading"] = reading_lines(folders)
    return with_ids(table, original_ids(data, folders))


def _features(folder: IndexedFolder) -> dict[str, np.ndarray]:
    return folder.load().features
