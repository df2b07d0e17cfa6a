"""Exit statuses, and what reaches the terminal."""

import os
import signal
import subprocess
import sys

import numpy as np
import pytest

from boltztune import BoltztuneError, InputError
from boltztune.cli.console import print_json
from tests.cli.helpers import command


@pytest.mark.parametrize(
    ("error", "status", "line"),
    [
        (InputError("bad\n\x1b[2J"), 2, r"Error: bad\n\x1b[2J"),
        (BoltztuneError("offline"), 1, "Error: offline"),
        (OSError(28, "No space left", "a.csv"), 1, "Error: a.csv: No space left."),
        (KeyError("x"), 1, "Error: Unexpected KeyError"),
        (KeyboardInterrupt(), 130, "Interrupted."),
    ],
)
def test_each_failure_has_its_status_and_one_line(capsys, monkeypatch, error, status, line):
    def fail(*arguments, **options):
        raise error

    monkeypatch.delenv("BOLTZTUNE_DEBUG", raising=False)
    monkeypatch.setattr("boltztune.files.summary.load_data", fail)
    [printed] = command(capsys, "inspect", "digits", status=status).err.strip().splitlines()
    assert printed.startswith(line)


def test_bad_usage(capsys):
    assert "--nope" in command(capsys, "inspect", "digits", "--nope", status=2).err


def test_json_is_strict(capsys):
    print_json({"a": np.float32("nan"), "b": np.arange(2), "c": (np.inf, None)})
    assert capsys.readouterr().out == '{"a": null, "b": [0, 1], "c": [null, null]}\n'


def test_help_imports_no_numerical_library():
    code = (
        "import sys; from boltztune.cli.app import run\n"
        "assert run(['--help']) == run(['impute', '--help']) == run(['tune', '--help']) == 0\n"
        "assert not {'numpy', 'pandas', 'scipy', 'sklearn', 'numba'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], check=True, capture_output=True)


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="needs a named pipe")
def test_sigterm_acts_as_ctrl_c(tmp_path):
    os.mkfifo(tmp_path / "pipe.csv")
    arguments = [sys.executable, "-m", "boltztune", "inspect", tmp_path / "pipe.csv"]
    # Opening the pipe returns once the command has begun to read it.
    with (
        subprocess.Popen(arguments, stderr=subprocess.PIPE) as process,
        (tmp_path / "pipe.csv").open("w"),
    ):
        process.send_signal(signal.SIGTERM)
        assert process.wait(timeout=60) == 130
