"""Rendering pages, naming them, and the list by which a later run knows them for a report's."""

import hashlib
import json
import zlib
from base64 import b64encode
from functools import cache
from importlib import resources
from pathlib import Path
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from models.verdicts import DRIVER_INTERVAL
from pipeline import VERSION
from pipeline.fleet.summary import counted
from pipeline.report import wording

INDEX, VERDICTS, LISTING = "index.html", "verdicts.csv", "whodrove-report.txt"
SCRIPTS = {
    "index.html": ("page.js", "table.js", "fleet.js"),
    "driver.html": ("page.js", "table.js", "drawing.js", "pictures.js", "driver.js"),
    "case.html": ("page.js", "drawing.js", "pictures.js", "case.js"),
}
COMPRESSION = 3  # higher levels take far longer, and save little


def address(*names: str) -> str:
    """The same for these names in any run. Users' names never reach a path."""
    return hashlib.sha256(json.dumps(names).encode()).hexdigest()[:16]


def driver_page(driver: str) -> str:
    return f"driver-{address(driver)}.html"


def first_page(output: Path, only: object = None, trip: object = None) -> Path:
    """The page to open. For a case file, `output` is the page itself or else a folder for it."""
    if only is None:
        return output / INDEX
    names = [str(name) for name in (only, trip) if name is not None]
    return output if output.suffix.lower() in (".html", ".htm") else output / f"case-{address(*names)}.html"


def write_page(path: Path, template: str, **content: Any) -> Path:
    path.touch(0o600)
    script, script_hash = _script(template)
    page = _environment().get_template(template).render(content, script=script, script_hash=script_hash)
    # A name from a file system may hold bytes that are not text.
    path.write_text(page, "utf-8", "replace", newline="\n")
    return path


def list_pages(folder: Path) -> None:
    (folder / LISTING).write_text("".join(f"{name}\n" for name in sorted(path.name for path in folder.iterdir())))


def pages_listed(folder: Path) -> set[str]:
    listing = folder / LISTING
    return {LISTING, *listing.read_text(errors="replace").splitlines()} if listing.is_file() else set()


def packed(data: object) -> Markup:
    """For `unpack` in page.js. It is a third of the size of JSON, and nothing in it can be taken for markup."""
    text = json.dumps(data, separators=(",", ":"), allow_nan=False, check_circular=False)
    return Markup(b64encode(zlib.compress(text.encode(), COMPRESSION)).decode())


@cache
def _script(template: str) -> tuple[Markup, str]:
    """And its hash, by which the page lets no other script run."""
    text = "".join(resources.files(__package__).joinpath("templates", n).read_text("utf-8") for n in SCRIPTS[template])
    return Markup(text), b64encode(hashlib.sha256(text.encode()).digest()).decode()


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
    environment.globals |= {"driver_page": driver_page, "version": VERSION}
    environment.globals["interval"] = f"{DRIVER_INTERVAL[1] - DRIVER_INTERVAL[0]:.0%} interval"
    environment.filters |= {
        "packed": packed,
        "counted": counted,
        "probability": wording.probability,
        "percent": wording.percent,
        "about": wording.about,
        "thousands": "{:,}".format,
    }
    return environment
