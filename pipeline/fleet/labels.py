"""Trips whose driver is confirmed."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline.errors import InputError
from pipeline.fleet.folders import IndexedFolder
from pipeline.runtime.session import label

if TYPE_CHECKING:
    from pipeline.runtime.session import Data

COLUMNS = ("driver", "trip", "person")
MOST_PEOPLE = 50  # of one policy


@dataclass(frozen=True)
class Labels:
    source: str = ""
    by_driver: dict[str, dict[str, str]] = field(default_factory=dict)  # the person of each trip


def read_labels(source: "Data | None") -> Labels:
    if source is None:
        return Labels()
    import pandas as pd

    from pipeline.readers.folder import blaming
    from pipeline.readers.sources import File
    from pipeline.readers.tables import columns_of, frame_table, named_columns
    from pipeline.readers.values import distinct
    from pipeline.runtime.files import unescaped

    found = Labels(label(source))
    with blaming(found.source):
        if isinstance(source, pd.DataFrame):
            cells = columns_of([frame_table(source)], COLUMNS)
        else:
            cells = named_columns(File(Path(source).expanduser().parent, Path(source).name), COLUMNS)
        columns = [unescaped(pd.Series(names, dtype=str)).to_numpy()[codes] for codes, names in map(distinct, cells)]
        spelling: dict[tuple[str, str], str] = {}
        for driver, trip, person in zip(*columns, strict=True):
            if not person:  # a sheet of all trips, of which some were filled in
                continue
            spelling.setdefault((driver, driver.casefold()), driver)
            person = spelling.setdefault((driver, person.casefold()), person)
            if found.by_driver.setdefault(driver, {}).setdefault(trip, person) != person:
                raise InputError(f"trip {trip} of driver {driver} is given to two people; keep one of its rows")
        if not found.by_driver:
            raise InputError("names no person; give rows of driver,trip,person")
    return found


def labelled(folders: Sequence[IndexedFolder], labels: Labels) -> list[IndexedFolder]:
    """The folders with these labels added to those that they have."""
    by_name = {folder.driver: folder for folder in folders}
    for driver, people in labels.by_driver.items():
        folder = by_name.get(driver)
        if missing := people.keys() - set(folder.names.tolist() if folder else ()):
            cause = f"driver {driver} has no trip {min(missing)!r}" if folder else f"there is no driver {driver!r}"
            raise InputError(f"{labels.source}: {cause}; name drivers and trips as the details do")
        by_name[driver] = folder = replace(by_name[driver], labels=by_name[driver].labels | people)
        if len(set(folder.labels.values())) > MOST_PEOPLE:
            raise InputError(f"{labels.source}: names over {MOST_PEOPLE} people for driver {driver}; check its columns")
    return list(by_name.values())
