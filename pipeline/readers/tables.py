"""Files of every format, and DataFrames, as tables of named columns. A file's first bytes tell its format."""

import csv
import datetime as dt
import io
import json
import re
import shutil
import tempfile
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, suppress
from dataclasses import dataclass, field
from typing import IO, TYPE_CHECKING, Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.errors import InputError
from pipeline.readers.archive import check_expansion
from pipeline.readers.names import words
from pipeline.readers.options import ReadOptions
from pipeline.readers.parts import Span
from pipeline.readers.sources import File, printable, stem
from pipeline.readers.text import Batch, Delimited, decoded

if TYPE_CHECKING:
    import pandas as pd

BATCH_ROWS = 500_000
SAMPLE_ROWS = 10_000
MAX_WHOLE_BYTES = 64 << 20  # GPX and workbooks are parsed whole, in some twenty times their size
ROW_BYTES = 32  # what a row of Parquet takes once read, however small it was packed
CONVERT = "convert it to GPX or CSV, for example with GPSBabel"
EXPORT = "export the fixes as CSV or Parquet, one row each"
UNSUPPORTED = {
    rb'\s*(\{\s*["}]|\[\s*[{\[])': f"is JSON; {EXPORT}",
    rb"(.*\n){0,5}.{0,40}\$G[A-Z]{4},": f"is an NMEA log; {CONVERT}",
    rb"(?s).*<kml|PK.*\.kml": f"is KML; {CONVERT}",
    rb"(?s).*<TrainingCenterDatabase|.{8}\.FIT": f"is a Garmin activity (TCX or FIT); {CONVERT}",
    rb"(?i)\s*<(\?xml|!doctype|html|table)": "is XML or a web page; open it in a spreadsheet and save it as CSV",
    rb"%PDF": f"is a PDF; {EXPORT}",
    rb"SQLite format": f"is an SQLite database or a GeoPackage; {EXPORT}",
    rb"ARROW1|Obj\x01|ORC\W|\x89HDF|\0\0\x27\x0a": f"is Feather, Avro, ORC, HDF or a shapefile; {EXPORT}",
    rb"7z\xbc|Rar!|BZh\d|\xfd7zXZ|\x28\xb5\x2f\xfd|(?s:.{257})ustar": "is an archive other than zip or gzip; unpack it",
    rb"(?s)(?!\xff\xfe|\xfe\xff)(.{0,60}?[\1-\10]){2}": f"is not text, nor any format that can be read; {EXPORT}",
}


@dataclass
class Table:
    names: list[str]
    sample: list[pa.Array]  # the first rows of every column
    batches: Callable[[Sequence[int]], Iterator[Batch]]  # all the rows of these columns
    crs: dict[str, Any] = field(default_factory=dict)  # of the columns of geometry, in any form that pyproj takes
    part: str = ""  # the name of a workbook's sheet
    options: ReadOptions | None = None  # where the format, and not the user, names the columns
    from_start: bool = True  # whether the batches begin with the rows of the sample


def file_tables(
    file: File, options: ReadOptions, wanted: Sequence[str] = (), span: Span | None = None
) -> Iterator[Table]:
    """One table, or one for each sheet of a workbook. Each must be read before the next is asked for.

    With a `span` the batches hold its rows alone. The sample is still the file's first rows, so roles are the same.
    """
    with file.open() as stream:
        head = stream.read(2048).removeprefix(b"\xef\xbb\xbf")
        stream.seek(0)
        if head.startswith(b"PAR1") or file.kind == "parquet":
            yield from _parquet(stream, file.packed_bytes(), span)
        elif b"<gpx" in head.replace(b"\0", b""):
            yield _gpx(_whole(stream), stem(file.name.rpartition("/")[2]), options)
        elif head.startswith((b"PK\3\4", b"\xd0\xcf\x11\xe0")) and b".kml" not in head:
            yield from _sheets(_whole(stream), options, wanted)
        elif what := next((what for start, what in UNSUPPORTED.items() if re.match(start, head)), None):
            raise InputError(what)
        else:
            with decoded(stream) as text:
                yield _text_span(text, span, options) if span else _delimited(text, options, wanted)


def named_columns(file: File, wanted: Sequence[str]) -> list[pa.Array]:
    """Columns of a table that holds something other than fixes, such as a submission."""
    return columns_of(file_tables(file, ReadOptions(), wanted), wanted)


def columns_of(tables: Iterable[Table], wanted: Sequence[str]) -> list[pa.Array]:
    """From the first table that has them all."""
    names: list[str] = []
    for table in tables:
        names = table.names
        if set(wanted) <= set(found := ["_".join(words(name)) for name in names]):
            places = [found.index(name) for name in wanted]
            batches = [cells for cells, _ in table.batches(places)]
            return [pa.concat_arrays([table.sample[i][:0], *(plain(cells[i]) for cells in batches)]) for i in places]
    raise InputError(f"needs the columns {', '.join(wanted)}, and has {', '.join(names)[:200]}; rename them")


