"""Numbers to the geometry of small SVG charts. The templates supply the markup."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

# The plot area of every chart, in tenths of a pixel so that whole numbers will do.
WIDTH, HEIGHT = 2700, 1600
MOST_TICKS = 6
SHADES = 8


@dataclass(frozen=True)
class Axis:
    label: str
    low: float
    high: float

    def share(self, values: np.ndarray) -> np.ndarray:
        return ((values - self.low) / (self.high - self.low)).clip(0, 1)

    @property
    def ticks(self) -> list[tuple[float, str]]:
        """Each tick's share of the way along, and its text."""
        step = round_step((self.high - self.low) / MOST_TICKS)
        values = np.arange(np.ceil(self.low / step), np.floor(self.high / step + 1e-9) + 1) * step
        return [(share, f"{value:zg}") for share, value in zip(self.share(values), values, strict=True)]


@dataclass(frozen=True)
class Chart:
    x: Axis
    y: Axis
    marks: list[tuple[str, str]]  # a CSS class and path data, the lowest first
    width: int = WIDTH
    height: int = HEIGHT


def line_chart(x: Axis, y: Axis, lines: Sequence[tuple[str, np.ndarray, np.ndarray]], height: int = HEIGHT) -> Chart:
    """`lines` are (CSS class, x values, y values)."""
    marks = [(css, path_data(x.share(xs) * WIDTH + 1j * (1 - y.share(ys)) * height)) for css, xs, ys in lines]
    return Chart(x, y, marks, height=height)


def cell_chart(x: Axis, y: Axis, values: np.ndarray) -> Chart:
    """`values`, shape (columns, rows), run from -1 to 1. Cells of one shade share a path."""
    shade = np.round(values.clip(-1, 1) * SHADES).astype(int)
    left, top = (
        np.linspace(*ends, n + 1).round().astype(int).tolist()
        for ends, n in zip(((0, WIDTH), (HEIGHT, 0)), shade.shape, strict=True)
    )
    marks = []
    for level in np.unique(shade[shade != 0]).tolist():
        cells = (
            f"M{left[i]} {top[j]}H{left[i + 1]}V{top[j + 1]}H{left[i]}" for i, j in np.argwhere(shade == level).tolist()
        )
        marks.append((f"{'more' if level > 0 else 'less'} s{abs(level)}", "".join(cells)))
    return Chart(x, y, marks)


def path_data(points: np.ndarray) -> str:
    """SVG path data through x + iy points, in whole units. NaN lifts the pen."""
    known = np.flatnonzero(np.isfinite(points))
    steps = points[known].astype(complex).round()
    follows = np.flatnonzero(known[1:] - known[:-1] == 1) + 1
    steps[follows] -= steps[follows - 1]
    commands = np.full(len(known), "M%d %d", object)
    commands[follows] = "l%d %d"
    return ("".join(commands) % tuple(steps.view(float).astype(int).tolist())).replace(" -", "-")


def round_step(least: float) -> float:
    """The smallest of 1, 2 or 5 times a power of ten that is at least this."""
    power = 10 ** np.floor(np.log10(least))
    return float(next(n * power for n in (1, 2, 5, 10) if n * power >= least * (1 - 1e-9)))


def spaced(count: int, most: int) -> np.ndarray:
    """Up to `most` of the numbers below `count`, evenly spread, with the first and the last."""
    return np.linspace(0, count - 1, min(count, most)).round().astype(int)
