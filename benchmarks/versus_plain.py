"""Time the product beside the plain forest, from CSV files to submission, on the same input and cores.

    python benchmarks/versus_plain.py [--fleet DIR] [--model M ...]

DIR holds drivers/ and truth.csv, as `simulate` writes them. Without it, a fleet is simulated.
"""

import argparse
import sys
import tempfile
from pathlib import Path

import pandas as pd
from measure import RUN, measure
from sklearn.metrics import roc_auc_score

HERE = Path(__file__).parent


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--fleet", type=Path)
    parser.add_argument("--drivers", type=int, default=60, help="in the simulated fleet")
    parser.add_argument("--model", nargs="+", default=["rf", "lightgbm", "logistic", "kernel", "ensemble"])
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        fleet, output = arguments.fleet or Path(scratch, "fleet"), Path(scratch, "submission.csv")
        if not arguments.fleet:
            measure([*RUN, "simulate", "--drivers", arguments.drivers, "--output", fleet])
        extra = ["--background", fleet / "background"] if (fleet / "background").exists() else []
        score = [*RUN, "--no-cache", "--no-progress", "--output", output]
        measure([*score, "--data", fleet / "drivers", *extra], quiet=True)  # compiles the kernels, once an install
        commands = {"plain forest": [sys.executable, HERE / "plain_forest.py", fleet / "drivers", output, *extra]}
        commands |= {m: [*score, "--data", fleet / "drivers", "--model", m, *extra] for m in arguments.model}
        truth, rows = pd.read_csv(fleet / "truth.csv", index_col=0)["own"], {}
        for name, command in commands.items():
            cost = measure(command, quiet=True)
            rows[name] = cost._asdict() | {
                "auc": roc_auc_score(truth, pd.read_csv(output, index_col=0)["prob"][truth.index])
            }
    table = pd.DataFrame(rows).T
    print(table.assign(speed_up=table["seconds"].iloc[0] / table["seconds"]).round(3).to_string())


if __name__ == "__main__":
    main()
