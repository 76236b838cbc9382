"""Write the tables at the end of docs/features.md from the features' own definitions.

python docs/write_feature_page.py
"""

from pathlib import Path

from features.families.table import feature_columns
from features.trips.trip import POSITION, SPEED

PAGE = Path(__file__).parent / "features.md"
HEADINGS = {
    POSITION: "## Columns from positions\n",
    SPEED: "## Columns from recorded speed\n",
    "pedal": "## Columns from any other channel\n\nHere the channel is named `pedal`. Its columns keep its own unit.\n",
}


def table(channel: str) -> str:
    rows = "".join(f"| `{column.name}` | {column.meaning} |\n" for column in feature_columns(channel).values())
    return f"{HEADINGS[channel]}\n| column | meaning |\n|---|---|\n{rows}"


if __name__ == "__main__":
    PAGE.write_text(PAGE.read_text().partition(HEADINGS[POSITION])[0] + "\n".join(map(table, HEADINGS)))
