"""Evidence: a table with a row for each trip, held as its columns."""

from collections.abc import Sequence

import numpy as np

Evidence = dict[str, np.ndarray]  # NaN where a scorer has nothing to say


def column_name(scorer: str, column: str) -> str:
    return f"{scorer}.{column}"


def habit_name(scorer: str) -> str:
    """The column that holds the mean of the scorer's `habit` over the folder's other trips."""
    return column_name(scorer, "folder")


def stacked(parts: Sequence[tuple[Evidence, int]]) -> Evidence:
    """Tables and their lengths, one under another. A column that a table lacks is NaN there."""
    names = dict.fromkeys(name for table, _ in parts for name in table)
    return {name: np.concatenate([column_of(table, name, rows) for table, rows in parts]) for name in names}


def column_of(evidence: Evidence, name: str, rows: int) -> np.ndarray:
    return evidence[name] if name in evidence else np.full(rows, np.nan, np.float32)


def rows_of(evidence: Evidence, rows: np.ndarray | slice) -> Evidence:
    return {name: values[rows] for name, values in evidence.items()}


def fill(evidence: Evidence, size: int, rows: np.ndarray, found: Evidence) -> None:
    """Write `found` into these rows of a table of `size` rows."""
    for name, values in found.items():
        evidence.setdefault(name, np.full(size, np.nan, np.float32))[rows] = values
