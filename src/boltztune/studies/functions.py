"""The study that ``compare`` runs on plain functions."""

import hashlib
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from typing import Any

from boltztune._errors import InputError
from boltztune._limits import check_count, check_limit
from boltztune._seeds import derive_seed
from boltztune.optimizers import OptimizerSpec
from boltztune.results.records import DataSummary, Registration, SearchKey, storable
from boltztune.search.arguments import check_budget, split_space
from boltztune.search.function_search import Function, FunctionSearch, FunctionTask
from boltztune.search.objectives import name_of
from boltztune.search.spaces import describe_space, read_space

KIND, OBJECTIVE = "function", "value"
Functions = Mapping[str, tuple[Function, Mapping[str, Any]]]


def read_functions(data: Any, space: Any) -> Functions:
    """Return each function with its space by name, or nothing if ``data`` holds rows."""
    if isinstance(data, Mapping):
        entries = [(str(name), entry) for name, entry in data.items()]
    else:
        is_list = isinstance(data, list | tuple) and not _is_a_pair(data)
        entries = [("", entry) for entry in (data if is_list else [data])]
    are_functions = [callable(entry) or _is_a_pair(entry) for _, entry in entries]
    if not any(are_functions):
        return {}
    if not all(are_functions):
        raise InputError("A study is of functions or of data sets, not of both. Make two.")
    functions = {}
    for name, entry in entries:
        function, own_space = entry if _is_a_pair(entry) else (entry, space)
        name = storable(name or name_of(function))
        if own_space is None:
            raise InputError(f"The function {name} needs a space. Give one with --space.")
        if name in functions:
            raise InputError(f"Two functions are called {name!r}. Pass a dict that names them.")
        functions[name] = function, read_space(own_space)
    return functions


def _is_a_pair(entry: Any) -> bool:
    is_two = isinstance(entry, tuple) and len(entry) == 2
    return is_two and callable(entry[0]) and not callable(entry[1])


@dataclass
class FunctionStudy:
    functions: Functions
    optimizers: Mapping[str, OptimizerSpec]
    runs: int
    n_trials: int
    timeout: float | None
    seed: int

    mode = "compare"
    kernels_for: str | None = None

    def __post_init__(self) -> None:
        check_budget(self.n_trials, self.timeout)
        n_searches = len(self.functions) * len(self.optimizers) * check_count(self.runs, "runs")
        check_limit("trials", n_searches * self.n_trials, "The study")
        self.users_code = [function for function, _ in self.functions.values()]
        self.devices: set[str] = set()
        budget = {"trials": self.n_trials, "timeout": self.timeout}
        self.settings: Mapping[str, Any] = budget | {"seed": self.seed, "objective": OBJECTIVE}

    def registrations(self) -> list[Registration]:
        found = []
        for name, label, run in product(self.functions, self.optimizers, range(self.runs)):
            key = SearchKey(name, KIND, 0, "none", label, run + 1)
            settings = {"optimizer": self.optimizers[label].settings, "timeout": self.timeout}
            found.append(
                Registration(key, self._seed_of(key), self.n_trials, OBJECTIVE, False, settings)
            )
        for name in self.functions:  # which checks its space
            self.search(found[0].key._replace(dataset=name))
        return found

    def datasets(self) -> list[DataSummary]:
        """A folder knows a function by its name and its space. ``rechecking`` sees to its code."""
        summaries = []
        for name, (_, space) in self.functions.items():
            checksum = hashlib.sha256(name.encode()).hexdigest()
            settings = {"space": describe_space(space)}
            summaries.append(
                DataSummary(name, checksum, len(split_space(space)[0]), 0, 0, 0, settings)
            )
        return summaries

    def notes(self) -> Iterator[str]:
        return iter(())

    def search(self, key: SearchKey) -> FunctionSearch:
        (function, space), optimizer = self.functions[key.dataset], self.optimizers[key.optimizer]
        task = FunctionTask(function, space, optimizer, self.n_trials, self.timeout)
        return FunctionSearch(task, self._seed_of(key))

    def trial_cost(self, key: SearchKey) -> float:
        return 1

    def _seed_of(self, key: SearchKey) -> int:
        return derive_seed(self.seed, "search", *key)
