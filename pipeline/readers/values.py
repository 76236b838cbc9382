"""A table's cells to ids and numbers."""

import re
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import NamedTuple
from uuid import UUID

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.errors import InputError
from pipeline.readers.names import has_word
from pipeline.readers.sources import tidy

NUMBER = r"^[-+]?(\d+\.?\d*|\.\d+)([eE][-+]?\d+)?$"
ANGLE = r"^[NSEW]?-?(?P<d>\d+)°(?P<m>[\d.,]+)['′’](?:(?P<s>[\d.,]+)(?:\"|″|′′|''|”)?)?[NSEW]?$"
NO_FIX = r"v|void|invalid|no[ _-]?(fix|gps|signal)|lbs|cell(ular|[ _]?id)?|gsm|network|mast|tower"
NULL = r"NULL|\\N|#?N/A|-*"
MAYBE_NULL = r"(?i)\(?null\)?|none|nan|na|n/a|<na>|nil|undefined|unknown|unassigned|no driver|0{8,}|-1"
NO_VALUE = re.compile(f"(?i)nan|na|none|{NULL}")
ROUNDED = r"\d(?:[.,](\d+))?E\+(\d\d)"
SAMPLE_VALUES = 50
ENOUGH_ROWS = 20  # to judge a column by


class Ids(NamedTuple):
    codes: np.ndarray  # each row's place in `names`
    names: list[str]  # "" stands for none

    @classmethod
    def of(cls, cells: pa.Array, any_null: bool) -> "Ids":
        """With `any_null`, words that could be a name, such as None, stand for no id too."""
        codes, names = distinct(cells)
        null = re.compile(f"{MAYBE_NULL}|{NULL}" if any_null else NULL)
        names = ["" if null.fullmatch(name) else name for name in names]
        if any_null and "0" in names and min((len(name) for name in names if name not in ("", "0")), default=0) > 3:
            names[names.index("0")] = ""  # among long ids
        places = {name: i for i, name in enumerate(names)}
        return cls(codes if len(places) == len(names) else np.array([places[n] for n in names])[codes], names)

    @classmethod
    def none(cls, rows: int) -> "Ids":
        return cls(np.zeros(rows, np.int32), [""])

    def where(self, test: Callable[[str], bool]) -> np.ndarray:
        return np.array(list(map(test, self.names)))[self.codes]

    @property
    def blank(self) -> np.ndarray:
        return self.where(lambda name: not name)

    def written_once(self) -> bool:
        """Whether each id heads its rows, as in merged cells."""
        counts = [count for count, name in zip(np.bincount(self.codes), self.names, strict=False) if name]
        return max(counts, default=0) == 1 and 2 * len(counts) < len(self.codes)

    def named(self) -> set[str]:
        return {self.names[code] for code in np.flatnonzero(np.bincount(self.codes))} - {""}


def check_not_rounded(names: Iterable[str]) -> None:
    for name in names:
        if "E+" in name and (match := re.fullmatch(ROUNDED, name)) and len(match[1] or "") < int(match[2]) - 2:
            raise InputError(
                f"the id {name} was rounded by a spreadsheet, so different ids may have become one; "
                "use the original export, or save that column as text"
            )


def texts(cells: pa.Array) -> list[str]:
    """Some of the different values in a column, from all along it. None for cells that cannot be text."""
    with suppress(pa.ArrowException):
        values = pc.unique(cells)
        seen = as_text(values[:: len(values) // SAMPLE_VALUES + 1]).to_pylist()
        return [text[:500] for text in seen if not NO_VALUE.fullmatch(text)]
    return []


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
    return coded.indices.fill_null(len(values)).to_numpy(), [*map(tidy, as_text(values).to_pylist()), ""]


def _floats(cells: pa.Array) -> np.ndarray:
    """Plain numbers and empty cells. Raises ArrowInvalid for any others."""
    with suppress(pa.ArrowInvalid):
        return converted(cells, pa.float64()).to_numpy(zero_copy_only=False)
    return converted(pc.if_else(pc.equal(cells, ""), None, cells), pa.float64()).to_numpy(zero_copy_only=False)


def numbers(cells: pa.Array) -> np.ndarray:
    """NaN where a cell holds none. Reads decimal commas, digit groups, `11.5 W` and `48°06'30"N`."""
    with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return _floats(cells)
    text = pc.replace_substring_regex(pc.utf8_normalize(as_text(cells), "NFKC"), r"\s", "")
    text = pc.replace_substring(text, "−", "-")
    sign = np.where(matching(text, r"^[SW]|[SW]$"), -1.0, 1.0)
    if matching(text, r"°\d").any():
        parts = pc.extract_regex(text, ANGLE)
        degrees, minutes, seconds = (numbers(pc.replace_substring(pc.struct_field(parts, f), ",", ".")) for f in "dms")
        return np.where(matching(text, "^-"), -1, sign) * (degrees + minutes / 60 + np.nan_to_num(seconds) / 3600)
    text = pc.utf8_trim(pc.replace_substring_regex(text, "['’°]", ""), "NSEW")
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


def measures(cells: pa.Array) -> np.ndarray:
    """Numbers that may be followed by their unit, as `45 km/h` is, and switches as 0 or 1."""
    with suppress(pa.ArrowInvalid, pa.ArrowNotImplementedError):
        return _floats(cells)
    text = pc.replace_substring_regex(as_text(cells), r"(\d) ?([a-zA-Z]{1,5}(/[a-z]+)?|%)$", r"\1")
    for pattern, number in (("true|on|yes", "1"), ("false|off|no", "0")):
        text = pc.replace_substring_regex(text, f"(?i)^({pattern})$", number)
    return numbers(text)


def invalid(cells: pa.Array, name: str) -> np.ndarray:
    """Where a column of validity says that there is no satellite fix. A `status` of 0 could mean anything."""
    codes, values = distinct(cells)
    pattern = NO_FIX + (r"|0(\.0)?|f|false|n|no|none" if has_word(name, "valid validity fix satellites sats") else "")
    return np.array([bool(re.fullmatch(pattern, value.lower())) for value in values])[codes]


def content_bytes(cells: pa.Array) -> pa.Buffer:
    """Bytes that differ whenever the cells do."""
    return pa.record_batch([cells], schema=pa.schema([("cells", cells.type)])).serialize()
