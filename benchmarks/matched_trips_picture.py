"""Draw docs/images/matched-trips.png: two simulated trips as recorded, and as the route matcher aligns them.

Run it from the project's folder: python -m benchmarks.matched_trips_picture
"""

import tempfile
from pathlib import Path
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import pipeline
from features.families.table import feature_columns
from features.trips.path import STEP_M
from features.trips.ragged import Ragged
from features.trips.trip import POSITION
from features.trips.tripset import TripSet
from models.scorers.routes.rays import rays
from models.scorers.routes.stretches import aligned, shared_stretches
from pipeline.fleet.reading import read_folders
from pipeline.report.maps import overlay_by_shape
from pipeline.runtime.session import open_session

PICTURE = Path(__file__).parents[1] / "docs/images/matched-trips.png"
LEAST_DIRECTNESS = 0.62  # a trip that doubles back hides its own line
PARTED_SHARE = 0.15  # of the trip's extent: a fork this wide shows in the picture


def simulated_trips() -> TripSet:
    with (
        tempfile.TemporaryDirectory() as folder,
        open_session(pipeline.Settings(cache=False, jobs=1, progress=False)) as session,
    ):
        fleet = pipeline.simulate(Path(folder) / "fleet", drivers=1, trips=400, jobs=1, progress=False)
        return read_folders(session, fleet / "drivers")[0].load()


def parts_from(paths: Ragged, stretch: Any) -> bool:
    """Whether each of the two trips, once aligned, also goes where the other does not."""
    trip_m, match_m = aligned(paths[stretch["query"]]["at_m"], stretch), paths[stretch["target"]]["at_m"]
    gaps_m = np.abs(trip_m[::10, None] - match_m[::10])
    return min(gaps_m.min(axis=0).max(), gaps_m.min(axis=1).max()) > PARTED_SHARE * np.abs(trip_m - trip_m[0]).max()


def main() -> None:
    trips = simulated_trips()
    trips = trips.take(trips.features[POSITION][:, list(feature_columns()).index("directness")] > LEAST_DIRECTNESS)
    paths, all_rays = trips.paths, rays(trips.paths)
    found = shared_stretches(paths, all_rays, paths, all_rays)
    points = found["last"] - found["first"]
    shares = points / paths.lengths[[found["query"], found["target"]]]
    best = np.argmax(points * shares.min(axis=0) * [parts_from(paths, stretch) for stretch in found])
    trip, match = (trips.take(found[side][[best]]) for side in ("query", "target"))
    overlay = overlay_by_shape(trip, match, points[best] * STEP_M)
    if overlay is None:
        raise SystemExit("the two trips match among the folder's but not alone; choose another pair")

    figure = Figure((9, 4.2), layout="constrained")
    recorded, fitted = figure.subplots(1, 2)
    shared_km, label = (
        overlay.trip[overlay.shared] / 1000,
        f"shared stretch, {overlay.shared.sum() * STEP_M / 1000:.1f} km",
    )
    fitted.plot(shared_km.real, shared_km.imag, color="#ffd66b", linewidth=9, solid_capstyle="round", label=label)
    for axes, title, other_m in ((recorded, "As recorded", match.paths[0]["at_m"]), (fitted, "Aligned", overlay.match)):
        for path_km, colour, width in ((overlay.trip / 1000, "#d1490f", 2.2), (other_m / 1000, "#1f66b3", 1.2)):
            axes.plot(path_km.real, path_km.imag, "o-", markevery=[0], color=colour, linewidth=width)
        axes.set(title=title, xlabel="km", ylabel="km", aspect="equal", adjustable="datalim")
        axes.spines[["top", "right"]].set_visible(False)
    fitted.legend(frameon=False)
    figure.suptitle("Two simulated trips of one driver; a dot marks each start", fontsize=10)
    figure.savefig(PICTURE, dpi=120)


if __name__ == "__main__":
    main()
