"""The command line: parse, run a command, and turn bad input into one message."""

import argparse
import signal
import sys
from collections.abc import Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import fields
from pathlib import Path
from typing import Any, NoReturn

from pipeline import VERSION
from pipeline.cli import commands
from pipeline.errors import InputError, naming_flags
from pipeline.runtime.terminal import say, visible
from pipeline.settings import Settings, flag

READING = ("input", "pool", "run")
SCORING = ("model", "random", "verdicts", *READING)
COMMANDS = {
    "score": ("write a submission; the default command", SCORING),
    "evaluate": ("rank models on planted trips, or score a submission against a truth file", SCORING),
    "inspect": ("show how the input is read; scores nothing", READING),
    "features": ("write the table of features", READING),
    "simulate": ("write a simulated fleet and its truth", ("random", "pool")),
    "fit": ("store a fleet, to score new trips against", SCORING),
    "predict": ("score new trips against a stored fleet", ("verdicts", *READING)),
    "update": ("add trips or drivers to a stored fleet, or remove drivers", ("verdicts", *READING)),
    "report": ("write pages that say whom to look at and why, or one case file", SCORING),
    "study": ("reproduce Gao and Wüthrich's ConvNet study on a fleet", ("random", *READING)),
}
INTERRUPTED = 130


def main(argv: Sequence[str] | None = None) -> int:
    words = list(sys.argv[1:] if argv is None else argv)
    if not words or words[0].startswith("-") and words[0] != "--version":
        words.insert(0, "score")
    arguments = vars(_parser().parse_args(words))
    _interrupt_on_signals()
    try:
        if "columns" in arguments:
            arguments["columns"] = _column_roles(arguments["columns"])
        with naming_flags(), _head_start(arguments):
            getattr(commands, arguments.pop("command"))(**arguments)
    except InputError as error:
        return _fail(str(error))
    except OSError as error:
        return _fail(
            f"{error.filename or 'writing'}: {error.strerror or error}; put that right and run the same command again"
        )
    except RuntimeError as error:
        if "no locator available" not in str(error):  # numba has no class of its own for this
            raise
        return _fail("there is nowhere to keep the compiled kernels; set NUMBA_CACHE_DIR to a folder you can write in")
    except MemoryError:
        return _fail("out of memory; run the same command again with fewer --jobs or --negatives")
    except KeyboardInterrupt:
        say("\nwhodrove: interrupted. The same command resumes from the cache.", error=True)
        return INTERRUPTED
    return 0


def _head_start(arguments: dict[str, Any]) -> AbstractContextManager[None]:
    if arguments["command"] not in ("score", "fit", "predict", "update", "report"):
        return nullcontext()
    from pipeline.runtime.workers import head_start

    pool = Settings(**{name: arguments[name] for name in arguments.keys() & {"jobs", "scheduler"}})
    return head_start(pool, "pipeline.fleet.reading", "pipeline.fleet.fitting")


def _interrupt_on_signals() -> None:
    """End as on Ctrl-C, which clears the scratch, when told to stop or when the terminal closes (unless by nohup)."""
    for stop in (signal.SIGTERM, getattr(signal, "SIGHUP", signal.SIGTERM)):
        if signal.getsignal(stop) != signal.SIG_IGN:
            signal.signal(stop, signal.default_int_handler)


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        super().error(visible(message))


def _fail(message: str) -> int:
    say(f"whodrove: {message}", error=True)
    return 1


