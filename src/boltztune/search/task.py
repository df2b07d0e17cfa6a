"""One search of a model's hyperparameters, from its first trial to the retrained winner."""

import math
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import CancelledError
from contextlib import closing, contextmanager
from dataclasses import dataclass, field
from functools import partial
from time import perf_counter
from typing import Any

from sklearn.base import clone

from boltztune._errors import BoltztuneWarning, InputError
from boltztune._host import cpu_name
from boltztune._seeds import derive_seed
from boltztune._version import __version__
from boltztune.optimizers import OptimizerSpec, Problem
from boltztune.results.records import Params, Registration, SearchKey, Trial, Winner
from boltztune.search.arguments import check_budget
from boltztune.search.defaults import PAPERS_FOUR, default_space, default_starts
from boltztune.search.guard import build_optimizer
from boltztune.search.kinds import is_boltzmann
from boltztune.search.loop import AllTrialsFailed, Request, describe_error, rank, run_trials
from boltztune.search.objectives import Objective
from boltztune.search.spaces import SearchSpace, describe_space
from boltztune.search.training import Fitter, history_of, images_of

_SPARE_WINNERS = 4  # next in line, should the best values diverge under a new seed


@dataclass(frozen=True)
class Task:
    """What to search, apart from the rows, the objective and the seed.

    ``chosen`` holds the model's parameters that the user or a protocol has set on purpose. Unlike
    the defaults, they cannot change with a release, so they identify the search in the store.
    """

    estimator: Any
    optimizer: OptimizerSpec
    n_trials: int
    space: Mapping[str, Any] | None = None
    timeout: float | None = None
    layerwise: bool = False
    chosen: Params = field(default_factory=dict)

    def __post_init__(self) -> None:
        check_budget(self.n_trials, self.timeout)
        object.__setattr__(self, "estimator", clone(self.estimator).set_params(**self.chosen))

    @property
    def settings(self) -> dict[str, Any]:
        return {
            "model": type(self.estimator).__name__,
            "parameters": self.chosen,
            "space": "the default" if self.space is None else describe_space(self.space),
            "optimizer": self.optimizer.settings,
            "trials": self.n_trials,
            "timeout": self.timeout,
            "layerwise": self.layerwise,
        }


