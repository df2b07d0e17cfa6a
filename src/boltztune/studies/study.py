"""A study: a grid of searches, repeated over runs. This is also what a worker holds."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

from boltztune._errors import InputError
from boltztune._seeds import derive_seed
from boltztune.results.records import DataSummary, Registration, SearchKey
from boltztune.running.earlier import EarlierWork
from boltztune.search.kinds import is_users_code
from boltztune.search.one_search import Search
from boltztune.search.preparing import RunPreparer
from boltztune.search.setups import Setup
from boltztune.search.source import Source
from boltztune.search.task import Task


class Cell(NamedTuple):
    """A place in the grid: the key of a search, less its run."""

    dataset: str
    kind: str
    layers: int
    algorithm: str
    optimizer: str


@dataclass
class Study:
    """``settings`` are what all searches must share if they are to be compared."""

    mode: str
    settings: Mapping[str, Any]
    sources: Mapping[str, Source]
    cells: Mapping[Cell, Task]
    objective: Any
    runs: int
    seed: int
    # Per data set, the latest run, whose rows all its cells share.
    _latest: dict[str, tuple[int, RunPreparer]] = field(default_factory=dict, init=False)
    _notes: list[str] = field(default_factory=list, init=False)

    keeps_models = False
    kernels_for: str | None = "cd"

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_latest": {}}

    @property
    def devices(self) -> set[str]:
        return {task.device for task in self.cells.values()}

    @property
    def runs_users_code(self) -> bool:
        return any(is_users_code(x.estimator, self.objective) for x in self.cells.values())

    def joining(self, earlier: EarlierWork) -> "Study":
        """Return the study whose searches are like those that a folder holds already."""
        cells = {cell: earlier.restate(task) for cell, task in self.cells.items()}
        return replace(self, cells=cells)

    def registrations(self) -> list[Registration]:
        found = []
        for cell in self.cells:
            first = self._checked_first_run(cell)
            self._take_notes(cell.dataset, first)
            registration = first.registration(SearchKey(*cell, run=1))
            for run in range(1, self.runs + 1):
                key = SearchKey(*cell, run=run)
                found.append(registration._replace(key=key, seed=self._seed_of(key)))
        return found

    def datasets(self) -> list[DataSummary]:
        return [source.summary() for source in self.sources.values()]

    def notes(self) -> Iterator[str]:
        return iter(self._notes)

    def search(self, key: SearchKey, setup: Setup | None = None) -> Search:
        run, preparer = self._latest.get(key.dataset, (0, None))
        if preparer is None or run != key.run:
            # The split's seed names no optimizer or model, so their runs are paired.
            seed = derive_seed(self.seed, "split", key.dataset, key.run)
            preparer = RunPreparer(self.sources[key.dataset], self.objective, seed)
            self._latest[key.dataset] = (key.run, preparer)
        return preparer.search(self.cells[Cell(*key[:-1])], self._seed_of(key), setup)

    def trial_cost(self, key: SearchKey) -> float:
        """Upper layers are narrower than the data, and so add little."""
        return self.sources[key.dataset].n_training_values * (3 + key.layers)

    def _checked_first_run(self, cell: Cell) -> Search:
        try:
            search = self.search(SearchKey(*cell, run=1))
            search.check()
        except InputError as error:
            if len(self.sources) == 1:
                raise
            raise InputError(f"{cell.dataset}: {error}") from None
        return search

    def _take_notes(self, dataset: str, search: Search) -> None:
        notes = list(search.notes())
        if self.objective is None:
            notes.append(f"The objective is {search.objective.name}.")
        for note in notes:
            if f"{dataset}: {note}" not in self._notes:
                self._notes.append(f"{dataset}: {note}")

    def _seed_of(self, key: SearchKey) -> int:
        return derive_seed(self.seed, "search", *key)
