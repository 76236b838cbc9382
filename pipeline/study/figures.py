"""The study's figures. An archetype has the same colour in all of them."""

import warnings
from collections.abc import Iterator, Sequence
from itertools import combinations
from pathlib import Path

import numpy as np
from matplotlib import colormaps, style
from matplotlib.axes import Axes
from matplotlib.colors import Normalize, PowerNorm, to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import MaxNLocator, PercentFormatter
from scipy.stats import gaussian_kde

from features.paper.heatmap import ACCELERATION_EDGES_MPS2, SPEED_EDGES_KMH
from features.paper.urban import CAP_KMH, CAP_MPS2, CAP_RAD
from pipeline.study import METHODS
from pipeline.study.choice import ACCELERATION, ANGLE, SPEED, Group
from pipeline.study.findings import MAIN, Findings
from pipeline.study.tables import accuracy_by
from pipeline.study.trial import Outcome

STYLE = {
    "text.parse_math": False,  # a driver's name may hold dollar signs
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": "medium",
    "legend.frameon": False,
    "savefig.dpi": 110,
}
# The first seven stay apart for colour-blind readers.
COLOURS = ["#0072b2", "#c1272d", "#e69f00", "#009e73", "#cc79a7", "#56b4e9", "#000000"]
COLOURS += [to_hex(colormaps["tab20b"](i)) for i in range(20)]
MOST_PANELS = 6  # drivers who get a panel each; the tables have all
LONGEST_NAME = 24
CHANNEL_LABELS = ("speed (km/h)", "acceleration (m/s²)", "change in angle")
CHANNEL_LIMITS = ((0, CAP_KMH), (-CAP_MPS2, CAP_MPS2), (0, np.sin(CAP_RAD)))
LABELS = tuple(f"{kind} {label}" for kind in ("mean", "deviation of") for label in CHANNEL_LABELS)  # of STATISTICS
MEANS, DEVIATIONS = range(len(CHANNEL_LABELS)), (SPEED, ACCELERATION, ANGLE)