def plain(cells: pa.Array) -> pa.Array:
    """In one piece, and with repeated values written out."""
    cells = cells.combine_chunks() if isinstance(cells, pa.ChunkedArray) else cells
    if not pa.types.is_dictionary(cells.type):
        return cells
    if cells.type.value_type in (pa.string(), pa.binary(), pa.large_string(), pa.large_binary()):
        lengths = pc.binary_length(cells.dictionary).take(cells.indices)
        check_expansion(pc.sum(lengths).as_py() or 0, cells.nbytes)
    return cells.dictionary_decode()


def _delimited(
    text: IO[str], options: ReadOptions, wanted: Sequence[str], part: str = "", later: IO[str] | None = None
) -> Table:
    table = Delimited(text, options, wanted)
    if later:
        table.skip_to(later)
    return Table(
        table.names, list(map(plain, table.sample[0].values())), table.batches, part=part, from_start=not later
    )


def _text_span(text: io.TextIOWrapper, span: Span, options: ReadOptions) -> Table:
    start, end = span
    window = pa.PythonFile(text.buffer, "r").get_stream(start, end - start)
    own = io.TextIOWrapper(window, text.encoding, text.errors)
    return _delimited(text, options, (), later=own) if start else _delimited(own, options, ())


def _whole(stream: IO[bytes]) -> io.BytesIO:
    if len(content := stream.read(MAX_WHOLE_BYTES + 1)) > MAX_WHOLE_BYTES:
        raise InputError(f"is over the limit of {MAX_WHOLE_BYTES >> 20} MB for its format; split it, or save it as CSV")
    return io.BytesIO(content)


def _sheets(content: io.BytesIO, options: ReadOptions, wanted: Sequence[str]) -> Iterator[Table]:
    from python_calamine import CalamineError, CalamineWorkbook

    def written(value: object) -> object:
        if type(value) is dt.date:  # midnight
            return f"{value} 00:00:00"
        return int(value) if isinstance(value, float) and value.is_integer() else value

    if zipfile.is_zipfile(content):
        check_expansion(
            sum(member.file_size for member in zipfile.ZipFile(content).infolist()), len(content.getvalue())
        )
    content.seek(0)
    try:
        book = CalamineWorkbook.from_filelike(content)
        for name in book.sheet_names:
            text = io.StringIO()
            rows = book.get_sheet_by_name(name, load_merged_cells=False).to_python()
            csv.writer(text, delimiter="\t", lineterminator="\n").writerows(map(written, row) for row in rows)
            text.seek(0)
            if text.getvalue().strip():
                yield _delimited(text, options, wanted, name)
    except CalamineError as error:
        raise InputError(f"is no workbook that can be opened ({error}); save it as CSV, or unpack it") from None


def _parquet(stream: IO[bytes], packed_bytes: int, span: Span | None) -> Iterator[Table]:
    from pyarrow import parquet

    def batches(wanted: Sequence[int], rows: int = 0, span: Span | None = span) -> Iterator[Batch]:
        groups, columns = range(*span) if span else None, [names[i] for i in wanted]
        try:
            for batch in table.iter_batches(rows or BATCH_ROWS, groups, columns, use_threads=False):
                yield {i: batch[batch.schema.get_all_field_indices(names[i])[0]] for i in wanted}, Counter()
        except (pa.ArrowException, OSError) as error:
            raise InputError(f"is not a whole Parquet file ({error}); copy or export it again") from None

    with ExitStack() as stack:
        if not isinstance(stream, io.BufferedReader):  # Parquet is read out of order, which packed bytes cannot be
            packed, stream = stream, stack.enter_context(tempfile.TemporaryFile())
            shutil.copyfileobj(packed, stream)
        try:
            metadata = parquet.read_metadata(stream)
            groups = [metadata.row_group(i) for i in range(metadata.num_row_groups)]
            chunks = [[group.column(i) for i in range(group.num_columns)] for group in groups]
            values = sum(max((chunk.num_values for chunk in group), default=0) for group in chunks)
            check_expansion(ROW_BYTES * values + sum(group.total_byte_size for group in groups), packed_bytes)
            # Text stays packed until `plain` has seen what it would come to.
            text = [column.path for column in metadata.schema if column.physical_type == "BYTE_ARRAY"]
            table = parquet.ParquetFile(
                stream, metadata=metadata, read_dictionary=text, buffer_size=1 << 20, pre_buffer=False
            )
            names, crs = table.schema_arrow.names, _parquet_crs(metadata)
        except InputError:
            raise
        except (pa.ArrowException, OSError, ValueError) as error:
            raise InputError(f"is not a whole Parquet file ({error}); copy or export it again") from None
        first = next(batches(range(len(names)), SAMPLE_ROWS, None), None)
        sample = [plain(cells) for cells in first[0].values()] if first else [pa.array([], pa.string())] * len(names)
        # A batch with text in it may end with its row group, however few rows that has.
        whole = not span and first and len(sample[0]) == metadata.num_rows <= BATCH_ROWS
        yield Table(
            names,
            sample,
            (lambda _: iter([first])) if first and whole else batches,
            crs,
            from_start=not (span and span[0]),
        )


