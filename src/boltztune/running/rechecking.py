"""A folder knows a user's function by its name alone, so stored trials are scored again."""

import math
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, nullcontext
from typing import Any

import numpy as np

from boltztune._host import cpu_name, one_blas_thread, versions
from boltztune.results.folders import FolderTaken
from boltztune.results.reading import StoredStudy
from boltztune.results.records import SearchKey, Trial
from boltztune.running.cluster import spread_on_dask
from boltztune.running.search_set import SearchSet
from boltztune.search.bench import warnings_silenced
from boltztune.search.loop import rank
from boltztune.search.setups import Setup
from boltztune.search.workers import Workers

_REPEATS = 8
_DEVIATIONS = 8  # of Student's t with seven degrees of freedom: one false alarm in 10,000


def refuse_changed_code(
    store: StoredStudy, searches: SearchSet, planned: Sequence[SearchKey], scheduler: Any
) -> None:
    """Raise ``FolderTaken`` unless each data set's stored trials still get their scores."""
    calls = store.invocations()
    is_elsewhere = scheduler is not None or not all(
        (cpu, used) == (cpu_name(), versions())
        for cpu, used in zip(calls["cpu"], calls["versions"], strict=True)
    )
    for key, row, trials in _one_search_of_each(store, planned):
        fields = store.setup(row.Index)
        search = searches.search(key, Setup.from_dict(fields) if fields else None)
        best = rank(trials, row.greater_is_better)[0]
        # Another processor or release rounds otherwise, which acts as another seed.
        seeds = [row.seed + repeat * is_elsewhere for repeat in range(_REPEATS)]
        with _hired(search.bench, scheduler) as workers, one_blas_thread(), warnings_silenced():
            # A changed function may well agree with the old one at its minimum.
            for trial in {x.number: x for x in (best, trials[0])}.values():
                again = (workers.result(search.repeat(workers, trial, seed)) for seed in seeds)
                _compare(store, key, trial, again)


def _hired(subject: Any, scheduler: Any) -> AbstractContextManager[Workers]:
    if scheduler is None:
        return nullcontext(Workers(subject))
    return spread_on_dask(subject, scheduler, lambda note: None)


def _one_search_of_each(
    store: StoredStudy, planned: Sequence[SearchKey]
) -> Iterator[tuple[SearchKey, Any, list[Trial]]]:
    """Yield a planned key, a stored search of the same model and rows, and its completed trials."""
    alike = {key[:4]: key for key in planned}
    unchecked = {key.dataset for key in planned}
    for row in store.searches().itertuples():
        key = alike.get((row.dataset, row.kind, row.layers, row.algorithm))
        if key is not None and row.dataset in unchecked and (stored := store.trials(row.Index)):
            done = [x for x in stored if x.status == "done" and x.layer == stored[0].layer]
            if done:
                unchecked.remove(row.dataset)
                yield key._replace(run=row.run), row, done


def _compare(store: StoredStudy, key: SearchKey, old: Trial, again: Iterator[Trial]) -> None:
    """A noisy function may differ from its stored value by as much as it does from itself."""
    new = next(again)
    if math.isclose(new.score, old.score, rel_tol=1e-9):
        return
    if new.status == "done":
        scores = np.array([new.score, *(trial.score for trial in again)])
        spread = np.nanstd(scores, ddof=1) * math.sqrt(1 + 1 / _REPEATS)
        if abs(np.nanmean(scores) - old.score) <= _DEVIATIONS * spread:
            return
    raise FolderTaken(
        f"{store.folder}: trial {old.number} of {key.dataset} scored {old.score:.10g}, and now "
        f"gives {new.error or format(new.score, '.10g')}. So the function, scorer or estimator "
        "is not the one that made this folder. Restore it, or choose another folder with --out."
    )
