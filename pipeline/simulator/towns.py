"""Where on Earth the invented towns lie."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Town:
    name: str
    lat: float
    lon: float
    zone: str | None  # without one, the table has the local clock
    layout: int  # each number gives other roads
    homes_m: float | None = 2500.0  # deviation of homes from the centre, so that neighbours share roads
    one_off_range_m: float = 5000.0  # deviation of a one-off journey's start from the driver's usual places


# The plain fleet's town: in mid-Atlantic, with homes spread evenly all over it.
OPEN_TOWN = Town("Atlantic", 45.0, -30.0, None, 0, homes_m=None, one_off_range_m=18_000.0)
# Open country, each well inside one time zone. The second is far from the first, so two towns have two zones.
_PLACES = [
    ("Kansas", 38.6, -99.6, "America/Chicago"),
    ("La Mancha", 39.1, -2.7, "Europe/Madrid"),
    ("Nevada", 39.3, -116.6, "America/Los_Angeles"),
    ("Riverina", -34.2, 145.2, "Australia/Sydney"),
    ("Karoo", -31.6, 22.6, "Africa/Johannesburg"),
    ("Thar", 27.1, 72.4, "Asia/Kolkata"),
    ("Pampa", -37.0, -65.6, "America/Argentina/Salta"),
    ("Kainuu", 64.6, 28.2, "Europe/Helsinki"),
    ("Sandhills", 42.1, -99.6, "America/Chicago"),
    ("Champagne", 48.7, 4.3, "Europe/Paris"),
    ("Saskatchewan", 51.2, -106.9, "America/Regina"),
    ("Otago", -45.1, 169.8, "Pacific/Auckland"),
]
TOWNS = [Town(*place, layout) for layout, place in enumerate(_PLACES, 1)]
