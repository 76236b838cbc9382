"""Ids that are written once and then left blank, as a driver's tag is after a swipe."""

import numpy as np

from pipeline.readers.cleaning.fixes import DRIVING_MPS, METRES_PER_DEGREE, impossible
from pipeline.readers.values import Ids, check_not_rounded


def row_steps(fixes: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Seconds and, roughly, metres from each row to the next."""
    with np.errstate(invalid="ignore", over="ignore"):
        east, north = np.diff(fixes["x"]), np.diff(fixes["y"])
        if fixes["degrees"].any():
            east = ((east + 180) % 360 - 180) * np.cos(np.radians(fixes["y"][1:])) * METRES_PER_DEGREE
            north = north * METRES_PER_DEGREE
        return np.diff(fixes["time_ms"]) / 1000, np.hypot(east, north)


def owners(drivers: Ids, vehicles: Ids) -> Ids:
    """Where no driver is named the vehicle stands in, under a name that cannot be taken for a driver's."""
    persons, blank = set(drivers.names) - {""}, drivers.blank
    if blank.any():
        numbered = any(map(str.isdigit, persons))
        names = [
            f"vehicle {name}" if name in persons or (numbered and name.isdigit()) else name for name in vehicles.names
        ]
        drivers = Ids(np.where(blank, len(drivers.names) + vehicles.codes, drivers.codes), [*drivers.names, *names])
    check_not_rounded(drivers.names)
    return drivers


class Tags:
    """Makes the ids of one column last for their drives, from each batch of rows into the next."""

    def __init__(self, pause_s: float) -> None:
        self.pause_ms = 1000 * pause_s
        self.last: dict[str, tuple[float, str]] = {}  # by vehicle: when it was last driven, and under which tag
        self.met_blank = False  # until then, earlier rows make no difference

    def lasting(self, tags: Ids, fixes: np.ndarray, vehicles: Ids | None) -> Ids:
        """A vehicle's rows are taken in order of time. With no vehicle, only the order of the rows links them."""
        any_blank = bool(tags.blank.any())
        self.met_blank |= any_blank
        if not (any_blank and (self.last or not tags.blank.all())):
            return tags
        keys = vehicles or Ids.none(len(fixes))
        order = np.lexsort((fixes["time_ms"], keys.codes)) if vehicles else np.argsort(fixes["trip"], kind="stable")
        if not vehicles and np.mean(np.diff(fixes["time_ms"][order]) < 0) > 0.5:  # newest first
            order = order[::-1]
        fixes, key, names = fixes[order], keys.codes[order], list(tags.names)
        code = np.where(tags.blank, -1, tags.codes)[order]
        for row in np.flatnonzero((np.diff(key, prepend=-1) != 0) & (code < 0)).tolist():
            last_ms, tag = self.last.get(keys.names[key[row]], (np.nan, ""))
            if tag and 0 <= fixes["time_ms"][row] - last_ms <= self.pause_ms:
                code[row] = len(names)
                names.append(tag)
        drive, active_ms = self._drives(fixes, key, code >= 0, by_time=vehicles is not None)
        rows = np.arange(len(code))
        before = np.maximum.accumulate(np.where(code >= 0, rows, 0))
        after = np.minimum.accumulate(np.where(code >= 0, rows, rows[-1])[::-1])[::-1]
        for source in (before, after):  # a driver may swipe a little after setting off
            code = np.where((code < 0) & (drive[source] == drive), code[source], code)
        names.append("")
        for row in np.flatnonzero(np.diff(key, append=-1)).tolist():
            self.last[keys.names[key[row]]] = active_ms[row], names[code[row]]
        codes = np.empty_like(code)
        codes[order] = code % len(names)
        return Ids(codes, names)

    def _drives(
        self, fixes: np.ndarray, key: np.ndarray, tagged: np.ndarray, by_time: bool
    ) -> tuple[np.ndarray, np.ndarray]:
        """Each row's drive, and the time of the last move or swipe up to it."""
        step_s, step_m = row_steps(fixes)
        apart = (np.diff(key) != 0) | (np.diff(fixes["trip"]) != 0)
        if not by_time:
            apart |= (step_s < 0) | impossible(step_s, step_m)
        moving = ~(step_m <= DRIVING_MPS * step_s)
        active = tagged | np.r_[True, apart | moving] | np.r_[moving & ~apart, False]
        active_ms = fixes["time_ms"][np.maximum.accumulate(np.where(active, np.arange(len(key)), 0))]
        return np.cumsum(np.r_[0, apart | (np.diff(active_ms) > self.pause_ms)]), active_ms
