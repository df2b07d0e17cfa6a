"""What the coordinator needs to know of the searches that it runs."""

from collections.abc import Iterator, Mapping
from typing import Any, Protocol

from boltztune.results.records import DataSummary, Registration, SearchKey
from boltztune.search.function_search import FunctionSearch
from boltztune.search.one_search import Search


class SearchSet(Protocol):
    """The one search of a ``tune``, or the grid of a study. Each worker gets a copy."""

    mode: str  # "tune", "compare" or "reproduce"
    settings: Mapping[str, Any]  # what all searches in a folder must share
    kernels_for: str | None  # the algorithm whose kernels are worth compiling before the start

    @property
    def devices(self) -> set[str]:
        """Where the models train."""

    @property
    def users_code(self) -> list[Any]:
        """The functions behind the scores that may have changed under their names."""

    def registrations(self) -> list[Registration]:
        """Check the searches, and describe each."""

    def datasets(self) -> list[DataSummary]:
        """Describe the data."""

    def notes(self) -> Iterator[str]:
        """Say how the data was understood. ``registrations`` comes first."""

    def search(self, key: SearchKey) -> Search | FunctionSearch:
        """Make a search."""

    def trial_cost(self, key: SearchKey) -> float:
        """Guess what a trial of this search costs, relative to those of the others."""
