"""What each command does around its API call: find the data, write the files, and say what happened."""

from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pipeline
from pipeline.cli.demo import demo_fleet, demo_truth_lines
from pipeline.cli.submission import check_files, check_outputs, write_submission
from pipeline.errors import InputError
from pipeline.runtime.files import check_writable, write_table
from pipeline.runtime.scratch import scratch_folder
from pipeline.runtime.terminal import say

if TYPE_CHECKING:
    from pipeline.fleet.results import Scores

USUAL_DATA = (Path("drivers"), Path("drivers.zip"))


def score(
    data: Path | None = None,
    background: Path | None = None,
    output: Path | None = None,
    details: Path | None = None,
    verdicts: Path | None = None,
    **options: Any,
) -> None:
    with _data_or_demo(data, options) as (data, demo):
        inputs = [data, background, options.get("labels")]
        check_outputs(output, {"--details": details, "--verdicts": verdicts}, inputs)
        scores = pipeline.score(data, background, **options)
        scores.summary["data"] = "simulated demo fleet" if demo else str(data)
        path = _submit(scores, output, details, verdicts, "demo-" * demo + scores.summary["settings"]["model"])
        if demo:
            say(*demo_truth_lines(scores, path, data.parent))


def predict(
    fleet: Path,
    data: Path,
    output: Path | None = None,
    details: Path | None = None,
    verdicts: Path | None = None,
    **options: Any,
) -> None:
    if options.get("identify") and not details:
        raise InputError("--identify adds columns to the details; name their file with --details")
    check_outputs(output, {"--details": details, "--verdicts": verdicts}, [data, fleet])
    scores = pipeline.predict(fleet, data, **options)
    scores.summary["data"] = str(data)
    _submit(scores, output, details, verdicts, "predict")
    if scores.further is not None and not details:
        say("Add --details FILE to see which stored driver each unlabelled trip most resembles.")


def _submit(scores: "Scores", output: Path | None, details: Path | None, verdicts: Path | None, stem: str) -> Path:
    if details:
        write_table(scores.trip_batches(), details)
    output = write_submission(scores, output, stem)
    _finish(scores, verdicts, f"Wrote {output}" + (f" and {details}" if details else ""))
    return output


def _finish(scores: "Scores", verdicts: Path | None, done: str) -> None:
    if verdicts:
        write_table(scores.drivers, verdicts)
    say(scores, done, *[f"Wrote each driver's verdict to {verdicts}"] * bool(verdicts))


def evaluate(
    data: Path | None = None, submission: Path | None = None, truth: Path | None = None, **options: Any
) -> None:
    if submission or truth:
        if data or not (submission and truth):
            raise InputError("give --submission and --truth together, without --data")
        say(pipeline.evaluate_submission(submission, truth, seed=options.get("seed", 0)))
        return
    with _data_or_demo(data, options) as (data, _):
        say(pipeline.evaluate(data, **options))


def inspect(data: Path, **options: Any) -> None:
    say(pipeline.inspect(data, **options))


def features(output: Path, data: Path | None = None, **options: Any) -> None:
    with _data_or_demo(data, options) as (data, _):
        check_writable(output, [data], "--output")
        table = pipeline.trip_features(data, **options)
    write_table(table, output)
    say(*table.attrs["reading"], f"Wrote the features of {len(table):,} trips to {output}")
    if noted := (table["notes"] != "").sum():
        say(f"{noted:,} trips have notes, such as: {table['notes'][table['notes'] != ''].iloc[0]}")


def simulate(output: Path, **options: Any) -> None:
    say(f"Wrote a simulated fleet and its truth.csv to {pipeline.simulate(output, **options)}")


def fit(data: Path, output: Path, verdicts: Path | None = None, **options: Any) -> None:
    check_files([("--verdicts", verdicts)], [data, options.get("background"), options.get("labels")], beside=output)
    done = f"Stored the fleet in {output}. The file holds trips' positions."
    _finish(pipeline.fit(data, output, **options), verdicts, done)


def update(fleet: Path, verdicts: Path | None = None, **options: Any) -> None:
    check_files([("--verdicts", verdicts)], [fleet, options.get("data"), options.get("labels")])
    _finish(pipeline.update(fleet, **options), verdicts, f"Updated {fleet}")


def report(
    output: Path, data: Path | None = None, details: Path | None = None, verdicts: Path | None = None, **options: Any
) -> None:
    from pipeline.report.pages import first_page

    with nullcontext((data, False)) if "fleet" in options else _data_or_demo(data, options) as (data, demo):
        inputs = [data, *map(options.get, ("background", "fleet", "labels"))]
        page = first_page(output, options.get("only"), options.get("trip"))
        check_files([("--details", details), ("--verdicts", verdicts)], inputs, page if "only" in options else output)
        scores = pipeline.write_report(data, output, simulated=demo, **options)
        if details:
            write_table(scores.trip_batches(), details)
        _finish(scores, verdicts, f"Open {page}")


def study(output: Path, data: Path | None = None, **options: Any) -> None:
    from pipeline.study import summary_lines

    with _data_or_demo(data, options) as (data, _):
        say(*summary_lines(pipeline.run_study(data, output, **options)), f"Wrote {output}")


@contextmanager
def _data_or_demo(data: Path | None, options: dict[str, Any]) -> Iterator[tuple[Path, bool]]:
    """The data, and whether it is the demo's."""
    data = data or next((path for path in USUAL_DATA if path.exists() or path.is_symlink()), None)
    if data:
        yield data, False
        return
    say("DEMO: no --data, ./drivers or ./drivers.zip, so this runs on a simulated fleet.")
    pool = {name: options[name] for name in ("jobs", "progress") if name in options}
    with scratch_folder() as folder:
        yield demo_fleet(folder / "demo", **pool), True
