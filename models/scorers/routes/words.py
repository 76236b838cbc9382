"""Matched routes in words."""

import numpy as np

from models.reasons.question import FEWEST_USUAL, Question, Reason, Side, Topic
from models.reasons.standing import standing

MOSTLY = 0.5


def routes(question: Question, scorer: str, columns: tuple[str, ...]) -> list[Topic]:
    matched, shared_m = question.column(scorer, "matched_trips"), question.column(scorer, "shared_m")
    usual = matched[question.usual][np.isfinite(matched[question.usual])]
    repeats = f"{np.sum(usual > 0):,} of {len(usual):,} usual trips have such a match"
    telling = len(usual) >= FEWEST_USUAL and np.mean(usual > 0) >= MOSTLY
    reasons = standing(question, scorer, "usual_roads", "Its choice of roads")
    for row in question.asked[np.isfinite(matched[question.asked])].tolist():
        side: Side = "against" if telling else "neither"
        text = f"The shape of its route matches no other trip filed under this driver; {repeats}."
        if count := int(matched[row]):
            side, text = "for", f"The shape of its route matches {count:,} other trip{'s' * (count > 1)} filed under "
            text += f"this driver{', the closest' * (count > 1)} for {shared_m[row] / 1000:.1f} km."
        # Without a match, roads differ by too little to rank.
        reasons[row] = [Reason(side, text), *(reasons.get(row, ()) if count else ())]
    return [Topic("route", columns, reasons)]
