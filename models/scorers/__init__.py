"""The scorers, and the models that are made of them. Light to import, so that `--help` is quick."""

from functools import cache
from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from models.scorers.scorer import Scorer

# Each scorer's name, the module whose `SCORER` it is, and the models that use it.
SCORERS: dict[str, tuple[str, tuple[str, ...]]] = {
    "rf": ("models.scorers.style.rf", ("rf",)),
    "lightgbm": ("models.scorers.style.lightgbm", ("lightgbm",)),
    "logistic": ("models.scorers.style.logistic", ("logistic",)),
    "kernel": ("models.scorers.style.kernel", ("kernel", "ensemble", "full")),
    "convnet": ("models.scorers.convnet.evidence", ("convnet", "full")),
    "routes": ("models.scorers.routes.evidence", ("ensemble", "full")),
    "places": ("models.scorers.places.evidence", ("ensemble", "full")),
}


def models() -> dict[str, list[str]]:
    """Each model's scorers. A fleet is scored by those of them that suit its data."""
    found: dict[str, list[str]] = {}
    for name, (_, users) in SCORERS.items():
        for model in users:
            found.setdefault(model, []).append(name)
    return found


@cache
def scorer_named(name: str) -> "Scorer":
    scorer: Scorer = import_module(SCORERS[name][0]).SCORER
    return scorer
