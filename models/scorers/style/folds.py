"""Cross-validation folds for the scorers that have no cheaper way to hold a trip out."""

import numpy as np

from models.case import Case

FOLDS = 5


def folds(case: Case) -> np.ndarray:
    """A fold for each row. Groups are dealt out in turn, so that each fold has its part of the folder."""
    return case.groups % FOLDS
