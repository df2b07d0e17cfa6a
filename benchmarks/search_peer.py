"""Optuna's TPE with its Hyperband pruner, on our own models and space."""

import math
from time import process_time
from typing import Any

import optuna
import pandas as pd
from search_tasks import Job

import boltztune as bt
from boltztune.running.tuning import Tuning
from boltztune.search.data.given_rows import as_held_out, as_table
from boltztune.search.data.splitter import Splitter
from boltztune.search.one_search import Search
from boltztune.search.task import Task

_REDUCTION, _BRACKETS = 3, 4


class Peer:
    """It gets the rows of a search by auto, and every size up to that of auto's final model."""

    def __init__(self, job: Job, seed: int, found: bt.TuneResult) -> None:
        held_out = as_held_out(job.validation, "validation"), as_held_out(job.test, "test")
        source = Splitter(as_table(job.X, job.y), *held_out, isinstance(job.X, pd.DataFrame))
        task = Task(job.estimator, bt.OptimizerSpec.parse("auto"), None, keeps_model=True)
        tuning = Tuning(task, source, job.objective, seed, None)
        self._search = search = tuning.search(tuning.key)
        sizes, guess = search.sizes, search.sizes.point(search.first_guess(), {})
        final = {name: _value(found.best_params, name) for name in guess}
        factors = sizes.factors_between(guess, final)
        usual, largest = sizes.variables({}), sizes.variables(factors)
        self._space = {name: _joined(variable, largest[name]) for name, variable in usual.items()}
        self.guess, self._seed = guess, seed

    def search(self, seconds: float, first: dict[str, Any] | None) -> tuple[float, int]:
        """Return the test score of the winner, trained on all rows, and the count of trials."""
        search = self._search
        point, n_trials = _best_point(search, self._space, seconds, self._seed, first)
        model = search.evaluator.fit_for(search.final_request(search.final_params(point)))
        return search.objective.score(model, search.split.test, thorough=True), n_trials


def _value(params: dict[str, Any], name: str) -> Any:
    """A variable of a stack is called layer2__n_iter."""
    layer, _, parameter = name.rpartition("__")
    value = params[parameter]
    return value[int(layer.removeprefix("layer") or 1) - 1] if isinstance(value, tuple) else value


def _joined(small: Any, large: Any) -> Any:
    if small == large:
        return small
    if isinstance(small, bt.Choice):
        return bt.Choice(sorted({*small.choices, *large.choices}))
    return bt.Int(min(small.low, large.low), max(small.high, large.high), log=True)


def _best_point(
    search: Search, space: dict[str, Any], seconds: float, seed: int, first: dict[str, Any] | None
) -> tuple[dict[str, Any], int]:
    """Return the winner and the count of trials. The trial under way at the end may finish."""
    highest = {name: getattr(x, "high", None) or x.from_unit(1) for name, x in space.items()}
    longest = len(_epochs_to_report(search, highest))
    shortest = math.ceil(longest / _REDUCTION ** (_BRACKETS - 1))
    # The pruner decides at these steps alone, so a score at any other would only cost it time.
    decisive = {shortest * _REDUCTION**rung for rung in range(_BRACKETS)}

    def objective(trial: optuna.Trial) -> float:
        point = {name: _suggest(trial, name, variable) for name, variable in space.items()}
        steps = _epochs_to_report(search, point)

        def report(layer: int, epoch: int, snapshot: Any) -> None:
            if (step := steps.get((layer, epoch))) in decisive and step < len(steps):
                model = search.trainable.ready(snapshot())
                trial.report(search.objective.score(model, search.split.valid), step)
                if trial.should_prune():
                    raise optuna.TrialPruned

        model = search.evaluator.fit(search.trial_request(trial.number, point), report)
        return search.objective.score(model, search.split.valid)

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(
        study_name=str(seed),  # which decides on each trial's bracket
        direction="maximize" if search.objective.greater_is_better else "minimize",
        sampler=optuna.samplers.TPESampler(seed=seed),
        pruner=optuna.pruners.HyperbandPruner(shortest, longest, _REDUCTION),
    )
    if first:
        study.enqueue_trial(first)
    deadline = process_time() + seconds
    while process_time() < deadline or not any(x.state.name == "COMPLETE" for x in study.trials):
        study.optimize(objective, n_trials=1, catch=(bt.InputError, ArithmeticError))
    return study.best_params, len(study.trials)


def _epochs_to_report(search: Search, point: dict[str, Any]) -> dict[tuple[int, int], int]:
    """Number the epochs after which the model can be scored, by their layer and epoch."""
    params = search.space.params(point)
    if "n_finetune_iter" in params:
        stages = [(-1, params["n_finetune_iter"])]
    else:
        lengths = params["n_iter"]
        stages = list(enumerate(lengths if isinstance(lengths, tuple) else [lengths], 1))
    epochs = [(layer, epoch + 1) for layer, length in stages for epoch in range(length)]
    return {place: step for step, place in enumerate(epochs, 1)}


def _suggest(trial: optuna.Trial, name: str, variable: Any) -> Any:
    if isinstance(variable, bt.Choice):
        return trial.suggest_categorical(name, variable.choices)
    suggest = trial.suggest_int if isinstance(variable, bt.Int) else trial.suggest_float
    return suggest(name, variable.low, variable.high, log=variable.log)
