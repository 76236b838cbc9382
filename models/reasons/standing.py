"""Where a trip's score stands among the driver's usual trips and other drivers'. True of any scorer."""

import numpy as np

from models.evidence import column_name
from models.reasons.question import Question, Reason, Side

RARE = 0.2  # a score speaks against a side if no more than this share of that side's trips get so far


def standing(question: Question, scorer: str, column: str, subject: str) -> dict[int, list[Reason]]:
    """`subject` opens the sentence, as in "Its driving". Higher values of `column` speak for the driver."""
    scores = question.column(scorer, column)
    usual = question.usual[np.isfinite(scores[question.usual])]
    probes = question.probes.get(column_name(scorer, column), np.empty(0))
    rows, probes = question.asked[np.isfinite(scores[question.asked])], np.sort(probes[np.isfinite(probes)])
    in_order = np.sort(scores[usual])
    others = len(usual) - np.isin(question.drive[rows], question.drive[usual])
    higher = len(usual) - np.searchsorted(in_order, scores[rows], "right")
    lower, beaten = np.searchsorted(in_order, scores[rows]), np.searchsorted(probes, scores[rows])

    reasons = {}
    for row, count, above, below, passed in np.c_[rows, others, higher, lower, beaten].tolist():
        of_usual = f"worse than {_some(above, count)}" if above > below else f"better than {_some(below, count)}"
        parts = [f"{of_usual} usual trip{'s' * (count != 1)}"] if count else []
        of_probes = f"better than {_some(passed, len(probes))}" if passed else f"no better than any of {len(probes):,}"
        parts += [f"{of_probes} trips by other drivers"] if len(probes) else []
        own_as_low = 1 - above / count if count else 0.5
        strangers_as_high = 1 - passed / len(probes) if len(probes) else 1 - own_as_low
        if parts:
            text = f"{subject} fits this driver {', and '.join(parts)}."
            reasons[row] = [Reason(_side(own_as_low, strangers_as_high), text)]
    return reasons


def _some(count: int, total: int) -> str:
    return f"all {total:,}" if count == total > 1 else f"{f'{count:,}' if count else 'none'} of {total:,}"


def _side(own_as_low: float, strangers_as_high: float) -> Side:
    if own_as_low <= RARE and 2 * own_as_low < strangers_as_high:
        return "against"
    return "for" if strangers_as_high <= RARE and 2 * strangers_as_high < own_as_low else "neither"
