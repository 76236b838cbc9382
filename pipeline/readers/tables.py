"""CSV, Parquet, GPX and DataFrames as batches of cells, by role."""

import csv
import io
import json
import shutil
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress
from itertools import islice
from typing import IO, TYPE_CHECKING, Any, NamedTuple
from urllib.parse import unquote

import pyarrow as pa
import pyarrow.csv

from pipeline.errors import InputError
from pipeline.readers.columns import Columns, find_columns, find_header, snake_case
from pipeline.readers.options import ReadOptions
from pipeline.readers.sources import File, stem

if TYPE_CHECKING:
    import pandas as pd

BATCH_ROWS = 500_000
BATCH_CHARACTERS = 16 << 20
HEADER_LINES = 100  # titles and device settings above a header
MAX_LINE_CHARACTERS = 1 << 16
MAX_GPX_BYTES = 64 << 20  # gpxpy needs some twenty times a file's size in memory


class Cells(NamedTuple):
    columns: Columns
    by_role: dict[str, pa.Array]
    crs: Any = None  # of the point column, in any form that pyproj takes


def file_cells(file: File, options: ReadOptions) -> Iterator[Cells]:
    """Folders named `key=value` count as columns of the files under them."""
    pairs = (part.partition("=") for part in file.name.split("/")[:-1] if "=" in part)
    keys = {unquote(key): unquote(value).replace("__HIVE_DEFAULT_PARTITION__", "") for key, _, value in pairs}
    readers = {"csv": _csv_cells, "parquet": _parquet_cells}
    if file.kind not in (*readers, "gpx"):
        raise InputError(f".{file.kind} files cannot be read; save it as CSV, Parquet or GPX")
    with file.open() as stream:
        if file.kind == "gpx":
            yield _gpx_cells(stream, keys, stem(file.name.rpartition("/")[2]))
        else:
            yield from readers[file.kind](stream, keys, options)


def _with_keys(names: list[str], keys: dict[str, str]) -> list[str]:
    return [*names, *(key for key in keys if key not in names)]


def _cells(columns: Columns, stored: dict[int, pa.Array], keys: dict[str, str], crs: Any = None) -> Cells:
    size = len(next(iter(stored.values())))
    by_role = {}
    for role, i in columns.index.items():
        cells = stored[i] if i in stored else pa.repeat(keys[columns.names[i]], size)
        cells = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
        by_role[role] = cells.dictionary_decode() if pa.types.is_dictionary(cells.type) else cells
    return Cells(columns, by_role, crs)


def named_columns(file: File, wanted: Sequence[str]) -> list[pa.Array]:
    """Columns of a CSV that holds something other than fixes, such as a submission."""
    with file.open() as stream, _text(stream) as text:
        lines = text.readlines()
    number, separator, names = find_header(lines[:HEADER_LINES], ReadOptions(), wanted)
    found = list(map(snake_case, names))
    if not set(wanted) <= set(found):
        raise InputError(f"needs the columns {', '.join(wanted)}, and has {', '.join(names)[:200]}; rename them")
    cells = _csv_block("".join(lines[number + 1 :]), separator, len(names), [found.index(name) for name in wanted])
    return list(cells.values())


def _text(stream: IO[bytes]) -> io.TextIOWrapper:
    return io.TextIOWrapper(stream, "utf-8-sig", errors="backslashreplace")


def _csv_cells(stream: IO[bytes], keys: dict[str, str], options: ReadOptions) -> Iterator[Cells]:
    with _text(stream) as text:
        lines = list(islice(iter(lambda: text.readline(MAX_LINE_CHARACTERS), ""), HEADER_LINES))
        number, separator, names = find_header(lines, options)
        columns = find_columns(_with_keys(names, keys), options)
        wanted = sorted({i for i in columns.index.values() if i < len(names)})
        block = "".join(lines[number + 1 :])
        while block := block + text.read(BATCH_CHARACTERS) + text.readline(MAX_LINE_CHARACTERS):
            for _ in range(HEADER_LINES):  # a quoted cell may hold line breaks
                if block.count('"') % 2 == 0:
                    break
                block += text.readline(MAX_LINE_CHARACTERS)
            yield _cells(columns, _csv_block(block, separator, len(names), wanted), keys)
            block = ""


def _csv_block(block: str, separator: str, width: int, wanted: list[int]) -> dict[int, pa.Array]:
    with suppress(pa.ArrowInvalid):
        table = pyarrow.csv.read_csv(
            pa.py_buffer(block.encode()),
            pyarrow.csv.ReadOptions(column_names=list(map(str, range(width))), use_threads=False),
            pyarrow.csv.ParseOptions(delimiter=separator, newlines_in_values='"' in block),
            pyarrow.csv.ConvertOptions(
                include_columns=list(map(str, wanted)), column_types={str(i): pa.string() for i in wanted}
            ),
        )
        if f'{separator} "' not in block and not _swallowed_rows(block, table.num_rows):
            return dict(zip(wanted, table.columns, strict=True))
    # Rows of uneven length, which Arrow refuses. In a row with too many cells, none can be trusted.
    try:
        reader = csv.reader(io.StringIO(block), delimiter=separator, skipinitialspace=True)
        rows = [row for row in reader if row]
    except csv.Error:
        rows = []
    if _swallowed_rows(block, len(rows)):
        raise InputError("has a quotation mark that is never closed; remove it, or export the file again")
    long = [any(map(str.strip, row[width:])) for row in rows]
    if 2 * sum(long) > len(rows):
        raise InputError(
            f"rows such as {separator.join(rows[long.index(True)])[:80]!r} have more cells than the header's {width}; "
            "name every column, and quote cells that hold the separator"
        )
    rows = [[] if too_long else row for row, too_long in zip(rows, long, strict=True)]
    return {i: pa.array([row[i] if i < len(row) else "" for row in rows], pa.string()) for i in wanted}


