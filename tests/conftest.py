import os
from pathlib import Path

import pytest


@pytest.fixture(scope="session")
def papers_data():
    """The folder with the papers' data sets; skips the test where they are absent."""
    folder = os.environ.get("BOLTZTUNE_DATA")
    if not folder or not (Path(folder) / "semeion" / "semeion.data").exists():
        pytest.skip("set BOLTZTUNE_DATA to a folder with the papers' data sets")
    return Path(folder).resolve()
