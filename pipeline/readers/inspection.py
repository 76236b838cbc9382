"""How a source is read, on one screen."""

import textwrap
from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from features.trips.trip import POSITION, SPEED, Logging
from pipeline.readers import account as kinds
from pipeline.readers.account import Account
from pipeline.readers.folder import Folder
from pipeline.readers.names import ROLES
from pipeline.runtime.terminal import visible

EXAMPLES = 3
SHOWN_NAMES = 20
SCREEN_WIDTH, LABEL_WIDTH = 100, 20


@dataclass(frozen=True)
class Inspection:
    """`str()` gives the screen. Lists of columns cover every file, so a role may have several."""

    drivers: list[str]  # those that the data names
    trips: int
    unnamed_trips: int
    unreadable: dict[str, str]  # driver/trip -> why
    roles: dict[str, list[str]]
    unused: list[str]
    possible_ids: list[str]
    possible_channels: list[str]
    times: list[str]  # how they are written: "in UTC", "with no zone", ...
    time_zones: dict[str, int]  # trips by the zone of their local time
    interval_s: dict[float, int]  # trips by their logging interval
    trips_with_speed: int
    rows: dict[str, int]  # by fate
    passed_over: dict[str, str]  # file -> why
    notes: dict[str, int]  # trips by note

    def __str__(self) -> str:
        zones = _some([f"{zone} ({_trips(count)})" for zone, count in self.time_zones.items()])
        lines = {
            "Drivers": f"{len(self.drivers):,}: {_some(self.drivers)}" if self.drivers else "none named",
            "Trips": f"{self.trips:,}"
            + f", {self.unnamed_trips:,} with no driver" * bool(self.unnamed_trips)
            + f", {self.trips_with_speed:,} with recorded speed" * bool(self.trips_with_speed),
            "Unreadable trips": _counted([f"{trip} ({why})" for trip, why in self.unreadable.items()]),
            "Columns": "; ".join(f"{role} = {_some(names)}" for role, names in self.roles.items()),
            "Unused columns": _some(self.unused, SHOWN_NAMES) or "none",
            "Possible drivers": self.possible_ids and f"{_some(self.possible_ids)} (see --columns driver=NAME)",
            "Possible channels": self.possible_channels
            and f"{_some(self.possible_channels, SHOWN_NAMES)} (see --channels)",
            "Time zone": (f"written {' or '.join(self.times)}" if self.times else "no times")
            + f"; trips' local time is {zones}" * bool(zones),
            "Logging interval": _some([f"{s:g} s ({_trips(count)})" for s, count in self.interval_s.items()]),
            "Rows": f"{sum(self.rows.values()):,}: " + ", ".join(f"{n:,} {fate}" for fate, n in self.rows.items()),
            "Files passed over": _counted([f"{file} ({why})" for file, why in self.passed_over.items()]),
            "Notes": _some([f"{note} ({_trips(count)})" for note, count in self.notes.items()]),
        }
        return "\n".join(_paragraph(label, text) for label, text in lines.items() if text)


def _some(names: Sequence[str], most: int = EXAMPLES) -> str:
    return ", ".join(names[:most]) + ", ..." * (len(names) > most)


def _trips(count: int) -> str:
    return f"{count:,} trip" + "s" * (count != 1)


def _counted(names: Sequence[str]) -> str:
    return f"{len(names):,}: {_some(names)}" if names else ""


def _paragraph(label: str, text: object) -> str:
    indent = " " * LABEL_WIDTH
    return textwrap.fill(
        visible(str(text)),
        SCREEN_WIDTH,
        initial_indent=label.ljust(LABEL_WIDTH),
        subsequent_indent=indent,
        break_on_hyphens=False,
    )


@dataclass(frozen=True)
class _Glance:
    """What a worker sends back of a trip."""

    name: str
    problem: str
    zone: str | None
    interval_s: float | None
    has_speed: bool
    notes: tuple[str, ...]


def _glance(folder: Folder) -> tuple[list[_Glance], Account]:
    trips, account = folder.read()
    glances = []
    for trip in trips:
        zone = f"UTC{trip.start:%z}" if trip.start and trip.start.tzinfo else None
        logging = trip.logging.get(POSITION) or trip.logging.get(SPEED) or Logging()
        interval_s = None if trip.problem else float(f"{logging.interval_s:.2g}")
        glances.append(_Glance(trip.name, trip.problem, zone, interval_s, SPEED in trip.recorded, trip.notes))
    return glances, account


def inspect_folders(
    folders: Sequence[Folder],
    run: Callable[..., Iterable[tuple[list[_Glance], Account]]] = map,
    channels: Sequence[str] = (),
) -> Inspection:
    """`run` maps a function over the folders, as `map` or a pool of workers does."""
    account, trips = Account(), []
    for folder, (glances, own) in zip(folders, run(_glance, folders), strict=True):
        account.add(own)
        trips += [(folder, trip) for trip in glances]
    account.check_channels(channels)
    roles = {role: names for role in (*ROLES, kinds.CHANNEL) if (names := account.names(role))}
    return Inspection(
        drivers=[folder.driver for folder in folders if folder.named],
        trips=len(trips),
        unnamed_trips=sum(not folder.named for folder, _ in trips),
        unreadable={f"{folder.driver}/{trip.name}": trip.problem for folder, trip in trips if trip.problem},
        roles=roles,
        unused=account.names(kinds.NUMBER, kinds.ID, kinds.OTHER),
        possible_ids=account.names(kinds.ID) if not all(folder.named for folder in folders) else [],
        possible_channels=account.names(kinds.NUMBER),
        times=account.names(kinds.ZONE),
        time_zones=dict(Counter(trip.zone for _, trip in trips if trip.zone).most_common()),
        interval_s=dict(Counter(trip.interval_s for _, trip in trips if trip.interval_s).most_common()),
        trips_with_speed=sum(trip.has_speed for _, trip in trips),
        notes=dict(Counter(note for _, trip in trips for note in trip.notes).most_common()),
        **account.summary(),
    )
