"""Time each command, or with --api each Python call, on one set of trips.

    python benchmarks/every_command.py FLEET/drivers NEW/drivers [--background DIR] [--api] [--only STEP ...]

NEW holds further trips of the same drivers. The steps share a cache, so only the first one parses the files.
"""

import argparse
import shutil
import tempfile
import time
from pathlib import Path
from typing import Any

from measure import RUN, measure

import pipeline

CALLS = {"features": "trip_features", "report": "write_report", "study": "run_study"}
UPDATED_DRIVERS = 3


def steps(data: Path, new: Path, background: Path | None, work: Path) -> dict[str, dict[str, Any]]:
    """Each step's options. The first word of its name is the command."""
    trips, store = {"data": data} | ({"background": background} if background else {}), work / "fleet.whodrove"
    first, labels = min(path.name for path in data.iterdir()), work / "labels.csv"
    labels.write_text(f"driver,trip,person\n{first},1,{first}\n{first},2,partner\n")
    return {
        "score": trips | {"output": work / "scores.csv"},
        "score again": trips | {"output": work / "scores.csv"},
        "score labels": trips | {"labels": labels, "output": work / "scores.csv"},
        "score kernel": trips | {"model": "kernel", "output": work / "scores.csv"},
        "inspect": {"data": data},
        "features": {"data": data, "output": work / "features.csv"},
        "report": trips | {"output": work / "report"},
        "evaluate": trips,
        "fit": trips | {"output": store},
        "predict": {"fleet": store, "data": new, "output": work / "scores.csv"},
        "report case": {"fleet": store, "data": None, "only": first, "output": work / "case.html"},
        "update": {"fleet": store, "data": renamed(new, work / "added")},
        "study": {"data": background or data, "output": work / "study"},
    }


def renamed(new: Path, folder: Path) -> Path:
    """A few drivers' new trips, under names that no stored trip has."""
    for driver in sorted(new.iterdir())[:UPDATED_DRIVERS]:
        (folder / driver.name).mkdir(parents=True, exist_ok=True)
        for trip in driver.iterdir():
            shutil.copyfile(trip, folder / driver.name / f"new-{trip.name}")
    return folder


def time_call(command: str, options: dict[str, Any]) -> str:
    if command in ("features", "score", "predict"):
        del options["output"]  # these return their result
    call, start = getattr(pipeline, CALLS.get(command, command)), time.perf_counter()
    call(**options, progress=False)
    return f"{time.perf_counter() - start:.1f} s"


def time_command(command: str, options: dict[str, Any]) -> str:
    words = [f"--{name.replace('_', '-')}={value}" for name, value in options.items() if value]
    return str(measure([*RUN, command, *words, "--no-progress"], quiet=True))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("new", type=Path)
    parser.add_argument("--background", type=Path, help="for a FLEET of one driver")
    parser.add_argument("--work", type=Path, help="keep the cache and the outputs here")
    parser.add_argument("--api", action="store_true")
    parser.add_argument("--only", nargs="+")
    arguments = parser.parse_args()
    timed = time_call if arguments.api else time_command
    with tempfile.TemporaryDirectory() as scratch:
        work = arguments.work or Path(scratch)
        for name, options in steps(arguments.data, arguments.new, arguments.background, work).items():
            if name in (arguments.only or [name]):
                print(f"{name:<14}{timed(name.split()[0], options | {'cache_dir': work / 'cache'})}", flush=True)


if __name__ == "__main__":
    main()
