"""A table's times, however they are spelled, to milliseconds and UTC offsets."""

import re
from contextlib import suppress
from datetime import date

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from pipeline.errors import InputError
from pipeline.readers.cleaning.fixes import ELAPSED, LOCAL, typical
from pipeline.readers.cleaning.splitting import DAY_MS
from pipeline.readers.names import has_word
from pipeline.readers.values import as_text, converted, distinct, matching, numbers

Times = tuple[np.ndarray, np.ndarray | int]  # FIX's time_ms and zone

CLOCK = r"^(?P<date>.*?)(?:^|[T\s,_-]+)(?P<h>\d\d?):(?P<m>\d\d)(?::(?P<s>\d\d(?:[.,:]\d+)?))?(?P<rest>.*)$"
COMPACT = r"^(\d{4})(\d\d)(\d\d)[T _]?(\d\d)(\d\d)(\d\d)"
BARE_CLOCK = r"^([0-2]?\d)\.?([0-5]\d)\.?([0-5]\d(?:\.\d+)?)$"
DOTTED = r"(\d[T\s,_]+)(\d\d?)[.h-](\d\d)[.m-](\d\d)($|[^\d-]|-\d\d:)"  # a date and then 08.15.00
MINUTES_SECONDS = r"^(?P<m>\d\d):(?P<s>\d\d[.,]\d+)$"  # all that a spreadsheet shows of a time with fractions
HALF_DAYS = (r"(?i)\ba\.?\s?m\b|vorm|午前|上午|오전|π\.?μ|ص", r"(?i)\bp\.?\s?m\b|nachm|午後|下午|오후|μ\.?μ|م")
NUMERIC = r"^[-+]?\d[\d.,' ]*([eE][-+]?\d+)?$"
OFFSET = re.compile(r"([+-])(\d\d?):?(\d\d)?(?!\d)")
MONTHS = ["jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec"]
FIRST_EPOCH_S = 1e8  # 1973: a smaller number counts from the start of the log
SPREADSHEET_DAYS = (30_000, 80_000)  # 1982 to 2119, as spreadsheets count days
SPREADSHEET_EPOCH_DAYS = 25_569
WESTMOST_MINUTES = -10 * 60 - 30  # from Hawaii round to New Zealand in summer
CALENDAR_MS = (-2e12 * 30, 2e12 * 125)  # about the years 70 to 9900, inside what datetime can hold


class AmbiguousDatesError(InputError):
    """Other rows or files may yet show whether the day or the month comes first."""


