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
from threadpoolctl import threadpool_info, threadpool_limits

import pipeline
from pipeline.errors import InputError
from pipeline.runtime.files import write_table
from pipeline.runtime.workers import open_workers
from pipeline.settings import Settings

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
    return {path: path.stat().st_ino for path in tmp_path.glob("cache/whodrove-private/evidence/*.zip")}


def heed_signals():
    """The tests may have been started in the background, or by nohup."""
    for name in (signal.SIGINT, signal.SIGHUP):
        signal.signal(name, signal.SIG_DFL)


def running(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False


@pytest.mark.parametrize("fault", ["ctrl-c", "hang-up", "kill -9", "killed worker"])
def test_a_fault_leaves_nothing_behind_and_the_run_resumes(start, tmp_path, uninterrupted, fault):
    run = start(start_new_session=True, preexec_fn=heed_signals)
    done = wait_until(lambda: finished(tmp_path))
    children = psutil.Process(run.pid).children(recursive=True)
    if fault == "ctrl-c":
        os.killpg(run.pid, signal.SIGINT)
    elif fault == "hang-up":
        os.killpg(run.pid, signal.SIGHUP)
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
    assert done.items() <= finished(tmp_path).items() and not list(tmp_path.rglob("*.partial"))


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


@pytest.fixture
def cluster(tmp_path):
    """Starts a scheduler and some workers on the loopback. Gives its address, and the processes with its own first."""
    distributed = pytest.importorskip("distributed")
    address_file, processes = tmp_path / "scheduler.json", []
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[2])}

    def dask(*words):
        common = ["--scheduler-file", address_file, "--host", "127.0.0.1", "--no-dashboard"]
        common += ["--dashboard-address", "127.0.0.1:0"]
        command = [sys.executable, "-m", "dask", *words, *common]
        processes.append(subprocess.Popen(command, env=environment, cwd=tmp_path, stderr=subprocess.DEVNULL))

    def start(workers):
        dask("scheduler", "--port", "0")
        for _ in range(workers):
            dask("worker", "--nthreads", "1", "--no-nanny")
        with distributed.Client(scheduler_file=str(address_file), timeout=PATIENCE_S) as client:
            client.wait_for_workers(workers, timeout=PATIENCE_S)
            return client.scheduler.address, processes

    yield start
    for process in processes:
        process.kill()
        process.wait()


def test_a_cluster_gives_the_same_bytes_though_a_worker_is_killed(cluster, start, tmp_path, uninterrupted):
    address, processes = cluster(workers=2)
    run = start("--scheduler", address)
    assert len(wait_until(lambda: finished(tmp_path))) < 8
    processes[1].kill()
    printed = run.communicate(timeout=PATIENCE_S)[0]
    assert run.returncode == 0, printed
    assert (tmp_path / "out.csv").read_bytes() == uninterrupted


@pytest.mark.parametrize(
    ("victim", "fate", "message"),
    [
        (0, signal.SIGKILL, "no longer answers"),
        (0, signal.SIGSTOP, "no longer answers"),
        (1, signal.SIGKILL, "no workers"),
    ],
    ids=["dead scheduler", "silent scheduler", "no workers"],
)
def test_a_lost_cluster_ends_in_one_message(cluster, monkeypatch, capfd, caplog, victim, fate, message):
    address, processes = cluster(workers=1)
    with pytest.raises(InputError, match=message), open_workers(Settings(scheduler=address)) as workers:
        with pytest.raises(FileNotFoundError):  # a task's own error is no loss of the cluster
            list(workers.map(os.stat, ["nowhere"]))
        results = workers.map(time.sleep, [0, PATIENCE_S])
        next(results)
        monkeypatch.setattr("pipeline.runtime.cluster.PATIENCE_S", 1)
        processes[victim].send_signal(fate)
        next(results)
    assert not capfd.readouterr().err and not caplog.records


def test_a_warmed_pool_has_its_imports_and_one_that_was_never_used_does_no_harm():
    def has_imported(_):
        return "colorsys" in sys.modules

    with open_workers(Settings(jobs=2)) as workers:
        workers.warm("wave")
    with open_workers(Settings(jobs=2)) as workers:
        workers.warm("colorsys")
        assert any(list(workers.map(has_imported, range(20))))


def test_a_task_has_one_thread_and_the_caller_gets_its_own_back():
    def threads(_=None):
        return {pool["num_threads"] for pool in threadpool_info() if pool["user_api"] == "blas"}

    with open_workers(Settings(jobs=1)) as workers, threadpool_limits(2):
        assert list(workers.map(threads, range(2))) == [{1}, {1}] and threads() == {2}
