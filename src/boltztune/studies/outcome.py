"""Running a study to its end, and the table of its results."""

import warnings
from dataclasses import dataclass, field
from pathlib import Path
from time import perf_counter
from typing import Any

import pandas as pd

from boltztune._errors import BoltztuneWarning
from boltztune._files import StrPath
from boltztune._folder import RESULTS_FILE
from boltztune.files import write_table
from boltztune.results.folders import writing_to
from boltztune.results.reading import StoredStudy
from boltztune.results.records import SearchKey, to_json
from boltztune.running.coordinator import Coordinator
from boltztune.running.jobs import Progress
from boltztune.running.progress import Display
from boltztune.search.loop import AllTrialsFailed
from boltztune.studies.functions import FunctionStudy
from boltztune.studies.study import Study

RESULT_COLUMNS = [
    *SearchKey._fields,
    *("seed", "objective", "validation_score", "test_score", "baseline_test"),
    *("n_trials", "n_failed", "seconds", "best_params"),
]


@dataclass(frozen=True)
class StudyResult:
    """The outcome of ``compare`` or ``reproduce``, over all that its folder holds.

    Attributes
    ----------
    results : DataFrame
        A row per search, as in results.csv.
    n_searches, n_trials, n_failed : int
        Searches that have ended, their trials, and how many of those failed.
    seconds : float
        The time that this call took.
    out : Path or None
        Where the results are kept.

    Examples
    --------
    >>> import numpy as np
    >>> import boltztune as bt
    >>> X = np.repeat(np.eye(3), 4, axis=1)[np.arange(90) % 3]
    >>> study = bt.compare(X, optimizers=["random", "hs"], runs=2, n_trials=3, n_jobs=1)
    >>> study.n_searches, study.n_trials
    (4, 12)
    """

    results: pd.DataFrame = field(repr=False)
    n_searches: int
    n_trials: int
    n_failed: int
    seconds: float
    out: Path | None


def run_study(
    study: Study | FunctionStudy,
    out: StrPath,
    n_jobs: int | None,
    scheduler: Any,
    command: str,
    display: Display,
) -> StudyResult:
    """Run whatever the folder lacks of ``study``."""
    started, errors = perf_counter(), []

    def note_error(progress: Progress) -> None:
        if progress.error:
            errors.append(f"Search ({progress.key}): {progress.error}")

    with Coordinator(study, out, scheduler, command, display) as coordinator:
        coordinator.announce(_headline(coordinator))
        coordinator.run(n_jobs, note_error)
        if len(errors) == len(coordinator.progress_of):
            raise AllTrialsFailed(errors[0])
        if errors:
            message = f"{len(errors)} searches have no result. {errors[0]}"
            warnings.warn(message, BoltztuneWarning, stacklevel=2)
        assert coordinator.store is not None
        results = _write_results(coordinator.store)
    n_trials, n_failed = int(results["n_trials"].sum()), int(results["n_failed"].sum())
    seconds = perf_counter() - started
    return StudyResult(results, len(results), n_trials, n_failed, seconds, Path(out))


def _headline(coordinator: Coordinator) -> str:
    budgets = [search.plan.budget for search in coordinator.progress_of.values()]
    headline = f"{len(budgets):,} searches with {sum(budgets):,} trials in all."
    if not all(budgets):
        headline = f"{len(budgets):,} searches, in which only the timeout limits auto's trials."
    n_finished = len(budgets) - len(coordinator.unfinished)
    return f"{headline} {n_finished:,} are finished already." if n_finished else headline


def _write_results(store: StoredStudy) -> pd.DataFrame:
    ended = store.searches().query("status != 'unfinished'")
    results = ended[RESULT_COLUMNS].sort_values(list(SearchKey._fields), ignore_index=True)
    as_text = [params and to_json(params) for params in results["best_params"]]
    with writing_to(store.folder):
        write_table(results.assign(best_params=as_text), store.folder / RESULTS_FILE)
    return results
