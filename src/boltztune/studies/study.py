"""A study: a grid of searches, repeated over runs. This is also what a worker holds."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from boltztune._errors import InputError
from boltztune._seeds import derive_seed
from boltztune.results.records import Registration, SearchKey
from boltztune.running.jobs import Job, Progress, advance
from boltztune.search.objectives import Objective, make_objective
from boltztune.search.splits import Source
from boltztune.search.task import Search, Task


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
    # Per data set, the rows of the latest run, which all its cells share.
    _prepared: dict[str, tuple[int, Objective]] = field(default_factory=dict, init=False)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_prepared": {}}

    def registrations(self) -> Iterator[Registration]:
        """Check every cell, and describe every search."""
        for cell in self.cells:
            try:
                first = self.search(SearchKey(*cell, run=1))
                first.check()
            except InputError as error:
                if len(self.sources) == 1:
                    raise
                raise InputError(f"{cell.dataset}: {error}") from None
            registration = first.registration(SearchKey(*cell, run=1))
            for run in range(1, self.runs + 1):
                key = SearchKey(*cell, run=run)
                yield registration._replace(key=key, seed=self._seed_of(key))

    def notes(self) -> Iterator[str]:
        """Say how each data set was understood. Call ``registrations`` first."""
        for name, (_, objective) in self._prepared.items():
            encoder = objective.split.encoder
            yield from (f"{name}: {note}" for note in (encoder.notes_ if encoder else ()))
            if self.objective is None:
                yield f"{name}: The objective is {objective.name}."

    def search(self, key: SearchKey) -> Search:
        task = self.cells[Cell(*key[:-1])]
        run, objective = self._prepared.get(key.dataset, (0, None))
        if objective is None or run != key.run:
            # The split's seed names no optimizer or model, so their runs are paired.
            seed = derive_seed(self.seed, "split", key.dataset, key.run)
            split = self.sources[key.dataset].split(task.estimator, seed)
            objective = make_objective(self.objective, task.estimator, split)
            self._prepared[key.dataset] = (key.run, objective)
        return Search(task, objective, self._seed_of(key))

    def advance(self, job: Job) -> Progress:
        """Do one job. A study keeps no models, so none is sent back."""
        return advance(self.search(job.key), job)._replace(model=None)

    def _seed_of(self, key: SearchKey) -> int:
        return derive_seed(self.seed, "search", *key)
