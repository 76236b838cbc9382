"""The truth about a simulated fleet, in files whose names the readers pass over."""

import json
from dataclasses import asdict, dataclass
from pathlib import Path

from pipeline.simulator.book import SECOND_DRIVERS, Car
from pipeline.simulator.cars import Drive
from pipeline.simulator.logger import LogFormat


@dataclass(frozen=True)
class DriverTruth:
    """One record of truth.json. docs/simulator.md describes the fields."""

    driver: int
    kind: str
    second_driver: bool
    foreign_share: float
    since: str | None
    town: str
    zone: str | None
    loggers: list[LogFormat]
    people: list[str]


def driver_truth(car: Car, drives: list[Drive]) -> DriverTruth:
    foreign = sum(not trip.own for trip in drives)
    changed = [trip.start for trip in drives if trip.changed]
    kind = car.kind if foreign or changed else "clean"  # a small share of a small folder may come to no trip
    return DriverTruth(
        driver=car.number,
        kind=kind,
        second_driver=kind in SECOND_DRIVERS,
        foreign_share=foreign / len(drives),
        since=str(min(changed).astype("datetime64[D]")) if changed else None,
        town=car.town.name,
        zone=car.town.zone,
        loggers=list(dict.fromkeys(car.formats)),
        people=[trip.person for trip in drives],
    )


def write_own(path: Path, drivers: list[DriverTruth]) -> None:
    with path.open("w", newline="\n") as file:
        file.write("driver_trip,own\n")
        for truth in drivers:
            file.writelines(f"{truth.driver}_{trip},{who == 'owner':d}\n" for trip, who in enumerate(truth.people, 1))


def write_people(path: Path, drivers: list[DriverTruth]) -> None:
    records = ",\n".join(json.dumps(asdict(truth)) for truth in drivers)
    path.write_text(f"[\n{records}\n]\n", newline="\n")
