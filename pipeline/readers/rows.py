"""Tables to batches of fixes, with an account of every row and column that is left out."""

import re
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple
from urllib.parse import unquote

import numpy as np
import pyarrow as pa

from pipeline.errors import InputError
from pipeline.readers import account as kinds
from pipeline.readers.account import Account
from pipeline.readers.cleaning.fixes import (
    ACCURACY_M,
    BARE_SPEED,
    CHANNEL,
    ELAPSED,
    LOCAL,
    SPEED_MPS,
    fix_type,
    impossible,
)
from pipeline.readers.columns import ColumnRoles, find_columns, is_numeric
from pipeline.readers.names import ID_ENDINGS, ID_ROLES, has_word, words
from pipeline.readers.options import ReadOptions
from pipeline.readers.parts import Span
from pipeline.readers.positions import read_positions
from pipeline.readers.sources import File, printable
from pipeline.readers.tables import Table, file_tables, plain
from pipeline.readers.tags import Tags, row_steps
from pipeline.readers.times import TimeReader
from pipeline.readers.values import Ids, check_not_rounded, distinct, invalid, matching, measures, texts

TOTAL = re.compile(r"(?i)(totals?|grand total|sum|average):?")
NOT_A_FIX = "not a fix"
SPEED_UNITS_MPS = {
    r"km ?(h|hr|ph|per hour)|kph": 1 / 3.6,
    r"mph|mi h|miles (per )?hour": 0.44704,
    r"kn|kts?|knots": 1852 / 3600,
    r"cm ?s": 0.01,
    r"mm ?s": 0.001,
    r"ft ?s|fps": 0.3048,
    r"m ?s|mps|m sec|met(er|re)s (per )?sec(ond)?": 1.0,
}
METRES_PER_HDOP = 5.0  # a consumer receiver's error with the satellites well spread
NEXT_FIX_S = 60  # trackers on the move report at least this often
CHANGES_A_ROW = 0.003  # more than those of an id, where one trip follows hard on another
# Switches, measures, times and dates.
NO_ID = re.compile(r"(?i)[01]|true|false|yes|no|on|off|-?\d+[.,]\d+ ?\w*|.*\d[:/]\d.*|\d{4}-\d\d-\d\d")
ZONES = {LOCAL: "with no zone", ELAPSED: "with no date", 0: "in UTC"}
ID_EXAMPLES = 5


class Cells(NamedTuple):
    """A batch of a table's rows."""

    table: Table
    columns: ColumnRoles
    by_role: dict[str, pa.Array]  # a channel's role is its field's name
    account: Account  # in which to count them


class FixBatch(NamedTuple):
    fixes: np.ndarray  # whose `trip` is a place in `trips`
    trips: list[tuple[str, str]]  # a trip's id and its device's; "" stands for none
    drivers: Ids
    vehicles: Ids

    def trip_ids(self) -> set[str]:
        return {self.trips[code][0] for code in np.flatnonzero(np.bincount(self.fixes["trip"]))} - {""}


def file_cells(file: File, options: ReadOptions, account: Account, span: Span | None = None) -> Iterator[Cells]:
    """Folders named `key=value` count as columns of the files under them. Sheets without fixes are passed over."""
    pairs = (part.partition("=") for part in file.name.split("/")[:-1] if "=" in part)
    keys = {unquote(key): unquote(value).replace("__HIVE_DEFAULT_PARTITION__", "") for key, _, value in pairs}
    faults, any_read = {}, False
    for table in file_tables(file, options, span=span):
        try:
            batches = table_cells(table, table.options or options, account, keys)
        except InputError as error:
            faults[table.part] = error
        else:
            any_read = True
            yield from batches
    for sheet, fault in faults.items():
        if not any_read:
            raise fault
        account.pass_over(f"{printable(file.name)}, sheet {sheet}", fault)


