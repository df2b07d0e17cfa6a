"""What libraries and systems do that a program might not expect."""

import os
import shutil
import signal
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import numpy as np
import optuna
import pandas as pd
import pytest
import sklearn
import threadpoolctl
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

import boltztune as bt
from boltztune import _host
from boltztune.files import write_table
from boltztune.models.saving import model_file as storage
from boltztune.results.reading import StoredStudy
from boltztune.results.store import Store
from boltztune.running import coordinator
from boltztune.search.evaluator import Evaluator
from tests.cli.helpers import command, refusal
from tests.search.conftest import without_report  # noqa: F401
from tests.search.helpers import SMALL_SPACE, noisy_prototypes

X, Y = noisy_prototypes(60, 8)
pytestmark = [
    pytest.mark.usefixtures("without_report"),
    pytest.mark.filterwarnings("ignore::boltztune.BoltztuneWarning"),
]
on_posix = pytest.mark.skipif(os.name != "posix", reason="needs signals and resource limits")


def python(code, *arguments, **environment):
    command = [sys.executable, "-c", code, *map(str, arguments)]
    return subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)


def test_trials_keep_scikit_learns_configuration():
    def has_frames(model, X, y):
        return float(isinstance(model[0].transform(X), pd.DataFrame))

    model, space = make_pipeline(bt.RBM(2), LogisticRegression()), {"rbm__n_iter": bt.Int(1, 2)}
    with sklearn.config_context(transform_output="pandas"):
        found = bt.tune(model, X, Y, space=space, objective=has_frames, n_trials=4, n_jobs=2)
    assert found.trials["score"].tolist() == [1] * 4


def test_kernels_keep_to_the_threads_of_blas():
    with threadpoolctl.threadpool_limits(1):
        assert _host.kernel_threads() == 1


def test_a_folder_uses_no_shared_memory_and_recovers_from_a_cut_off_write(tmp_path, monkeypatch):
    add, modes = Store.add, set()

    def watched(store, *arguments):
        add(store, *arguments)
        modes.add(store.path.read_bytes()[18])  # 2 in SQLite's header stands for the log

    monkeypatch.setattr(Store, "add", watched)
    bt.tune(bt.RBM(), X, space=SMALL_SPACE, n_trials=3, out=tmp_path / "a")
    assert modes == {1}
    with closing(sqlite3.connect(tmp_path / "a" / "study.sqlite")) as writer:
        writer.execute("PRAGMA cache_size = 1")
        writer.execute("UPDATE trials SET error = zeroblob(100000), score = -1")
        shutil.copytree(tmp_path / "a", tmp_path / "b")
    assert (tmp_path / "b" / "study.sqlite-journal").exists()
    with StoredStudy(tmp_path / "b") as stored:
        assert min(trial.score for trial in stored.trials(1)) > 0


def test_lack_of_memory_stops_a_search_and_is_no_trial(tmp_path, monkeypatch):
    settings = {"space": SMALL_SPACE, "n_trials": 3, "out": tmp_path, "n_jobs": 1}
    with monkeypatch.context() as patch, pytest.raises(bt.BoltztuneError, match="fewer --jobs"):
        patch.setattr(Evaluator, "fit", lambda *_: bytearray(2**60))
        bt.tune(bt.RBM(), X, **settings)
    assert bt.tune(bt.RBM(), X, **settings).n_failed == 0


def test_a_gpu_gets_one_worker_and_is_not_looked_for_beside_a_scheduler(monkeypatch):
    class Stop(Exception):
        pass

    def stop(searches, job, listener, scheduler):
        raise Stop(job.n_jobs)

    looked_for = []
    monkeypatch.setattr(coordinator, "check_device", looked_for.append)
    monkeypatch.setattr(coordinator, "do_job", stop)
    for scheduler in ("tcp://127.0.0.1:1", None):
        with pytest.raises(Stop) as stopped:
            bt.tune(bt.RBM(device="cuda"), X, n_jobs=4, scheduler=scheduler)
        assert (stopped.value.args, looked_for) == ((1,), [] if scheduler else ["cuda"])


def test_a_dask_worker_of_another_version_is_refused(monkeypatch):
    distributed = pytest.importorskip("distributed")
    settings = {"n_workers": 1, "host": "127.0.0.1", "dashboard_address": None}
    monkeypatch.setattr("boltztune.running.cluster.__version__", "0.0.1")
    with (
        distributed.Client(**settings) as client,
        pytest.raises(bt.BoltztuneError, match=r"0\.0\.1"),
    ):
        bt.tune(bt.RBM(), X, n_trials=2, scheduler=client)


KERNEL = """
from boltztune.engines.fused.compiling import entry_point

@entry_point
def twice(x):
    return 2 * x
"""


@on_posix
def test_a_damaged_kernel_cache_is_rebuilt_and_a_full_one_does_no_harm(tmp_path):
    (tmp_path / "kernel.py").write_text(KERNEL)
    places = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONPATH": str(tmp_path)}
    call = "from kernel import twice; print(twice(4), len(twice.stats.cache_hits))"
    full = "import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (9, 9)); "
    assert python(full + call, PYTHONDONTWRITEBYTECODE="1", **places).stdout == "8 0\n"
    python(call, **places)
    for pattern, damage in (
        ("*.nbi", lambda x: x[:30]),
        ("*.nbc", lambda x: x.replace(b"ELF", b"ELK")),
    ):
        (path,) = tmp_path.rglob(pattern)
        path.write_bytes(damage(path.read_bytes()))
        assert [python(call, **places).stdout for _ in "ab"] == ["8 0\n", "8 1\n"]


