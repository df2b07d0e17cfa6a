"""One training with given hyperparameters, scored as a search would score it."""

from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np
from sklearn.base import clone

from boltztune._errors import InputError
from boltztune._folder import HISTORY_FILE, MODEL_FILE, STUDY_FILE, TRIALS_FILE
from boltztune._limits import check_count
from boltztune._outputs import check_output, check_writable
from boltztune._seeds import derive_seed
from boltztune.files import write_table
from boltztune.machine.backends import check_device
from boltztune.models import RBM
from boltztune.optimizers import OptimizerSpec
from boltztune.results.folders import writing_to
from boltztune.results.reading import trials_frame
from boltztune.results.records import Params, Trial
from boltztune.results.unsigned import adopt_training
from boltztune.running.progress import Display
from boltztune.search.data.splitter import Splitter
from boltztune.search.kinds import chosen_parameters
from boltztune.search.objectives import Objective, caution_on_test, make_objective, warn_if_poor
from boltztune.search.recipes import default_space, recipe_for, table
from boltztune.search.recipes.recipe import Job
from boltztune.search.spaces import SearchSpace
from boltztune.search.task import Task
from boltztune.search.trainable import Trainable
from boltztune.tables import Dataset
from boltztune.training.lost_modes import warn_of_lost_modes


class Trained(NamedTuple):
    params: Params
    objective: str
    greater_is_better: bool
    test_score: float | None
    baseline_test: float | None
    seconds: float


def holds_a_training(folder: Path) -> bool:
    """Tell whether ``train_once`` wrote to this folder. Refuse one with other files in the way."""
    if (folder / STUDY_FILE).exists():
        raise InputError(f"{folder} holds the results of a search. Choose another --out.")
    adopt_training(folder)
    for name in (MODEL_FILE, TRIALS_FILE, HISTORY_FILE):
        check_output(folder / name)
    return (folder / MODEL_FILE).exists()


class PlannedTraining(NamedTuple):
    """One training of an estimator, or of an ensemble's members, on all but the test rows."""

    trainable: Any
    objective: Objective
    values: Params  # by their names in a space
    params: Params
    seed: int

    def fit(self, display: Display) -> Any:
        trainable, split, own = self.trainable, self.objective.split, dict(self.params)
        for note in split.encoder.notes_ if split.encoder else ():
            display.note(note)
        display.compile(trainable.algorithm(own))
        n_models = own.pop("n_models", 1)
        display.start(0, n_epochs := n_models * trainable.n_epochs(own), n_epochs)
        first, *others = (
            trainable.fit(own, self.seed, split.full, lambda *_: display.advance(1, 1), member=x)
            for x in range(n_models)
        )
        model = trainable.with_label(first, split.full)
        return trainable.joined(model, others) if others else model


def plan_training(
    estimator: Any,
    values: Params,
    source: Splitter,
    objective: Any,
    seed: int,
    *,
    is_guessed: bool = False,
) -> PlannedTraining:
    """On a table, or if it ``is_guessed``, what ``values`` leave open is a search's first guess."""
    values = dict(values)
    n_models = check_count(values.pop("n_models", getattr(estimator, "n_models", 1)), "n_models")
    space = SearchSpace(estimator, values)
    if space.variables:
        raise InputError(
            f"{next(iter(space.variables))} is a range, and train takes plain values. "
            "Give a value, or search with boltztune tune."
        )
    params, split = space.params({}), source.split(estimator, derive_seed(seed, "split"))
    measure = make_objective(objective, estimator, split)
    model = clone(estimator).set_params(**params)
    task = Task(model, OptimizerSpec.parse("auto"), 1, chosen=chosen_parameters(model))
    job = Job(task, measure.name, split.full.rows, split.is_binned)
    if (recipe := recipe_for(job)) is table.RECIPE or is_guessed:
        entries = default_space(recipe, job)
        guess = entries | {x: y for x, y in recipe.starts(job, entries)[0].items() if x in entries}
        params = {name: x for name, x in guess.items() if name != "visible"} | params
    if not is_guessed:
        measure.check(estimator, space.depth)
    trainable = Trainable.of(estimator, split)
    trainable.check(params, split.full)
    check_device(estimator.device)
    if n_models > 1 and not hasattr(estimator, "n_models"):
        raise InputError("Only an RBM can be an ensemble. Leave out n_models.")
    params |= {"n_models": n_models} if n_models > 1 else {}
    return PlannedTraining(trainable, measure, space.fixed, params, seed)


def train_once(
    estimator: Any,
    values: Params,
    data: Dataset,
    *,
    test: float | None,
    objective: Any,
    seed: int,
    out: Path,
) -> Trained:
    """Train on all but the test rows, and write the model, its scores and its curves to ``out``."""
    with Display(verbose=True, unit="epochs") as display:
        display.step("Preparing the rows")
        source = Splitter.of(data, data.valid or 0, test)
        training = plan_training(estimator, values, source, objective, seed)
        check_writable(out)
        measure, split, started = training.objective, training.objective.split, perf_counter()
        model = training.fit(display)
        seconds = perf_counter() - started

        display.step("Scoring the model")
        if isinstance(model, RBM):
            rows = split.full.rows.calibrated
            warn_of_lost_modes(model.fitted_.network, rows, str(model.algorithm))
        score, baseline = None, measure.baselines[1]
        if split.test is not None:
            score, precision = measure.test(model, split.test)
            if precision:
                display.note(precision)
            caution = caution_on_test(measure, score, baseline, expected=measure.baselines[0])
            warn_if_poor(measure, score, baseline, caution)

    trial = Trial(1, training.values, np.nan if score is None else score, "done", seconds)
    trials = trials_frame([trial]).assign(objective=measure.name, baseline_test=baseline)
    with writing_to(out):
        write_table(trials, out / TRIALS_FILE)
        model.save(out / MODEL_FILE)
        write_table(model.history_, out / HISTORY_FILE)
    facts = measure.name, measure.greater_is_better, score, baseline, seconds
    return Trained(training.params, *facts)
