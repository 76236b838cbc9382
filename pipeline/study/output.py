"""The files of a study."""

import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from pipeline.runtime.files import write_table
from pipeline.study.figures import write_figures
from pipeline.study.findings import Findings
from pipeline.study.tables import summary, tables

SUMMARY = "summary.json"
DECIMALS = 6


def write_study(found: Findings, folder: Path, reading: list[str]) -> dict[str, Any]:
    for name, table in tables(found):
        write_table(table.round(DECIMALS), folder / f"{name}.csv")
    write_figures(found, folder)
    facts = summary(found) | {"reading": reading, "files": sorted([SUMMARY, *(path.name for path in folder.iterdir())])}
    (folder / SUMMARY).write_text(json.dumps(facts, indent=2) + "\n")
    return facts


def earlier_files(folder: Path) -> set[str]:
    """What a study that was written to this folder says that it wrote."""
    with suppress(OSError, ValueError, KeyError, TypeError):
        earlier = json.loads((folder / SUMMARY).read_bytes())
        if "whole_trips" in earlier["accuracy"]:
            return set(earlier["files"])
    return set()
