"""Writing a submission and the files that go with it."""

import json
from collections.abc import Mapping, Sequence
from datetime import datetime
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING

from pipeline.errors import InputError
from pipeline.runtime.files import check_writable, replacing, write_table

if TYPE_CHECKING:
    from pipeline.fleet.results import Scores

SUBMISSIONS = Path("submissions")


def check_outputs(output: Path | None, others: Mapping[str, Path | None], inputs: Sequence[object]) -> None:
    """The submission, its JSON, and the files of other options."""
    submission = output or SUBMISSIONS / "submission.csv"
    check_files([("--output", submission), ("--output", _record_path(submission)), *others.items()], inputs)
    record = _record_path(submission)
    if output and record.exists() and b'"no_evidence_examples"' not in record.read_bytes():
        raise InputError(f"{record}: would be replaced by this run's settings; move it, or give --output another name")


def check_files(
    options: Sequence[tuple[str, Path | None]], inputs: Sequence[object], beside: Path | None = None
) -> None:
    """`beside` is the command's main output, which is checked where it is written."""
    files = [(option, path) for option, path in options if path]
    for i, (option, path) in enumerate(files):
        check_writable(path, inputs, option)
        if any(path.resolve().is_relative_to(other.resolve()) for _, other in [("", beside), *files[:i]] if other):
            raise InputError(f"{path}: two outputs would be written there; give {option} another name")


def write_submission(scores: "Scores", output: Path | None, stem: str) -> Path:
    """Write the CSV, and the JSON beside it. Without `output`, under a name that no earlier run has."""
    output = output or _claim_name(stem)
    with replacing(_record_path(output)) as record:
        record.write_text(json.dumps(scores.summary, indent=2) + "\n")
        write_table(scores.submission_batches(), output)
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
