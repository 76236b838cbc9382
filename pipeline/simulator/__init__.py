"""A simulated fleet with known truth, for demos, tests and timing. See docs/simulator.md."""

from functools import partial
from pathlib import Path

from pipeline.errors import InputError
from pipeline.runtime.cache import cache_root
from pipeline.runtime.files import replacing_folder
from pipeline.runtime.workers import Workers
from pipeline.settings import Settings
from pipeline.simulator.book import MAX_FOREIGN_SHARE, Book, deal_cars
from pipeline.simulator.layouts import LAYOUTS, finish, write_car
from pipeline.simulator.towns import TOWNS

# The defaults of a fleet that is not plain: enough of each case that a dozen cars hold them all.
SHARED_CARS, HANDOVERS, CLEAN_CARS = 0.2, 0.1, 0.4
LIFE_CHANGES = DOORSTEP_SHARE = MIXED_LOGGERS = 0.5
DRIVERS_A_TOWN = 4
ROUNDING = 1e-9  # shares such as 0.7 and 0.3 need not add up to exactly 1


def simulate(
    output: str | Path,
    *,
    drivers: int,
    trips: int = 200,
    foreign_share: float = 0.1,
    household: bool = False,
    layout: str = "folders",
    plain: bool = False,
    towns: int | None = None,
    shared_cars: float | None = None,
    handovers: float | None = None,
    clean_cars: float | None = None,
    life_changes: float | None = None,
    doorstep_share: float | None = None,
    mixed_loggers: float | None = None,
    speed: bool | None = None,
    seed: int = 0,
    jobs: int = -1,
    progress: bool = True,
) -> Path:
    """Write a fleet and its `truth.csv` (`driver_trip,own`) to a new or empty folder, whole or not at all.

    Layout "folders" gives `drivers/<driver>/<trip>.csv` (`x,y`), disguised as the competition's trips were. That
    fleet is `plain`: one town, one kind of logger, and a new stranger for each foreign trip. Layout "table" gives
    `trips.csv` (`driver,trip,time,lat,lon,speed_kmh`) and, unless `plain`, poses the hard cases of a real book.

    `foreign_share` is the share of the fleet's trips that someone else drove. `shared_cars`, `handovers` and
    `clean_cars` are shares of the cars; one-off strangers borrow the rest, `doorstep_share` of them from the owner's
    home. With `household`, there are no strangers, and a second driver keeps to the owner's routes. `life_changes` is
    the share of clean cars with a move, a new job or a holiday, and `mixed_loggers` that of cars which log less often
    or less finely. `truth.json` says who drove each trip, and what each folder's case is.

    The same seed gives the same bytes for any `jobs`. Returns `output`.
    """
    output = Path(output).expanduser()

    def require(sensible: bool, setting: str, remedy: str) -> None:
        if not sensible:
            raise InputError(f"{output}: cannot simulate with {setting}. Give {remedy}.")

    require(drivers >= 1, f"drivers={drivers}", "1 or more")
    require(trips >= 1, f"trips={trips}", "1 or more")
    require(0 <= foreign_share <= MAX_FOREIGN_SHARE, f"foreign share {foreign_share}", f"0 to {MAX_FOREIGN_SHARE}")
    require(layout in LAYOUTS, f"layout {layout!r}", " or ".join(LAYOUTS))
    require(seed >= 0, f"seed={seed}", "0 or more")
    require(jobs != 0, "jobs=0", "1 or more, or -1 for every core")
    most_towns = min(drivers, len(TOWNS))
    require(towns is None or 1 <= towns <= most_towns, f"towns={towns}", f"1 to {most_towns}")
    require(layout == "table" or not (speed or mixed_loggers), "a speed or mixed loggers in x,y files", "layout table")
    for name, share in [
        ("shared cars", shared_cars),
        ("handovers", handovers),
        ("clean cars", clean_cars),
        ("life changes", life_changes),
        ("doorstep share", doorstep_share),
        ("mixed loggers", mixed_loggers),
    ]:
        require(share is None or 0 <= share <= 1, f"{name} {share}", "a share from 0 to 1")

    plain = plain or layout == "folders"
    shared_cars, handovers, clean_cars = _car_shares(
        shared_cars, handovers, clean_cars, foreign_share, household, plain
    )
    taken = shared_cars + handovers + clean_cars
    require(
        taken <= 1 + ROUNDING, f"{taken:.0%} of the cars shared, handed over or clean", "shares of 1 in all, or less"
    )
    require(
        foreign_share <= MAX_FOREIGN_SHARE * (1 - clean_cars) + ROUNDING,
        f"foreign share {foreign_share} and {clean_cars:.0%} of the cars clean, as no folder is over half foreign",
        "a lower foreign share, or fewer clean cars",
    )
    usual_towns = 0 if plain else min(most_towns, max(2, drivers // DRIVERS_A_TOWN))
    book = Book(
        drivers=drivers,
        trips=trips,
        seed=seed,
        foreign_share=foreign_share,
        plain=plain,
        household=household,
        towns=towns or usual_towns,
        shared_cars=shared_cars,
        handovers=handovers,
        clean_cars=clean_cars,
        life_changes=_or_default(life_changes, LIFE_CHANGES, plain),
        doorstep_share=_or_default(doorstep_share, DOORSTEP_SHARE, plain),
        mixed_loggers=_or_default(mixed_loggers, MIXED_LOGGERS, plain),
        speed=not plain if speed is None else speed,
    )
    settings = Settings(jobs=jobs, progress=progress)
    with replacing_folder(output, [], cache_root(settings), "fleet", mode=0o777) as folder:
        truths = Workers(settings).map(partial(write_car, folder, layout, book), deal_cars(book), "Simulating")
        finish(folder, layout, book, list(truths))
    return output


def _or_default(share: float | None, default: float, off: bool) -> float:
    if share is not None:
        return share
    return 0.0 if off else default


def _car_shares(
    shared: float | None,
    handovers: float | None,
    clean: float | None,
    foreign_share: float,
    household: bool,
    plain: bool,
) -> tuple[float, float, float]:
    """The shares of shared, handed-over and clean cars. A default gives way to what was asked for."""
    left = max(0.0, 1 - (shared or 0) - (handovers or 0) - (clean or 0))
    if household and shared is None:
        return left, handovers or 0, clean or 0
    if household:
        return shared or 0, handovers or 0, (clean or 0) + left
    most_clean = 1 - foreign_share / MAX_FOREIGN_SHARE
    shares = []
    for asked, default in [(shared, SHARED_CARS), (handovers, HANDOVERS), (clean, min(CLEAN_CARS, most_clean))]:
        shares.append(_or_default(asked, min(default, left), plain))
        left -= shares[-1] if asked is None else 0
    return shares[0], shares[1], shares[2]
