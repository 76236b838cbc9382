"""The study's folder, which appears whole or not at all, and replaces nothing but an earlier study."""

import json
import os
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from pipeline.cache import cache_root
from pipeline.errors import InputError
from pipeline.files import check_outside, write_table
from pipeline.settings import Settings
from pipeline.study.figures import write_figures
from pipeline.study.findings import Findings
from pipeline.study.tables import summary, tables

SUMMARY = "summary.json"
DECIMALS = 6


def check_output(output: Path, data: object, settings: Settings) -> None:
    """Refuse, before the work and not after it, a folder that cannot or must not be written."""
    with _writing(output) as target:
        check_outside(target, [data], "--output")
        if Path.cwd().is_relative_to(target) or target.is_mount() or cache_root(settings).is_relative_to(target):
            cause = "is the current folder, a mount point or the cache's home, and so cannot be replaced"
            raise InputError(f"{output}: {cause}; give --output a new folder inside it")
        _check_replaceable(output, target)
        parent = next(parent for parent in target.parents if parent.exists())
        if not parent.is_dir() or not all(os.access(path, os.W_OK) for path in (parent, target) if path.exists()):
            raise InputError(f"{output}: cannot write there; name another place with --output")


def write_study(found: Findings, output: Path) -> dict[str, Any]:
    with _writing(output) as target:
        target.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=target.parent, prefix=".study.", suffix=".partial") as scratch:
            new, old = Path(scratch) / "new", Path(scratch) / "old"
            new.mkdir()
            for name, table in tables(found):
                write_table(table.round(DECIMALS), new / f"{name}.csv")
            write_figures(found, new)
            facts = summary(found) | {"files": sorted([SUMMARY, *(path.name for path in new.iterdir())])}
            (new / SUMMARY).write_text(json.dumps(facts, indent=2) + "\n")

            _check_replaceable(output, target)  # again: minutes have passed
            try:
                if target.exists():
                    shutil.copymode(target, new)
                    target.rename(old)
                new.rename(target)
            finally:
                if old.exists() and not target.exists():
                    old.rename(target)
    return facts


def _check_replaceable(output: Path, target: Path) -> None:
    if not target.exists():
        return
    if not target.is_dir():
        raise InputError(f"{output}: is not a folder; give --output a new or empty folder")
    ours: set[str] = set()
    with suppress(OSError, ValueError, KeyError, TypeError):
        earlier = json.loads((target / SUMMARY).read_bytes())
        ours = set(earlier["files"]) if "whole_trips" in earlier["accuracy"] else set()
    if others := sorted(path.name for path in target.iterdir() if path.name not in ours or not path.is_file()):
        raise InputError(f"{output}: holds {others[0]}, which no study wrote; move it, or give --output a new folder")


@contextmanager
def _writing(output: Path) -> Iterator[Path]:
    try:
        yield output.expanduser().resolve()
    except OSError as error:
        cause = error.strerror or error
        raise InputError(f"{output}: cannot write the study ({cause}); name another place with --output") from error