def _parser() -> argparse.ArgumentParser:
    parser = _Parser(prog="whodrove")
    parser.add_argument("--version", action="version", version=f"whodrove {VERSION}")
    subparsers = parser.add_subparsers(dest="command", required=True)
    listing = "commands (each has its own --help):\n" + "\n".join(f"  {n:<10}{h}" for n, (h, _) in COMMANDS.items())
    parsers = {
        name: subparsers.add_parser(
            name,
            description=f"How likely each GPS trip is to be its driver's.\n\n{listing}" if name == "score" else help,
            formatter_class=argparse.RawDescriptionHelpFormatter,
            argument_default=argparse.SUPPRESS,
        )
        for name, (help, _) in COMMANDS.items()
    }

    def add(option: str, help: str, takers: str, **how: Any) -> None:
        """`takers` lists the commands that have the option; a ! marks those that need it."""
        how = how or {"type": _path, "metavar": "PATH"}
        for name in takers.split():
            parsers[name.rstrip("!")].add_argument(option, help=help, required=name.endswith("!"), **how)

    trips = "trips: a folder, a zip or a table"
    add("--data", f"{trips} (default: ./drivers, ./drivers.zip, or a demo)", "score evaluate features report study")
    add("--data", trips, "fit! predict! update inspect!")
    add("--background", "other drivers' trips, used only as negatives", "score evaluate fit report")
    add("--fleet", "a stored fleet, from `fit`", "predict! update! report")
    add("--output", "the submission (default: a new file in ./submissions)", "score predict")
    add("--output", "the file to write", "features! fit!")
    add("--output", "the folder to write", "simulate! study!")
    add("--output", "the folder to write; with --only, it may be a .html file", "report!")
    add("--only", "write one case file, of this driver", "report", metavar="DRIVER")
    add("--trip", "with --only, the one trip that the case is about", "report", metavar="TRIP")
    add("--details", "also write a table of every trip's evidence and notes", "score predict report")
    add("--verdicts", "also write a table with a row for each driver", "score fit predict update report")
    add("--labels", "a driver,trip,person table of trips whose driver is confirmed", "score fit update report")
    add("--identify", "say whom every trip most resembles", "predict", action="store_true")
    add("--remove", "drivers to remove", "update", nargs="+", action="extend", metavar="DRIVER")
    add("--remove-trips", "trips to remove", "update", nargs="+", action="extend", metavar="DRIVER_TRIP")
    add("--refit", "fit the whole fleet again, and not only the drivers that changed", "update", action="store_true")
    add(
        "--shared-cars",
        "share of folders given a second driver (default: 0.2 with coordinates)",
        "evaluate",
        type=float,
    )
    add("--contamination", "share of each folder to replace (default: 0.1)", "evaluate", type=float)
    add("--outsiders", "trips to plant (default: those of drivers held out)", "evaluate")
    add("--submission", "a driver_trip,prob file", "evaluate")
    add("--truth", "a driver_trip,own file", "evaluate")
    add("--drivers", "two or more drivers to tell apart (default: chosen as the paper does)", "study", nargs="+")
    add("--drivers", "how many drivers", "simulate!", type=int)
    add("--trips", "trips for each driver (default: 200)", "simulate", type=int)
    add("--foreign-share", "share of foreign trips (default: 0.1)", "simulate", type=float)
    add("--household", "foreign trips are a second driver's in the same car", "simulate", action="store_true")
    add("--layout", "x,y files (the default), or one lat/lon table", "simulate", choices=("folders", "table"))
    add("--plain", "a table with none of the hard cases, but those asked for", "simulate", action="store_true")
    add("--towns", "towns far apart (default for a table: one for every four drivers)", "simulate", type=int)
    for name, whose, default in [
        ("--shared-cars", "cars with a regular second driver", 0.2),
        ("--handovers", "cars that pass to someone else", 0.1),
        ("--clean-cars", "cars that only their owner drives", 0.4),
        ("--life-changes", "clean cars with a move, a new job or a holiday", 0.5),
        ("--doorstep-share", "strangers who start or end at the owner's home", 0.5),
        ("--mixed-loggers", "cars that log less often or less finely", 0.5),
    ]:
        add(name, f"share of {whose} (default for a table: {default})", "simulate", type=float, metavar="SHARE")
    add("--speed", "write the car's own speed (default for a table)", "simulate", action=argparse.BooleanOptionalAction)

    for name, (_, groups) in COMMANDS.items():
        for option in fields(Settings):
            if option.metadata["group"] in groups or (name, option.name) == ("inspect", "channels"):
                several = name == "evaluate" and option.name in ("model", "negatives")
                _add_setting(parsers[name], option.name, option.default, several, **option.metadata)
    return parser


def _add_setting(
    parser: argparse.ArgumentParser, name: str, default: Any, several: bool, kind: type, help: str, **_: Any
) -> None:
    if kind is bool:
        parser.add_argument(flag(f"no_{name}"), dest=name, action="store_false", help=help)
    elif kind is list:
        parser.add_argument(flag(name), nargs="+", action="extend", metavar="NAME", help=help)
    elif kind is dict:
        parser.add_argument(flag(name), nargs="+", action="extend", metavar="ROLE=NAME", help=help)
    else:
        help += "" if default is None else f" (default: {default})"
        parser.add_argument(flag(name), type=kind, nargs="+" if several else None, help=help)


def _path(text: str) -> Path:
    if not text:  # an unset shell variable, which Path would take for the current folder
        raise argparse.ArgumentTypeError("the path is empty")
    return Path(text).expanduser()


def _column_roles(pairs: Sequence[str]) -> dict[str, str]:
    if wrong := [pair for pair in pairs if "=" not in pair]:
        raise InputError(f"--columns {wrong[0]}: write ROLE=NAME, such as lat=Breite")
    return dict(pair.split("=", 1) for pair in pairs)
