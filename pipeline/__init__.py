"""The Python API; see `docs/python.md`. Names are imported on first use, so that `--help` stays quick."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pipeline.api import evaluate, evaluate_submission, fit, inspect, predict, score, trip_features, update
    from pipeline.errors import InputError
    from pipeline.fleet.fleet import Fleet
    from pipeline.fleet.results import Scores
    from pipeline.report import write_report
    from pipeline.settings import Settings
    from pipeline.simulator import simulate
    from pipeline.study import run_study

VERSION = "0.2.0"

__all__ = [
    "VERSION",
    "Fleet",
    "InputError",
    "Scores",
    "Settings",
    "evaluate",
    "evaluate_submission",
    "fit",
    "inspect",
    "predict",
    "run_study",
    "score",
    "simulate",
    "trip_features",
    "update",
    "write_report",
]
_HOMES = {
    "InputError": "errors",
    "Settings": "settings",
    "simulate": "simulator",
    "write_report": "report",
    "run_study": "study",
}


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES.get(name, 'api')}"), name)


def __dir__() -> list[str]:
    return __all__
