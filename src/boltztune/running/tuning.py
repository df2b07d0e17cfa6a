"""The one search of ``tune``, and its result."""

import math
import warnings
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
from sklearn.base import BaseEstimator, clone

from boltztune._errors import BoltztuneWarning, InputError
from boltztune._files import StrPath
from boltztune._folder import MODEL_FILE, STUDY_FILE, TRIALS_FILE
from boltztune._host import one_blas_thread
from boltztune._seeds import derive_seed
from boltztune._version import __version__
from boltztune.files import write_table
from boltztune.models import compile_kernels, kernels_are_cached, load
from boltztune.optimizers import Choice, Dimension
from boltztune.results.folders import writing_to
from boltztune.results.reading import SCORES, StoredStudy, trials_frame
from boltztune.results.records import (
    DataSummary,
    Params,
    Registration,
    SearchKey,
    Trial,
    as_stored,
    to_json,
)
from boltztune.results.store import Store
from boltztune.running.coordinator import Coordinator
from boltztune.running.jobs import Progress
from boltztune.running.progress import Display, format_duration
from boltztune.search.data.splitter import NO_VALIDATION, Splitter
from boltztune.search.kinds import is_boltzmann, is_users_code, kind_of
from boltztune.search.objectives import warn_if_poor
from boltztune.search.one_search import Search, bound_objective
from boltztune.search.replay import restored
from boltztune.search.task import Task


@dataclass(frozen=True)
class TuneResult:
    """The outcome of ``tune``.

    Attributes
    ----------
    best_model : estimator
        Trained afresh, on the training and validation rows. From the default search of a table,
        it is an ensemble.
    best_params : dict
        Arguments for the estimator's constructor.
    objective, greater_is_better : str, bool
        What the scores measure, and which way.
    validation_score : float
        Of a fresh training on the training rows; the best trial's own score is partly luck. With
        a timeout alone and one worker, that training may be smaller than ``best_model``'s.
    test_score : float or None
        Of ``best_model``, if there are test rows.
    baseline_validation, baseline_test : float or None
        The same for the best model without hidden units: the column means, or the majority class.
    n_trials, n_failed, seconds
        The effort, also of earlier calls on the same folder.
    trials : DataFrame
        A row per trial: its score, status, seconds, variables and error.
    out : Path or None
        Where the results are kept.

    Examples
    --------
    >>> import numpy as np
    >>> import boltztune as bt
    >>> X = np.repeat(np.eye(3), 4, axis=1)[np.arange(90) % 3]
    >>> result = bt.tune(bt.RBM(), X, n_trials=4)
    >>> result.objective, result.n_trials, len(result.trials)
    ('reconstruction', 4, 4)
    """

    best_model: BaseEstimator = field(repr=False)
    best_params: Params
    objective: str
    greater_is_better: bool
    validation_score: float
    test_score: float | None
    baseline_validation: float | None
    baseline_test: float | None
    n_trials: int
    n_failed: int
    seconds: float
    trials: pd.DataFrame = field(repr=False)
    out: Path | None


class Tuning:
    """A set of one search, prepared to go on from whatever the folder ``out`` holds."""

    mode = "tune"

    def __init__(
        self, task: Task, source: Splitter, objective: Any, seed: int, out: StrPath | None
    ) -> None:
        if source.validation is None:
            raise InputError(NO_VALIDATION)
        if task.is_timed:
            source = source.within(task.deadline, task.estimator)
        bound = bound_objective(task, source, objective, derive_seed(seed, "split"))
        self._search = search = Search(task, bound, derive_seed(seed, "search"))
        model = (
            kind_of(task.estimator),
            search.space.depth,
            "searched" if search.may_couple else search.algorithm,
        )
        self.key = SearchKey(source.table.name, *model, task.optimizer.label, run=1)
        self._datasets = []
        if out is not None:
            _check_choices_differ(search.space.variables)
            self.key, data = _as_the_folder_knows_them(self.key, source.summary(), out)
            self._datasets = [data]
        shared = {"seed": seed, "objective": search.objective.name}
        self.settings: Mapping[str, Any] = shared | task.settings
        self.devices = {task.device}
        own_fit = [task.estimator.fit] if is_users_code(task.estimator) else []
        self.users_code = [*own_fit, objective] if callable(objective) else own_fit
        algorithm = "pl" if search.may_couple else search.algorithm  # the slowest to compile
        self.kernels_for = algorithm if is_boltzmann(task.estimator) else None

    def registrations(self) -> list[Registration]:
        self._search.check()
        return [self._search.registration(self.key)]

    def datasets(self) -> list[DataSummary]:
        return self._datasets

    def notes(self) -> Iterator[str]:
        return self._search.notes()

    def search(self, key: SearchKey) -> Search:
        return self._search

    def trial_cost(self, key: SearchKey) -> float:
        return 1


