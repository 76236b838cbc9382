"""What every scorer is given, and what it gives back."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Literal

import numpy as np

from features.trips.tripset import TripSet
from models.comparison import Comparison
from models.evidence import Evidence

if TYPE_CHECKING:
    from models.reasons.question import Question, Topic

BEST_MATCH = "best_match"  # a column of this name holds a row of the folder, or -1


@dataclass(frozen=True)
class Available:
    """What most of a fleet's trips have, and may be used."""

    positions: bool
    places: bool


class Scorer(ABC):
    """One kind of evidence. A subclass names its columns, and computes them in `fit` and `score`.

    Columns are filed under the scorer's name, so no two scorers' can clash.
    """

    # The part of the result that it counts toward. Style is compared among trips that were logged alike.
    view: Literal["style", "route"] = "style"
    evidence: tuple[str, ...] = ("score",)  # higher values speak for the folder's driver
    context: tuple[str, ...] = ()  # what says how far to trust a trip's evidence, such as its length
    # The column whose mean over the folder's other trips says how far to trust the folder's evidence.
    habit: str = "score"
    details: tuple[str, ...] = ()  # for the details, by these names. With none, the first of `evidence` is shown
    # Whether probes show what the evidence is worth. If not, the reference model has to know, and the comparison's
    # strangers are the driver's neighbours, of whom there may be none.
    probed: bool = True
    reads_strangers_seconds: bool = True  # if not, they are left out of the comparison, which is then quicker to make
    lessons: int = 0  # how many things it learns from the whole fleet, side by side
    needs: tuple[str, str] | None = None  # a module that it cannot do without, and the extra that installs it

    def suits(self, available: Available) -> bool:
        return True

    def accepts(self, trips: TripSet, channels: Sequence[str]) -> np.ndarray:
        """The trips that it can use, where these channels were logged alike."""
        return trips.has_style & bool(channels) if self.view == "style" else trips.usable

    @abstractmethod
    def fit(self, comparison: Comparison) -> tuple[Evidence, Any]:
        """Columns for the folder's trips and then the probes, each from a fit that did not see it; and what `score`
        needs, made of arrays, numbers, text and the project's dataclasses."""

    @abstractmethod
    def score(self, comparison: Comparison, fit: Any, new: TripSet) -> Evidence:
        """The same columns, on the same scale, for trips that the fit did not see."""

    def explain(self, name: str, question: "Question") -> "list[Topic]":
        """Its evidence in sentences, for the report. `name` is the one that it is listed under."""
        from models.reasons.question import Topic
        from models.reasons.standing import standing

        return [Topic(name, self.evidence, standing(question, name, self.evidence[0], f"By the “{name}” score, it"))]

    def examples(self, trips: TripSet) -> TripSet:
        """What `learn` needs of some trips."""
        return trips

    def learn(self, examples: TripSet, lesson: int, seed: int, progress: Callable[[range], Iterable[int]]) -> Any:
        """One of its `lessons`, from a sample of the fleet. A trip of no known driver has its key for `group`."""
        raise NotImplementedError

    def prepare(self, trips: TripSet, learned: Sequence[Any], *, new: bool) -> np.ndarray:
        """A row for each trip, from the lessons. It comes back in `TripSet.prepared`. `new` trips are only scored."""
        raise NotImplementedError