def _swallowed_rows(block: str, rows: int) -> bool:
    """Whether an open quotation mark has taken the rows after it for one cell."""
    return block.count('"') % 2 == 1 and rows < sum(map(bool, block.split("\n")))


def _parquet_cells(stream: IO[bytes], keys: dict[str, str], options: ReadOptions) -> Iterator[Cells]:
    from pyarrow import parquet

    with ExitStack() as stack:
        if not isinstance(stream, io.BufferedReader):  # Parquet is read out of order, which packed bytes cannot be
            packed, stream = stream, stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(packed, stream)
        try:
            table = parquet.ParquetFile(stream, buffer_size=1 << 20, pre_buffer=False)
            names = table.schema_arrow.names
            columns = find_columns(_with_keys(names, keys), options)
            wanted = {i: names[i] for i in columns.index.values() if i < len(names)}
            geo = json.loads((table.schema_arrow.metadata or {}).get(b"geo", "{}")).get("columns", {})
            crs = geo.get(columns.name("point"), {}).get("crs") if "point" in columns.index else None
            for batch in table.iter_batches(BATCH_ROWS, columns=list(wanted.values()), use_threads=False):
                yield _cells(columns, {i: batch[name] for i, name in wanted.items()}, keys, crs)
        except (pa.ArrowException, UnicodeDecodeError, json.JSONDecodeError) as error:
            raise InputError(f"is not a whole Parquet file ({error}); copy or export it again") from None


def _gpx_cells(stream: IO[bytes], keys: dict[str, str], name: str) -> Cells:
    import gpxpy
    import gpxpy.gpx

    if len(content := stream.read(MAX_GPX_BYTES + 1)) > MAX_GPX_BYTES:
        raise InputError(f"is over the limit of {MAX_GPX_BYTES >> 20} MB for GPX; split it, or save it as CSV")
    try:
        tracks = gpxpy.parse(content.decode("utf-8-sig", errors="backslashreplace").lstrip()).tracks
    except (gpxpy.gpx.GPXException, ValueError) as error:
        raise InputError(f"is not valid GPX in UTF-8 ({error}); export it again") from None
    rows = []
    for number, track in enumerate(tracks, 1):
        points = [point for segment in track.segments for point in segment.points]
        # A track with no times is set apart, to be reported and not lost among the others.
        trip = "" if len(tracks) == 1 or any(point.time for point in points) else f"{name}-track{number}"
        rows += [(trip, p.time.isoformat() if p.time else "", p.latitude, p.longitude) for p in points]
    if not rows:
        raise InputError("has no track points, as a recorded drive would; export the track, not a route or waypoints")
    columns = find_columns(_with_keys(["trip", "time", "lat", "lon"], keys), ReadOptions())
    return _cells(columns, dict(enumerate(map(pa.array, zip(*rows, strict=True)))), keys)


def frame_cells(frame: "pd.DataFrame", options: ReadOptions) -> Iterator[Cells]:
    """Levels of the index count as columns, and one of clock times needs no name."""
    import pandas as pd

    series: list[Any] = [frame.iloc[:, i] for i in range(frame.shape[1])]
    names = list(map(str, frame.columns))
    for level, name in enumerate(frame.index.names):
        values = frame.index.get_level_values(level)
        name = "time" if name is None and isinstance(values, pd.DatetimeIndex) else name
        if name is not None and str(name) not in names:
            series.append(values)
            names.append(str(name))
    columns = find_columns(names, options)
    crs = getattr(series[columns.index["point"]].array, "crs", None) if "point" in columns.index else None
    for start in range(0, len(frame), BATCH_ROWS):
        stored = {i: _to_arrow(series[i].array[start : start + BATCH_ROWS]) for i in columns.index.values()}
        yield _cells(columns, stored, {}, crs)


def _to_arrow(values: Any) -> pa.Array:
    import pandas as pd

    series = pd.Series(values)
    # Arrow would move mixed UTC offsets to the first one's, so objects other than bytes go by way of their text.
    if series.dtype.name not in ("object", "geometry") or pd.api.types.infer_dtype(series) in ("string", "bytes"):
        return pa.array(series, from_pandas=True)
    return pa.array(
        [None if missing else str(v) for v, missing in zip(series, series.isna(), strict=True)], pa.string()
    )