def run_tuning(
    tuning: Tuning,
    out: StrPath | None,
    *,
    n_jobs: int | None,
    scheduler: Any,
    command: str,
    display: Display,
    started: float,
) -> TuneResult:
    """Run or resume the search; a finished one is only read. The call ``started`` by its clock."""
    search, results = tuning.search(tuning.key), []

    def keep_result(progress: Progress) -> None:
        if progress.error:  # the search stays unfinished, and so keeps its trials
            raise progress.error
        assert progress.finish is not None
        winner, model, trials = progress.finish
        result = _result(search, model, winner._asdict(), trials, progress.new.seconds, out)
        if out is not None:  # first, so that a search which counts as finished has its files
            _write_files(result, Path(out), anew=True)
        results.append((result, winner.exhibits.get("test caution")))

    with Coordinator(tuning, out, scheduler, command, display) as coordinator:
        so_far = coordinator.progress_of[tuning.key]
        if coordinator.store and so_far.status == "finished":
            display.note(f"{out} holds this search already. Reading its result.")
            display.step("Reading the result")
            return _read_result(search, coordinator.store, so_far.id)
        if search.task.is_timed and not so_far.seconds:
            if scheduler is None and kernels_are_cached(algorithm := tuning.kernels_for or "cd"):
                compile_kernels(algorithm)  # loading them counts, and compiling does not
            so_far.seconds = search.task.clock() - started
        coordinator.announce(_headline(search, so_far.n_trials))
        coordinator.run(n_jobs, keep_result)
    ((result, caution),) = results
    warn_if_poor(search.objective, result.validation_score, result.baseline_validation, caution)
    return result


def _headline(search: Search, n_done: int) -> str:
    task = search.task
    budget = f"{search.n_trials} trials"
    if search.n_trials is None and task.timeout:
        budget = format_duration(task.timeout) + ("" if task.is_timed else " of trials")
    headline = (
        f"Tuning {type(task.estimator).__name__} for {search.objective.name}: "
        f"{budget} with {task.optimizer.label}."
    )
    return f"{headline} Resuming after trial {n_done}." if n_done else headline


def _result(
    search: Search,
    model: Any,
    winner: Mapping[str, Any],
    trials: Sequence[Trial],
    seconds: float,
    out: StrPath | None,
) -> TuneResult:
    return TuneResult(
        best_model=model,
        best_params=winner["best_params"],
        objective=search.objective.name,
        greater_is_better=search.objective.greater_is_better,
        **{name: winner[name] for name in SCORES},
        n_trials=len(trials),
        n_failed=sum(trial.status == "failed" for trial in trials),
        seconds=seconds,
        trials=trials_frame(trials),
        out=None if out is None else Path(out),
    )


def _read_result(search: Search, store: Store, search_id: int) -> TuneResult:
    row = store.searches().loc[search_id]
    space = search.task.space or {}
    params = {name: restored(space.get(name), x) for name, x in row["best_params"].items()}
    params |= {
        name: x for name, x in search.task.chosen.items() if as_stored(x) == params.get(name)
    }
    trials, seconds = store.trials(search_id), float(row["seconds"])
    # A model file holds one of our own classes, and none of a subclass's methods or attributes.
    best = clone(search.task.estimator).set_params(**params)
    if (store.folder / MODEL_FILE).exists() and not is_users_code(best):
        model = search.trainable.with_output(load(store.folder / MODEL_FILE))
    else:
        if row["version"] != __version__:
            warnings.warn(
                f"The scores in {store.folder} are those of boltztune {row['version']}. Its model "
                "is not there, and the one that is trained now from the same values may differ.",
                BoltztuneWarning,
                stacklevel=2,
            )
        with one_blas_thread():
            model = _trained_again(search, params)
    winner: dict[str, Any] = {"best_params": params}
    for name in SCORES:
        winner[name] = None if math.isnan(row[name]) else float(row[name])
    result = _result(search, model, winner, trials, seconds, store.folder)
    _write_files(result, store.folder, anew=False)
    return result


def _trained_again(search: Search, params: Params) -> Any:
    """Return the final model of a finished search whose folder cannot give it."""
    own = {name: value for name, value in params.items() if name != "n_models"}
    count = params.get("n_models", 1) if search.trainable.is_boltzmann else 0
    requests = [search.final_request(own if count else params, x) for x in range(count or 1)]
    first, *others = map(search.evaluator.fit_for, requests)
    return search.trainable.joined(first, others) if others else first


def _as_the_folder_knows_them(
    key: SearchKey, data: DataSummary, out: StrPath
) -> tuple[SearchKey, DataSummary]:
    """A file may have been renamed, and "auto" may have meant another algorithm."""
    key = key._replace(dataset=data.name)
    if Path(out, STUDY_FILE).is_file():
        with StoredStudy(out) as folder:
            known = folder.data_summaries() if folder.has_results() else []
            if folder.mode == "tune" and [x.checksum for x in known] == [data.checksum]:
                stored = next(iter(folder.search_settings()))
                key = key._replace(dataset=stored.dataset, algorithm=stored.algorithm)
    return key, data._replace(name=key.dataset)


def _write_files(result: TuneResult, folder: Path, *, anew: bool) -> None:
    with writing_to(folder):
        # Other estimators could only be pickled, and no file here runs code when read.
        if is_boltzmann(result.best_model) and (anew or not (folder / MODEL_FILE).exists()):
            result.best_model.save(folder / MODEL_FILE)
        if anew or not (folder / TRIALS_FILE).exists():
            write_table(result.trials, folder / TRIALS_FILE)


def _check_choices_differ(variables: Mapping[str, Dimension]) -> None:
    """A folder knows an object by its description, and must find the winner again by that."""
    for name, variable in variables.items():
        texts = Counter(map(to_json, variable.choices if isinstance(variable, Choice) else ()))
        for text, count in texts.items():
            if count > 1 and '"<' in text:
                raise InputError(
                    f"Space, {name}: several choices would be stored as {text:.80}. Give each a "
                    "name of its own, with def or __repr__, or leave out the folder."
                )
