"""How likely each GPS trip is to be its driver's, and why. See `docs/python.md`."""

from importlib.util import find_spec as _find_spec
from pathlib import Path as _Path
from typing import TYPE_CHECKING, Any

for _package in ("pipeline", "features", "models"):
    _spec = _find_spec(_package)
    _found = _Path(_spec.origin or next(iter(_spec.submodule_search_locations or ()), "")) if _spec else None
    if _found and _found.resolve() != _Path(__file__).resolve().parent / _package / "__init__.py":
        raise ImportError(f"{_found} hides whodrove's own package `{_package}`; rename it, or work in another folder")

import pipeline as _pipeline  # noqa: E402

if TYPE_CHECKING:
    from pipeline import *  # noqa: F403

__all__ = _pipeline.__all__
__version__ = _pipeline.VERSION


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(_pipeline, name)


def __dir__() -> list[str]:
    return __all__
