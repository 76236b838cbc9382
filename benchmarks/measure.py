"""Time a command, and watch the memory of all its processes together.

python benchmarks/measure.py python run.py --data FLEET/drivers --no-cache
"""

import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import psutil

SAMPLE_EVERY_S = 0.25


class Cost(NamedTuple):
    seconds: float
    peak_mb: float  # resident, summed over processes, so shared libraries count more than once


def measure(command: Sequence[object], quiet: bool = False) -> Cost:
    start, peak = time.perf_counter(), 0
    process = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL if quiet else None)
    while True:
        with suppress(psutil.TimeoutExpired):
            if process.wait(SAMPLE_EVERY_S):
                raise SystemExit(f"failed: {command}")
            return Cost(time.perf_counter() - start, peak / 1e6)
        with suppress(psutil.NoSuchProcess):
            peak = max(peak, sum(p.memory_info().rss for p in [process, *process.children(recursive=True)]))


if __name__ == "__main__":
    cost = measure(sys.argv[1:])
    print(f"{cost.seconds:.1f} s, peak {cost.peak_mb:.0f} MB")
