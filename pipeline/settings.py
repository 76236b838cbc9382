"""Every option, defined once for the command line and the Python API. Light to import, so `--help` is quick."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from numbers import Integral, Real
from pathlib import Path
from typing import Any

from pipeline.errors import InputError
from pipeline.readers.options import ROLES, ReadOptions

# A model's sources of evidence, from `models.evidence.SOURCES`. With true coordinates, places stand in for routes.
MODELS = {
    "rf": ("rf",),
    "lightgbm": ("lightgbm",),
    "logistic": ("logistic",),
    "kernel": ("kernel",),
    "convnet": ("convnet",),
    "ensemble": ("kernel", "routes"),
    "full": ("kernel", "convnet", "routes"),
}


def _option(group: str, default: Any, kind: type, help: str, limits: tuple[float, float] | None = None) -> Any:
    return field(default=default, metadata={"group": group, "kind": kind, "help": help, "limits": limits})


@dataclass(frozen=True, kw_only=True)
class Settings:
    model: str = _option("model", "ensemble", str, f"one of {', '.join(MODELS)}")
    negatives: int = _option("model", 1000, int, "other drivers' trips to compare each folder with", (10, 10_000))
    foreign_share: float | None = _option(
        "model", None, float, "share of trips by other drivers (default: 0.1, or less if the data says so)", (0, 0.5)
    )
    location: bool = _option("model", True, bool, "use driving style alone: no routes, places or hours")
    channels: Sequence[str] = _option("model", (), list, "columns of numbers to use as style, such as a pedal's")
    trees: int = _option("model", 200, int, "trees in the forest of rf", (10, 5000))
    depth: int = _option("model", 12, int, "greatest depth of those trees", (1, 64))
    leaf: int = _option("model", 5, int, "fewest trips in a leaf of those trees", (1, 1000))
    seed: int = _option("random", 0, int, "the same seed gives the same bytes", (0, 2**30))

    columns: Mapping[str, str] | None = _option("input", None, dict, f"your names for the roles {', '.join(ROLES)}")
    time_format: str | None = _option("input", None, str, "strptime format, where dates are ambiguous")
    pause: float = _option("input", ReadOptions.pause_s, float, "seconds that end a trip, without a trip column")

    jobs: int = _option("pool", -1, int, "worker processes; -1 is one for each core", (-1024, 1024))
    scheduler: str | None = _option("run", None, str, "address of a dask scheduler to run on")
    cache: bool = _option("run", True, bool, "neither read nor write the cache")
    cache_dir: str | Path | None = _option("run", None, Path, "where the cache is (default: ~/.cache/whodrove)")
    progress: bool = _option("pool", True, bool, "show no progress bars")

    def __post_init__(self) -> None:
        if self.model not in MODELS:
            raise InputError(f"--model {self.model} is not a model; use one of {', '.join(MODELS)}")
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
