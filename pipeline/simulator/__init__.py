"""A simulated fleet with known truth, for demos, tests and timing. See docs/simulator.md."""

from functools import partial
from pathlib import Path

from pipeline.errors import InputError
from pipeline.runtime.cache import cache_root
from pipeline.runtime.files import replacing_folder
from pipeline.runtime.workers import Workers
from pipeline.settings import Settings
from pipeline.simulator.fleet import Fleet
from pipeline.simulator.layouts import LAYOUTS, finish, write_driver

MAX_FOREIGN_SHARE = 0.5  # beyond this a folder is no longer its driver's


def simulate(
    output: str | Path,
    *,
    drivers: int,
    trips: int = 200,
    foreign_share: float = 0.1,
    household: bool = False,
    layout: str = "folders",
    seed: int = 0,
    jobs: int = -1,
    progress: bool = True,
) -> Path:
    """Write a fleet and its `truth.csv` (`driver_trip,own`) to a new or empty folder, whole or not at all.

    Layout "folders" gives `drivers/<driver>/<trip>.csv` (`x,y`), disguised as the competition's trips were;
    "table" gives the same fleet undisguised, as `trips.csv` (`driver,trip,time,lat,lon`). A `foreign_share` of
    each driver's trips are strangers' or, with `household`, one second driver's in the same car on the same
    routes. The same seed gives the same bytes for any `jobs`. Returns `output`.
    """
    output = Path(output).expanduser()
    for sensible, setting, remedy in [
        (drivers >= 1, f"drivers={drivers}", "1 or more"),
        (trips >= 1, f"trips={trips}", "1 or more"),
        (0 <= foreign_share <= MAX_FOREIGN_SHARE, f"foreign share {foreign_share}", f"0 to {MAX_FOREIGN_SHARE}"),
        (layout in LAYOUTS, f"layout {layout!r}", " or ".join(LAYOUTS)),
        (seed >= 0, f"seed={seed}", "0 or more"),
        (jobs != 0, "jobs=0", "1 or more, or -1 for every core"),
    ]:
        if not sensible:
            raise InputError(f"{output}: cannot simulate with {setting}. Give {remedy}.")
    fleet, settings = Fleet(trips, foreign_share, household, seed), Settings(jobs=jobs, progress=progress)
    with replacing_folder(output, [], cache_root(settings), "fleet", mode=0o777) as folder:
        written = Workers(settings).map(
            partial(write_driver, folder, layout, fleet), range(1, drivers + 1), "Simulating"
        )
        finish(folder, layout, list(written))
    return output
