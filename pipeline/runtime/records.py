"""Records to bytes and back, with no pickles: a zip of a JSON outline and the arrays' bytes.

A record is made of arrays, numbers, text, containers and this project's dataclasses. The classes go by name, so only
the code that wrote a record can be trusted to read it.
"""

import io
import json
import zipfile
import zlib
from collections import Counter
from dataclasses import fields, is_dataclass
from importlib import import_module
from typing import Any

import numpy as np

from pipeline.runtime.digests import PACKAGES

DAMAGE = (OSError, ValueError, EOFError, KeyError, NotImplementedError, RuntimeError, zipfile.BadZipFile, zlib.error)
CONTAINERS = {kind.__name__: kind for kind in (list, tuple, set, dict, Counter)}
ALIGNMENT = 16


def encoded(record: Any, *, compress: bool = False) -> bytes:
    values, buffer = bytearray(), io.BytesIO()
    outline = json.dumps(_outline(record, values, compress))
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in (("outline", outline.encode()), ("values", values)):
            # Undated, so that the same record gives the same bytes.
            archive.writestr(
                zipfile.ZipInfo(name), content, zipfile.ZIP_DEFLATED if compress else zipfile.ZIP_STORED, 1
            )
    return buffer.getvalue()


def decoded(content: bytes) -> Any:
    """Raises one of `DAMAGE` if a checksum fails."""
    with zipfile.ZipFile(io.BytesIO(content)) as archive:
        return _record(json.loads(archive.read("outline")), bytearray(archive.read("values")))


def _outline(record: Any, values: bytearray, compress: bool) -> Any:
    if isinstance(record, np.ndarray):
        content, start = np.ascontiguousarray(record).reshape(-1).view(np.uint8), len(values)
        # Numbers' high bytes are alike, and compress well once they stand together.
        values += (content.reshape(-1, record.itemsize).T if compress and record.size else content).tobytes()
        values += bytes(-len(values) % ALIGNMENT)
        return ["array", np.lib.format.dtype_to_descr(record.dtype), record.shape, start, compress]
    if is_dataclass(record):
        parts = {field.name: _outline(getattr(record, field.name), values, compress) for field in fields(record)}
        return ["record", type(record).__module__, type(record).__name__, parts]
    if isinstance(record, list | tuple | set | dict):
        items = (
            list(record.items()) if isinstance(record, dict) else sorted(record) if isinstance(record, set) else record
        )
        return [type(record).__name__, [_outline(item, values, compress) for item in items]]
    return record.item() if isinstance(record, np.generic) else record


def _record(outline: Any, values: bytearray) -> Any:
    match outline:
        case ["array", description, shape, start, by_byte]:
            kind = np.lib.format.descr_to_dtype(description)
            content = np.frombuffer(values, np.uint8, int(np.prod(shape)) * kind.itemsize, start)
            if by_byte and len(content):
                content = np.ascontiguousarray(content.reshape(kind.itemsize, -1).T)
            return content.reshape(-1).view(kind).reshape(shape)
        case ["record", module, name, parts]:
            made = getattr(import_module(module), name, None) if module.split(".")[0] in PACKAGES else None
            if not (isinstance(made, type) and is_dataclass(made)):
                raise ValueError(f"{module}.{name} is no record of this project")
            return made(**{field: _record(part, values) for field, part in parts.items()})
        case [container, items]:
            found = [_record(item, values) for item in items]
            return CONTAINERS[container](dict(found) if container in ("dict", "Counter") else found)
    return outline
