"""What scorers learn from the whole fleet, such as the ConvNet's trunks, on a bounded sample of it."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from tqdm import tqdm

from features.trips.tripset import TripSet, shuffled_keys
from models.pool import Lessons
from models.scorers import models, scorer_named
from pipeline.errors import InputError
from pipeline.fleet.regions import Member
from pipeline.runtime.digests import digest
from pipeline.runtime.kept import Cached, Kept, shared
from pipeline.runtime.session import Session

MOST_DRIVERS, MOST_TRIPS = 300, 24_000  # these bound the cost of learning, however large the fleet
KNOWN_AS = {"torch": "PyTorch"}


def require(what: str, module: str, extra: str) -> None:
    if find_spec(module) is None:
        raise InputError(
            f'{what} needs {KNOWN_AS.get(module, module)}. In the project\'s folder, run: pip install ".[{extra}]"'
        )


def check_installed(model: str) -> None:
    for name in models()[model]:
        if needs := scorer_named(name).needs:
            require(f"--model {model}", *needs)


def learn_lessons(session: Session, members: Sequence[Member], scorers: Sequence[str]) -> Kept[Lessons]:
    """A scorer's lessons are learned side by side, on one thread each, so --jobs changes nothing."""
    seed, learners = session.settings.seed, [name for name in scorers if scorer_named(name).lessons]
    sample = _sample(members, seed) if learners else []
    name = digest(sorted((member.folder.digest, member.group or 0) for member in sample), seed, learners)
    lessons = {}
    for scorer in learners if sample else ():
        trips = TripSet.join(list(session.workers.map(partial(_examples, scorer), sample, "Preparing examples")))
        examples = shared(session.scratch, digest(name, scorer), trips.take(np.lexsort((trips.group, trips.key))))
        task = partial(_lesson, session.cache, scorer, examples, seed, session.settings.progress)
        lessons[scorer] = list(session.workers.map(task, range(scorer_named(scorer).lessons)))
    return shared(session.scratch, name, lessons)


def _sample(members: Sequence[Member], seed: int) -> list[Member]:
    groups = np.unique(np.array([m.group for m in members if m.group and m.folder.index["has_style"].any()], np.uint64))
    drivers = set(groups[np.argsort(shuffled_keys(groups, seed))[:MOST_DRIVERS]].tolist())
    members = [member for member in members if member.group is None or member.group in drivers]
    draws = [shuffled_keys(member.folder.index["key"], seed) for member in members]
    styled = [draw[member.folder.index["has_style"]] for draw, member in zip(draws, members, strict=True)]
    if not sum(map(len, styled)):
        return []
    last = np.sort(np.concatenate(styled))[:MOST_TRIPS][-1]
    wanted = [member.folder.index["has_style"] & (draw <= last) for draw, member in zip(draws, members, strict=True)]
    return [replace(m, folder=m.folder.where(rows)) for m, rows in zip(members, wanted, strict=True) if rows.any()]


def _examples(scorer: str, member: Member) -> TripSet:
    trips = scorer_named(scorer).examples(member.folder.load())
    return replace(trips, group=trips.key if member.group is None else np.full(len(trips), member.group, np.uint64))


def _lesson(cache: Path, scorer: str, examples: Kept[TripSet], seed: int, progress: bool, lesson: int) -> Any:
    def learn() -> Any:
        label = f"Training {scorer} {lesson + 1}"
        bar = partial(tqdm, desc=label, position=lesson % 2, leave=False, disable=not progress, mininterval=1)
        return scorer_named(scorer).learn(examples.load(), lesson, seed, bar)

    return Cached(cache / "learned", digest(examples.name, lesson), learn).load()
