"""Which roles a column's name could stand for. Its values decide among them, in `columns`."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

from pipeline.readers.options import ReadOptions

MAX_NAME_CHARACTERS = 200


@dataclass(frozen=True)
class Vocabulary:
    nouns: str  # best first; one that ends in ! is too common a word to count inside a longer name
    neutral: str = ""  # words that add nothing
    never: str = ""  # words that make it something else


ID_ENDINGS = "id unique uuid guid key code ref name no nr num number serial tag label"
OTHER_ID = "co second previous prev next last is has per"
OF_THE_FIX = "gps gnss fix position pos location loc"
OF_A_SERVER = "server received receive arrival upload uploaded insert inserted created updated ingest ingested sent db"
OF_A_TRIP = "start end begin stop origin destination dest home pickup dropoff min max avg average mean total"
TIME_UNITS = "ms millis milliseconds us ns s sec secs seconds iso unix"
DEGREES = f"{OF_THE_FIX} deg degrees decimal dd wgs84 n s e w e5 e6 e7 microdegrees semicircles"
NOT_DEGREES = f"{OF_A_TRIP} acc accel acceleration g error err accuracy dir direction ref hemisphere"
GRID = f"{OF_THE_FIX} coord coordinate utm m metres meters km ft feet"
ROLES = {
    "driver": Vocabulary(
        "driver user uid person policyholder ibutton rfid", f"{ID_ENDINGS} gps assigned current", OTHER_ID
    ),
    "vehicle": Vocabulary(
        "vehicle veh car taxi truck van bus obj object vin plate registration rego reg policy",
        f"{ID_ENDINGS} gps licence license reg registration plate",
        OTHER_ID,
    ),
    "device": Vocabulary("device tracker unit asset imei customer client tid", f"{ID_ENDINGS} gps", OTHER_ID),
    "trip": Vocabulary("trip tid traj trajectory journey tripleg track ride", f"{ID_ENDINGS} gps", OTHER_ID),
    "time": Vocabulary(
        "timestamp time at t! ts tst! dt epoch utc! elapsed seconds! date",
        f"{TIME_UNITS} date time stamp utc gmt tracked recorded",
        f"{OF_A_TRIP} zone offset duration idle idling driving moving run engine remaining to delta diff birth",
    ),
    "date": Vocabulary("date day!", "", "time birth"),
    "lat": Vocabulary("latitude lattitude lat", DEGREES, NOT_DEGREES),
    "lon": Vocabulary("longitude longtitude lon lng long", DEGREES, NOT_DEGREES),
    "x": Vocabulary("x! easting", GRID, OF_A_TRIP),
    "y": Vocabulary("y! northing", GRID, OF_A_TRIP),
    "point": Vocabulary(
        "geometry geom geog wkt wkb ewkt ewkb point! shape! coordinates coords position! location! lat! latitude! gps!",
        "the gps lat latitude lon lng long longitude",
        OF_A_TRIP,
    ),
    "north": Vocabulary("ns n! hemisphere hem latitude lat", "s dir direction ref indicator"),
    "east": Vocabulary("ew e! hemisphere hem longitude lon lng long", "w dir direction ref indicator"),
    "speed": Vocabulary(
        "speed velocity spd vel! sog! kmh! kph! mph! knots!",
        f"{OF_THE_FIX} vehicle car obd can ground over km h hr kmh kph mph m s ms mps kn kt kts knots",
        f"{OF_A_TRIP} maximum top limit posted accuracy acc error engine motor rpm wind fan vertical steering angular "
        "rotation turbine shaft cruise set target x y z north east down unit units diff delta",
    ),
    "accuracy": Vocabulary(
        "accuracy hacc eph hdop dilution",
        f"{OF_THE_FIX} horizontal h of precision m metres meters",
        "vertical v speed bearing heading course altitude time",
    ),
    "valid": Vocabulary(
        "valid! validity! fix! provider! status! source! type! mode! satellites! sats!",
        f"{OF_THE_FIX} is type quality status mode positioning used",
    ),
}
ID_ROLES = ("driver", "vehicle", "device", "trip")
NEED_AN_ENDING = ("track", "ride", "bus")  # alone, these may be a heading or a CAN bus
KNOWN_WORDS = {
    word
    for text in (OF_A_SERVER, "local event", *(f"{v.nouns} {v.neutral} {v.never}" for v in ROLES.values()))
    for word in re.findall(r"\w\w+", text)
}


@dataclass(frozen=True, order=True)
class Match:
    rank: tuple[int, ...]  # lower is better
    noun: str
    qualifiers: frozenset[str]  # the name's other words, which a column shares with its partner


def _unglued(word: str) -> list[str] | None:
    """`gpstime` -> gps, time."""
    if word in KNOWN_WORDS:
        return [word]
    for cut in range(min(len(word) - 2, 12), 1, -1) if len(word) < 30 else ():
        if word[:cut] in KNOWN_WORDS and (rest := _unglued(word[cut:])):
            return [word[:cut], *rest]
    return None


@lru_cache(maxsize=4096)
def words(name: str) -> tuple[str, ...]:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])|(?<=[A-Z]{2})(?=[A-Z][a-z])", " ", name[:MAX_NAME_CHARACTERS])
    return tuple(part for word in re.findall(r"[^\W_]+", spaced.lower()) for part in _unglued(word) or [word])


def has_word(name: str, wanted: str) -> bool:
    return not set(wanted.split()).isdisjoint(words(name))


@lru_cache(maxsize=4096)
def matches(name: str) -> dict[str, Match]:
    """By role. What stands in brackets is a unit or a remark."""
    core = words(re.sub(r"(?<=\w)\s*[(\[].*?[)\]]", "", name[:MAX_NAME_CHARACTERS]))
    found: dict[str, Match] = {}
    for role, vocabulary in ROLES.items():
        for place, entry in enumerate(vocabulary.nouns.split()):
            if (noun := entry.rstrip("!")) not in core:
                continue
            others = frozenset(core) - {noun}
            extra = others - set(vocabulary.neutral.split())
            barred = not extra.isdisjoint(vocabulary.never.split()) and "since" not in core
            if barred or (extra and entry != noun) or (role in ID_ROLES and not _is_id(name, core, noun, extra)):
                continue
            rank = (_time_rank(name, noun, extra) if role == "time" else bool(extra), place, "id" not in core)
            found.setdefault(role, Match(rank, noun, others if role in ("time", "date") else extra))
    return found


def _is_id(name: str, core: tuple[str, ...], noun: str, extra: frozenset[str]) -> bool:
    """`fleet_driver_id` and `trip.driver` are ids; `driver_score` and `km_per_trip` are not."""
    has_ending = has_word(name, ID_ENDINGS)
    if not extra:
        return has_ending or noun not in NEED_AN_ENDING
    return extra.isdisjoint(core[core.index(noun) :]) and (has_ending or "." in name or noun in ("plate", "imei"))


def _time_rank(name: str, noun: str, extra: frozenset[str]) -> int:
    """The receiver's clock, the device's, any clock, a clock of something else, a date, and last a server's."""
    if has_word(name, OF_A_SERVER):
        return 5
    if noun == "date":
        return 4
    if has_word(name, OF_THE_FIX):
        return 0
    return 1 if has_word(name, "device tracker event") else 3 if extra else 2


