"""Delimited text to cells. A bad line costs that line, and no other."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import IO

import charset_normalizer
import pyarrow as pa
import pyarrow.csv

from pipeline.errors import InputError
from pipeline.readers.names import ID_ROLES, candidates, pairs, words
from pipeline.readers.options import ReadOptions

BATCH_CHARACTERS = 16 << 20
SAMPLE_CHARACTERS = 1 << 19
HEADER_LINES = 100  # titles and device settings above a header
CELL_LINES = 100  # in one quoted cell
MAX_HEADER_CHARACTERS = 1 << 16
ENCODINGS = ["utf_8", "utf_16", "cp1252"]  # among more, a few accented names are too little to choose by
SEPARATORS = ",;\t| "
EMPTY, TOO_MANY_CELLS = "empty", "with more cells than the header"
NUMERIC_CELL = re.compile(r"\s*([-+]?[\d.]+\s*[NSEW]?)?\s*")

Batch = tuple[dict[int, pa.Array], Counter[str]]  # cells by column, and the rows left out by cause


def decoded(stream: IO[bytes]) -> io.TextIOWrapper:
    head = stream.read(BATCH_CHARACTERS)
    stream.seek(0)
    whole_lines = head[: (head.rfind(b"\n") + 1) // 2 * 2] if len(head) == BATCH_CHARACTERS else head
    best = charset_normalizer.from_bytes(whole_lines, cp_isolation=ENCODINGS, preemptive_behaviour=False).best()
    return io.TextIOWrapper(stream, best.encoding if best else "utf_8", errors="backslashreplace")


class Delimited:
    """A table in text. For one of something other than fixes, `wanted` gives its columns in snake case."""

    def __init__(self, text: IO[str], options: ReadOptions, wanted: Sequence[str] = ()) -> None:
        self.text = text
        lines = self._block().removeprefix("\ufeff").split("\n", HEADER_LINES)
        number, self.separator, self.names = _find_header(lines[:HEADER_LINES], options, wanted)
        found = candidates(self.names, options)
        self.numeric = {i for role in ("lat", "lon", "x", "y") for i in found[role][:1]}
        self.clocks, self.ids = set(found["time"][:1]), {i for role in ID_ROLES for i in found[role]}
        self.points = set() if self.numeric else set(found["point"])
        self.first = "\n".join(lines[number + 1 :])
        self.sampled = self.first[: self.first.find("\n", SAMPLE_CHARACTERS) + 1 or None]
        self.sample = self._cells(self.sampled, range(len(self.names)))

    def batches(self, wanted: Sequence[int]) -> Iterator[Batch]:
        block = self.first
        while block:
            yield self.sample if block == self.sampled else self._cells(block, wanted)
            block = self._block()

    def skip_to(self, text: IO[str]) -> None:
        """Take the rows from this later stretch of the same table."""
        self.text = text
        self.first = self._block()

    def _block(self) -> str:
        """Whole lines, less the zeros that a power cut leaves and that fixed-width exports pad with."""
        block = self.text.read(BATCH_CHARACTERS) + self.text.readline(BATCH_CHARACTERS)
        for _ in range(CELL_LINES if '"' in block and block.count('"') % 2 else 0):
            block += (line := self.text.readline(MAX_HEADER_CHARACTERS))
            if line.count('"') % 2:
                break
        return block.replace("\0", "") or "\n" * bool(block)

    def _cells(self, block: str, wanted: Sequence[int]) -> Batch:
        width, content = len(self.names), block.encode()
        with suppress(pa.ArrowInvalid):
            table = pyarrow.csv.read_csv(
                pa.py_buffer(content),
                pyarrow.csv.ReadOptions(column_names=list(map(str, range(width))), use_threads=False),
                pyarrow.csv.ParseOptions(delimiter=self.separator, newlines_in_values='"' in block),
                pyarrow.csv.ConvertOptions(
                    include_columns=list(map(str, wanted)), column_types={str(i): pa.string() for i in wanted}
                ),
            )
            unread = content.count(b"\n") + (not block.endswith("\n")) - table.num_rows
            # Lines that gave no row were empty, unless a quotation mark swallowed them.
            if '"' not in block or not (unread or f'{self.separator} "' in block or block.count('"') % 2):
                return dict(zip(wanted, table.columns, strict=True)), Counter({EMPTY: unread})
        return self._cells_by_line(block, wanted)

    def _cells_by_line(self, block: str, wanted: Sequence[int]) -> Batch:
        width, rows, lost, example = len(self.names), [], Counter[str](), ""
        for row in self._records(block.removesuffix("\n").split("\n") if block else []):
            if not row:
                lost[EMPTY] += 1
            elif len(row) <= width or not "".join(row[width:]).strip():
                rows.append(row)
            elif mended := self._rejoined(row):
                rows.append(mended)
            elif not self.clocks and self.numeric:  # among bare x,y it keeps its place, as a second with no position
                rows.append([])
                example = self.separator.join(row)
            else:
                lost[TOO_MANY_CELLS] += 1
                example = self.separator.join(row)
        if 2 * (lost[TOO_MANY_CELLS] + rows.count([])) > len(rows) + lost[TOO_MANY_CELLS]:
            raise InputError(
                f"rows such as {example[:80]!r} have more cells than the header's {width}; "
                "name every column, and quote cells that hold the separator"
            )
        return {i: pa.array([row[i] if i < len(row) else "" for row in rows], pa.string()) for i in wanted}, lost

    def _records(self, lines: list[str]) -> Iterator[list[str]]:
        """A quoted cell may hold line breaks, but not other rows: then its quotation mark is a stray."""
        end = 0
        for start, line in enumerate(lines):
            if start < end:
                continue
            if line.count('"') % 2:
                ahead = range(start + 1, min(start + CELL_LINES, len(lines)))
                last = next((i for i in ahead if lines[i].count('"') % 2), start)
                whole = [each.count(self.separator) >= len(self.names) - 1 for each in lines[start : last + 1]]
                record = split_line("\n".join(lines[start : last + 1]), self.separator)
                if sum(whole) < 2 and not any(whole[1:-1]) and len(record) == len(self.names):
                    end = last + 1
                    yield record
                    continue
            yield split_line(line, self.separator)

    def _rejoined(self, row: list[str]) -> list[str] | None:
        """The row with one cell of text put together again, if there is one best way that leaves the numbers right."""
        surplus, ways = len(row) - len(self.names), []
        for i in set(range(len(self.names))) - self.numeric:
            parts = row[i : i + surplus + 1]
            cell = self.separator.join(parts)
            mended = [*row[:i], cell, *row[i + surplus + 1 :]]
            decimal_comma = any(a.lstrip("-").isdigit() and b.isdigit() for a, b in zip(parts, parts[1:], strict=False))
            fits = all(NUMERIC_CELL.fullmatch(mended[j]) for j in self.numeric)
            fits = fits and all(re.search(r"\d:\d|^[\d.]*$", mended[j]) for j in self.clocks)
            if fits and not decimal_comma and (i in self.points or re.search(r"[^\W\d]", cell)):
                prose = sum(part.startswith(" ") for part in parts[1:])
                numbers = sum(bool(NUMERIC_CELL.fullmatch(part)) for part in parts)
                ways.append(((-prose, numbers, i in self.clocks, i in self.ids), mended))
        best = [mended for rank, mended in ways if rank == min(ways)[0]]
        essential = sorted(self.numeric | self.clocks | self.ids)
        return best[0] if len({tuple(mended[i] for i in essential) for mended in best}) == 1 else None


def split_line(line: str, separator: str) -> list[str]:
    line = line.strip(" ")
    if '"' in line and line.count('"') % 2 == 0:
        with suppress(csv.Error):
            return next(csv.reader([line], delimiter=separator, skipinitialspace=True))
    cells = line.split(None if separator == " " else separator) if line else []
    return [cell.strip('"') for cell in cells] if '"' in line else cells


def _find_header(lines: Sequence[str], options: ReadOptions, wanted: Sequence[str]) -> tuple[int, str, list[str]]:
    """The header's line number, separator and names: the first line that names enough, or the nearest to it."""
    best, best_score = None, (False, -1, False, 0)
    for number, (line, below) in enumerate(zip(lines, [*lines[1:], ""], strict=True)):
        for separator in SEPARATORS if len(line) < MAX_HEADER_CHARACTERS else "":
            names = [name.strip() for name in split_line(line, separator)]
            spaced, as_wide = separator == " ", len(names) == len(split_line(below, separator))
            if not any(names) or (spaced and (len(names) < 2 or not as_wide or best_score[0])):
                continue  # words of a title
            found = candidates(names, options)
            placed = pairs(names, found, "lat", "lon") or pairs(names, found, "x", "y")
            timed = any({*found[role]} - {*found["time"]} for role in ("point", "speed") if found["time"])
            enough = bool(placed or (timed and as_wide and not re.search(r"\d:\d\d", line)))
            enough = set(wanted) <= {"_".join(words(name)) for name in names} if wanted else enough
            named = len({i for columns in found.values() for i in columns})
            score = (enough, named if enough or not spaced else 0, not spaced, sum(map(bool, names)))
            if score > best_score:
                best, best_score = (number, separator, names), score
        if best_score[0]:
            break
    if best is None:
        raise InputError("is empty; export it again")
    return best
