"""The trials of one search of a model's hyperparameters, jointly or layer by layer."""

import math
import warnings
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import CancelledError
from contextlib import closing, contextmanager
from functools import partial
from time import perf_counter
from typing import Any

from boltztune._errors import BoltztuneWarning, InputError
from boltztune._limits import limit
from boltztune._seeds import derive_seed
from boltztune.optimizers import Problem
from boltztune.results.records import Params, Registration, SearchKey, Trial
from boltztune.search import density_space
from boltztune.search.defaults import default_starts
from boltztune.search.guard import build_optimizer
from boltztune.search.kinds import is_autoencoder
from boltztune.search.loop import Request, rank, run_trials
from boltztune.search.objectives import Objective
from boltztune.search.setups import Setup
from boltztune.search.spaces import SearchSpace
from boltztune.search.table_space import epochs_for_all, table_starts
from boltztune.search.task import DEFAULT_TRIALS, Task
from boltztune.search.trainable import Trainable


class Search:
    """A task applied to the rows of one run. Making one trains nothing."""

    def __init__(self, task: Task, setup: Setup, objective: Objective, seed: int) -> None:
        self.task, self.setup, self.objective, self.seed = task, setup, objective, seed
        self.split = objective.split
        self.trainable = Trainable.of(task.estimator, self.split)
        if task.space is None:
            self.space = SearchSpace(task.estimator, setup.space, may_set_units=True)
        else:
            self.space = SearchSpace(task.estimator, task.space)
        self.stages = self.space.stages(task.layerwise)
        self.trials: list[Trial] = []
        self.seconds = 0.0
        self._lower_winners: list[Trial] = []  # of the stages that are over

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

    def run(
        self,
        earlier: Sequence[Trial] = (),
        seconds: float = 0.0,
        *,
        n_threads: int = 1,
        on_trial: Callable[[Trial], None] | None = None,
        pause_after: float = math.inf,
    ) -> bool:
        """Replay the ``earlier`` trials, which took ``seconds``, and go on.

        Return True once the trials are over, and False if they paused.
        """
        self.trials, self.seconds, self._lower_winners = [], seconds, []
        if not self.trainable.releases_gil(self.space.params(self.space.corners()[-1])):
            n_threads = 1  # threads would only wait for each other
        with warnings_silenced():
            for index, (layer, _) in enumerate(self.stages):
                replayed = [trial for trial in earlier if trial.layer == layer]
                time_limit = (self.task.timeout or math.inf) * (index + 1) / len(self.stages)
                if len(self.trials) + len(replayed) < len(earlier):  # a later stage has begun
                    time_limit = 0
                with closing(self._stage(index, replayed, n_threads)) as loop:
                    for trial in self._new_trials(loop, len(replayed), time_limit):
                        if on_trial:
                            on_trial(trial)
                        if self.seconds < time_limit and self.seconds - seconds >= pause_after:
                            return False
                if index < len(self.stages) - 1:
                    self._lower_winners.append(self.ranked(index)[0])
        return True

    def ranked(self, stage: int = -1) -> list[Trial]:
        """Return a stage's completed trials, best first."""
        layer, _ = self.stages[stage]
        trials = [trial for trial in self.trials if trial.layer == layer]
        return rank(trials, self.objective.greater_is_better)

    def params_at(self, point: Params, depth: int | None = None) -> Params:
        """Return the model's arguments at a point, on top of the lower layers' winners."""
        for trial in self._lower_winners:
            point = trial.params | point
        return self.space.params(point, depth)

    def fit_trial(
        self, number: int, point: Params, depth: int | None = None, on_epoch: Any = None
    ) -> Any:
        """Train a trial's model, of the lowest ``depth`` layers if that is given."""
        params = self.params_at(point, depth)
        options = {"on_epoch": on_epoch, "records_error": self.objective.may_read_history}
        seed: Any = derive_seed(self.seed, "trial", number)
        if len(self.stages) > 1:
            n_layers = len(params["n_components"])
            seed = tuple(self._layer_seed(number, index) for index in range(n_layers))
            options["cache"] = self.trainable.cache
        return self.trainable.fit(params, seed, self.split.train, **options)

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

    def fit_final(self, params: Params, on_epoch: Any = None) -> Any:
        """Train on the training and validation rows together."""
        seed = derive_seed(self.seed, "final")
        model = self.trainable.fit(params, seed, self.split.full, on_epoch=on_epoch)
        return self.trainable.with_label(model, self.split.full)

    def _layer_seed(self, number: int, index: int) -> int:
        """A layer that is fixed keeps its winning trial's seed, and so comes from the cache."""
        for winner in self._lower_winners:
            if index < (winner.layer or 0):
                return derive_seed(self.seed, "trial", winner.number, index)
        return derive_seed(self.seed, "trial", number, index)

    def _new_trials(
        self, loop: Iterator[Trial], n_replayed: int, time_limit: float
    ) -> Iterator[Trial]:
        """Collect a stage's trials until its time is up. Only new ones are timed and yielded."""
        clock = perf_counter()
        for count, trial in enumerate(loop, 1):
            self.trials.append(trial)
            previous, clock = clock, perf_counter()
            if count > n_replayed:
                self.seconds += clock - previous
                yield trial
            if count >= n_replayed and self.seconds >= time_limit:
                return

    def _stage(
        self, index: int, replayed: Sequence[Trial], n_threads: int
    ) -> Generator[Trial, None, None]:
        layer, variables = self.stages[index]
        # Without a number of trials, auto plans for the usual one, and then plans further.
        share, extra = divmod(self.task.n_trials or DEFAULT_TRIALS, len(self.stages))
        n_planned = max(share + (index < extra), 1)
        starts = []
        if self.trainable.is_boltzmann:
            points = default_starts(self.task.estimator, self.objective.name, self.split.train.rows)
            if self.task.space is None and density_space.suits(self.task, self.objective.name):
                points = density_space.density_starts(self.task, self.setup.space)
            if "l2_penalty" in variables:
                points = table_starts(self.split.train.rows)
            starts = self.space.starts(points, variables)
        problem = Problem(variables, n_planned, derive_seed(self.seed, "optimizer", index), starts)
        depth = None if index == len(self.stages) - 1 else layer
        return run_trials(
            build_optimizer(self.task.optimizer, problem),
            partial(self._evaluate, depth=depth, on_threads=n_threads > 1),
            limit("trials") if self.task.n_trials is None else n_planned,
            greater_is_better=self.objective.greater_is_better,
            replayed=replayed,
            first_number=len(self.trials) + 1,
            layer=layer,
            n_threads=n_threads,
        )

    def _evaluate(self, request: Request, depth: int | None, on_threads: bool) -> float:
        def stop_if_cancelled(*_: Any) -> None:  # Ctrl-C reaches the main thread only
            if request.cancelled.is_set():
                raise CancelledError

        on_epoch = stop_if_cancelled if on_threads else None
        model = self.fit_trial(request.number, request.params, depth, on_epoch)
        return self.objective.score(model, self.split.valid)


@contextmanager
def warnings_silenced() -> Iterator[None]:
    """Most trials are poor, and nobody needs to be warned of each."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", BoltztuneWarning)
        yield