def candidates(names: Sequence[str], options: ReadOptions) -> dict[str, list[int]]:
    """Each role's possible columns, best first. The user's choice is the only one, and has no other role."""
    chosen = {role: find(names, wanted) for role, wanted in options.columns}
    taken = {i for found in chosen.values() for i in found}
    ranked: dict[str, list[tuple[tuple[int, ...], int]]] = {role: [] for role in ROLES}
    for i, name in enumerate(names):
        for role, match in matches(name).items() if i not in taken else ():
            ranked[role].append((match.rank, i))
    return {role: [i for _, i in sorted(found)] for role, found in ranked.items()} | chosen


def find(names: Sequence[str], wanted: str) -> list[int]:
    """The column that the user means, if there is one."""
    exact = [i for i, name in enumerate(names) if name.strip() == wanted]
    alike = [i for i, name in enumerate(names) if name.strip().casefold() == wanted.strip().casefold()]
    return (exact or alike)[:1] if wanted else []


def pairs(names: Sequence[str], found: dict[str, list[int]], first: str, second: str) -> list[tuple[int, int]]:
    """Columns that belong together, as `raw_lat` and `raw_lon` do. One that the user chose goes with any."""

    def belong(i: int, j: int) -> bool:
        one, other = matches(names[i]).get(first), matches(names[j]).get(second)
        return i != j and (one is None or other is None or one.qualifiers == other.qualifiers)

    return [(i, j) for i in found[first] for j in found[second] if belong(i, j)]
