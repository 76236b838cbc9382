"""Digests that key the cache. Each covers the code as well, so nothing outlives the code that made it."""

import hashlib
from functools import cache
from importlib import resources
from importlib.resources.abc import Traversable

PACKAGES = ("features", "models", "pipeline")


def digest(*facts: object) -> str:
    return hashlib.sha256(repr((code_digest(), facts)).encode()).hexdigest()[:40]


@cache
def code_digest() -> str:
    """Of every file that the project ships, wherever in it the file lies."""
    return hashlib.sha256(b"".join(_content(resources.files(package)) for package in PACKAGES)).hexdigest()


def _content(entry: Traversable) -> bytes:
    if entry.is_file():
        return entry.read_bytes()
    shipped = [child for child in entry.iterdir() if child.name != "__pycache__" and not child.name.startswith(".")]
    return b"".join(map(_content, sorted(shipped, key=lambda child: child.name)))
