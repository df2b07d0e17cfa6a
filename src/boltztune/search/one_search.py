"""One search of a model's hyperparameters: its space, and the trainings that its points mean."""

import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from operator import methodcaller
from typing import Any

from boltztune._errors import InputError
from boltztune._seeds import derive_seed
from boltztune.models import DBN
from boltztune.optimizers import Dimension, Problem
from boltztune.optimizers.spec import build_guarded
from boltztune.results.records import Params, Registration, Request, SearchKey, Training, Trial
from boltztune.search.data.splits import Split
from boltztune.search.evaluator import Evaluator, warnings_silenced
from boltztune.search.kinds import is_autoencoder, is_boltzmann
from boltztune.search.loop import rank
from boltztune.search.objectives import Objective, make_objective
from boltztune.search.pruning import Pruner, Thresholds
from boltztune.search.recipes import (
    autoencoder,
    basic,
    default_space,
    density,
    pairwise,
    predictor,
    recipe_for,
    table,
)
from boltztune.search.recipes.recipe import Job, Recipe
from boltztune.search.replay import restored
from boltztune.search.runner import Evaluation, Runner
from boltztune.search.sizes import Sizes
from boltztune.search.spaces import SearchSpace
from boltztune.search.task import DEFAULT_TRIALS, Task
from boltztune.search.trainable import Trainable

_AUTO_BATCH, _BATCHES_OF_A_LONG_SEARCH = 4, 25
# More rows than these make a table's trials slower, and hardly change which of them wins.
_MOST_TRAINING_ROWS, _MOST_VALIDATION_ROWS = 8_000, 2_000
_MOST_ROWS_FOR_A_DBN = 400  # it fills gaps one hidden unit at a time


