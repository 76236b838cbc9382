"""Every option, defined once for the command line and the Python API. Light to import, so `--help` is quick."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import wraps
from numbers import Integral, Real
from pathlib import Path
from typing import Any, TypedDict, TypeVar, cast, get_args

from models.scorers import models
from pipeline.errors import InputError, naming_keywords
from pipeline.readers.options import ROLES, ReadOptions


def _option(group: str, default: Any, kind: type, help: str, limits: tuple[float, float] | None = None) -> Any:
    return field(default=default, metadata={"group": group, "kind": kind, "help": help, "limits": limits})


@dataclass(frozen=True, kw_only=True)
class Settings:
    model: str = _option("model", "ensemble", str, f"one of {', '.join(models())}")
    negatives: int = _option("model", 1000, int, "other drivers' trips to compare each folder with", (10, 10_000))
    foreign_share: float | None = _option(
        "model", None, float, "share of trips by one-off strangers (default: from the data)", (0, 0.5)
    )
    location: bool = _option("model", True, bool, "use driving style alone: no routes, places or hours")
    channels: Sequence[str] = _option("model", (), list, "columns of numbers to use as style, such as a pedal's")
    trees: int = _option("model", 200, int, "trees in the forest of rf", (10, 5000))
    depth: int = _option("model", 12, int, "greatest depth of those trees", (1, 64))
    leaf: int = _option("model", 5, int, "fewest trips in a leaf of those trees", (1, 1000))
    false_referrals: float = _option(
        "verdicts", 0.01, float, "share of honest drivers who may be referred", (0.001, 0.5)
    )
    seed: int = _option("random", 0, int, "the same seed gives the same bytes", (0, 2**30))

    columns: Mapping[str, str] | None = _option("input", None, dict, f"your names for the roles {', '.join(ROLES)}")
    time_format: str | None = _option("input", None, str, "strptime format, where dates are ambiguous")
    pause: float = _option("input", ReadOptions.pause_s, float, "seconds that end a trip, without a trip column")

    jobs: int = _option("pool", -1, int, "worker processes; -1 is one for each core", (-1024, 1024))
    scheduler: str | None = _option("run", None, str, "address of a dask scheduler to run on")
    cache: bool | None = _option("run", None, bool, "neither read nor write the cache")
    cache_dir: str | Path | None = _option("run", None, Path, "where the cache is (default: ~/.cache/whodrove)")
    progress: bool = _option("pool", True, bool, "show no progress bars")

    def __post_init__(self) -> None:
        if self.model not in models():
            raise InputError(f"--model {self.model} is not a model; use one of {', '.join(models())}")
        channels = [self.channels] if isinstance(self.channels, str) else self.channels or ()
        object.__setattr__(self, "channels", tuple(sorted(set(map(str, channels)))))
        if self.jobs == 0:
            raise InputError("--jobs is 0; give 1 or more, or -1 for one for each core")
        for option in fields(self):
            value, limits, whole = getattr(self, option.name), option.metadata["limits"], option.metadata["kind"] is int
            if limits and not (value is None and option.default is None):
                if not isinstance(value, Integral if whole else Real) or not limits[0] <= value <= limits[1]:  # type: ignore[operator]
                    wanted = f"a {'whole ' * whole}number from {limits[0]} to {limits[1]}"
                    raise InputError(f"{flag(option.name)} is {value}; give {wanted}")
                object.__setattr__(self, option.name, option.metadata["kind"](value))  # numpy's numbers are not JSON

    @property
    def reading(self) -> ReadOptions:
        columns = tuple(sorted((self.columns or {}).items()))
        return ReadOptions(columns, self.time_format, self.pause, tuple(self.channels))

    def of_groups(self, *groups: str) -> dict[str, Any]:
        return {
            option.name: getattr(self, option.name) for option in fields(self) if option.metadata["group"] in groups
        }


def flag(name: str) -> str:
    return "--" + name.replace("_", "-")


class RunOptions(TypedDict, total=False):
    """`Settings` as keywords, for editors and type checkers. These say how to read and to run."""

    columns: Mapping[str, str] | None
    time_format: str | None
    pause: float
    jobs: int
    scheduler: str | None
    cache: bool | None
    cache_dir: str | Path | None
    progress: bool


class VerdictOptions(RunOptions, total=False):
    false_referrals: float


class FitOptions(VerdictOptions, total=False):
    foreign_share: float | None
    location: bool
    channels: Sequence[str]
    trees: int
    depth: int
    leaf: int
    seed: int


class Options(FitOptions, total=False):
    model: str
    negatives: int


Function = TypeVar("Function", bound=Callable[..., Any])


def with_keywords(function: Function) -> Function:
    """For a function of the Python API: its `**options` show as keywords with their defaults, and errors name them."""
    from inspect import Parameter, signature

    *named, options = (described := signature(function)).parameters.values()
    kinds = get_args(options.annotation)[0].__annotations__
    named += [
        Parameter(option.name, Parameter.KEYWORD_ONLY, default=option.default, annotation=kinds[option.name])
        for option in fields(Settings)
        if option.name in kinds
    ]
    keywords = {parameter.name for parameter in named} | {option.name for option in fields(Settings)}

    @wraps(function)
    def checked(*arguments: Any, **given: Any) -> Any:
        if unknown := sorted(given.keys() - keywords):
            raise TypeError(f"{function.__qualname__}() got an unexpected keyword argument {unknown[0]!r}")
        with naming_keywords(keywords):
            return function(*arguments, **given)

    checked.__signature__ = described.replace(parameters=named)  # type: ignore[attr-defined]
    return cast(Function, checked)
