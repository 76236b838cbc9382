"""The rows of one label while they are cleaned, and what becomes of each."""

from collections import Counter
from dataclasses import dataclass

import numpy as np

from pipeline.readers.cleaning.fixes import ACCURACY_M, BARE_SPEED, CHANNEL, SPEED_MPS

USED, UNREADABLE = "used", "in an unreadable trip"
MENDED = ("out of order", "clock mended")  # faults that cost no row
DROPPED = ("no position", "no time", "invalid", "inaccurate", "wrongly dated", "repeated", "stale", "far off")
FATES = (USED, *MENDED, *DROPPED, "parked", "not in a drive", "reading set aside", UNREADABLE)
# Among buildings a satellite fix claims up to the first of these. Only a mast's claims more than the second.
POOR_ACCURACY_M = (50.0, 500.0)


@dataclass
class Log:
    """Each array has a value for each row, in the source's order."""

    fixes: np.ndarray
    time_ms: np.ndarray  # mended as cleaning goes on
    world_m: np.ndarray  # (3, n); means nothing where not `placed`
    placed: np.ndarray
    speed: np.ndarray  # in the source's unit; NaN for none
    read: np.ndarray  # whether the row has a speed or a channel's value
    fate: np.ndarray  # a place in FATES
    degrees: bool = False  # whether it has positions, and those are on the globe

    @classmethod
    def of(cls, fixes: np.ndarray, world_m: np.ndarray) -> "Log":
        speed, read = np.full(len(fixes), np.nan), np.zeros(len(fixes), bool)
        fields = fixes.dtype.names or ()
        for field in fields:
            if field in (SPEED_MPS, BARE_SPEED):
                np.copyto(speed, fixes[field], where=fixes[field] >= 0)  # phones write -1 for none
            elif field.startswith(CHANNEL):
                read |= np.isfinite(fixes[field])
        placed, fate = np.isfinite(world_m[0]), np.zeros(len(fixes), np.uint8)
        log = cls(fixes, fixes["time_ms"].copy(), world_m, placed, speed, read, fate)
        if ACCURACY_M in fields:
            log._heed_accuracy(fixes[ACCURACY_M])
        log.read |= np.isfinite(speed)
        if np.count_nonzero(log.placed) < len(fixes):
            log.mark(~log.placed & ~log.read & (fate == 0), "no position")
        return log

    def _heed_accuracy(self, accuracy_m: np.ndarray) -> None:
        invalid = np.isinf(accuracy_m) | (accuracy_m < 0)
        claims_m = accuracy_m[self.placed & ~invalid & (accuracy_m > 0)]
        # A receiver that is modest about all of its fixes keeps them.
        limit_m = np.clip(3 * np.quantile(claims_m, 0.1), *POOR_ACCURACY_M) if len(claims_m) else np.inf
        for fault, rows in (("invalid", invalid), ("inaccurate", accuracy_m > limit_m)):
            self.mark(self.placed & rows, fault)
            self.placed &= ~rows
        self.speed[invalid & (self.speed == 0)] = np.nan  # a receiver with no fix knows no speed either

    def mark(self, rows: np.ndarray | slice, fate: str) -> None:
        self.fate[rows] = FATES.index(fate)

    def faults(self, rows: np.ndarray | slice) -> dict[str, int]:
        return _counts(self.fate[rows])


def tally(fates: list[np.ndarray]) -> Counter[str]:
    """The rows of several logs by fate. A mended row is a used one."""
    fate = np.concatenate([np.empty(0, np.uint8), *fates])
    lost = {fault: count for fault, count in _counts(fate).items() if fault not in MENDED}
    return +Counter({USED: len(fate) - sum(lost.values()), **lost})


def _counts(fate: np.ndarray) -> dict[str, int]:
    counts = np.bincount(fate[fate > 0]).tolist() if np.count_nonzero(fate) else []
    return {fault: count for fault, count in zip(FATES, counts, strict=False) if count}
