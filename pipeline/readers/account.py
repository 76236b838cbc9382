"""How a source was read: what became of each row, column and file."""

import json
from collections import Counter
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from pipeline.errors import InputError

# What a column is when it has no role. A channel was asked for; a number could be; an id might name the driver.
CHANNEL, NUMBER, ID, OTHER = "channel", "number", "id", "other"
ZONE = "zone"  # in place of a column's name, how its times are written
NAMED_FILES = 3


@dataclass
class Account:
    """Accounts add up: those of a source's folders give the source's."""

    rows: Counter[str] = field(default_factory=Counter)  # by fate, "used" included
    columns: set[tuple[str, str]] = field(default_factory=set)  # (its role or kind, its name)
    ids: set[tuple[str, str]] = field(default_factory=set)  # (an unused column of ids, one of its first values)
    passed_over: set[tuple[str, str]] = field(default_factory=set)  # (a file, why)

    @classmethod
    def total(cls, accounts: Iterable["Account"]) -> "Account":
        total = cls()
        for account in accounts:
            total.add(account)
        return total

    def add(self, other: "Account") -> None:
        self.rows += other.rows
        self.columns |= other.columns
        self.ids |= other.ids
        self.passed_over |= other.passed_over

    def pass_over(self, file: str, why: object) -> None:
        self.passed_over.add((file, str(why).partition(";")[0]))

    def to_json(self) -> str:
        pairs = [sorted(self.columns), sorted(self.ids), sorted(self.passed_over)]
        return json.dumps([self.rows, *pairs], default=int, sort_keys=True)

    @classmethod
    def from_json(cls, text: str) -> "Account":
        rows, *pairs = json.loads(text)
        return cls(Counter(rows), *({(first, second) for first, second in each} for each in pairs))

    def names(self, *uses: str) -> list[str]:
        return sorted({name for use, name in self.columns if use in uses})

    def summary(self) -> dict[str, Any]:
        """The keys that a run's summary gains, which `account_lines` puts in words."""
        rows = sorted((+self.rows).items(), key=lambda item: (item[0] != "used", -item[1], item[0]))
        return {"rows": {fate: int(count) for fate, count in rows}, "passed_over": dict(sorted(self.passed_over))}

    def check_channels(self, channels: Sequence[str]) -> None:
        """Refuse a channel that no file has."""
        if missing := [name for name in channels if (CHANNEL, name) not in self.columns]:
            candidates = ", ".join(map(repr, self.names(NUMBER, CHANNEL))) or "there are none"
            raise InputError(
                f"--channels {missing[0]}: no file has such a column of numbers; the candidates are: {candidates}"
            )

    def check_no_driver_column(self, trips: int, known_drivers: Collection[str]) -> None:
        """Refuse trips that were read with no driver, if some column seems to name one after all."""
        proven = sorted({name for name, value in self.ids if value in known_drivers})
        if names := proven or (self.names(ID) if trips > 1 else []):
            raise InputError(
                f"no column is known to name the driver, but {', '.join(map(repr, names))} may; say which with "
                "--columns driver=NAME, or that none does with --columns driver="
            )


def account_lines(summary: dict[str, Any]) -> list[str]:
    rows, files = summary["rows"], [f"{file} ({why})" for file, why in summary["passed_over"].items()]
    fates = ", ".join(f"{count:,} {fate}" for fate, count in rows.items())
    lines = [f"Read {sum(rows.values()):,} rows: {fates}."] if rows else []
    if files:
        lines += [
            f"Files passed over, {len(files):,}: {', '.join(files[:NAMED_FILES])}"
            + ", ..." * (len(files) > NAMED_FILES)
        ]
    return lines
