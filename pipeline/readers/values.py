"""A table's cells to ids, numbers and points."""

from contextlib import suppress
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.errors import InputError

NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
WKT_POINT = r"(?i)POINT\s*Z?M?\s*\(\s*(?P<x>[^\s)]+)\s+(?P<y>[^\s)]+)"
WKB_POINT = np.dtype([("order", "u1"), ("kind", "<u4"), ("x", "<f8"), ("y", "<f8")])


def as_text(cells: pa.Array) -> pa.Array:
    return pc.utf8_trim_whitespace(cells.cast(pa.string())).fill_null("")


def converted(cells: pa.Array, kind: pa.DataType) -> pa.Array:
    """Raises ArrowInvalid, and soon: Arrow is slow to fail on every cell of a long column."""
    cells[:100].cast(kind, safe=False)
    return cells.cast(kind, safe=False)


def matching(text: pa.Array, pattern: str) -> np.ndarray:
    return pc.match_substring_regex(text, pattern).to_numpy(zero_copy_only=False)


def distinct(cells: pa.Array) -> tuple[np.ndarray, list[str]]:
    """Each cell's place in a list of texts. Ids stay text: `007` is not `7`."""
    if pa.types.is_floating(cells.type):  # pandas holds whole numbers as floats once one is missing
        cells = pc.if_else(pc.is_nan(cells), None, cells)
        with suppress(pa.ArrowInvalid):
            cells = cells.cast(pa.int64())
    coded = pc.dictionary_encode(getattr(cells, "storage", cells))
    values = coded.dictionary
    if values.type == pa.binary(16):
        values = pa.array([str(UUID(bytes=value)) for value in values.to_pylist()], pa.string())
    texts = pc.utf8_trim(as_text(values), "\0 ")  # fixed-width exports pad with NULs
    return coded.indices.fill_null(len(texts)).to_numpy(), [*texts.to_pylist(), ""]


def numbers(cells: pa.Array) -> np.ndarray:
    """NaN where a cell holds none. Reads decimal commas, digit groups, and compass letters such as `11.5 W`."""
    with suppress(pa.ArrowInvalid):
        return converted(cells, pa.float64()).to_numpy(zero_copy_only=False)
    text = pc.replace_substring_regex(pc.utf8_normalize(as_text(cells), "NFKC"), r"[\s'’°]", "")
    text = pc.replace_substring(text, "−", "-")
    sign = np.where(matching(text, r"^[SW]|[SW]$"), -1.0, 1.0)
    text = pc.utf8_trim(text, "NSEW")
    commas = matching(text, r",\d*$")
    # Where every comma could mark thousands it does, unless each number has just one, as three decimals would.
    thousands = matching(text, _grouped(",", "."))[commas].all() and matching(text, r"^[^,]*\d$|,.*,").any()
    group, point = (".", ",") if commas.sum() > matching(text, r"\.\d*$").sum() and not thousands else (",", ".")
    grouped = pc.match_substring_regex(text, _grouped(group, point))
    text = pc.replace_substring(pc.if_else(grouped, pc.replace_substring(text, group, ""), text), ",", ".")
    text = pc.if_else(pc.match_substring_regex(text, NUMBER), text, None)
    return sign * text.cast(pa.float64()).to_numpy(zero_copy_only=False)


def _grouped(group: str, point: str) -> str:
    return rf"^[-+]?[1-9]\d{{0,2}}([{group}]\d{{3}})+([{point}]\d*)?$"


def points(cells: pa.Array) -> tuple[np.ndarray, np.ndarray]:
    """x and y of well-known text, or of well-known binary as GeoParquet has it."""
    if not (pa.types.is_binary(cells.type) or pa.types.is_large_binary(cells.type)):
        parts = pc.extract_regex(as_text(cells), WKT_POINT)
        return numbers(pc.struct_field(parts, "x")), numbers(pc.struct_field(parts, "y"))
    size = WKB_POINT.itemsize
    empty = np.array((1, 1, np.nan, np.nan), WKB_POINT).tobytes()
    packed = pc.binary_slice(cells.fill_null(empty), 0, size).cast(pa.binary(size))
    found = np.frombuffer(packed.buffers()[1], WKB_POINT, len(packed), packed.offset * size)
    if (found["order"] != 1).any() or not np.isin(found["kind"], (1, 1001, 0x80000001)).all():
        raise InputError("its geometry is not plain points; export one row a fix, with latitude and longitude")
    return found["x"], found["y"]


def content_bytes(cells: pa.Array) -> pa.Buffer:
    """Bytes that differ whenever the cells do."""
    return pa.record_batch([cells], schema=pa.schema([("cells", cells.type)])).serialize()
