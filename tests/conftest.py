import os
from pathlib import Path

import pytest

# SciPy reads this on import. Without it, scikit-learn skips its array API check.
os.environ.setdefault("SCIPY_ARRAY_API", "1")
# Each core has a worker already, so further threads would only wait for each other.
if "PYTEST_XDIST_WORKER" in os.environ:
    for name in "OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS":
        os.environ.setdefault(name, "1")


@pytest.fixture(scope="session")
def papers_data():
    """The folder with the papers' data sets; skips the test where they are absent."""
    folder = os.environ.get("BOLTZTUNE_DATA")
    if not folder or not (Path(folder) / "semeion" / "semeion.data").exists():
        pytest.skip("set BOLTZTUNE_DATA to a folder with the papers' data sets")
    return Path(folder).resolve()


@pytest.fixture
def in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def epoch_clock(monkeypatch):
    """A clock on which an epoch takes a millisecond, so that a schedule is the same everywhere."""
    from boltztune.training.run import Stage

    seconds, run_epoch = [0.0], Stage.run_epoch

    def timed_epoch(stage):
        seconds[0] += 0.001
        return run_epoch(stage)

    monkeypatch.setattr(Stage, "run_epoch", timed_epoch)
    return lambda: seconds[0]
