"""Writing a submission and the files that go with it."""

import json
from collections.abc import Sequence
from datetime import datetime
from itertools import count
from pathlib import Path

from pipeline.errors import InputError
from pipeline.fleet.folders import Filed
from pipeline.fleet.results import Scores
from pipeline.runtime.files import check_writable, replacing, write_table

SUBMISSIONS = Path("submissions")


def check_ids(folders: Sequence[Filed]) -> None:
    owners: dict[str, tuple[str, str]] = {}
    for folder in folders:
        for trip in folder.index["name"]:
            if (first := owners.setdefault(f"{folder.driver}_{trip}", (folder.driver, trip))) != (folder.driver, trip):
                raise InputError(
                    f"trip {first[1]} of driver {first[0]} and trip {trip} of driver {folder.driver} would both be "
                    f"{folder.driver}_{trip} in the submission; rename one of them"
                )


def check_outputs(output: Path | None, details: Path | None, inputs: Sequence[object]) -> None:
    submission = output or SUBMISSIONS / "submission.csv"
    files = [("--output", submission), ("--output", _record_path(submission))]
    files += [("--details", details)] if details else []
    for i, (option, path) in enumerate(files):
        check_writable(path, inputs, option)
        if any(path.resolve() == earlier.resolve() for _, earlier in files[:i]):
            raise InputError(f"{path}: two outputs would be written there; give {option} another name")
    record = _record_path(submission)
    if output and record.exists() and b'"no_evidence_examples"' not in record.read_bytes():
        raise InputError(f"{record}: would be replaced by this run's settings; move it, or give --output another name")


def write_submission(scores: Scores, output: Path | None, stem: str) -> Path:
    """Write the CSV, and the JSON beside it. Without `output`, under a name that no earlier run has."""
    output = output or _claim_name(stem)
    with replacing(_record_path(output)) as record:
        record.write_text(json.dumps(scores.summary, indent=2) + "\n")
        write_table(scores.submission, output)
    return output


def _claim_name(stem: str) -> Path:
    """Creating the JSON file claims the name, even against a run that ends in the same second."""
    SUBMISSIONS.mkdir(exist_ok=True)
    for attempt in count(1):
        path = SUBMISSIONS / f"{stem}-{datetime.now():%Y%m%d-%H%M%S}{f'-{attempt}' if attempt > 1 else ''}.csv"
        try:
            _record_path(path).touch(exist_ok=False)
        except FileExistsError:
            continue
        if not path.exists():
            break
    return path


def _record_path(output: Path) -> Path:
    return output.parent / f"{output.stem}.json"
