"""Real processes: workers, signals, a full disk and a Dask cluster on loopback."""

import os
import random
import signal
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, contextmanager, suppress

import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal

import boltztune as bt
from boltztune.results.reading import StoredStudy
from tests.search.helpers import SMALL_SPACE, timeless

pytestmark = [
    pytest.mark.usefixtures("without_report"),
    pytest.mark.skipif(os.name != "posix", reason="needs signals and process groups"),
]

OPTIMIZER = """
import os, random, time

class Drifter:
    '''Steps away from its best point. With DAWDLE set it is slow enough to be interrupted.'''

    def __init__(self, problem, step=0.1):
        self.space, self.step, self.rng = problem.space, step, random.Random(problem.seed)
        self.best, self.value = [0.5] * len(self.space), float("inf")

    def ask(self):
        time.sleep(float(os.environ.get("DAWDLE", 0)))
        self.point = [x + self.rng.gauss(0, self.step) for x in self.best]
        return [{n: v.from_unit(x) for (n, v), x in zip(self.space.items(), self.point)}]

    def tell(self, values):
        if values[0] < self.value:
            self.best, self.value = self.point, values[0]
"""
PLAN = """
datasets = ["bits.npy"]
objective = "reconstruction"
runs = 12
trials = 20

[space]
n_components = { low = 2, high = 12 }
learning_rate = { low = 0.05, high = 0.5 }
n_iter = 2

[optimizers]
swarm = "pso"
mine = { name = "drifting:Drifter", step = 0.3 }
"""


@pytest.fixture(scope="module")
def plan(tmp_path_factory, bits):
    folder = tmp_path_factory.mktemp("plan")
    np.save(folder / "bits.npy", bits)
    (folder / "drifting.py").write_text(OPTIMIZER)
    (folder / "plan.toml").write_text(PLAN)
    return folder / "plan.toml"


@pytest.fixture(scope="module")
def unbroken(plan):
    return timeless(bt.compare(**bt.read_plan(plan), n_jobs=1).results)


def resume(plan, out, **settings):
    return timeless(bt.compare(**bt.read_plan(plan), out=out, **{"n_jobs": 1} | settings).results)


@contextmanager
def running(*arguments, cwd, dawdle=0.0, **options):
    """Run Python in a process group of its own, and end that group afterwards."""
    with (cwd / "log").open("a") as log:
        process = subprocess.Popen(
            [sys.executable, *map(str, arguments)],
            cwd=cwd,
            env=os.environ | {"DAWDLE": str(dawdle)},
            stdout=log,
            stderr=log,
            start_new_session=True,
            # A shell's background job ignores SIGINT, and the child would inherit that.
            preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
            **options,
        )
    try:
        yield process
    finally:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
        process.wait()


def wait_for(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


def n_stored(folder):
    if not (folder / "study.sqlite").exists():
        return 0
    with StoredStudy(folder) as stored:
        return stored.searches()["n_trials"].sum()


def children(process):
    return pytest.importorskip("psutil").Process(process.pid).children()


def is_gone(child):
    with suppress(Exception):
        return child.status() == "zombie"
    return True


def test_two_workers_give_the_results_of_one(plan, unbroken, tmp_path):
    assert set(unbroken["optimizer"]) == {"swarm", "mine"}
    assert_frame_equal(resume(plan, tmp_path, n_jobs=2), unbroken)


def test_a_study_survives_ctrl_c_sigterm_and_kill(plan, unbroken, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))  # stopping the workers must need no other program
    out, moments = tmp_path / "out", random.Random()
    command = ["-m", "boltztune", "compare", "--plan", plan, "--out", out, "--jobs"]
    for stop, n_jobs, status in [
        (lambda process: os.killpg(process.pid, signal.SIGINT), 2, 130),
        (lambda process: process.terminate(), 1, 130),
        (lambda process: process.kill(), 2, -signal.SIGKILL),
    ]:
        before = n_stored(out)
        with running(*command, n_jobs, cwd=tmp_path, dawdle=0.04) as process:
            wait_for(lambda: n_stored(out) > before)  # noqa: B023
            with pytest.raises(bt.InputError, match="in use"):
                resume(plan, out)
            time.sleep(moments.uniform(0, 0.3))
            workers = children(process)
            stop(process)
            assert process.wait(60) == status
            wait_for(lambda: all(map(is_gone, workers)))  # noqa: B023
    assert n_stored(out) < unbroken["n_trials"].sum()
    assert "Traceback" not in (tmp_path / "log").read_text()
    assert_frame_equal(resume(plan, out), unbroken)


def test_a_study_ends_with_no_program_on_the_path(plan, tmp_path, monkeypatch):
    monkeypatch.setenv("PATH", str(tmp_path))
    command = ["-m", "boltztune", "compare", "--plan", plan, "--out", "out", "--jobs", 2]
    with running(*command, cwd=tmp_path) as process:
        assert process.wait(120) == 0
    assert "Warning" not in (tmp_path / "log").read_text()


def test_a_tune_killed_at_trial_7_of_20_resumes(bits, tmp_path):
    np.save(tmp_path / "bits.npy", bits)
    script = (
        "import itertools, os, numpy, boltztune as bt\n"
        "calls = itertools.count(1)\n"
        "score = lambda model, X: os.kill(os.getpid(), 9) if next(calls) == 7 else model.score(X)\n"
        "bt.tune(bt.RBM(), numpy.load('bits.npy'), objective=score, n_trials=20, n_jobs=1, out='a',"
        " prune=False)"
    )
    with running("-c", script, cwd=tmp_path) as process:
        assert process.wait(120) == -signal.SIGKILL
    assert n_stored(tmp_path / "a") == 6
    for name in "ab":
        bt.tune(
            bt.RBM(),
            bits,
            objective=lambda m, X: m.score(X),
            n_trials=20,
            out=tmp_path / name,
            prune=False,
        )
    resumed, whole = (timeless(pd.read_csv(tmp_path / name / "trials.csv")) for name in "ab")
    assert_frame_equal(resumed, whole)


