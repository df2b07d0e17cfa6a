"""From a data set and a task to a search that is ready to run."""

from dataclasses import replace
from typing import Any

from boltztune.search.autoencoders import AUTOENCODER_TRIALS
from boltztune.search.kinds import is_autoencoder, visible_of
from boltztune.search.objectives import Objective, make_objective
from boltztune.search.one_search import Search
from boltztune.search.setups import Setup, choose_space, choose_subset, choose_visible
from boltztune.search.source import Source
from boltztune.search.table_space import LARGE_TABLE_TRIALS
from boltztune.search.task import Task


class RunPreparer:
    """Makes the searches of one run on one data set, which share their prepared rows."""

    def __init__(self, source: Source, objective: Any, split_seed: int) -> None:
        self._source, self._objective, self._split_seed = source, objective, split_seed
        self._prepared: dict[tuple[str, tuple[int, int] | None], Objective] = {}

    def search(self, task: Task, seed: int, setup: Setup | None = None) -> Search:
        """Return a search. ``setup`` is the one that it was begun with, if it has been."""
        if setup is None:
            setup = self._new_setup(task)
        objective = self._bound_objective(task, setup.visible, setup.subset)
        if task.measure is not None:
            objective = task.measure(objective.split, task.estimator)
        return Search(task, setup, objective, seed)

    def with_usual_budget(self, task: Task) -> Task:
        """Give a default search fewer trials where they are long, unless it has a budget."""
        if not task.has_open_budget or task.space is not None:
            return task
        if is_autoencoder(task.estimator):
            return replace(task, n_trials=AUTOENCODER_TRIALS)
        setup = self._new_setup(task)
        is_large_table = setup.is_of_table_space and setup.subset is not None
        return replace(task, n_trials=LARGE_TABLE_TRIALS) if is_large_table else task

    def _new_setup(self, task: Task) -> Setup:
        visible, subset = visible_of(task.estimator), None
        if task.space is not None:
            return Setup(visible)
        if not task.is_of_first_release:
            visible = choose_visible(task, self._bound_objective(task, visible))
            subset = choose_subset(task, self._bound_objective(task, visible))
        space = choose_space(task, self._bound_objective(task, visible, subset))
        return Setup(visible, subset, space)

    def _bound_objective(
        self, task: Task, visible: str, subset: tuple[int, int] | None = None
    ) -> Objective:
        """Return the objective on the rows in this form, which are prepared only once."""
        if (visible, subset) not in self._prepared:
            if subset is None:
                split = self._source.split(task.estimator, self._split_seed, visible)
            else:
                split = self._bound_objective(task, visible).split.subset(*subset)
            self._prepared[visible, subset] = make_objective(self._objective, task.estimator, split)
        return self._prepared[visible, subset]