def table_cells(
    table: Table, options: ReadOptions, account: Account, keys: dict[str, str] | None = None
) -> Iterator[Cells]:
    stored, keys = len(table.names), {key: value for key, value in (keys or {}).items() if key not in table.names}
    constants = [pa.repeat(value, len(table.sample[0]) if table.sample else 0) for value in keys.values()]
    table = replace(table, names=[*table.names, *keys], sample=[*table.sample, *constants])
    with _typed():
        columns = find_columns(table, options)
    places = columns.index | {CHANNEL + name: i for name, i in columns.channels.items()}
    wanted = sorted({i for i in places.values() if i < stored})

    def batches() -> Iterator[Cells]:
        for cells, lost in table.batches(wanted):
            rows = len(cells[wanted[0]])
            by_role = {
                r: plain(cells[i]) if i < stored else pa.repeat(keys[table.names[i]], rows) for r, i in places.items()
            }
            account.rows += lost
            yield Cells(table, columns, by_role, account)

    return batches()


@contextmanager
def _typed() -> Iterator[None]:
    try:
        yield
    except pa.ArrowException as error:
        raise InputError(f"has a column of the wrong type ({error}); name the right ones with --columns") from None


class RowReader:
    """Reads the batches of one source, and keeps what they share: the order of dates, and tags."""

    def __init__(self, options: ReadOptions, *, one_driver: bool) -> None:
        self.options, self.one_driver, self.times = options, one_driver, TimeReader(options.time_format)
        self.tags: dict[str, Tags] = defaultdict(lambda: Tags(options.pause_s))
        self.described: Table | None = None

    @_typed()
    def read(self, cells: Cells) -> FixBatch:
        table, columns, by_role, account = cells
        fixes = self.fixes(cells)
        # Words such as NA or None may be somebody's name, unless there is a vehicle to stand in.
        sure = {"driver": "vehicle" in by_role, "vehicle": "driver" in by_role}
        ids = {role: Ids.of(by_role[role], sure.get(role, True)) for role in ID_ROLES if role in by_role}
        if table is not self.described and table.from_start:
            self.described = table
            self._describe(cells, fixes)
        if (keep := _are_fixes(cells, fixes, ids)) is not None:
            account.rows[NOT_A_FIX] += int(np.count_nonzero(~keep))
            fixes, ids = fixes[keep], {role: Ids(each.codes[keep], each.names) for role, each in ids.items()}
        none = Ids.none(len(fixes))
        trips = ids.get("trip", none)
        check_not_rounded(trips.names)
        if "trip" in ids and trips.written_once():
            fixes["trip"] = 0
            trips = self.tags["trip"].lasting(trips, fixes, None)
        fixes["trip"] = trips.codes
        for role in ("vehicle", "device", "driver"):
            if role in ids and len(fixes) > 1:
                ids[role] = self.tags[role].lasting(ids[role], fixes, ids.get("vehicle") if role == "driver" else None)
        # Two devices at once are two trips, and so are two sheets.
        labels = [(name, table.part) for name in trips.names]
        apart = ("vehicle", "device") if self.one_driver or "driver" in ids else ("device",)
        for each in (ids[role] for role in apart if role in ids):
            both, fixes["trip"] = _combined(fixes["trip"], each.codes, len(each.names))
            labels = [(labels[i][0], f"{labels[i][1]}/{each.names[j]}") for i, j in both]
        return FixBatch(fixes, labels, ids.get("driver", none), ids.get("vehicle", none))

    @_typed()
    def fixes(self, cells: Cells) -> np.ndarray:
        table, columns, by_role, _ = cells
        rows = len(next(iter(by_role.values())))
        recorded = {role: measures(column) for role, column in by_role.items() if role.startswith(CHANNEL)}
        if "speed" in by_role:
            speed, unit_mps = measures(by_role["speed"]), _speed_unit_mps(table, columns.index["speed"])
            recorded |= {SPEED_MPS: speed * unit_mps} if unit_mps else {BARE_SPEED: speed}
        if "accuracy" in by_role:
            scale = METRES_PER_HDOP if has_word(columns.name("accuracy"), "hdop dilution") else 1
            accuracy = measures(by_role["accuracy"])
            recorded[ACCURACY_M] = np.where(accuracy > 0, accuracy * scale, np.nan)
        if "valid" in by_role:
            marked = invalid(by_role["valid"], columns.name("valid"))
            recorded[ACCURACY_M] = np.where(marked, np.inf, recorded.get(ACCURACY_M, np.nan))
        fixes = np.empty(rows, fix_type(recorded))
        with np.errstate(over="ignore"):
            for name, values in recorded.items():
                fixes[name] = values
        fixes["x"], fixes["y"], fixes["degrees"] = read_positions(columns, by_role, rows)
        timed = "time" in by_role and rows
        fixes["time_ms"], fixes["zone"] = (
            self.times.read(by_role["time"], by_role.get("date"), columns.name("time")) if timed else (np.nan, ELAPSED)
        )
        return fixes

    def _describe(self, cells: Cells, fixes: np.ndarray) -> None:
        """Note each column's use. With no driver, one that never changes in mid-drive may be the driver after all."""
        table, columns = cells.table, cells.columns
        uses = {(role, columns.name(role)) for role in columns.index}
        uses |= {(kinds.CHANNEL, name) for name in columns.channels}
        if len(timed := np.flatnonzero(np.isfinite(fixes["time_ms"][:1000]))):
            zone = int(fixes["zone"][timed[0]])
            uses.add((kinds.ZONE, ZONES.get(zone, "with an offset from UTC")))
        nameless = not ({"driver", "vehicle"} & columns.index.keys() or "driver" in dict(self.options.columns))
        for i in set(range(len(table.names))) - {*columns.index.values(), *columns.channels.values()}:
            name, sample = table.names[i], table.sample[i][: len(fixes)]
            kind = kinds.NUMBER if is_numeric(sample) and not has_word(name, ID_ENDINGS) else kinds.OTHER
            if nameless and (seen := _id_values(sample, fixes[: len(sample)])):
                cells.account.ids |= {(name, value) for value in seen[:ID_EXAMPLES]}
                kind = kinds.ID if kind == kinds.OTHER or len(seen) > 1 else kind
            uses |= {(kind, name)} if name else set()
        cells.account.columns |= uses


