"""The trials of one search of a model's hyperparameters, jointly or layer by layer."""

import math
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from contextlib import closing
from dataclasses import replace
from functools import partial
from typing import Any

from boltztune._errors import InputError
from boltztune._limits import limit
from boltztune._seeds import derive_seed
from boltztune.optimizers import Optimizer, Problem
from boltztune.optimizers.spec import build_guarded
from boltztune.results.records import Params, Registration, SearchKey, Trial
from boltztune.search import density_space
from boltztune.search.bench import Bench, Order, warnings_silenced
from boltztune.search.course import Course, RunTrials, Stall, Trials
from boltztune.search.defaults import default_starts, is_copier, most_hidden
from boltztune.search.kinds import is_autoencoder
from boltztune.search.loop import rank, run_trials
from boltztune.search.objectives import Objective
from boltztune.search.racing import Bars, Race
from boltztune.search.replay import restored
from boltztune.search.setups import Setup
from boltztune.search.sizes import Sizes
from boltztune.search.spaces import SearchSpace
from boltztune.search.table_space import epochs_for_all, table_starts
from boltztune.search.task import DEFAULT_TRIALS, Task
from boltztune.search.timing import TimedTrials
from boltztune.search.trainable import Trainable
from boltztune.search.workers import Workers

USUAL_COMPANIONS = 4
_AUTO_BATCH, _BATCHES_OF_A_LONG_RACE = 4, 25


