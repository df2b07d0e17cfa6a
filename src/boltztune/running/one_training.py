"""One training with given hyperparameters, scored as a search would score it."""

from pathlib import Path
from time import perf_counter
from typing import Any, NamedTuple

import numpy as np

from boltztune._errors import InputError
from boltztune._folder import HISTORY_FILE, MODEL_FILE, STUDY_FILE, TRIALS_FILE
from boltztune._outputs import check_output, check_writable
from boltztune._seeds import derive_seed
from boltztune.files import write_table
from boltztune.machine.backends import check_device
from boltztune.results.folders import writing_to
from boltztune.results.reading import trials_frame
from boltztune.results.records import Params, Trial
from boltztune.results.unsigned import adopt_training
from boltztune.running.progress import Display
from boltztune.search.kinds import visible_of
from boltztune.search.objectives import make_objective, warn_if_poor
from boltztune.search.source import Source
from boltztune.search.spaces import SearchSpace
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
    space = SearchSpace(estimator, values)
    if space.variables:
        raise InputError(
            f"{next(iter(space.variables))} is a range, and train takes plain values. "
            "Give a value, or search with boltztune tune."
        )
    params = space.params({})
    source = Source.of(data, data.valid or 0, test)
    with Display(verbose=True, unit="epochs") as display:
        display.step("Preparing the rows")
        split = source.split(estimator, derive_seed(seed, "split"), visible_of(estimator))
        measure = make_objective(objective, estimator, split)
        measure.check(estimator, space.depth)
        trainable = Trainable.of(estimator, split)
        trainable.check(params, split.full)
        check_device(estimator.device)
        check_writable(out)
        for note in split.encoder.notes_ if split.encoder else ():
            display.note(note)

        display.compile(trainable.algorithm(params))
        started = perf_counter()
        training = trainable.start(params, seed, split.full)
        display.start(0, training.n_epochs, training.n_epochs)
        training.advance(on_epoch=lambda *_: display.advance(1, 1))
        model = trainable.with_label(trainable.ready(training.snapshot()), split.full)
        seconds = perf_counter() - started

        display.step("Scoring the model")
        if model.architecture == "rbm":
            warn_of_lost_modes(model.fitted_.network, split.full.rows.calibrated, model.algorithm)
        score, baseline = None, measure.baselines[1]
        if split.test is not None:
            score = measure.score(model, split.test, thorough=True)
            warn_if_poor(measure, score, baseline)

    trial = Trial(1, space.fixed, np.nan if score is None else score, "done", seconds)
    trials = trials_frame([trial]).assign(objective=measure.name, baseline_test=baseline)
    with writing_to(out):
        write_table(trials, out / TRIALS_FILE)
        model.save(out / MODEL_FILE)
        write_table(model.history_, out / HISTORY_FILE)
    return Trained(params, measure.name, measure.greater_is_better, score, baseline, seconds)