def write_figures(found: Findings, folder: Path) -> None:
    with style.context(["default", STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # the tables have the name in full
        for name, figure in _figures(found):
            figure.savefig(folder / f"{name}.png")


def _figures(found: Findings) -> Iterator[tuple[str, Figure]]:
    yield "traces", _traces(found)
    yield "driver_statistics", _driver_statistics(found)
    for kind, (group, outcome) in found.triples.items():
        yield f"densities_{kind}", _densities(kind, group, outcome)
    yield "learning_curves", _learning_curves(found.main.curves)
    yield "misclassified", _misclassified(found)
    yield "allocation", _allocation(found)
    maps = [(f"driver {_short(driver.name)}", driver.heatmap) for driver in found.archetypes[:MOST_PANELS]]
    yield "heatmaps", _maps("v-a heatmaps of the archetypes", maps, "share of the time", signed=False)
    if len(found.components.vectors):
        maps = [(f"vector {i}", vector) for i, vector in enumerate(found.components.vectors, 1)]
        yield "singular_vectors", _maps("Right-singular vectors of the heatmaps", maps, "weight", signed=True)
    if len(found.components.vectors) > 1:
        yield "principal_components", _components(found)
    yield "accuracy_by_seconds", _accuracy("seconds", "seconds of urban driving in a window", found.by_seconds)
    if found.by_drivers:
        yield "accuracy_by_drivers", _accuracy("drivers", "number of drivers told apart", found.by_drivers)


def _traces(found: Findings) -> Figure:
    shown = found.archetypes[:MOST_PANELS]
    figure, axes = _grid("One urban window of each archetype", len(CHANNEL_LABELS), len(shown), height=2)
    for i, driver in enumerate(shown):
        for ax, values, label, limits in zip(
            axes[:, i], found.main.examples[i].T, CHANNEL_LABELS, CHANNEL_LIMITS, strict=True
        ):
            ax.plot(values, color=_colour(i), linewidth=1, clip_on=False)
            ax.set(ylabel=label, ylim=limits)
        axes[0, i].set_title(f"driver {_short(driver.name)}")
        axes[-1, i].set_xlabel("seconds")
    return figure


def _driver_statistics(found: Findings) -> Figure:
    figure, axes = _grid("Each driver's average over their windows", 3, 3, found.archetypes)
    pairs = [*combinations(MEANS, 2), *zip(MEANS, DEVIATIONS, strict=True), *combinations(DEVIATIONS, 2)]
    for ax, pair in zip(axes.flat, pairs, strict=True):
        x, y = found.statistics[found.nearest >= 0][:, pair].T
        ax.scatter(x, y, s=12, color="0.6", linewidths=0)
        if len(x) > 2 and x.std() > 0:
            ends = np.array([x.min(), x.max()])
            ax.plot(ends, y.mean() + np.cov(x, y)[0, 1] / x.var(ddof=1) * (ends - x.mean()), color="0.3", linewidth=1)
        _mark_archetypes(ax, found, found.statistics[:, pair])
        ax.set(xlabel=LABELS[pair[0]], ylabel=LABELS[pair[1]])
    return figure


def _densities(kind: str, group: Group, outcome: Outcome) -> Figure:
    who = "the archetypes" if kind == MAIN else f"drivers {kind.replace('_', ' ')}"
    figure, axes = _grid(f"Statistics of single windows: {who}", 2, 3, group)
    for ax, values, label in zip(axes.flat, outcome.statistics.T, LABELS, strict=True):
        grid = np.linspace(values.min(), values.max(), 200)
        for i in range(len(group)):
            own = values[outcome.driver == i]
            if np.allclose(own, own[0]):
                ax.axvline(own[0], color=_colour(i))
            else:
                ax.plot(grid, gaussian_kde(own)(grid), color=_colour(i))
        ax.set(xlabel=label, ylabel="density", ylim=(0, None))
    return figure


def _learning_curves(curves: np.ndarray) -> Figure:
    figure, axes = _grid("Training the paper's network on the archetypes", 1, 2, width=5, height=3.6)
    for ax, pair, label in zip(axes.flat, np.hsplit(curves, 2), ("cross-entropy", "share right"), strict=True):
        for values, name, colour in zip(pair.T, ("training, with dropout", "validation"), ("0.6", "k"), strict=True):
            ax.plot(1 + np.arange(len(values)), values, color=colour, label=name, linewidth=1)
        ax.set(xlabel="epoch", ylabel=label)
    axes[0, 0].legend()
    return figure


def _misclassified(found: Findings) -> Figure:
    outcome, shown = found.main, found.archetypes[:MOST_PANELS]
    title = "Test trips, coloured by the driver that the network chose; crosses are wrong"
    figure, axes = _grid(title, len(shown), 3, found.archetypes)
    values, truth, chosen = outcome.statistics[outcome.test], outcome.driver[outcome.test], outcome.predicted["paper"]
    for i, driver in enumerate(shown):
        for ax, x, y in zip(axes[i], MEANS, DEVIATIONS, strict=True):
            for marker, rows in (("o", (truth == i) & (chosen == i)), ("X", (truth == i) & (chosen != i))):
                colours = [_colour(j) for j in chosen[rows]]
                ax.scatter(values[rows, x], values[rows, y], s=36, c=colours, marker=marker, linewidths=0)
            ax.update_datalim(values[:, [x, y]])
            ax.set(xlabel=LABELS[x], ylabel=LABELS[y], title=f"trips of driver {_short(driver.name)}")
    return figure


def _allocation(found: Findings) -> Figure:
    figure, axes = _grid("Each driver's trips, allocated to the archetypes", 1, 3, found.archetypes, height=3.8)
    shares, statistics = found.shares[found.nearest >= 0], found.statistics[found.nearest >= 0]
    for ax, column in zip(axes.flat, DEVIATIONS, strict=True):
        tops = shares[np.argsort(statistics[:, column], kind="stable")].cumsum(axis=1)
        for i in reversed(range(len(found.archetypes))):
            ax.stairs(tops[:, i], np.arange(len(tops) + 1) + 0.5, fill=True, color=_colour(i))
        ax.set(xlabel=f"rank in {LABELS[column]}", ylabel="share of trips", xlim=(0.5, len(tops) + 0.5), ylim=(0, 1))
        ax.xaxis.set_major_locator(MaxNLocator(5, integer=True))
    return figure


def _maps(title: str, maps: Sequence[tuple[str, np.ndarray]], unit: str, *, signed: bool) -> Figure:
    figure, axes = _grid(title, 1, len(maps), height=3.6)
    top = np.nan_to_num(np.abs([values for _, values in maps])).max() or 1
    # On a linear scale, the few cells of steady creeping would leave the rest of a heatmap dark.
    colours, scale = ("PuOr_r", Normalize(-top, top)) if signed else ("viridis", PowerNorm(0.5, 0, top))
    for ax, (name, values) in zip(axes.flat, maps, strict=True):
        mesh = ax.pcolormesh(SPEED_EDGES_KMH, ACCELERATION_EDGES_MPS2, values.T, cmap=colours, norm=scale)
        ax.set(title=name, xlabel=CHANNEL_LABELS[0], ylabel=CHANNEL_LABELS[1])
    figure.colorbar(mesh, ax=axes, label=unit)
    return figure


def _components(found: Findings) -> Figure:
    scores = found.components.scores
    pairs = list(combinations(range(scores.shape[1]), 2))
    title = "Heatmap components, coloured by nearest archetype"
    figure, axes = _grid(title, 1, len(pairs), found.archetypes, height=4)
    for ax, pair in zip(axes.flat, pairs, strict=True):
        ax.scatter(*scores[:, pair].T, s=16, c=[_colour(i) if i >= 0 else "0.7" for i in found.nearest], linewidths=0)
        _mark_archetypes(ax, found, scores[:, pair])
        ax.set(xlabel=f"component {pair[0] + 1}", ylabel=f"component {pair[1] + 1}")
    return figure


def _accuracy(what: str, label: str, outcomes: dict[int, list[Outcome]]) -> Figure:
    table = accuracy_by(what, outcomes)
    figure, ((ax,),) = _grid("Test trips given to the right driver, with standard errors", 1, 1, width=7, height=4.8)
    for (method, words), colour, marker in zip(METHODS.items(), ("k", "#7b3294", "#008837"), "osD", strict=True):
        error = np.sqrt(table[method] * (1 - table[method]) / table["test_trips"])
        ax.errorbar(table[what], table[method], error, color=colour, marker=marker, capsize=3, label=words)
    ax.plot(table[what], table["chance"], ":", color="0.5", label="chance")
    ax.set(xlabel=label, xticks=table[what], ylabel="right", ylim=(0, 1.02))
    ax.yaxis.set_major_formatter(PercentFormatter(1))
    figure.legend(loc="outside lower center", ncols=2)
    return figure


def _grid(
    title: str, rows: int, columns: int, key: Group = (), *, width: float = 3.8, height: float = 3.1
) -> tuple[Figure, np.ndarray]:
    """Panels of this size in inches, under a title and over a key to these drivers' colours."""
    across = max(columns, 2) if key else columns
    size = max(width * across, 6), height * rows + 0.25 * np.ceil(len(key) / (across + 1))
    figure = Figure(size, layout="constrained")
    figure.suptitle(title)
    if key:
        dots = [Line2D([], [], color=_colour(i), marker="o", linestyle="") for i in range(len(key))]
        names = [f"driver {_short(driver.name)}" for driver in key]
        figure.legend(dots, names, loc="outside lower center", ncols=across + 1)
    axes = figure.subplots(rows, columns, squeeze=False)
    for ax in axes.flat:
        ax.locator_params(axis="x", nbins=5)  # more ticks of three decimals would overlap
    return figure, axes


def _mark_archetypes(ax: Axes, found: Findings, points: np.ndarray) -> None:
    rows = [found.fleet.index(driver) for driver in found.archetypes]
    x, y = points[rows].T
    ax.scatter(x, y, s=70, c=[_colour(i) for i in range(len(rows))], edgecolors="k", zorder=3)


def _colour(archetype: int) -> str:
    return COLOURS[archetype % len(COLOURS)]


def _short(name: str) -> str:
    """Long names, such as device ids, tend to differ at one end or the other."""
    name, half = "".join(c if c.isprintable() else "?" for c in name), LONGEST_NAME // 2
    return name if len(name) <= LONGEST_NAME else f"{name[: half - 1]}…{name[-half:]}"
