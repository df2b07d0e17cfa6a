"""A fitted model's methods on a Dask DataFrame: lazily, and one partition at a time."""

import functools
import inspect
from collections.abc import Callable
from typing import Any, TypeVar, cast

import pandas as pd

from boltztune._errors import InputError
from boltztune._seeds import as_seed, derive_seed

Method = TypeVar("Method", bound=Callable[..., Any])


def is_partitioned(X: Any) -> bool:
    return hasattr(X, "map_partitions")


def by_partition(method: Method) -> Method:
    """Let a method take a Dask DataFrame, and then return one, or a Series for one value a row."""

    @functools.wraps(method)
    def call(model: Any, X: Any, *others: Any, **options: Any) -> Any:
        if not is_partitioned(X):
            return method(model, X, *others, **options)
        bound = inspect.signature(method).bind(model, X, *others, **options)
        bound.apply_defaults()
        options = dict(list(bound.arguments.items())[2:])
        if options.get("return_std") or options.get("on_progress"):
            raise InputError(
                "A Dask DataFrame gets one lazy result. Leave out return_std and on_progress."
            )
        options |= {"n_jobs": 1} if "n_jobs" in options else {}  # Dask has the threads
        if "random_state" in options:
            options["random_state"] = as_seed(options["random_state"])
        answer = _Answer(model, method.__name__, options)
        some = next(
            (x for part in X.partitions if len(x := part.head(100, compute=False).compute())), None
        )
        answer.like = answer(X._meta if some is None else some).iloc[:0]
        return X.map_partitions(answer, meta=answer.like)

    return cast(Method, call)


class _Answer:
    def __init__(self, model: Any, name: str, options: dict[str, Any]) -> None:
        self._model, self._name, self._options = model, name, options
        self.like: Any = None

    def __call__(self, rows: pd.DataFrame, partition_info: Any = None) -> Any:
        if self.like is not None and rows.empty:
            return self.like
        options = dict(self._options)
        if options.get("draw") and partition_info and partition_info["number"]:
            options["random_state"] = derive_seed(options["random_state"], partition_info["number"])
        result = getattr(self._model, self._name)(rows, **options)
        if isinstance(result, pd.DataFrame):
            return result
        if result.ndim == 1:
            return pd.Series(result, rows.index, name=self._name)
        is_features = self._name == "transform"
        names = self._model.get_feature_names_out() if is_features else None
        names = self._model.classes_ if self._name == "predict_proba" else names
        return pd.DataFrame(result, rows.index, rows.columns if names is None else names)