class Search:
    """A task applied to the rows of one run. Making one checks it, and trains nothing."""

    def __init__(self, task: Task, objective: Objective, seed: int) -> None:
        self.task, self.objective, self.seed = task, objective, seed
        self.split = objective.split
        self.fitter = Fitter(task.estimator, self.split)
        self.space = SearchSpace(task.estimator, self._entries())
        self.stages = self.space.stages(task.layerwise)
        self.trials: list[Trial] = []
        self.seconds = 0.0

    @property
    def algorithm(self) -> str:
        """The training algorithm's name, as tables show it."""
        if not self.fitter.is_boltzmann:
            return "none"
        if any(name.endswith("algorithm") for name in self.space.variables):
            return "searched"
        names = self.space.params({}).get("algorithm", self.task.estimator.algorithm)
        return names if isinstance(names, str) else "+".join(dict.fromkeys(names))

    def registration(self, key: SearchKey) -> Registration:
        objective = self.objective
        settings = self.task.settings | {"objective": objective.name}
        return Registration(
            key,
            self.seed,
            self.task.n_trials,
            objective.name,
            objective.greater_is_better,
            settings,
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
        if task.n_trials < len(self.stages):
            raise InputError(
                f"{task.n_trials} trials cannot be shared among {len(self.stages)} layers. "
                "Give more trials, or search the layers jointly."
            )
        if len(self.stages) > 1 and is_ready_made(task.optimizer):
            raise InputError(
                "A layerwise search needs a new optimizer for each layer. Pass the optimizer's "
                "class, not an object."
            )
        if self.fitter.is_boltzmann:
            for corner in self.space.corners():
                self.fitter.check(self.space.params(corner), self.split.train)

    def run(
        self,
        stored: Sequence[Trial] = (),
        seconds: float = 0.0,
        *,
        n_threads: int = 1,
        on_trial: Callable[[Trial], None] | None = None,
        pause_after: float = math.inf,
    ) -> bool:
        """Replay ``stored``, which took ``seconds``, and go on. Return False if it paused."""
        self.trials, self.seconds = [], seconds
        self._below: list[Trial] = []  # the winners of the lower layers' stages
        with without_advice():
            for index, (layer, _) in enumerate(self.stages):
                if index:
                    self._below.append(self._ranked(self.stages[index - 1][0])[0])
                time_limit = (self.task.timeout or math.inf) * (index + 1) / len(self.stages)
                replayed = [trial for trial in stored if trial.layer == layer]
                is_closed = len(self.trials) + len(replayed) < len(stored)
                with closing(self._stage(index, replayed, n_threads)) as loop:
                    clock = perf_counter()
                    for count, trial in enumerate(loop, 1):
                        self.trials.append(trial)
                        is_new = count > len(replayed)
                        previous, clock = clock, perf_counter()
                        if is_new:
                            self.seconds += clock - previous
                            if on_trial:
                                on_trial(trial)
                        if count >= len(replayed) and (is_closed or self.seconds >= time_limit):
                            break
                        if is_new and self.seconds - seconds >= pause_after:
                            return False
        return True

    def finish(self, *, with_images: bool = True) -> tuple[Winner, Any]:
        """Train the best values afresh, and return their scores and the final model."""
        started = perf_counter()
        candidates = self._choose(self._ranked(self.stages[-1][0]))
        for trial in candidates:
            try:
                score, fresh, final = self._confirm(trial)
            except Exception as error:
                if trial is candidates[-1]:
                    raise AllTrialsFailed(
                        f"The best trials failed when they were trained again: {error}"
                    ) from error
                message = f"Trial {trial.number} failed when it was trained again ({error})."
                warnings.warn(f"{message} The next best stands in.", BoltztuneWarning, stacklevel=2)
            else:
                break
        winner = Winner(
            trial.number,
            self._params(trial.params),
            score,
            self._test_score(final),
            *self.objective.baselines,
            space=describe_space(self.space.variables),
            history=history_of(fresh),
            images=images_of(final, self.split) if with_images else None,
            version=__version__,
            cpu=cpu_name(),
        )
        self.seconds += perf_counter() - started
        return winner, final

    def fit_final(self, params: Params) -> Any:
        """Train on the training and validation rows together."""
        return self.fitter.fit(params, derive_seed(self.seed, "final"), self.split.full)

    def _entries(self) -> Mapping[str, Any]:
        task = self.task
        if task.space is not None:
            return task.space
        if not is_boltzmann(task.estimator):
            raise InputError(
                f"There is no default space for a {type(task.estimator).__name__}. "
                "Pass space={name: Float(low, high), ...}."
            )
        space = default_space(task.estimator, self.objective.name, self.split.train.rows)
        return {n: entry for n, entry in space.items() if n in PAPERS_FOUR or n not in task.chosen}

    def _stage(self, index: int, stored: Sequence[Trial], n_threads: int) -> Any:
        layer, variables = self.stages[index]
        share, extra = divmod(self.task.n_trials, len(self.stages))
        n_trials = share + (index < extra)
        starts = []
        if self.fitter.is_boltzmann:
            points = default_starts(self.task.estimator, self.objective.name, self.split.train.rows)
            starts = self.space.starts(points, variables)
        problem = Problem(variables, n_trials, derive_seed(self.seed, "optimizer", index), starts)
        depth = None if index == len(self.stages) - 1 else layer
        return run_trials(
            build_optimizer(self.task.optimizer, problem),
            partial(self._evaluate, depth=depth, on_threads=n_threads > 1),
            n_trials,
            greater_is_better=self.objective.greater_is_better,
            stored=stored,
            first_number=len(self.trials) + 1,
            layer=layer,
            n_threads=n_threads,
        )

    def _evaluate(self, request: Request, depth: int | None, on_threads: bool) -> float:
        def stop_if_cancelled(*_: Any) -> None:  # Ctrl-C reaches the main thread only
            if request.cancelled.is_set():
                raise CancelledError

        on_epoch = stop_if_cancelled if on_threads else None
        model = self._fit_trial(request.number, request.params, depth, on_epoch)
        return self.objective.score(model, self.split.valid)

    def _fit_trial(
        self, number: int, point: Params, depth: int | None = None, on_epoch: Any = None
    ) -> Any:
        params = self._params(point, depth)
        options = {"on_epoch": on_epoch, "records_error": self.objective.may_read_history}
        seed: Any = derive_seed(self.seed, "trial", number)
        if len(self.stages) > 1:
            # A layer that is fixed keeps its winning trial's seed, and so comes from the cache.
            numbers = [
                next((trial.number for trial in self._below if layer <= (trial.layer or 0)), number)
                for layer in range(1, len(params["n_components"]) + 1)
            ]
            seed = tuple(derive_seed(self.seed, "trial", n, i) for i, n in enumerate(numbers))
            options["cache"] = self.fitter.cache
        return self.fitter.fit(params, seed, self.split.train, **options)

    def _params(self, point: Params, depth: int | None = None) -> Params:
        for trial in self._below:
            point = trial.params | point
        return self.space.params(point, depth)

    def _ranked(self, layer: int | None) -> list[Trial]:
        trials = [trial for trial in self.trials if trial.layer == layer]
        return rank(trials, self.objective.greater_is_better)

    def _choose(self, ranked: list[Trial]) -> list[Trial]:
        """Return the winner and its spares, after a thorough look at the finalists."""
        objective, count = self.objective, self.objective.n_finalists
        finalists = ranked[:count]
        if len(finalists) > 1:
            finalists += [trial for trial in _early_leaders(ranked) if trial not in finalists]
            with without_advice():
                models = (self._fit_trial(trial.number, trial.params) for trial in finalists)
                scores = [objective.rescore(model) for model in models]
            rescored = [t._replace(score=s) for t, s in zip(finalists, scores, strict=True)]
            finalists = rank(rescored, objective.greater_is_better)
        chosen = {trial.number for trial in finalists}
        spares = [trial for trial in ranked if trial.number not in chosen]
        return finalists + spares[:_SPARE_WINNERS]

    def _confirm(self, trial: Trial) -> tuple[float, Any, Any]:
        """Return a fresh training's validation score, that model, and the final one."""
        split, params = self.split, self._params(trial.params)
        fresh = self.fitter.fit_with_curves(params, derive_seed(self.seed, "fresh"))
        score = self.objective.score(fresh, split.valid, thorough=True)
        if not math.isfinite(score):
            raise ArithmeticError(f"the objective returned {score}")
        return score, fresh, fresh if split.full is split.train else self.fit_final(params)

    def _test_score(self, model: Any) -> float | None:
        """Not even a failure on the test rows may change the winner."""
        if self.split.test is None:
            return None
        try:
            return self.objective.score(model, self.split.test, thorough=True)
        except Exception as error:
            raise AllTrialsFailed(
                f"The winner cannot be scored on the test rows: {describe_error(error)}"
            ) from error


def _early_leaders(ranked: list[Trial]) -> list[Trial]:
    """Return the first trial, and the best of the first eighth, quarter and half.

    A long search may fill the top ranks with models that only fool its quick estimate.
    """
    numbers = sorted(trial.number for trial in ranked)
    ends = [numbers[0], *(numbers[(len(numbers) - 1) // part] for part in (8, 4, 2))]
    leaders = (next(trial for trial in ranked if trial.number <= end) for end in ends)
    return list({trial.number: trial for trial in leaders}.values())


def is_ready_made(optimizer: OptimizerSpec) -> bool:
    """Tell whether the user gave an object, which can serve one search only."""
    return optimizer.custom is not None and not isinstance(optimizer.custom, type)


def warn_of_restart(search: object) -> None:
    warnings.warn(
        f"The search ({search}) starts again: its optimizer no longer asks for the stored trials, "
        "as happens after an upgrade, or when an optimizer ignores its seed.",
        BoltztuneWarning,
        stacklevel=2,
    )


@contextmanager
def without_advice() -> Iterator[None]:
    """Most trials are poor, and nobody needs to be warned of each."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", BoltztuneWarning)
        yield
