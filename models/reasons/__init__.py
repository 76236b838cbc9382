"""What speaks for and against each trip's driver. Scorers supply the words, and the judge puts them in order."""

from dataclasses import dataclass

import numpy as np

from models.evidence import column_name
from models.fusion.judge import ALL, Judge
from models.fusion.sample import UNSEEN
from models.reasons.question import Question, Reason, Topic
from models.scorers import scorer_named


@dataclass(frozen=True)
class Explanation:
    reasons: dict[int, list[Reason]]  # by row of the trips
    topics: dict[str, list[str]]  # by scorer, the names of what it looked at


def explain(question: Question, judge: Judge) -> Explanation:
    """For a trip that is looked at closely, the topic that cost it most comes first."""
    scorers = question.assessor.plan.scorers
    topics = [(name, topic) for name in scorers for topic in scorer_named(name).explain(name, question)]
    orders = dict(zip(question.closely.tolist(), _by_cost(question, judge, topics).tolist(), strict=True))
    reasons = {}
    for row in question.asked.tolist():
        distinct: dict[str, Reason] = {}
        for place in orders.get(row, range(len(topics))):
            for reason in topics[place][1].reasons.get(row, ()):
                if reason.side != "neither" or reason.text not in distinct:
                    distinct[reason.text] = reason
        reasons[row] = list(distinct.values())
    return Explanation(reasons, {name: [topic.name for by, topic in topics if by == name] for name in scorers})


def _by_cost(question: Question, judge: Judge, topics: list[tuple[str, Topic]]) -> np.ndarray:
    """Shape (closely, topics). A topic's cost is how far the trip's score rises if its columns are made usual."""
    rows, count = question.closely, len(topics)
    if not len(rows) or count < 2:
        return np.tile(np.arange(count), (len(rows), 1))
    variants = {name: np.repeat(values[rows, None], count, axis=1) for name, values in question.evidence.items()}
    for place, (scorer, topic) in enumerate(topics):
        for column in topic.columns:
            usual = question.column(scorer, column)[question.usual]
            if len(usual := np.sort(usual[np.isfinite(usual)])):
                table = variants[column_name(scorer, column)]
                table[np.isfinite(table[:, place]), place] = usual[len(usual) // 2]
    flat = {name: table.ravel() for name, table in variants.items()}
    log_ratios = judge.log_ratios(flat, np.full(len(rows) * count, UNSEEN))[ALL]
    return np.argsort(-log_ratios.reshape(len(rows), count), axis=1, kind="stable")