def _parquet_crs(metadata: Any) -> dict[str, Any]:
    """From Parquet's own GEOMETRY type, and from GeoParquet. Where they give none, both mean degrees."""
    notes, crs = metadata.metadata or {}, {}
    for column in metadata.schema:
        if (kind := json.loads(column.logical_type.to_json()))["Type"] in ("Geometry", "Geography"):
            crs[column.path] = kind.get("crs") or "OGC:CRS84"
            if isinstance(given := crs[column.path], str):
                stored = notes.get(given.removeprefix("projjson:").encode(), b"").decode()
                crs[column.path] = stored or given.replace("srid:", "EPSG:")
    geo = json.loads(notes.get(b"geo", "{}")).get("columns", {})
    return crs | {name: column.get("crs", "OGC:CRS84") for name, column in geo.items()}


def _lane(segment: Any, spans: list[tuple[float, float]]) -> int:
    """0, unless the segment was recorded at the same time as an earlier one. Its span joins theirs."""
    times = [
        point.time.replace(tzinfo=point.time.tzinfo or dt.UTC).timestamp() for point in segment.points if point.time
    ]
    if not times:
        return 0
    first, last = np.quantile(times, (0.1, 0.9))  # a stray time at either end is no overlap
    spans.append((first, last))
    return len(spans) if any(first < end and start < last for start, end in spans[:-1]) else 0


def _gpx(content: io.BytesIO, name: str, options: ReadOptions) -> Table:
    import gpxpy
    import gpxpy.gpx

    try:
        tracks = gpxpy.parse(decoded(content).read().lstrip("\ufeff \t\n").rstrip("\0")).tracks
    except (gpxpy.gpx.GPXException, ValueError) as error:
        raise InputError(f"is not valid GPX ({error}); export it again") from None
    rows = []
    spans: list[tuple[float, float]] = []
    for number, track in enumerate(tracks, 1):
        # A track with no times is set apart, to be reported and not lost among the others.
        timed = any(point.time for point in track.walk(only_points=True))
        trip = "" if len(tracks) == 1 or timed else f"{name}-track{number}"
        lanes = [_lane(segment, spans) for segment in track.segments]
        for point, segment, _ in track.walk():
            row = {node.tag.rpartition("}")[2]: node.text for extra in point.extensions for node in extra.iter()}
            row["speed_mps"] = row.pop("speed", point.speed)
            row |= {"hdop": point.horizontal_dilution, "fix": point.type_of_gpx_fix, "ele": point.elevation}
            row |= {"trip": trip, "track": lanes[segment], "lat": point.latitude, "lon": point.longitude}
            rows.append(row | {"time": point.time.isoformat() if point.time else ""})
    if not rows:
        raise InputError("has no track points, as a recorded drive would; export the track, not a route or waypoints")
    names = sorted(
        {key for row in rows for key, value in row.items() if value is not None and str(value).strip()} | {"time"}
    )
    cells = [pa.array([None if (v := row.get(key)) is None else str(v) for row in rows], pa.string()) for key in names]
    ignored = tuple((role, "") for role, column in options.columns if not column and role in ("speed", "accuracy"))
    own = ReadOptions((("device", "track"), *ignored), channels=options.channels)
    sample = [column[:SAMPLE_ROWS] for column in cells]
    return Table(names, sample, lambda _: iter([(dict(enumerate(cells)), Counter())]), options=own)


def frame_table(frame: "pd.DataFrame") -> Table:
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

    def batches(wanted: Sequence[int]) -> Iterator[Batch]:
        for start in range(0, len(frame), BATCH_ROWS):
            yield {i: to_arrow(series[i].array[start : start + BATCH_ROWS]) for i in wanted}, Counter()

    crs = {name: each.array.crs for name, each in zip(names, series, strict=True) if hasattr(each.array, "crs")}
    return Table(names, [plain(to_arrow(each.array[:SAMPLE_ROWS])) for each in series], batches, crs)


def to_arrow(values: Any) -> pa.Array:
    import pandas as pd

    series = pd.Series(values, dtype=object if values.dtype.name == "object" else None)
    # Arrow would move mixed UTC offsets to the first one's, so objects other than bytes go by way of their text.
    if series.dtype.name not in ("object", "geometry") or pd.api.types.infer_dtype(series) in ("string", "bytes"):
        with suppress(pa.ArrowException, TypeError, UnicodeError):
            return pa.array(series, from_pandas=True)
    cells = zip(series, series.isna(), strict=True)
    return pa.array([None if missing else printable(str(value)) for value, missing in cells], pa.string())