class Search:
    """A task applied to the rows of one run. Making one trains nothing."""

    def __init__(self, task: Task, objective: Objective, seed: int) -> None:
        whole, self.seed = objective.split, seed
        self.split = _rows_for_trials(task, objective)
        if self.split is not whole:
            objective = objective.on(self.split)
        if task.measure is not None:
            objective = task.measure(self.split, task.estimator)
        rows, is_subset = self.split.train.rows, self.split is not whole
        self._job = job = Job(task, objective.name, rows, self.split.is_binned, is_subset)
        if task.space is None and not is_boltzmann(task.estimator):
            raise InputError(
                f"There is no default space for a {type(task.estimator).__name__}. "
                "Pass space={name: Float(low, high), ...}."
            )
        self.task = task
        self.follow(recipe_for(job) if task.space is None else None)
        self.may_couple = self.recipe is density.RECIPE and pairwise.may_pay(job)
        usual = self.recipe.n_trials(job) if self.recipe and task.keeps_model else DEFAULT_TRIALS
        self.objective, self.n_trials = objective, task.budget(usual)
        self.trainable = Trainable.of(task.estimator, self.split)
        self.evaluator = Evaluator(self.trainable, objective, task.clock)
        self.on_step: Callable[[str], None] = lambda step: None
        self.seconds_to_train = task.timeout or 0  # less what a report will take
        self._lower_winners: list[Trial] = []  # of the stages that are over

    def follow(self, recipe: Recipe | None) -> None:
        """Take a recipe's space, or else the user's."""
        self.recipe, task = recipe, self.task
        self._entries = default_space(recipe, self._job) if recipe else task.space or {}
        self.space = SearchSpace(task.estimator, self._entries, may_set_units=task.space is None)
        self.stages = self.space.stages(task.layerwise)
        self.variables = self.space.variables  # as searched, which may be at a larger size
        for derived in ("algorithm", "sizes"):
            vars(self).pop(derived, None)

    @cached_property
    def algorithm(self) -> str:
        """The training algorithm's name, as tables show it."""
        is_searched = any(name.endswith("algorithm") for name in self.space.variables)
        if is_searched and self.trainable.is_boltzmann:
            return "searched"
        return self.trainable.algorithm(self.space.params(self.space.corners()[0]))

    def registration(self, key: SearchKey) -> Registration:
        name, greater_is_better = self.objective.name, self.objective.greater_is_better
        settings = self.task.settings | {"objective": name}
        return Registration(key, self.seed, self.n_trials or 0, name, greater_is_better, settings)

    def notes(self) -> Iterator[str]:
        """Say how the rows were understood, and which of them the trials use."""
        if self.split.encoder is not None:
            yield from self.split.encoder.notes_
        if self._job.is_subset:
            train, valid, full = (
                len(x.rows) for x in (self.split.train, self.split.valid, self.split.full)
            )
            shorter = ", for fewer epochs" if self._shortens_final else ""
            yield (
                f"The trials of auto train on {train:,} rows and are scored on {valid:,}; "
                f"the final model trains on all {full:,}{shorter}."
            )

    def check(self) -> None:
        """Refuse whatever makes no sense, before any training."""
        task = self.task
        self.objective.check(task.estimator, self.space.depth)
        if not self.space.variables:
            raise InputError(
                "The space has nothing to search: a list holds a value for each layer. Write "
                "Float(0.01, 1), Int(16, 64) or Choice([16, 32]); in TOML, { low = 16, high = 64 }."
            )
        if self.n_trials is not None and self.n_trials < len(self.stages):
            raise InputError(
                f"{self.n_trials} trials cannot be shared among {len(self.stages)} layers. "
                "Give more trials, or search the layers jointly."
            )
        if task.layerwise and is_autoencoder(task.estimator):
            raise InputError(
                "An autoencoder's layers are fine-tuned together, so none can be searched alone. "
                "Search the layers jointly."
            )
        if len(self.stages) > 1 and task.optimizer.is_ready_made:
            raise InputError(
                "A layerwise search needs a new optimizer for each layer. Pass the optimizer's "
                "class, not an object."
            )
        if self.trainable.is_boltzmann:
            for corner in self.space.corners():
                self.trainable.check(self.space.params(corner), self.split.train)

    def count_threads(self, n_offered: int) -> int:
        """Where trials hold the GIL, threads would only wait for each other."""
        widest = self.space.params(self.space.corners()[-1])
        return n_offered if self.trainable.releases_gil(widest) else 1

    @property
    def has_guess(self) -> bool:
        return self.task.uses_auto and self.trainable.is_boltzmann and len(self.stages) == 1

    @property
    def usual_n_models(self) -> int:
        """A study compares single models."""
        usual = self.recipe.n_models(self._job) if self.recipe else 1
        asked = self.task.chosen.get("n_models", usual) if self.trainable.is_boltzmann else 1
        return asked if self.task.keeps_model else 1

    @property
    def has_members(self) -> bool:
        """Whether the search chooses the size of an ensemble."""
        return self.usual_n_models > 1 and "n_models" not in self.task.chosen

    @property
    def cost_of_final(self) -> float:
        """The time of a training on all rows, over that of a trial."""
        ratio = len(self.split.full.rows) / len(self.split.train.rows)
        return math.sqrt(ratio) if self._shortens_final else ratio

    @property
    def test_rows_per_validation_row(self) -> float:
        return (
            max(len(self.split.test.rows) / len(self.split.valid.rows), 1) if self.split.test else 0
        )

    @cached_property
    def sizes(self) -> Sizes:
        job, is_coder = self._job, is_autoencoder(self.task.estimator)
        return Sizes(
            self.space,
            job.rows.units.n_units,
            basic.most_hidden(job),
            is_autoencoder=is_coder,
            reconstructs=job.objective == "reconstruction" and not is_coder,
            is_copier=basic.is_copier(job),
            fixed_epochs=density.fixed_epochs(job.rows) if self.algorithm == "ptt" else 0,
        )

    def problem(
        self,
        variables: Mapping[str, Dimension],
        n_trials: int,
        stage: int,
        factors: Mapping[str, float] | None = None,
    ) -> Problem:
        """``factors`` are those by which the variables have grown."""
        starts = self.starts(self.space.variables if factors else variables)
        starts = [self.sizes.point(start, factors) for start in starts] if factors else starts
        return Problem(variables, n_trials, derive_seed(self.seed, "optimizer", stage), starts)

    def starts(self, variables: Mapping[str, Dimension]) -> list[Params]:
        if not self.trainable.is_boltzmann:
            return []
        recipe = (
            self.recipe or (autoencoder if is_autoencoder(self.task.estimator) else basic).RECIPE
        )
        recipe = table.RECIPE if "l2_penalty" in variables and not self.recipe else recipe
        return self.space.starts(recipe.starts(self._job, self._entries), variables)

    def first_guess(self) -> Params:
        problem = self.problem(self.space.variables, DEFAULT_TRIALS, 0)
        return build_guarded(self.task.optimizer, problem).take_first()  # type: ignore[attr-defined]

    def optimizer(self, problem: Problem, run: Runner) -> Any:
        """auto's batches bound how many workers it can use. Only a timeout lets them adapt."""
        spec, n_trials = self.task.optimizer, self.n_trials
        if self.task.uses_auto and self.task.prunes:
            wanted = n_trials // _BATCHES_OF_A_LONG_SEARCH if n_trials else run.workers.count()
            spec = replace(spec, params={"batch_size": max(wanted, _AUTO_BATCH)} | spec.params)
        return build_guarded(spec, problem)

    def pruner(self) -> Pruner:
        return Pruner(self.objective.greater_is_better, self.task.prunes)

    def evaluation(self, stage: int = 0) -> Evaluation:
        depth = None if stage == len(self.stages) - 1 else self.stages[stage][0]

        def call(number: int, point: Params, thresholds: Thresholds | None) -> Any:
            request = self.trial_request(number, point, depth=depth)
            return methodcaller("trial", number, request, thresholds)

        return call

    def end_stage(self, stage: int, trials: Sequence[Trial]) -> None:
        """In a layerwise search, the layers above are tried on top of this one's winner."""
        best = rank(trials, self.objective.greater_is_better)[:1]
        self._lower_winners[stage:] = best if stage < len(self.stages) - 1 else []

    def warm_up(self, run: Runner, point: Params) -> None:
        call, workers = methodcaller("warm_up", self.trial_request(0, point)), run.workers
        with warnings_silenced():
            for future in [workers.submit(call) for _ in range(workers.count())]:
                workers.result(future)

    def repeat(self, trial: Trial, seed: int) -> Callable[[Any], Trial]:
        """Return the call that scores a stored trial again, as a search of this seed did."""
        point = {name: restored(self.variables.get(name), x) for name, x in trial.params.items()}
        self.seed, self._lower_winners = seed, []
        return self.evaluation()(trial.number, point, None)

    def trial_request(
        self, number: int, point: Params, stage: str = "trial", depth: int | None = None
    ) -> Request:
        """Return a trial's training, of the lowest ``depth`` layers if that is given."""
        params = self._params_at(point, depth)
        if len(self.stages) == 1:
            return Request(stage, params, derive_seed(self.seed, "trial", number))
        layers = range(len(params["n_components"]))
        return Request(stage, params, tuple(self._layer_seed(number, index) for index in layers))

    def request(self, stage: str, point: Params, turn: int | None = None, fold: int = 0) -> Request:
        """Return a training on the training rows, with a seed that no trial had."""
        names = ("fresh",) if turn is None else ("confirm", turn)
        return Request(stage, self._params_at(point), derive_seed(self.seed, *names), fold)

    def final_request(self, params: Params, member: int = 0) -> Request:
        return Request("final", params, derive_seed(self.seed, "final"), member)

    def final_params(self, point: Params) -> Params:
        params = self._params_at(point)
        if self.recipe is None or not self._shortens_final:
            return params
        return self.recipe.refit_params(self._job, params, self.split.full.rows)

    def model_of(self, training: Training) -> Any:
        """A stored training's model is opened only when it is needed."""
        is_stored = isinstance(training.model, bytes)
        return self.trainable.restored(training.model) if is_stored else training.model

    @property
    def _shortens_final(self) -> bool:
        is_searched = "n_iter" in self.space.variables
        return (
            self.recipe in (table.RECIPE, predictor.RECIPE) and is_searched and self._job.is_subset
        )

    def _params_at(self, point: Params, depth: int | None = None) -> Params:
        """Return the model's arguments at a point, on top of the lower layers' winners."""
        for trial in self._lower_winners:
            point = trial.params | point
        params = self.space.params(point, depth)
        for name, scale in self.task.scales.items():
            params[name] = tuple(scale * value for value in params[name])
        return params

    def _layer_seed(self, number: int, index: int) -> int:
        """A layer that is fixed keeps its winning trial's seed, and so comes from the cache."""
        for winner in self._lower_winners:
            if index < (winner.layer or 0):
                return derive_seed(self.seed, "trial", winner.number, index)
        return derive_seed(self.seed, "trial", number, index)


def bound_objective(task: Task, source: Any, objective: Any, seed: int) -> Objective:
    """Divide and encode the rows, once for all searches of a run."""
    return make_objective(objective, task.estimator, source.split(task.estimator, seed))


def _rows_for_trials(task: Task, objective: Objective) -> Split:
    split = objective.split
    if (
        task.space is not None
        or not task.uses_auto
        or objective.name not in ("imputation", "prediction")
    ):
        return split
    sizes = len(split.train.rows), len(split.valid.rows)
    n_scored = _MOST_ROWS_FOR_A_DBN if isinstance(task.estimator, DBN) else _MOST_VALIDATION_ROWS
    subset = min(sizes[0], _MOST_TRAINING_ROWS), min(sizes[1], n_scored)
    return split if subset == sizes else split.subset(*subset)
