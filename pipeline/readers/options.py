"""What a user can say about their files."""

from dataclasses import dataclass

from pipeline.errors import InputError

ROLES: tuple[str, ...] = ("driver", "vehicle", "device", "trip", "time", "date", "lat", "lon", "x", "y", "point")
ROLES += ("speed", "accuracy", "valid")


@dataclass(frozen=True)
class ReadOptions:
    # (role, the user's column name). An empty name says that no column has that role.
    columns: tuple[tuple[str, str], ...] = ()
    # A strptime format, for dates that could be day-first or month-first.
    time_format: str | None = None
    # Without a trip column, a longer stop ends a trip. Lights and level crossings take less than five minutes.
    pause_s: float = 300.0
    # Columns of numbers to keep beside the positions, by the user's names.
    channels: tuple[str, ...] = ()

    @property
    def maps_xy(self) -> bool:
        """Unless it does, `columns` is not about files of bare x,y, such as a background beside the user's tables."""
        return any(name.lower() in ("x", "y") for _, name in self.columns)

    def __post_init__(self) -> None:
        for role, _ in self.columns:
            if role not in ROLES:
                raise InputError(f"--columns: {role!r} is not a role; use {', '.join(ROLES)}")
        if not self.pause_s > 0:
            raise InputError(f"--pause is {self.pause_s}; give a positive number of seconds")