@on_posix
@pytest.mark.parametrize("module", ["typer", "pandas"])
def test_ctrl_c_during_start_up_is_no_traceback(module):
    ended = python(
        "import os, signal, sys; from boltztune.__main__ import main\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"  # background jobs ignore it
        f"sys.addaudithook(lambda event, x: event == 'import' and x[0] == {module!r}"
        f" and os.kill(os.getpid(), {int(signal.SIGINT)})); main()",
        *("inspect", "digits"),
    )
    assert (ended.returncode, ended.stderr.strip()) == (130, "Interrupted.")


@on_posix
def test_a_full_disk_under_a_workbook_is_one_line(tmp_path):
    bt.RBM(2, n_iter=1).fit(X).save(tmp_path / "m.safetensors")
    np.save(tmp_path / "x.npy", np.tile(X, (50, 1)))
    ended = python(
        "import resource; from boltztune.__main__ import main\n"
        "resource.setrlimit(resource.RLIMIT_FSIZE, (9000, 9000)); main()",
        *(
            "transform",
            tmp_path / "m.safetensors",
            tmp_path / "x.npy",
            "--out",
            tmp_path / "a.xlsx",
        ),
        PYTHONDONTWRITEBYTECODE="1",
    )
    assert ended.returncode == 1 and ended.stderr.splitlines()[-1].startswith("Error: ")
    assert "Traceback" not in ended.stderr and "Unexpected" not in ended.stderr


@pytest.mark.skipif(
    not Path("/proc/self").is_dir(), reason="needs a folder that not even root writes to"
)
def test_a_folder_that_cannot_be_written_is_refused_before_any_work(tmp_path, capsys, monkeypatch):
    command(capsys, "tune", "digits", "--trials", 1, "--out", tmp_path)
    monkeypatch.setattr("boltztune.training.run.Run.advance", None)
    for arguments in (
        ["tune"],
        ["train"],
        ["compare", "--optimizers", "hs"],
        ["impute", tmp_path],
        ["score", tmp_path],
    ):
        assert "cannot write" in refusal(capsys, *arguments, "digits", "--out", "/proc/x/a.csv")
    assert "cannot write" in refusal(capsys, "report", tmp_path, "--out", "/proc/x")


def test_what_a_sheet_cannot_hold(tmp_path):
    write_table(pd.DataFrame({"a": ["x\uffff", "y"], "b": [np.inf, 1.5]}), tmp_path / "a.xlsx")
    back = bt.read_table(tmp_path / "a.xlsx").values.to_dict("list")
    assert back == {"a": ["x\ufffd", "y"], "b": [np.inf, 1.5]}
    with pytest.raises(bt.InputError, match="longer than"):
        write_table(pd.DataFrame({"a": ["x" * 2**15]}), tmp_path / "a.xlsx")


def test_a_seed_gives_the_same_bytes_and_a_long_history_is_kept(tmp_path, monkeypatch):
    monkeypatch.setattr(storage, "_LONGEST_HISTORY", 2)
    for name in "abc":
        (model := bt.RBM(2, random_state=0).fit(X)).save(tmp_path / name)
    assert len({(tmp_path / name).read_bytes() for name in "abc"}) == 1
    pd.testing.assert_frame_equal(bt.load(tmp_path / "a").history_, model.history_)
    data = (tmp_path / "a").read_bytes()
    assert b"epoch" not in data[: 8 + int.from_bytes(data[:8], "little")]


def test_a_folder_knows_its_dates_in_any_unit(tmp_path):
    def tune(unit, out):
        days = pd.date_range("2024-08-04", periods=len(X), unit=unit)
        return bt.tune(bt.RBM(), pd.DataFrame(X).assign(day=days), n_trials=1, out=tmp_path / out)

    assert tune("ns", "a").seconds == tune("us", "a").seconds


def points_of(study, n_trials):
    study.optimize(
        lambda x: x.suggest_float("x", -1, 1) ** 2 + x.suggest_float("y", -1, 1), n_trials
    )
    return [trial.params["y"] for trial in study.trials[-n_trials:]]


def test_an_enqueued_trial_does_not_mislead_the_optimizer():
    studies = [optuna.create_study(sampler=bt.integrations.optuna.Sampler("pso")) for _ in "ab"]
    for study in studies:
        points_of(study, 3)
    studies[0].enqueue_trial({"x": 1.0})
    assert points_of(studies[0], 21)[1:] == points_of(studies[1], 20)


def test_a_trial_that_is_never_told_does_not_stall_the_optimizer():
    study = optuna.create_study(sampler=bt.integrations.optuna.Sampler("pso", n_trials=200))
    points_of(study, 3)
    study.ask().suggest_float("x", -1, 1)
    assert np.mean(points_of(study, 200)[-50:]) < -0.5  # six standard errors from random trials


def test_two_processors_keep_their_kernels_apart(tmp_path):
    (tmp_path / "kernel.py").write_text(KERNEL)
    places = {"NUMBA_CACHE_DIR": str(tmp_path / "cache"), "PYTHONPATH": str(tmp_path)}
    for processor in ({}, {"NUMBA_CPU_NAME": "generic"}):
        python("from kernel import twice; twice(4)", **places, **processor)
    assert len(list(tmp_path.rglob("*.nbi"))) == 2