class Search(TimedTrials):
    """A task applied to the rows of one run. Making one trains nothing."""

    def __init__(self, task: Task, setup: Setup, objective: Objective, seed: int) -> None:
        super().__init__()
        self.task, self.setup, self.objective, self.seed = task, setup, objective, seed
        self.split = objective.split
        self.trainable = Trainable.of(task.estimator, self.split)
        if task.space is None:
            self.space = SearchSpace(task.estimator, setup.space, may_set_units=True)
        else:
            self.space = SearchSpace(task.estimator, task.space)
        self.stages = self.space.stages(task.layerwise)
        self.bench = Bench(self.trainable, objective)
        self.variables = self.space.variables  # as searched, which may be at a larger size
        self.course: Course | None = None
        self.stall = Stall(objective, task.timeout or 0)
        self._lower_winners: list[Trial] = []  # of the stages that are over
        self._has_stopped_growing = False

    @property
    def algorithm(self) -> str:
        """The training algorithm's name, as tables show it."""
        is_searched = any(name.endswith("algorithm") for name in self.space.variables)
        if is_searched and self.trainable.is_boltzmann:
            return "searched"
        return self.trainable.algorithm(self.space.params(self.space.corners()[0]))

    def registration(self, key: SearchKey) -> Registration:
        return Registration(
            key,
            self.seed,
            self.task.n_trials or 0,
            self.objective.name,
            self.objective.greater_is_better,
            self.task.settings | {"objective": self.objective.name},
        )

    def notes(self) -> Iterator[str]:
        """Say how the rows were understood, and which of them the trials use."""
        if self.split.encoder is not None:
            yield from self.split.encoder.notes_
        if self.setup.subset is not None:
            n_train, n_valid = self.setup.subset
            yield (
                f"The trials of auto train on {n_train:,} rows and are scored on {n_valid:,}; "
                f"the final model trains on all {len(self.split.full.rows):,}"
                f"{', for fewer epochs' if self._shortens_final else ''}."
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
        if task.n_trials is not None and task.n_trials < len(self.stages):
            raise InputError(
                f"{task.n_trials} trials cannot be shared among {len(self.stages)} layers. "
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

    def run(
        self,
        workers: Workers,
        earlier: Sequence[Trial] = (),
        seconds: float = 0.0,
        *,
        on_trial: Callable[[Trial], None] | None = None,
        pause_after: float = math.inf,
    ) -> bool:
        """Replay the ``earlier`` trials, which took ``seconds``, and go on.

        ``workers`` hold ``bench``. Return True once the trials are over, and False if they paused.
        """
        self.trials, self.seconds, self._lower_winners = [], seconds, []
        with warnings_silenced():
            for index, (layer, _) in enumerate(self.stages):
                replayed = [trial for trial in earlier if trial.layer == layer]
                time_limit = (self.task.timeout or math.inf) * (index + 1) / len(self.stages)
                if len(self.trials) + len(replayed) < len(earlier):  # a later stage has begun
                    time_limit = 0
                with closing(self._stage(index, workers, replayed)) as loop:
                    limits = time_limit, seconds + pause_after
                    if not self._collect(loop, layer, len(replayed), *limits, on_trial):
                        return False
                if index < len(self.stages) - 1:
                    self._lower_winners.append(self.ranked(index)[0])
        return True

    def repeat(self, workers: Workers, trial: Trial, seed: int) -> Future[Trial]:
        """Train and score a stored trial of the first stage again, as a search of this seed did."""
        point = {name: restored(self.variables.get(name), x) for name, x in trial.params.items()}
        stored = Search(self.task, self.setup, self.objective, seed)
        order = stored.order_of(trial.number, point, trial.layer if self.stages[1:] else None)
        return workers.submit(Bench.trial, trial.number, order, None)

    def race_on(
        self, workers: Workers, seconds: float, on_trial: Callable[[Trial], None] | None
    ) -> None:
        """Give other values the time that was kept for a larger size, of which none is needed."""
        self._has_stopped_growing = True
        self.run(workers, self.trials, seconds, on_trial=on_trial)

    @property
    def guess(self) -> Trial | None:
        """The trial of auto's first guess, if there was one and it was completed."""
        has_guess = self.task.uses_auto and self.trainable.is_boltzmann and len(self.stages) == 1
        first = self.course.guess if self.course else self.trials[0]
        return first if has_guess and first and first.status == "done" else None

    @property
    def has_companions(self) -> bool:
        """With a subset there are so many rows that chance matters little."""
        setup = self.setup
        return self.objective.name == "imputation" and setup.is_of_table_space and not setup.subset

    @property
    def cost_of_final(self) -> float:
        """The time of a training on all rows, over that of a trial."""
        ratio = len(self.split.full.rows) / len(self.split.train.rows)
        return math.sqrt(ratio) if self._shortens_final else ratio

    def ranked(self, stage: int = -1) -> list[Trial]:
        """Return a stage's completed trials, best first."""
        layer, _ = self.stages[stage]
        trials = [trial for trial in self.trials if trial.layer == layer]
        ranked = rank(trials, self.objective.greater_is_better)
        of_other_sizes = self.course.of_other_sizes if self.course else ()
        return [trial for trial in ranked if trial.number not in of_other_sizes] or ranked

    def params_at(self, point: Params, depth: int | None = None) -> Params:
        """Return the model's arguments at a point, on top of the lower layers' winners."""
        for trial in self._lower_winners:
            point = trial.params | point
        params = self.space.params(point, depth)
        for name, scale in self.task.scales.items():
            params[name] = tuple(scale * value for value in params[name])
        return params

    def order_of(self, number: int, point: Params, depth: int | None = None) -> Order:
        """Return a trial's training, of the lowest ``depth`` layers if that is given."""
        params = self.params_at(point, depth)
        if len(self.stages) == 1:
            return Order(params, derive_seed(self.seed, "trial", number))
        layers = range(len(params["n_components"]))
        return Order(params, tuple(self._layer_seed(number, index) for index in layers))

    def fresh_order(self, point: Params) -> Order:
        return Order(self.params_at(point), derive_seed(self.seed, "fresh"))

    def final_order(self, params: Params) -> Order:
        return Order(params, derive_seed(self.seed, "final"))

    def final_params(self, point: Params) -> Params:
        """Return the model's arguments for all rows, where ``point`` was tried on a subset."""
        params = self.params_at(point)
        if self._shortens_final:
            rows = self.split.train.rows, self.split.full.rows
            params["n_iter"] = epochs_for_all(params["n_iter"], *rows)
        return params

    @property
    def _shortens_final(self) -> bool:
        is_searched = "n_iter" in self.space.variables
        return self.setup.is_of_table_space and is_searched and self.setup.subset is not None

    def _layer_seed(self, number: int, index: int) -> int:
        """A layer that is fixed keeps its winning trial's seed, and so comes from the cache."""
        for winner in self._lower_winners:
            if index < (winner.layer or 0):
                return derive_seed(self.seed, "trial", winner.number, index)
        return derive_seed(self.seed, "trial", number, index)

    def _stage(self, index: int, workers: Workers, replayed: Sequence[Trial]) -> Trials:
        layer, variables = self.stages[index]
        # Without a number of trials, auto plans for the usual one, and then plans further.
        share, extra = divmod(self.task.n_trials or DEFAULT_TRIALS, len(self.stages))
        n_planned, n_before = max(share + (index < extra), 1), len(self.trials)
        depth = None if index == len(self.stages) - 1 else layer

        def submit(number: int, point: Params, bars: Bars | None) -> Future[Trial]:
            return workers.submit(Bench.trial, number, self.order_of(number, point, depth), bars)

        def run(optimizer: Optimizer, n_trials: int | None, race: Race) -> Trials:
            left, first = replayed[len(self.trials) - n_before :], len(self.trials) + 1
            loop = partial(run_trials, replayed=left, first_number=first)
            return loop(optimizer, workers, submit, n_trials or limit("trials"), race)

        seed = derive_seed(self.seed, "optimizer", index)
        problem = Problem(variables, n_planned, seed, self._starts(variables))
        if self.task.grows:
            return self._timed_course(problem, workers, run, len(replayed))
        race = Race(self.objective.greater_is_better, self.task.prunes)
        if self.task.n_trials is None:
            return self._until_stalled(run(self._optimizer(problem, workers), None, race))
        return run(self._optimizer(problem, workers), n_planned, race)

    def _starts(self, variables: Any) -> list[Params]:
        if not self.trainable.is_boltzmann:
            return []
        points = default_starts(self.task.estimator, self.objective.name, self.split.train.rows)
        if self.task.space is None and density_space.suits(self.task, self.objective.name):
            points = density_space.density_starts(
                self.task, self.setup.space, self.split.train.rows
            )
        if self.setup.is_of_table_space or "l2_penalty" in variables:
            points = table_starts(self.split.train.rows)
        return self.space.starts(points, variables)

    def _optimizer(self, problem: Problem, workers: Workers) -> Any:
        """auto's batches bound how many workers it can use. Only a timeout lets them adapt."""
        spec = self.task.optimizer
        if self.task.uses_auto and self.task.prunes:
            n_trials = self.task.n_trials
            wanted = workers.count() if n_trials is None else n_trials // _BATCHES_OF_A_LONG_RACE
            spec = replace(spec, params={"batch_size": max(wanted, _AUTO_BATCH)} | spec.params)
        return build_guarded(spec, problem)

    def _until_stalled(self, trials: Trials) -> Trials:
        self.stall = Stall(self.objective, self.task.timeout or 0)
        with closing(trials):
            for trial in trials:
                yield trial
                self.stall.add(trial)
                if self.stall:
                    return

    def _sizes(self) -> Sizes:
        estimator, objective, rows = self.task.estimator, self.objective.name, self.split.train.rows
        is_coder = is_autoencoder(estimator)
        return Sizes(
            self.space,
            rows.units.n_units,
            most_hidden(estimator, objective, rows),
            is_autoencoder=is_coder,
            reconstructs=objective == "reconstruction" and not is_coder,
            is_copier=is_copier(estimator, objective, rows),
            fixed_epochs=density_space.fixed_epochs(rows) if self.algorithm == "ptt" else 0,
        )

    def _timed_course(
        self, problem: Problem, workers: Workers, run: RunTrials, n_stored: int
    ) -> Trials:
        assert self.task.timeout is not None
        self.course = course = Course(
            self._sizes(), self.objective, self.task.timeout, self.cost_of_final
        )
        self.stall, guess = course.stall, self._optimizer(problem, workers).take_first()
        order = self.order_of(0, guess)
        for future in [workers.submit(Bench.warm_up, order) for _ in range(workers.count())]:
            workers.result(future)
        yield from course.grow(guess, run, self.task.prunes)
        if course.untried_guess is not None:
            return
        if self._has_stopped_growing:
            course.growth.gains.clear()
        problem = course.problem(problem.starts, problem.seed, workers.count())
        self.variables, auto = dict(problem.space), self._optimizer(problem, workers)
        auto.take_first()
        n_finals = 1 + USUAL_COMPANIONS * self.has_companions / workers.count()
        race = Race(self.objective.greater_is_better, self.task.prunes)
        n_to_conclude = 2 + n_finals * self.cost_of_final
        yield from course.race(auto, run, race, self.trials, n_stored, n_to_conclude)
