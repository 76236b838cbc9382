"""A trip's speed trace over those of usual trips that took about as long."""

import numpy as np

from features.paper.urban import KMH_PER_MPS
from features.trips.driving import driving_signals, seconds_logged
from features.trips.ragged import Ragged
from features.trips.tripset import TripSet
from pipeline.report.charts import Axis, Chart, line_chart, spaced

USUAL_TRACES, USUAL_POINTS, TRIP_POINTS = 3, 200, 400  # more traces only blur


def speed_charts(suspects: TripSet, usual: TripSet) -> list[Chart | None]:
    """None for a trip that was not seen second by second. Gaps stay gaps."""
    styled = np.flatnonzero(usual.has_style)
    apart_s = np.abs(seconds_logged(suspects)[:, None] - seconds_logged(usual)[styled])
    nearest = styled[np.argsort(apart_s, axis=1, kind="stable")[:, :USUAL_TRACES]]
    wanted = np.unique(nearest)
    traces, usual_traces = _speeds_kmh(suspects), _speeds_kmh(usual.take(wanted))
    return [
        _chart(traces[i], [usual_traces[row] for row in np.searchsorted(wanted, nearest[i])]) if has_style else None
        for i, has_style in enumerate(suspects.has_style)
    ]


def _speeds_kmh(trips: TripSet) -> Ragged:
    s = driving_signals(trips)
    return Ragged(s.smooth_speed_mps * KMH_PER_MPS, s.offsets)


def _chart(trace: np.ndarray, usual: list[np.ndarray]) -> Chart:
    def line(css: str, speeds_kmh: np.ndarray, most_points: int) -> tuple[str, np.ndarray, np.ndarray]:
        seconds = spaced(min(len(speeds_kmh), len(trace)), most_points)
        return css, seconds / 60, speeds_kmh[seconds]

    lines = [*(line("faint", other, USUAL_POINTS) for other in usual), line("trip", trace, TRIP_POINTS)]
    fastest_kmh = max(np.nan_to_num(speeds_kmh).max(initial=1) for _, _, speeds_kmh in lines)
    return line_chart(Axis("minutes", 0, len(trace) / 60), Axis("km/h", 0, 1.08 * fastest_kmh), lines)
