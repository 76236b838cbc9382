"""What a run found."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from html import escape
from itertools import pairwise
from typing import Any

import numpy as np
import pandas as pd

from pipeline.fleet.ids import with_ids
from pipeline.fleet.outcomes import BATCH_TRIPS, Outcome
from pipeline.fleet.summary import summary_lines
from pipeline.fleet.tables import Tables
from pipeline.runtime.terminal import visible

SHOWN_DRIVERS = 10
SHOWN_COLUMNS = ["driver", "trips", "second_driver_prob", "referred", "people", "foreign_share", "since", "flagged"]


@dataclass(frozen=True, repr=False, eq=False)
class Scores:
    """`trips` has a row for each input trip, and `drivers` one for each driver, the most suspect first.

    `prob` is the probability that the trip is its folder's driver's. `summary` is what the JSON file holds.
    """

    tables: Tables
    summary: dict[str, Any]
    # For "driver" and "trip": each id as text, and the value that it came in as.
    ids: Mapping[str, pd.Series] = field(default_factory=dict)
    further: pd.DataFrame | None = None  # more columns for `trips`

    @cached_property
    def trips(self) -> pd.DataFrame:
        return with_ids(pd.concat(self.trip_batches(), ignore_index=True), self.ids)

    @cached_property
    def drivers(self) -> pd.DataFrame:
        return with_ids(self.tables.drivers(), self.ids)

    @cached_property
    def submission(self) -> pd.DataFrame:
        return self.tables.submission(self.tables.outcomes)

    def trip_batches(self) -> Iterator[pd.DataFrame]:
        """`trips` a few drivers at a time, with ids as text. A portfolio's would not fit in memory at once."""
        start = 0
        for batch in self._batches():
            table = self.tables.trips(batch)
            if self.further is not None:
                table = table.join(self.further.iloc[start : start + len(table)].reset_index(drop=True))
            start += len(table)
            yield table

    def submission_batches(self) -> Iterator[pd.DataFrame]:
        return map(self.tables.submission, self._batches())

    def _batches(self) -> Iterator[Sequence[Outcome]]:
        outcomes = self.tables.outcomes
        batch = np.cumsum([len(found.trips) for found in outcomes]) // BATCH_TRIPS
        return (outcomes[a:b] for a, b in pairwise([0, *(np.flatnonzero(np.diff(batch)) + 1), len(batch)]))

    def __str__(self) -> str:
        return visible("\n".join(summary_lines(self.summary)))

    def __repr__(self) -> str:
        s = self.summary
        trips = f"{s['trips']:,} trips, {s['flagged']:,} flagged"
        return f"<Scores: {trips}; {s['drivers']:,} drivers, {s['referred']:,} referred>"

    def _repr_html_(self) -> str:
        first = self.drivers[SHOWN_COLUMNS].head(SHOWN_DRIVERS).to_html(index=False, float_format="{:.3f}".format)
        return f"<p>{'<br>'.join(map(escape, summary_lines(self.summary)))}</p>{first}"
