"""Optuna's TPE with its Hyperband pruner, on our own models and space."""

import math
import time
from typing import Any

import optuna

import boltztune as bt
from boltztune.search.one_search import Search

_REDUCTION, _BRACKETS = 3, 4


def space_of(search: Search, course: dict[str, Any]) -> dict[str, Any]:
    """Return the space that auto raced in, and every size that its winner went on to."""
    sizes, factors = search.course.sizes, dict(search.course.factors)
    raced = sizes.variables(factors)
    if course["is_hurried"]:  # the leap is from the brief trial
        to_guess = sizes.factors_between(search.course.brief.params, first_guess(search))
        factors = {x: 1 / to_guess.get(x, 1) for x in factors}
    for step in [*course["stretches"], course["leap"]]:
        for direction, factor in step["factors"].items() if step and step["is_kept"] else ():
            factors[direction] *= factor
    largest = sizes.variables(factors)

    def joined(small: Any, large: Any) -> Any:
        if small == large:
            return small
        if isinstance(small, bt.Choice):
            return bt.Choice(sorted({*small.choices, *large.choices}))
        return bt.Int(min(small.low, large.low), max(small.high, large.high), log=True)

    return {name: joined(variable, largest[name]) for name, variable in raced.items()}


def first_guess(search: Search) -> dict[str, Any]:
    """Return auto's guess, at the size that it grew to."""
    return search.course.untried_guess or search.course.guess.params


def best_point(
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

        model = search.bench.fit(search.order_of(trial.number, point), report)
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
    deadline = time.perf_counter() + seconds
    while time.perf_counter() < deadline or not any(
        x.state.name == "COMPLETE" for x in study.trials
    ):
        study.optimize(objective, n_trials=1, catch=(bt.InputError, ArithmeticError))
    return study.best_params, len(study.trials)


def _epochs_to_report(search: Search, point: dict[str, Any]) -> dict[tuple[int, int], int]:
    """Number the epochs after which the model can be scored, by their layer and epoch."""
    params = search.params_at(point)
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
