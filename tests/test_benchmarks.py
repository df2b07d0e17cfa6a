"""No benchmark has lost touch with the code, and those that can be made small run to their end."""

import importlib
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
FOLDER = ROOT / "benchmarks"
PEERS = {"ioh", "learnergy", "torch", "optuna", "distributed"}


@pytest.mark.parametrize("name", sorted(x.stem for x in FOLDER.glob("*.py")))
@pytest.mark.usefixtures("papers_data")
def test_it_finds_all_that_it_imports(name, monkeypatch):
    monkeypatch.syspath_prepend(FOLDER)
    try:
        assert importlib.import_module(name).__doc__
    except ModuleNotFoundError as error:
        if error.name not in PEERS:
            raise
        pytest.skip(f"its peer {error.name} is not installed")


@pytest.mark.parametrize(
    ("call", "last_words"),
    [
        ("searching.py versus longer pruning --seconds 0.3 --tasks credit", "qihs, pruned / qihs"),
        ("table_coverage.py square --simulations 1 --jobs 1", "60% at random"),
    ],
)
@pytest.mark.usefixtures("papers_data")
def test_a_small_run_ends(call, last_words):
    pytest.importorskip("optuna")
    script, *arguments = call.split()
    command = [sys.executable, FOLDER / script, *arguments]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stderr
    assert last_words in run.stdout.splitlines()[-1]