def _are_fixes(cells: Cells, fixes: np.ndarray, ids: dict[str, Ids]) -> np.ndarray | None:
    """Empty rows, units, totals and repeated headers are not. Among bare x,y they stay, as lost seconds."""
    untimed = np.isnan(fixes["time_ms"])
    totals = [each for each in ids.values() if any(map(TOTAL.fullmatch, each.names))]
    if not (totals or (untimed.any() and (ids or "time" in cells.by_role))):
        return None
    keep = ~untimed | (np.isfinite(fixes["x"]) & np.isfinite(fixes["y"]))
    if "trip" in ids:
        keep |= ids["trip"].where(lambda name: name != cells.columns.name("trip") and any(map(str.isalnum, name)))
    for each in totals:
        total = each.where(lambda name: bool(TOTAL.fullmatch(name)))
        keep &= ~(total & (untimed | (total.sum() == 1)))  # a driver called Total has times, and many rows
    if "time" in cells.by_role and pa.types.is_string(cells.by_role["time"].type):
        keep[untimed] &= ~matching(cells.by_role["time"].filter(untimed), f"{TOTAL.pattern}$")
    return keep


def _combined(first: np.ndarray, second: np.ndarray, count: int) -> tuple[list[tuple[int, int]], np.ndarray]:
    """The pairs of codes that occur, and each row's place among them."""
    coded = pa.array(first.astype(np.int64) * count + second).dictionary_encode()
    return [divmod(pair, count) for pair in coded.dictionary.to_pylist()], coded.indices.to_numpy()


def _speed_unit_mps(table: Table, i: int) -> float | None:
    """From the column's name, or from what follows the number in its cells."""
    endings = [text.lstrip("0123456789., ") for text in texts(table.sample[i][:100])[:3]]
    said = " ".join(words(" ".join([table.names[i], *endings])))
    return next((mps for unit, mps in SPEED_UNITS_MPS.items() if re.search(rf"\b({unit})\b", said)), None)


def _id_values(sample: pa.Array, fixes: np.ndarray) -> list[str]:
    """The column's values if they could be ids, and otherwise none."""
    if all(re.fullmatch(NO_ID, text) for text in texts(sample)):
        return []
    codes, _ = distinct(sample)
    step_s, step_m = row_steps(fixes)
    drives_on = ~((step_s == 0) | (np.abs(step_s) > NEXT_FIX_S) | impossible(np.abs(step_s), step_m))
    steady = np.count_nonzero(np.diff(codes)[drives_on]) <= CHANGES_A_ROW * drives_on.sum()
    return texts(sample) if steady and 2 * len(np.unique(codes)) <= len(codes) else []
