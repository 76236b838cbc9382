"""Written times to instants, and instants to the clock time of a place."""

from datetime import UTC, datetime, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo, ZoneInfoNotFoundError

import numpy as np

from pipeline.errors import InputError
from pipeline.readers.cleaning.fixes import ELAPSED, LOCAL, Track, impossible, norm, steps
from pipeline.readers.cleaning.logs import Log

EPOCH, UTC_EPOCH = datetime(1970, 1, 1), datetime(1970, 1, 1, tzinfo=UTC)
HOUR_MS = 3_600_000
DAY_MS = 24 * HOUR_MS
QUARTER_MS = HOUR_MS // 4  # every zone changes its clocks on a quarter of an hour
NEXT_FIX_MS = 35_000  # trackers on the move report at least every half minute
STRAY_FIXES = 10  # a receiver has the right date and place within this many fixes
SILENCE_M = 100.0  # in choosing between two orders of the same fixes, a silence counts as this much of a detour
MOST_CUTS = 10  # more drives than fit in an hour


def clock(log: Log, row: int, time_ms: float) -> datetime | None:
    """The time on the clocks where this row was, or else its log. With no known place, the time as written."""
    zone = int(log.fixes["zone"][row])
    if zone == ELAPSED:
        return None
    instant = UTC_EPOCH + timedelta(milliseconds=float(time_ms))
    if log.degrees:
        return _on_clocks(instant, _zone_at(log, row if log.placed[row] else int(log.placed.argmax())))
    return instant.replace(tzinfo=None) if zone == LOCAL else instant.astimezone(timezone(timedelta(minutes=zone)))


def local_time(written: datetime, lat: float, lon: float) -> datetime:
    """The time on the clocks of a place. One with no zone is taken to be theirs already."""
    zone = _zone_of(lat, lon)
    return _on_clocks(written if written.tzinfo else written.replace(tzinfo=zone), zone)


def _on_clocks(instant: datetime, zone: tzinfo) -> datetime:
    # Python subtracts two times of one zone by their faces, which is wrong across a change of the clocks.
    return instant.astimezone(timezone(instant.astimezone(zone).utcoffset() or timedelta()))


def _zone_at(log: Log, row: int) -> tzinfo:
    return _zone_of(float(log.fixes["y"][row]), (float(log.fixes["x"][row]) + 180) % 360 - 180)


def _zone_of(lat: float, lon: float) -> tzinfo:
    import tzfpy

    name = tzfpy.get_tz(lon, lat) or f"Etc/GMT{-round(lon / 15):+d}"
    try:
        return ZoneInfo(name)
    except ZoneInfoNotFoundError:
        raise InputError(f"the time zone {name} is unknown here; run pip install --upgrade tzdata") from None


def localise(log: Log) -> np.ndarray:
    """Bring times without a zone to UTC, where the place is known. Returns where a clock may yet jump by an hour."""
    may_jump = log.fixes["zone"] >= LOCAL
    if not (np.count_nonzero(may_jump) and log.degrees):
        return may_jump
    rows = np.flatnonzero((log.fixes["zone"] == LOCAL) & np.isfinite(log.time_ms))
    rows = rows[np.argsort(log.time_ms[rows], kind="stable")]
    twice_ms, seen = np.zeros(len(may_jump)), np.array([log.placed.argmax()])
    for outing in np.split(rows, np.flatnonzero(steps(log.time_ms[rows]) > 2 * QUARTER_MS) + 1) if len(rows) else ():
        seen = outing[log.placed[outing]] if log.placed[outing].any() else seen[-1:]
        lon = log.fixes["x"][seen]
        opening = np.argsort(lon[:STRAY_FIXES])  # of which the middle one is no stray
        start, west, east = (_zone_at(log, seen[i]) for i in (opening[len(opening) // 2], lon.argmin(), lon.argmax()))
        quarters, quarter = np.unique(log.time_ms[outing] // QUARTER_MS, return_inverse=True)
        before, first, second, after = np.array([_offsets_ms(start, q * QUARTER_MS) for q in quarters]).T[:, quarter]
        log.time_ms[outing] -= first
        twice_ms[outing] = np.maximum(first - second, 0)
        may_jump[outing] = (before != after) | (west is not east)  # loggers change late, or not at all
    doubtful = rows[twice_ms[rows] > 0]
    for night in np.split(doubtful, np.flatnonzero(steps(log.time_ms[doubtful]) > DAY_MS) + 1) if len(doubtful) else ():
        _settle_repeated_hour(log, np.sort(night), twice_ms[night[0]])
    return may_jump


def _offsets_ms(zone: tzinfo, written_ms: float) -> list[float]:
    """The UTC offset some hours before, when the clocks first show this time, when they last do, and hours after."""
    written, margin = EPOCH + timedelta(milliseconds=written_ms), timedelta(hours=2)
    times = (written - margin, written, written.replace(fold=1), written + margin)
    return [1000 * (zone.utcoffset(time) or timedelta()).total_seconds() for time in times]


def _settle_repeated_hour(log: Log, rows: np.ndarray, repeat_ms: float) -> None:
    """When the clocks go back, an hour's times come twice. Take the reading that gives the shortest path."""
    time_ms = log.time_ms[rows]
    # Each guess says which of the rows are from the second time round: by their order, by a silence, or by place.
    wraps = np.r_[False, steps(time_ms) < -NEXT_FIX_MS]
    ordered_ms = np.sort(time_ms)
    cuts_ms = ordered_ms[np.argsort(steps(ordered_ms))[-MOST_CUTS:]]
    guesses = [np.logical_or.accumulate(wraps), *(time_ms > cut for cut in (np.inf, *cuts_ms))]
    guesses.append(_other_pass(log, rows))
    near = np.flatnonzero(log.placed & (np.abs(log.time_ms - time_ms[0]) < DAY_MS))

    def path_m(later: np.ndarray) -> float:
        log.time_ms[rows] = time_ms + repeat_ms * later
        order = near[np.argsort(log.time_ms[near], kind="stable")]
        track = Track(log.time_ms[order] / 1000, log.world_m[:, order], order)
        return round(track.length_m.sum() + SILENCE_M * np.count_nonzero(track.step_s > NEXT_FIX_MS / 1000))

    best = min([*guesses, *(~guess for guess in guesses)], key=path_m)
    log.time_ms[rows] = time_ms + repeat_ms * best


def _other_pass(log: Log, rows: np.ndarray) -> np.ndarray:
    """Sorting by time shuffles the two passes through the hour together. Deal each fix to the nearer one."""
    other, side = np.zeros(len(rows), bool), 0
    latest: list[int] = []  # the last row of each pass
    for i in np.argsort(log.time_ms[rows], kind="stable"):
        if log.placed[row := rows[i]]:
            apart_m = norm(log.world_m[:, latest] - log.world_m[:, [row]])
            since_s = (log.time_ms[row] - log.time_ms[latest]) / 1000
            if len(latest) < 2 and impossible(since_s, apart_m).all():
                latest.append(row)
                side = len(latest) - 1
            else:
                side = int(apart_m.argmin())
                latest[side] = row
        other[i] = side
    return other
