"""What each command does around its API call: find the data, write the files, and say what happened."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import pipeline
from pipeline.errors import InputError
from pipeline.runtime.files import check_writable, write_table
from pipeline.runtime.scratch import scratch_folder
from pipeline.runtime.terminal import say

if TYPE_CHECKING:
    from pipeline.fleet.results import Scores

USUAL_DATA = (Path("drivers"), Path("drivers.zip"))
DEMO_DRIVERS, DEMO_TRIPS = 16, 80


def score(
    data: Path | None = None,
    background: Path | None = None,
    output: Path | None = None,
    details: Path | None = None,
    **options: Any,
) -> None:
    with _data_or_demo(data, options) as (data, demo):
        stem = "demo-" * demo + options.get("model", pipeline.Settings.model)
        path = _submit(
            lambda: pipeline.score(data, background, **options), [data, background], output, details, stem, demo
        )
        if demo:
            auc = pipeline.evaluate_submission(path, data.parent / "truth.csv").table["auc"][0]
            say(f"True AUC on this simulated fleet: {auc:.3f}.")


def predict(fleet: Path, data: Path, output: Path | None = None, details: Path | None = None, **options: Any) -> None:
    if options.get("identify") and not details:
        raise InputError("--identify adds columns to the details; name their file with --details")
    _submit(lambda: pipeline.predict(fleet, data, **options), [data, fleet], output, details, "predict")


def _submit(
    run: Callable[[], "Scores"],
    inputs: Sequence[Path | None],
    output: Path | None,
    details: Path | None,
    stem: str,
    demo: bool = False,
) -> Path:
    from pipeline.cli.submission import check_outputs, write_submission

    check_outputs(output, details, inputs)
    scores = run()
    scores.summary["data"] = "simulated demo fleet" if demo else str(inputs[0])
    if details:
        write_table(scores.trips, details)
    output = write_submission(scores, output, stem)
    say(f"{scores}\nWrote {output}" + (f" and {details}" if details else ""))
    if "resembles" in scores.trips and not details:
        say("Add --details FILE to see which stored driver each unlabelled trip most resembles.")
    return output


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
    say(f"Wrote the features of {len(table):,} trips to {output}")
    if noted := (table["notes"] != "").sum():
        say(f"{noted:,} trips have notes, such as: {table['notes'][table['notes'] != ''].iloc[0]}")


def simulate(output: Path, **options: Any) -> None:
    say(f"Wrote a simulated fleet and its truth.csv to {pipeline.simulate(output, **options)}")


def fit(data: Path, output: Path, **options: Any) -> None:
    say(f"{pipeline.fit(data, output, **options)}\nStored the fleet in {output}. The file holds trips' positions.")


def update(fleet: Path, **options: Any) -> None:
    say(f"{pipeline.update(fleet, **options)}\nUpdated {fleet}")


def report(output: Path, data: Path | None = None, **options: Any) -> None:
    if "fleet" in options and not data:
        raise InputError("--fleet needs the new trips to report on; give them with --data")
    with _data_or_demo(data, options) as (data, demo):
        say(f"{pipeline.write_report(data, output, simulated=demo, **options)}\nOpen {output / 'index.html'}")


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
        yield pipeline.simulate(folder / "demo", drivers=DEMO_DRIVERS, trips=DEMO_TRIPS, **pool) / "drivers", True
