"""A study: a grid of searches, repeated over runs. This is also what a worker holds."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from boltztune._errors import InputError
from boltztune._seeds import derive_seed
from boltztune.models.arguments.calls import bins_numbers
from boltztune.results.records import DataSummary, Registration, SearchKey
from boltztune.search.data.splitter import Splitter
from boltztune.search.kinds import is_boltzmann, is_users_code
from boltztune.search.objectives import Objective
from boltztune.search.one_search import Search, bound_objective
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
    sources: Mapping[str, Splitter]
    cells: Mapping[Cell, Task]
    objective: Any
    runs: int
    seed: int
    # Per data set, the latest run, whose rows all its cells share.
    _latest: dict[str, tuple[Any, Objective]] = field(default_factory=dict, init=False)
    _notes: list[str] = field(default_factory=list, init=False)

    kernels_for: str | None = "cd"

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_latest": {}}

    @property
    def devices(self) -> set[str]:
        return {task.device for task in self.cells.values()}

    @property
    def users_code(self) -> list[Any]:
        models = [task.estimator for task in self.cells.values() if is_users_code(task.estimator)]
        fits = list({type(model): type(model).fit for model in models}.values())
        return [*fits, self.objective] if callable(self.objective) else fits

    def registrations(self) -> list[Registration]:
        found, objectives = [], dict[str, str]()
        for cell in self.cells:
            first = self._checked_first_run(cell)
            self._notes += [f"{cell.dataset}: {note}" for note in first.notes()]
            if objectives.setdefault(cell.dataset, name := first.objective.name) != name:
                raise InputError(
                    f"{cell.kind} would be scored by {name}, and another kind by "
                    f"{objectives[cell.dataset]}. Give one objective that suits them all."
                )
            if self.objective is None:
                self._notes.append(f"{cell.dataset}: The objective is {first.objective.name}.")
            registration = first.registration(SearchKey(*cell, run=1))
            for run in range(1, self.runs + 1):
                key = SearchKey(*cell, run=run)
                found.append(registration._replace(key=key, seed=self._seed_of(key)))
        return found

    def datasets(self) -> list[DataSummary]:
        return [source.summary() for source in self.sources.values()]

    def notes(self) -> Iterator[str]:
        return iter(dict.fromkeys(self._notes))

    def search(self, key: SearchKey) -> Search:
        task = self.cells[Cell(*key[:-1])]
        prepared = key.run, _form_of_rows(task.estimator)
        if self._latest.get(key.dataset, (None,))[0] != prepared:
            # The split's seed names no optimizer or model, so their runs are paired.
            seed = derive_seed(self.seed, "split", key.dataset, key.run)
            bound = bound_objective(task, self.sources[key.dataset], self.objective, seed)
            self._latest[key.dataset] = prepared, bound
        return Search(task, self._latest[key.dataset][1], self._seed_of(key))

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

    def _seed_of(self, key: SearchKey) -> int:
        return derive_seed(self.seed, "search", *key)


def _form_of_rows(model: Any) -> Any:
    """Models that agree in this can share their encoded rows and their objective."""
    if not is_boltzmann(model):
        return type(model)
    return (
        bins_numbers(model, None),
        hasattr(model, "predict") and type(model),
        model.visible,
        model.schema,
        model.min_count,
    )