class TimeReader:
    """Reads the times of one source, and remembers which way round its dates are written."""

    def __init__(self, time_format: str | None) -> None:
        self.time_format = time_format
        order = re.findall("%[dm]", time_format or "")
        self.day_first = order[0] == "%d" if len(order) == 2 else None

    def read(self, cells: pa.Array, dates: pa.Array | None = None, name: str = "") -> Times:
        """The column's `name` may give the unit, or say that the times are in UTC."""
        unit = "ms" if has_word(name, "ms millis milliseconds") else "s" if has_word(name, "s sec seconds") else ""
        if pa.types.is_timestamp(cells.type):
            time_ms, zone = _from_timestamps(cells)
        elif pa.types.is_duration(cells.type):
            micros = cells.cast(pa.duration("us"), safe=False).cast(pa.int64())
            if dates is not None:  # the time since that midnight
                return self.read(micros.cast(pa.time64("us")), dates, name)
            time_ms, zone = numbers(micros) / 1000, ELAPSED
        elif self._counts(cells, dates):
            time_ms, zone = self._from_numbers(cells, unit)
        else:
            time_ms, zone = self._from_text(as_text(cells), dates, unit)
        if has_word(name, "utc gmt") and not re.search(r"[+-]\s*\d", name):
            zone = np.where(zone == LOCAL, 0, zone)
        return np.where((time_ms > CALENDAR_MS[0]) & (time_ms < CALENDAR_MS[1]), np.round(time_ms), np.nan), zone

    def _counts(self, cells: pa.Array, dates: pa.Array | None) -> bool:
        """Whether the cells are plain numbers, and not digits that spell a time, as 81500 beside a date does."""
        if not (pa.types.is_integer(cells.type) or pa.types.is_floating(cells.type)):
            return False
        low, high = (value or 0 for value in pc.min_max(cells).as_py().values())
        return high >= FIRST_EPOCH_S or (dates is None and not (low >= 10_000 and high < 240_000))

    def _from_numbers(self, cells: pa.Array, unit: str) -> Times:
        values = numbers(cells)
        known = values[np.isfinite(values)][:: max(len(values) // 10_000, 1)]
        size = typical(known) if len(known) else 0
        in_ms = unit == "ms"
        if 1.97e13 < size < 2.2e13:  # 20240314081500
            return self._from_clock(as_text(pa.array(values, from_pandas=True).cast(pa.int64(), safe=False)))
        if size >= FIRST_EPOCH_S * (1000 if in_ms else 1):  # seconds, or their thousandths, millionths, billionths
            return values * 1000.0 ** (1 - np.floor(np.log10(size / FIRST_EPOCH_S) / 3)), 0
        if SPREADSHEET_DAYS[0] < size < SPREADSHEET_DAYS[1] and not unit:
            ticks = np.abs(np.diff(values[np.isfinite(values)]))
            if ticks.any() and typical(ticks[ticks > 0]) < 0.005:  # as seconds, that would be over 200 Hz
                return (values - SPREADSHEET_EPOCH_DAYS) * DAY_MS, LOCAL
        return values * (1 if in_ms else 1000), ELAPSED

    def _from_text(self, text: pa.Array, dates: pa.Array | None, unit: str) -> Times:
        filled = text.filter(pc.not_equal(text, ""))
        sample = filled[:: max(len(filled) // 100, 1)]
        if len(sample) and not self.time_format and matching(sample, MINUTES_SECONDS).mean() > 0.5:
            return _from_minutes(text), ELAPSED
        if len(sample) and (dates is not None or not self.time_format):
            text, sample = _with_colons(text, sample, dated=dates is not None, unit=unit)
        if dates is not None and len(sample) and matching(sample, r"^\D*\d\d?:\d\d").mean() > 0.5:
            days = pc.replace_substring_regex(as_text(dates), r"[T ]\d\d?:\d\d.*", "")
            text, sample = pc.binary_join_element_wise(days, text, " "), sample[:0]
        time_ms, zone = (
            _from_format(text, self.time_format) if self.time_format else (np.full(len(text), np.nan), LOCAL)
        )
        if (read := np.isfinite(time_ms)).sum() < len(filled) or not read.any():
            # For cells spelled otherwise, as a background's may be, the format still orders day and month.
            rest = text.filter(~read) if read.any() else text
            numeric = (
                not read.any() and len(sample) and (matching(sample, NUMERIC) & ~matching(sample, DOTTED)).mean() > 0.5
            )
            zone = np.full(len(text), zone)
            time_ms[~read], zone[~read] = (
                self._from_numbers(rest, unit) if numeric else _from_iso(rest) or self._from_clock(rest)
            )
        if 2 * np.isfinite(time_ms).sum() < len(filled):
            example = text.filter(pc.and_(pc.not_equal(text, ""), pa.array(np.isnan(time_ms))))[0].as_py()
            raise InputError(
                f"cannot read {example[:60]!r} as a time of day with seconds; "
                "give its spelling, such as --time-format '%d/%m/%Y %H:%M:%S', or its column with --columns time=NAME"
            )
        return time_ms, zone

    def _from_clock(self, text: pa.Array) -> Times:
        """Read the time of day in bulk. What stands around it takes few values, so each is read once."""
        text = pc.replace_substring_regex(text, COMPACT, r"\1-\2-\3 \4:\5:\6")
        if not matching(text[:100], r"\d:\d\d:").any():
            text = pc.replace_substring_regex(text, DOTTED, r"\1\2:\3:\4\5")
        parts = pc.extract_regex(text, CLOCK)
        day, hour, minute, second, rest = (pc.struct_field(parts, i) for i in range(5))
        code, contexts = distinct(pc.binary_join_element_wise(day, rest, "|"))
        self._settle(contexts, has_seconds=pc.any(pc.not_equal(second, "")).as_py())
        days, half_days, zones = np.array([self._context(context) for context in contexts]).T[:, code]
        hours = np.where(np.isnan(half_days), numbers(hour), numbers(hour) % 12 + 12 * half_days)
        seconds = np.nan_to_num(numbers(pc.replace_substring_regex(second, "[,:]", ".")))
        minutes = hours * 60 + numbers(minute) - np.where(zones < LOCAL, zones, 0)
        time_ms = days * DAY_MS + minutes * 60_000 + seconds * 1000
        undated = zones == ELAPSED
        return np.where(undated & (2 * undated.sum() < len(undated)), np.nan, time_ms), zones

    def _settle(self, contexts: list[str], has_seconds: bool) -> None:
        """Learn the order of day and month from any date that can be read only one way."""
        orders, doubtful = set(), ""
        for context in contexts:
            written = context.partition("|")[0]
            day_first, month_first = _day(written, True), _day(written, False)
            if (day_first is None) != (month_first is None):
                orders.add(month_first is None)
            elif day_first != month_first:
                doubtful = written
        if len(orders | {self.day_first} - {None}) > 1:
            raise InputError("some dates can only be day-first and others, or --time-format, month-first; use one")
        if orders:
            self.day_first = orders.pop()
        if doubtful and self.day_first is None:
            raise AmbiguousDatesError(
                f"the date {doubtful!r} could be day-first or month-first; "
                "say which with --time-format '%d/%m/%Y %H:%M:%S' or '%m/%d/%Y %H:%M:%S'"
                + ("" if has_seconds else "; the times also lack seconds, which a spreadsheet may have dropped")
            )

    def _context(self, context: str) -> tuple[float, float, int]:
        """Days since 1970, half days from AM or PM, and zone."""
        written, _, rest = context.partition("|")
        half_days = next((half for half, pattern in enumerate(HALF_DAYS) if re.search(pattern, context)), np.nan)
        if not re.search(r"\d", written):
            return 0, half_days, ELAPSED
        year = re.search(r"\s\d{4}$", rest)  # Thu Mar 14 08:15:00 GMT+01:00 2024
        day = _day(written + (year[0] if year else ""), bool(self.day_first))
        return np.nan if day is None else day, half_days, _zone(rest)


def _day(written: str, day_first: bool) -> int | None:
    """Days since 1970, or None if it is no date when read that way round."""
    parts = re.findall(r"\d+", re.sub(r"^(\d{4})(\d\d)(\d\d)$", r"\1-\2-\3", written))
    named = [MONTHS.index(word[:3]) + 1 for word in re.findall(r"[a-z]{3,}", written.lower()) if word[:3] in MONTHS]
    if len(parts) != (2 if named else 3):
        return None
    if named:
        parts.insert(1, str(named[0]))
    if len(parts[0]) == 4:
        year, month, day = map(int, parts)
    elif named or day_first or "." in written:  # no country writes month.day.year
        day, month, year = map(int, parts)
    else:
        month, day, year = map(int, parts)
    with suppress(ValueError, OverflowError):
        return (date(year + 2000 * (year < 100), month, day) - date(1970, 1, 1)).days
    return None


def _zone(text: str) -> int:
    if offset := OFFSET.search(text):
        minutes = 60 * int(offset[2]) + int(offset[3] or 0)
        return int(f"{offset[1]}{minutes}") if minutes < 24 * 60 else LOCAL
    return 0 if re.search(r"Z$|\bUTC\b|\bGMT\b", text) else LOCAL


def _zones(text: pa.Array) -> np.ndarray:
    code, endings = distinct(pc.utf8_slice_codeunits(text, -6))
    return np.array([_zone(ending) for ending in endings])[code]


def _from_timestamps(cells: pa.Array) -> Times:
    def milliseconds(stamps: pa.Array) -> np.ndarray:
        return numbers(stamps.cast(pa.int64())) / {"s": 1e-3, "ms": 1, "us": 1e3, "ns": 1e6}[stamps.type.unit]

    time_ms = milliseconds(cells)
    if re.fullmatch(r"|UTC|[+-][\d:]+", zone := cells.type.tz or ""):
        return time_ms, _zone(zone)
    return time_ms, np.nan_to_num(np.round((milliseconds(pc.local_timestamp(cells)) - time_ms) / 60_000))


def _from_iso(text: pa.Array) -> Times | None:
    """The usual spelling, which Arrow reads by itself."""
    if len(text) and ":" in (first := text[0].as_py()):
        zoned = _zone(first[-6:]) != LOCAL
        with suppress(pa.ArrowInvalid):
            time_ms, zone = _from_timestamps(converted(text, pa.timestamp("us", "UTC" if zoned else None)))
            return time_ms, _zones(text) if zoned else zone
    return None


def _with_colons(text: pa.Array, sample: pa.Array, *, dated: bool, unit: str) -> tuple[pa.Array, pa.Array]:
    """Times of day written 08.15.00 or 81500. With no date beside them, digits must show that they skip 60 to 99."""
    if not (matching(sample, BARE_CLOCK) & ~matching(sample, r"^\d{1,4}\.\d+$")).all():
        return text, sample
    if not (dated or matching(sample, r"\..*\.").all()):
        values = np.unique(numbers(text[:5000]) // 1)
        values = values[np.isfinite(values)]
        rolls_over = len(values) > 10 and np.ptp(values) > 200 and (values % 10).any() and (values % 100 < 60).all()
        if unit or not rolls_over:
            return text, sample
    return pc.replace_substring_regex(text, BARE_CLOCK, r"\1:\2:\3"), pc.replace_substring_regex(
        sample, BARE_CLOCK, r"\1:\2:\3"
    )


def _from_minutes(text: pa.Array) -> np.ndarray:
    parts = pc.extract_regex(text, MINUTES_SECONDS)
    minutes, seconds = (numbers(pc.replace_substring(pc.struct_field(parts, i), ",", ".")) for i in range(2))
    time_s = 60 * minutes + seconds
    time_s[np.isfinite(time_s)] = np.unwrap(time_s[np.isfinite(time_s)], period=3600, discont=3000)
    return 1000 * time_s


def _from_format(text: pa.Array, time_format: str) -> Times:
    import pandas as pd

    def parsed(spelling: str, exact: bool) -> np.ndarray:
        try:
            stamps = pd.to_datetime(text.to_pandas(), format=spelling, exact=exact, errors="coerce", utc=True)
        except (ValueError, re.error) as error:
            raise InputError(f"--time-format {time_format!r} is not a strptime format: {error}") from None
        return _from_timestamps(pa.array(stamps))[0]

    time_ms = parsed(time_format, exact=True)
    if not re.search("%[YyxcF]", time_format):
        return time_ms % DAY_MS, ELAPSED
    if len(pieces := re.split("%[zZ]", time_format)) == 1:
        return time_ms, 0 if re.search(r"(Z|UTC|GMT)(?![+-])", time_format) else LOCAL
    # The offset is how far the clock as written stands from UTC, whatever the zone is called and wherever it stands.
    ahead_ms = parsed(max(pieces, key=lambda piece: "%M" in piece), exact=False) - time_ms
    minutes = (np.nan_to_num(ahead_ms) / 60_000 - WESTMOST_MINUTES) % (24 * 60) + WESTMOST_MINUTES
    return time_ms, np.round(minutes)
