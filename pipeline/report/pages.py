"""Rendering pages, naming them, and the list by which a later run knows them for a report's."""

from functools import cache
from pathlib import Path
from typing import Any

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from pipeline import VERSION
from pipeline.fleet.results import BY_STYLE, FOREIGN

MOST_ROWS = 500  # of a table on one page, so that each opens at once
LISTING = "whodrove-report.txt"


def page_name(driver_rank: int | None, number: int = 1) -> str:
    """A page of a driver's or, for None, of the index. Users' names never reach a path."""
    stem = "index" if driver_rank is None else f"driver-{driver_rank}"
    return f"{stem}.html" if number == 1 else f"{stem}-{number}.html"


def write_page(path: Path, template: str, **content: Any) -> Path:
    path.touch(0o600)
    # A name from a file system may hold bytes that are not text.
    path.write_text(_environment().get_template(template).render(content), "utf-8", "replace")
    return path


def list_pages(folder: Path) -> None:
    (folder / LISTING).write_text("".join(f"{name}\n" for name in sorted(path.name for path in folder.iterdir())))


def pages_listed(folder: Path) -> set[str]:
    listing = folder / LISTING
    return {LISTING, *listing.read_text(errors="replace").splitlines()} if listing.is_file() else set()


def _probability(prob: float) -> str:
    """Never 0.00 or 1.00, which would claim a certainty that no score has."""
    return "–" if np.isnan(prob) else "<0.01" if prob < 0.01 else ">0.99" if prob > 0.99 else f"{prob:.2f}"


@cache
def _environment() -> Environment:
    environment = Environment(
        loader=PackageLoader(__package__),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    environment.globals |= {"page_name": page_name, "version": VERSION}
    environment.globals["finding_class"] = {FOREIGN: "foreign"} | dict.fromkeys(BY_STYLE, "unusual")
    environment.filters |= {
        "probability": _probability,
        "percent": "{:.1%}".format,
        "thousands": "{:,}".format,
        "km": lambda metres: f"{metres / 1000:.1f} km",
        "clock": lambda iso: iso[:16].replace("T", " "),
    }
    return environment
