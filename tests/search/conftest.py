import pytest

from tests.search.helpers import noisy_prototypes


@pytest.fixture(scope="session")
def bits():
    return noisy_prototypes()[0]


@pytest.fixture
def without_report(monkeypatch):
    """Drawing the report takes longer than a small search."""
    monkeypatch.setattr("boltztune._api._write_report", lambda folder: None)