def test_a_full_disk_is_explained_and_the_folder_resumes(plan, unbroken, tmp_path):
    script = (
        "import resource; from boltztune.cli.app import main\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000)); main()"
    )
    arguments = ["compare", "--plan", plan, "--out", "out", "--jobs", 1]
    with running("-c", script, *arguments, cwd=tmp_path) as process:
        assert process.wait(120) == 1
    last_line = (tmp_path / "log").read_text().splitlines()[-1]
    assert last_line.startswith("Error: out: cannot write")
    assert "Free some disk space" in last_line
    assert 0 < n_stored(tmp_path / "out") < unbroken["n_trials"].sum()
    assert_frame_equal(resume(plan, tmp_path / "out"), unbroken)


def test_an_unreachable_scheduler_is_explained(plan, unbroken, tmp_path, monkeypatch):
    pytest.importorskip("distributed")
    monkeypatch.setattr("boltztune.running.cluster._CONNECT_SECONDS", 0.5)
    with socket.socket() as deaf:  # holds the port, and accepts nothing
        deaf.bind(("127.0.0.1", 0))
        address = f"tcp://127.0.0.1:{deaf.getsockname()[1]}"
        with pytest.raises(bt.BoltztuneError, match=f"Cannot reach a Dask scheduler at {address}"):
            resume(plan, tmp_path, scheduler=address)
    assert_frame_equal(resume(plan, tmp_path), unbroken)


def test_dask_gives_the_same_results_though_a_worker_is_killed(plan, unbroken, bits, tmp_path):
    distributed = pytest.importorskip("distributed")
    out, contact = tmp_path / "out", tmp_path / "scheduler.json"
    loopback = ["--host", "127.0.0.1", "--scheduler-file", contact, "--no-dashboard"]
    loopback += ["--dashboard-address", "127.0.0.1:0"]
    with ExitStack() as stack:

        def start(module, *arguments, **options):
            return stack.enter_context(running("-m", module, *arguments, cwd=tmp_path, **options))

        start("dask", "scheduler", "--port", 0, *loopback)
        workers = [
            start("dask", "worker", "--nthreads", 1, "--no-nanny", *loopback, dawdle=0.015)
            for _ in range(2)
        ]
        wait_for(contact.exists)
        client = stack.enter_context(
            distributed.Client(scheduler_file=str(contact), set_as_default=False)
        )
        client.wait_for_workers(2, timeout=120)
        script = (
            "import sys, boltztune as bt; from boltztune import _api\n"
            "_api._write_report = print\n"
            "bt.compare(**bt.read_plan(sys.argv[1]), out='out', scheduler=sys.argv[2])"
        )
        settings = {"space": SMALL_SPACE, "n_trials": 40}

        def scorer(model, X):  # the first worker to score ten times dies in the middle of a trial
            if os.getpid() == home:
                return model.score(X)
            worker = distributed.get_worker()
            worker.n_scored = getattr(worker, "n_scored", 0) + 1
            (tmp_path / f"worked-{os.getpid()}").touch()
            if worker.n_scored == 10:
                with suppress(FileExistsError):
                    (tmp_path / "died").touch(exist_ok=False)
                    os._exit(1)
            return model.score(X)

        with running("-c", script, plan, client.scheduler.address, cwd=tmp_path) as study:
            wait_for(lambda: study.poll() is not None or n_stored(out) >= 100)
            wait_for(lambda: all(client.processing().values()))
            workers[0].kill()
            assert study.wait(120) == 0
        assert n_stored(out) == unbroken["n_trials"].sum()
        assert_frame_equal(resume(plan, out), unbroken)

        start("dask", "worker", "--nthreads", 1, "--no-nanny", *loopback)
        client.wait_for_workers(2, timeout=120)
        home = os.getpid()
        there = bt.tune(bt.RBM(), bits, scheduler=client, objective=scorer, **settings)
        here = bt.tune(bt.RBM(), bits, objective=scorer, **settings)
        assert (tmp_path / "died").exists()
        assert len(list(tmp_path.glob("worked-*"))) == 2
        assert (there.trials["status"] == "stopped").sum() > 10
        assert_frame_equal(timeless(there.trials), timeless(here.trials))
        assert np.array_equal(there.best_model.components_, here.best_model.components_)
        plugins = client.run(lambda dask_worker: list(dask_worker.plugins))
        assert not any(name.startswith("boltztune") for names in plugins.values() for name in names)


def test_a_killed_client_leaves_no_data_on_the_cluster(tmp_path):
    distributed = pytest.importorskip("distributed")
    code = (
        "import sys, time; from boltztune.running.cluster import on_dask\n"
        "with on_dask(print, sys.argv[1], print): time.sleep(600)"
    )
    settings = {"host": "127.0.0.1", "dashboard_address": None, "protocol": "tcp"}
    with distributed.LocalCluster(n_workers=1, processes=False, **settings) as cluster:
        scheduler, worker = cluster.scheduler, cluster.workers[0]

        def n_plugins():
            names = [*scheduler.plugins, *scheduler.worker_plugins, *worker.plugins]
            return sum(name.startswith("boltztune") for name in names)

        with running("-c", code, cluster.scheduler_address, cwd=tmp_path) as client:
            wait_for(lambda: n_plugins() == 3)
            client.kill()
            wait_for(lambda: n_plugins() == 0)
