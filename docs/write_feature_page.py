"""Write the table at the end of docs/features.md from the features' own definitions.

python docs/write_feature_page.py
"""

from pathlib import Path

from features.families.table import feature_columns

PAGE = Path(__file__).parent / "features.md"
HEADER = "| column | meaning |\n|---|---|\n"

if __name__ == "__main__":
    rows = "".join(f"| `{column.name}` | {column.meaning} |\n" for column in feature_columns().values())
    PAGE.write_text(PAGE.read_text().partition(HEADER)[0] + HEADER + rows)
