"""Real processes, interrupted for real."""

import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

import pipeline
from pipeline.runtime.files import write_table

PATIENCE_S = 120


@pytest.fixture(scope="module")
def uninterrupted(fleet, tmp_path_factory, quick):
    path = tmp_path_factory.mktemp("reference") / "out.csv"
    write_table(pipeline.score(fleet / "drivers", model="lightgbm", **quick).submission, path)
    return path.read_bytes()


@pytest.fixture
def start(spawn, fleet):
    words = ["--data", fleet / "drivers", "--model", "lightgbm", "--cache-dir", "cache"]
    return lambda *more, **how: spawn(*words, "--output", "out.csv", "--jobs", 2, *more, **how)


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_S
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.01)
    return result


def finished(tmp_path):
    return {path: path.stat().st_ino for path in tmp_path.glob("cache/private/evidence/*.npz")}


def running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("fault", ["ctrl-c", "kill -9", "killed worker"])
def test_a_fault_leaves_nothing_behind_and_the_run_resumes(start, tmp_path, uninterrupted, fault):
    run = start(start_new_session=True, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler))
    done = wait_until(lambda: finished(tmp_path))
    children = psutil.Process(run.pid).children(recursive=True)
    if fault == "ctrl-c":
        os.killpg(run.pid, signal.SIGINT)
    elif fault == "kill -9":
        run.kill()
    else:
        next(child for child in children if "popen_loky" in " ".join(child.cmdline())).kill()
    printed = run.communicate(timeout=PATIENCE_S)[0]
    wait_until(lambda: not any(map(running, children)))
    assert run.returncode != 0 and "Traceback" not in printed and not (tmp_path / "out.csv").exists()
    assert fault == "kill -9" or "resumes" in printed

    assert start().wait(PATIENCE_S) == 0
    assert (tmp_path / "out.csv").read_bytes() == uninterrupted
    assert done.items() <= finished(tmp_path).items()


def test_a_failed_write_loses_nothing(start, tmp_path, uninterrupted):
    (tmp_path / "out.csv").write_text("an earlier run")
    run = start(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000)))
    printed = run.communicate(timeout=PATIENCE_S)[0]
    assert run.returncode == 1 and "Traceback" not in printed and "cache" in printed
    assert (tmp_path / "out.csv").read_text() == "an earlier run" and not list(tmp_path.rglob("*.partial"))


def test_two_runs_share_a_cache(start, tmp_path, uninterrupted):
    runs = [start("--output", name, "--jobs", 1) for name in ("a.csv", "b.csv")]
    assert [run.wait(PATIENCE_S) for run in runs] == [0, 0]
    assert (tmp_path / "a.csv").read_bytes() == (tmp_path / "b.csv").read_bytes() == uninterrupted


def test_a_cluster_gives_the_same_bytes_though_a_worker_is_killed(start, tmp_path, uninterrupted):
    distributed = pytest.importorskip("distributed")
    address_file = tmp_path / "scheduler.json"
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}

    def dask(*words):
        common = ["--scheduler-file", address_file, "--host", "127.0.0.1", "--no-dashboard"]
        common += ["--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", *words, *common]
        return subprocess.Popen(command, env=environment, cwd=tmp_path, stderr=subprocess.DEVNULL)

    processes = [dask("scheduler", "--port", "0"), *(dask("worker", "--nthreads", "1", "--no-nanny") for _ in "ab")]
    try:
        with distributed.Client(scheduler_file=str(address_file), timeout=PATIENCE_S) as client:
            client.wait_for_workers(2, timeout=PATIENCE_S)
            run = start("--scheduler", client.scheduler.address)
        assert len(wait_until(lambda: finished(tmp_path))) < 8
        processes[1].kill()
        printed = run.communicate(timeout=PATIENCE_S)[0]
        assert run.returncode == 0, printed
        assert (tmp_path / "out.csv").read_bytes() == uninterrupted
    finally:
        for process in processes:
            process.kill()
            process.wait()
