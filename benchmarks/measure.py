"""Time a command, and watch the memory of all its processes together.

python benchmarks/measure.py python run.py --data FLEET/drivers --no-cache
"""

import subprocess
import sys
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

import psutil

RUN = [sys.executable, Path(__file__).parents[1] / "run.py"]
SAMPLE_EVERY_S = 0.25


class Cost(NamedTuple):
    seconds: float
    peak_mb: float  # resident, summed over processes, so shared libraries count more than once
    coordinator_mb: float  # the command's own process

    def __str__(self) -> str:
        return f"{self.seconds:.1f} s, peak {self.peak_mb:.0f} MB, coordinator {self.coordinator_mb:.0f} MB"


def measure(command: Sequence[object], quiet: bool = False) -> Cost:
    start, peak, own_peak = time.perf_counter(), 0, 0
    process = psutil.Popen(list(map(str, command)), stdout=subprocess.DEVNULL if quiet else None)
    while True:
        with suppress(psutil.TimeoutExpired):
            if process.wait(SAMPLE_EVERY_S):
                raise SystemExit(f"failed: {command}")
            return Cost(time.perf_counter() - start, peak / 1e6, own_peak / 1e6)
        with suppress(psutil.NoSuchProcess):
            sizes = [p.memory_info().rss for p in [process, *process.children(recursive=True)]]
            peak, own_peak = max(peak, sum(sizes)), max(own_peak, sizes[0])


if __name__ == "__main__":
    print(measure(sys.argv[1:]))
