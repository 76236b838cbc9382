"""Cutting a source's tables into parts that workers can read apart. The cuts depend on the files alone."""

from collections.abc import Sequence
from contextlib import suppress
from typing import IO, NamedTuple

from pipeline.errors import InputError
from pipeline.readers.sources import File

PART_ROWS = 2_000_000  # a quarter of a second's work, and 64 MB in a worker
PART_BYTES = 96 << 20  # about so many rows of text
PACKING = 6  # Parquet and zipped text are about this many times smaller than plain text
FILE_BYTES = 64 << 10  # opening a file takes as long as reading this much
SEARCH_BYTES = 1 << 20  # looked through for a line at which text can be cut

Span = tuple[int, int]  # from and up to: row groups of Parquet, or bytes of text


class Piece(NamedTuple):
    table: int  # its place among the source's
    span: Span | None = None  # for the whole table


def cut(files: Sequence[File]) -> list[list[Piece]]:
    """Large files are divided and small ones put together, in the order of their rows."""
    parts: list[list[Piece]] = []
    room_bytes = 0
    for number, file in enumerate(files):
        text_bytes, spans = 0, []
        with suppress(OSError, ValueError, InputError):  # whoever reads the file will say what is wrong with it
            packed = file.entry or file.kind != "csv" or file.name.lower().endswith(".gz")
            text_bytes = file.packed_bytes() * (PACKING if packed else 1)
            spans = _spans(file) if text_bytes > PART_BYTES // PACKING and not file.entry else []
        if len(spans) > 1:
            parts += [[Piece(number, span)] for span in spans]
            room_bytes = 0
            continue
        if room_bytes <= 0:
            parts.append([])
            room_bytes = PART_BYTES
        parts[-1].append(Piece(number))
        room_bytes -= text_bytes + FILE_BYTES
    return parts


def _spans(file: File) -> list[Span]:
    with file.open(gunzip=False) as stream:
        head = stream.read(2048)
        if head.startswith(b"PAR1"):
            edges = _group_edges(stream)
        elif head.startswith((b"\x1f\x8b", b"PK")) or b"\0" in head or b"<gpx" in head:  # packed, UTF-16 or no text
            edges = []
        else:
            edges = _line_edges(stream, file.packed_bytes())
    return list(zip(edges, edges[1:], strict=False))


def _group_edges(stream: IO[bytes]) -> list[int]:
    from pyarrow import parquet

    metadata, edges, rows = parquet.read_metadata(stream), [0], 0
    if metadata.num_rows < 2 * PART_ROWS:  # read in the time that workers take to start
        return []
    for group in range(metadata.num_row_groups - 1):
        rows += metadata.row_group(group).num_rows
        if rows >= PART_ROWS:
            edges.append(group + 1)
            rows = 0
    return [*edges, metadata.num_row_groups]


def _line_edges(stream: IO[bytes], size: int) -> list[int]:
    """A quoted cell spans CELL_LINES at most, so none is open after so many lines whose quotation marks pair up."""
    from pipeline.readers.text import CELL_LINES

    edges = [0]
    for offset in range(PART_BYTES, size - PART_BYTES // 2, PART_BYTES):
        stream.seek(offset)
        rest, *lines = stream.read(min(SEARCH_BYTES, PART_BYTES // 4)).split(b"\n")
        offset, paired = offset + len(rest) + 1, 0
        for line in lines[:-1]:
            offset += len(line) + 1
            paired = 0 if line.count(b'"') % 2 else paired + 1
            if paired == CELL_LINES:
                edges.append(offset)
                break
    return [*edges, size]
