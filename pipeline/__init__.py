"""The Python API; see `docs/python.md`. Names are imported on first use, so that `--help` stays quick."""

from importlib import import_module
from typing import Any

_HOMES = {
    **dict.fromkeys(("score", "evaluate", "evaluate_submission", "trip_features", "fit", "predict", "update"), "api"),
    "inspect": "api",
    "simulate": "simulator",
    "write_report": "report",
    "run_study": "study",
    "InputError": "errors",
    "Scores": "results",
    "Settings": "settings",
    "VERSION": "version",
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
