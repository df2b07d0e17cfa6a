"""One search on this machine, kept in a folder if one is given."""

import math
from collections import Counter
from collections.abc import Mapping
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from boltztune._errors import InputError
from boltztune._files import StrPath
from boltztune._folder import MODEL_FILE, TRIALS_FILE
from boltztune._host import count_workers, one_blas_thread
from boltztune._seeds import derive_seed
from boltztune.files import write_table
from boltztune.models import load
from boltztune.optimizers import Choice, Dimension
from boltztune.results.reading import SCORES, trials_frame
from boltztune.results.records import Params, SearchKey, Trial, Winner, to_json
from boltztune.results.store import Store, writing_to
from boltztune.running.executors import on_dask
from boltztune.running.jobs import Job, advance, pause_after
from boltztune.running.progress import Display
from boltztune.search.kinds import kind_of
from boltztune.search.loop import AllTrialsFailed, ReplayMismatch, loss
from boltztune.search.objectives import make_objective, warn_if_poor
from boltztune.search.splits import NO_VALIDATION, Source
from boltztune.search.task import Search, Task, is_ready_made, warn_of_restart


@dataclass(frozen=True)
class TuneResult:
    """The outcome of ``tune``.

    Attributes
    ----------
    best_model : estimator
        Trained afresh, on the training and validation rows.
    best_params : dict
        Arguments for the estimator's constructor.
    objective, greater_is_better : str, bool
        What the scores measure, and which way.
    validation_score : float
        Of a fresh training on the training rows; the best trial's own score is partly luck.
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
    """

    best_model: Any = field(repr=False)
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
    """A checked search that is ready to run."""

    def __init__(self, task: Task, source: Source, objective: Any, seed: int) -> None:
        if source.validation is None:
            raise InputError(NO_VALIDATION)
        self._source, self._seed = source, seed
        split = source.split(task.estimator, derive_seed(seed, "split"))
        measure = make_objective(objective, task.estimator, split)
        self.search = search = Search(task, measure, derive_seed(seed, "search"))
        search.check()
        model = (kind_of(task.estimator), search.space.depth, search.algorithm)
        self._key = SearchKey(source.table.name, *model, task.optimizer.label, run=1)
        self._store: Store | None = None
        self._id, self._seconds = 0, 0.0
        self._trials: list[Trial] = []
        self._best = math.inf

    def run(
        self,
        out: StrPath | None,
        *,
        n_jobs: int | None,
        scheduler: Any,
        command: str,
        verbose: bool,
    ) -> TuneResult:
        """Run or resume the search; a finished one is only read."""
        n_threads = count_workers(n_jobs)
        with ExitStack() as stack:
            self._display = stack.enter_context(Display(verbose))
            stack.enter_context(one_blas_thread())
            if out is not None:
                _check_choices_differ(self.search.space.variables)
                self._store = store = stack.enter_context(Store(out, "tune", self._settings()))
                if self._register(store, command) == "finished":
                    self._display.note(f"{out} holds this search already. Reading its result.")
                    return self._read(store)
            self._announce()
            if scheduler is None:
                return self._conclude(*self._run_here(n_threads))
            return self._conclude(*self._run_on_dask(scheduler, n_jobs))

    def _settings(self) -> dict[str, Any]:
        shared = {"seed": self._seed, "objective": self.search.objective.name}
        return shared | self.search.task.settings

    def _register(self, store: Store, command: str) -> str:
        data = self._source.summary()
        # The same data may have been stored under an earlier file name.
        known = store.datasets().set_index("checksum")["name"]
        data = data._replace(name=known.get(data.checksum, data.name))
        key = self._key._replace(dataset=data.name)
        state = store.register([data], [self.search.registration(key)], command)[key]
        self._id, self._seconds, self._trials = state.id, state.seconds, store.trials(state.id)
        return state.status

    def _announce(self) -> None:
        task, encoder = self.search.task, self.search.split.encoder
        for note in encoder.notes_ if encoder else ():
            self._display.note(note)
        self._display.note(
            f"Tuning {type(task.estimator).__name__} for {self.search.objective.name}: "
            f"{task.n_trials} trials with {task.optimizer.label}."
            + (f" Resuming after trial {len(self._trials)}." if self._trials else "")
        )

    def _run_here(self, n_threads: int) -> tuple[Winner, Any]:
        search = self.search
        if search.fitter.is_boltzmann:
            self._display.compile()

        def run_trials() -> None:
            with self._progress():
                search.run(
                    tuple(self._trials),
                    self._seconds,
                    n_threads=n_threads,
                    on_trial=lambda trial: self._record([trial], search.seconds),
                )

        try:
            run_trials()
        except ReplayMismatch:
            self._restart()
            run_trials()
        self._display.note("Training the best values afresh.")
        winner, model = search.finish(with_images=self._store is not None)
        self._trials, self._seconds = search.trials, search.seconds
        return winner, model

    def _run_on_dask(self, scheduler: Any, n_jobs: int | None) -> tuple[Winner, Any]:
        work = partial(advance, self.search)
        with on_dask(work, scheduler, self._display.note) as cluster, self._progress():
            while True:
                allowed = pause_after(self._seconds)
                if is_ready_made(self.search.task.optimizer):  # it could not replay
                    allowed = math.inf
                cluster.submit(Job(self._key, self._trials, self._seconds, allowed, n_jobs))
                progress = cluster.next_result()
                if progress.restarted:
                    self._restart()
                self._record(progress.new_trials, progress.seconds)
                if progress.error:
                    raise AllTrialsFailed(progress.error)
                if progress.winner:
                    return progress.winner, progress.model

    def _progress(self) -> Display:
        task, n_done = self.search.task, len(self._trials)
        time_left = (task.timeout or math.inf) - self._seconds
        self._display.start(n_done, task.n_trials, task.n_trials - n_done, time_left)
        self._note_best(self._trials)
        return self._display

    def _note_best(self, trials: list[Trial]) -> str:
        greater_is_better = self.search.objective.greater_is_better
        losses = (loss(trial, greater_is_better) for trial in trials if trial.status == "done")
        self._best = min([self._best, *losses])
        best = -self._best if greater_is_better else self._best
        return f"best {best:.4g}" if math.isfinite(best) else ""

    def _record(self, trials: list[Trial], seconds: float) -> None:
        if self._store:
            self._store.add(self._id, trials, seconds)
        self._trials += trials
        self._seconds = seconds
        self._display.advance(len(trials), len(trials), self._note_best(trials))

    def _restart(self) -> None:
        warn_of_restart(self._key)
        if self._store:
            self._store.restart(self._id)
        self._trials, self._seconds, self._best = [], 0.0, math.inf

    def _conclude(self, winner: Winner, model: Any) -> TuneResult:
        scores = {name: getattr(winner, name) for name in SCORES}
        result = self._result(model, winner.best_params, scores)
        if self._store:
            # The files come first: a search that counts as finished has them.
            self._write_files(self._store.folder, result, replace=True)
            self._store.add(self._id, [], self._seconds, winner)
        warn_if_poor(self.search.objective, winner.validation_score, winner.baseline_validation)
        return result

    def _read(self, store: Store) -> TuneResult:
        row = store.searches().loc[self._id]
        params = {name: self._restore(name, value) for name, value in row["best_params"].items()}
        saved = store.folder / MODEL_FILE
        model = load(saved) if saved.exists() else self.search.fit_final(params)
        model = self.search.fitter.with_output(model)
        scores = {name: None if math.isnan(row[name]) else float(row[name]) for name in SCORES}
        result = self._result(model, params, scores)
        self._write_files(store.folder, result, replace=False)
        return result

    def _restore(self, name: str, stored: Any) -> Any:
        """Turn a parameter back from JSON into the object that the space holds."""
        entry = (self.search.task.space or {}).get(name)
        for value in entry.choices if isinstance(entry, Choice) else [entry]:
            if to_json(value) == to_json(stored):  # as text, since 1 == 1.0
                return value
        return tuple(stored) if isinstance(stored, list) else stored

    def _result(self, model: Any, params: Params, scores: Params) -> TuneResult:
        trials = self._trials
        return TuneResult(
            best_model=model,
            best_params=params,
            objective=self.search.objective.name,
            greater_is_better=self.search.objective.greater_is_better,
            **scores,
            n_trials=len(trials),
            n_failed=sum(trial.status == "failed" for trial in trials),
            seconds=self._seconds,
            trials=trials_frame(trials),
            out=self._store.folder if self._store else None,
        )

    def _write_files(self, folder: Path, result: TuneResult, *, replace: bool) -> None:
        with writing_to(folder):
            # Other estimators could only be pickled, and no file here runs code when read.
            if self.search.fitter.is_boltzmann and (replace or not (folder / MODEL_FILE).exists()):
                result.best_model.save(folder / MODEL_FILE)
            if replace or not (folder / TRIALS_FILE).exists():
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
