"""Gao and Wüthrich's ConvNet study of telematics trips, on any fleet. See docs/study.md."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, Unpack

from pipeline.errors import InputError
from pipeline.settings import Options, Settings, with_keywords

if TYPE_CHECKING:
    from pipeline.runtime.session import Data

# The three classifiers that every set of drivers is put to, in the order in which they are reported.
METHODS = {
    "paper": "the paper's network",
    "same_windows": "the style model on the same windows",
    "whole_trips": "the style model on whole trips",
}


@with_keywords
def run_study(
    data: "Data", output: str | Path, *, drivers: Sequence[str] | None = None, **options: Unpack[Options]
) -> dict[str, Any]:
    """Write the study's tables and figures to the folder `output`, and return what its `summary.json` holds.

    `drivers` names two or more archetypes; by default they have a low, the median and a high deviation of
    acceleration. `output` is new, empty, or an earlier study, which is replaced. `options` are fields of `Settings`.
    """
    from pipeline.fleet.lessons import require

    require("study", "torch", "convnet")
    settings = Settings(**options)
    names = None if drivers is None else [drivers] if isinstance(drivers, str) else [str(name) for name in drivers]
    if names is not None and (repeated := [name for name in names if names.count(name) > 1]):
        raise InputError(f"--drivers names {repeated[0]!r} more than once; name each driver once")
    if names is not None and len(names) < 2:
        raise InputError("--drivers needs two or more drivers to tell apart; name more, or leave it out")

    from pipeline.fleet.folders import reading_lines
    from pipeline.fleet.reading import read_folders
    from pipeline.runtime.cache import cache_root
    from pipeline.runtime.files import replacing_folder
    from pipeline.runtime.session import label, open_session
    from pipeline.study.findings import investigate
    from pipeline.study.output import earlier_files, write_study

    with (
        replacing_folder(Path(output), [data], cache_root(settings), "study", earlier_files) as folder,
        open_session(settings, [data]) as session,
    ):
        folders = read_folders(session, data)
        return write_study(investigate(session, folders, names, label(data)), folder, reading_lines(folders))


def summary_lines(summary: dict[str, Any]) -> list[str]:
    """The summary in a few lines for a terminal."""
    fleet = summary["fleet"]
    return [
        *summary["reading"],
        f"{fleet['drivers']:,} drivers; {fleet['urban_trips']:,} of {fleet['trips']:,} trips have enough urban driving",
        f"Telling apart {', '.join(summary['drivers'])}, on {summary['test_trips']:,} test trips "
        f"(chance is {1 / len(summary['drivers']):.0%}):",
        *(f"  {summary['accuracy'][method]:6.1%} right for {words}" for method, words in METHODS.items()),
        *(f"Skipped {part}: {reason}" for part, reason in summary["skipped"].items()),
    ]
