"""A folder knows a user's function by its name alone, so stored trials are scored again."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from types import CodeType
from typing import Any

import numpy as np

from boltztune._host import cpu_name, one_blas_thread, versions
from boltztune.results.folders import FolderTaken
from boltztune.results.reading import StoredStudy
from boltztune.results.records import SearchKey, Trial
from boltztune.running.jobs import hired
from boltztune.running.progress import Display
from boltztune.running.search_set import SearchSet
from boltztune.search.evaluator import warnings_silenced
from boltztune.search.loop import rank

_REPEATS = 16
_DEVIATIONS = 5.2  # of Student's t with 15 degrees of freedom: one false alarm in 10,000


def refuse_changed_code(
    store: StoredStudy, searches: SearchSet, planned: Sequence[SearchKey], scheduler: Any
) -> None:
    """Raise ``FolderTaken`` unless stored trials still get their scores.

    Two of each data set are tried, since a function's helpers and data may have changed. If its
    own code has, all are.
    """
    calls = store.invocations()
    is_elsewhere = scheduler is not None or not all(
        (cpu, used) == (cpu_name(), versions())
        for cpu, used in zip(calls["cpu"], calls["versions"], strict=True)
    )
    last = calls["code"].iloc[-1]
    is_edited = isinstance(last, str) and last != digest_of(searches.users_code)
    for key, row, trials in _stored_searches(store, planned, one_of_each=not is_edited):
        search, best = searches.search(key), rank(trials, row.greater_is_better)[0]
        # Another processor or release rounds otherwise, which acts as another seed.
        seeds = [row.seed + repeat * is_elsewhere for repeat in range(_REPEATS)]
        chosen = {x.number: x for x in (best, *(trials if is_edited else trials[:1]))}
        with (
            hired(search, 1, scheduler, Display(False)) as workers,
            one_blas_thread(),
            warnings_silenced(),
        ):
            for trial in chosen.values():
                again = (workers.result(workers.submit(search.repeat(trial, x))) for x in seeds)
                _compare(store, key, trial, again)


def digest_of(functions: Sequence[Any]) -> str:
    """Comments and line numbers do not count. What has no code of its own counts by its type."""

    def parts(value: Any) -> Any:
        code = getattr(value, "__code__", value)
        if isinstance(code, CodeType):
            return code.co_code, code.co_names, list(map(parts, code.co_consts))
        return value if isinstance(value, int | float | str | tuple) else type(value).__name__

    return hashlib.sha256(repr(list(map(parts, functions))).encode()).hexdigest()[:16]


def _stored_searches(
    store: StoredStudy, planned: Sequence[SearchKey], one_of_each: bool
) -> Iterator[tuple[SearchKey, Any, list[Trial]]]:
    """Yield a planned key, a stored search of the same model and rows, and its completed trials."""
    alike, checked = {key[:4]: key for key in planned}, set[str]()
    for row in store.searches().itertuples():
        key = alike.get((row.dataset, row.kind, row.layers, row.algorithm))
        if key is not None and row.dataset not in checked and (stored := store.trials(row.Index)):
            done = [x for x in stored if x.status == "done" and x.layer == stored[0].layer]
            if done:
                checked |= {row.dataset} if one_of_each else set()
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
