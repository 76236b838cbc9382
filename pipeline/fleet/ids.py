"""Drivers' and trips' ids, which are text inside whodrove."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from pipeline.errors import InputError
from pipeline.fleet.folders import IndexedFolder
from pipeline.readers import Account

if TYPE_CHECKING:
    from pipeline.runtime.session import Data


def check_ids(folders: Sequence[IndexedFolder]) -> None:
    """Two trips can only get one `driver_trip` where one driver's name starts another's."""
    by_name = {folder.driver: folder for folder in folders}
    for folder in folders:
        for cut in (i for i, letter in enumerate(folder.driver) if letter == "_" and folder.driver[:i] in by_name):
            other, rest = by_name[folder.driver[:cut]], folder.driver[cut + 1 :]
            for trip in folder.names[np.isin(np.char.add(f"{rest}_", folder.names), other.names)][:1]:
                raise InputError(
                    f"trip {rest}_{trip} of driver {other.driver} and trip {trip} of driver {folder.driver} would "
                    f"both be {folder.driver}_{trip} in the submission; rename one of them"
                )


def original_ids(data: "Data | None", folders: Sequence[IndexedFolder]) -> dict[str, pd.Series]:
    """For "driver" and "trip", the values of a DataFrame's column, indexed by their text. A file's ids stay text."""
    if not isinstance(data, pd.DataFrame):
        return {}
    from pipeline.readers.tables import plain, to_arrow
    from pipeline.readers.values import distinct

    account, found = Account.total(folder.account for folder in folders), {}
    levels = {str(name): data.index.get_level_values(i) for i, name in enumerate(data.index.names)}
    columns = levels | {str(name): column for name, column in data.items()}
    for role, names in {
        "driver": account.names("driver") or account.names("vehicle"),
        "trip": account.names("trip"),
    }.items():
        if len(names) == 1 and names[0] in columns:
            values = pd.Series(columns[names[0]].unique()).dropna()
            codes, texts = distinct(plain(to_arrow(values.array)))
            by_text = values.set_axis(np.array(texts, object)[codes])
            found[role] = by_text[~by_text.index.duplicated()]
    return found


def with_ids(table: pd.DataFrame, ids: Mapping[str, pd.Series]) -> pd.DataFrame:
    """A column stays text if whodrove had to make up some of its ids."""
    for role, values in ids.items():
        if role in table and table[role].isin(values.index).all():
            table[role] = values[table[role]].reset_index(drop=True)
    return table
