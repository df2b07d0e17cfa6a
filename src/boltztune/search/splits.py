"""Dividing rows into training, validation and test, and preparing them once for all trials."""

import hashlib
import math
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Real
from os import PathLike
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone, is_classifier

from boltztune._errors import InputError
from boltztune.results.store import DataSummary, storable
from boltztune.search.kinds import is_boltzmann
from boltztune.tables import Dataset, Table, TableEncoder
from boltztune.tables.labels import with_classes_of

_DEFAULT_SHARE = 0.2
NO_VALIDATION = "Trials need validation rows. Give a share, such as 0.2, or the rows."


class PlainTable(Table):
    """Rows that were passed in Python, and so need no encoder just to remember their file."""


class Part(NamedTuple):
    """Some rows: as the model takes them, and as the user gave them."""

    rows: Any
    labels: np.ndarray | None
    raw: Any = None  # kept for the parts that are scored


@dataclass(frozen=True, eq=False)
class Split:
    """The rows of one run. ``full`` is training and validation together."""

    train: Part
    valid: Part
    full: Part
    test: Part | None
    encoder: TableEncoder | None
    image_shape: tuple[int, ...] | None
    seed: int

    @property
    def model_params(self) -> dict[str, Any]:
        """What a model must be told about these rows."""
        return {} if self.encoder is None else {"visible": "auto"}


@dataclass(frozen=True, eq=False)
class Source:
    """A data set, and the rule by which each run divides it.

    ``validation`` and ``test`` are given rows, or a share to hold out: test rows first. Without
    ``validation``, trials are scored on the training rows.
    """

    table: Table
    validation: Table | float | None
    test: Table | float | None
    encode: bool
    max_train: int | None = None

    @classmethod
    def of(cls, data: Dataset, validation: Any = None, test: Any = None) -> "Source":
        """Use the given shares or rows, else the data set's own rows, else a fifth for each."""
        if validation is None:
            validation = data.valid or _DEFAULT_SHARE
        if test is None:
            test = data.test or _DEFAULT_SHARE
        held_out = as_held_out(validation, "validation"), as_held_out(test, "test")
        table = data.train
        if isinstance(table, PlainTable):
            return cls(table, *held_out, encode=TableEncoder.is_needed(table.values))
        table, validation, test = (with_classes_of(table, part) for part in (table, *held_out))
        return cls(table, validation, test, encode=True)

    def __post_init__(self) -> None:
        for name, held in (("validation", self.validation), ("test", self.test)):
            if isinstance(held, Table):
                if not len(held):
                    raise InputError(f"{held.name}: there are no {name} rows in it.")
            elif held is not None and not 0 < held < 1:
                raise InputError(f"{name} is {held}. Give a share between 0 and 1, or the rows.")
        if isinstance(self.test, Table) and _are_same(self.table, self.test):
            raise InputError(
                f"{self.test.name}: the test rows are the training rows, and would flatter the "
                "model. Give other rows, or a share such as 0.2."
            )
        if self._counts[0] < 1:
            raise InputError(
                f"{self.table.name}: {len(self.table)} rows leave none for training once "
                "validation and test rows are held out. Give more rows, or smaller shares."
            )

    @cached_property
    def _counts(self) -> tuple[int, int, int]:
        """How many of the table's own rows go to training, validation and test."""

        def held_out(share: Any, n_rows: int) -> int:
            return math.ceil(round(share * n_rows, 6)) if isinstance(share, float) else 0

        n_test = held_out(self.test, len(self.table))
        n_valid = held_out(self.validation, len(self.table) - n_test)
        n_train = len(self.table) - n_test - n_valid
        return min(n_train, self.max_train or n_train), n_valid, n_test

    def summary(self) -> DataSummary:
        digest = hashlib.sha256()
        sizes = list(self._counts)
        for index, part in enumerate((self.table, self.validation, self.test)):
            if isinstance(part, Table):
                _digest(part, digest)
                sizes[index] = len(part) if index else sizes[0]
        n_features = math.prod(self.table.values.shape[1:])
        settings = {
            "validation": "given rows" if isinstance(self.validation, Table) else self.validation,
            "test": "given rows" if isinstance(self.test, Table) else self.test,
            "schema": dict(self.table.schema),
            "image_shape": self.table.image_shape,
        }
        n_train, n_valid, n_test = sizes
        name, checksum = storable(self.table.name), digest.hexdigest()
        return DataSummary(name, checksum, n_features, n_train, n_valid, n_test, settings)

    def split(self, estimator: Any, seed: int) -> Split:
        """Divide the rows. The same seed gives the same division for any optimizer and kind."""
        n_train, n_valid, n_test = self._counts
        labels = self.table.labels if is_classifier(estimator) else None
        order = _shuffle(len(self.table), labels, n_test + n_valid, seed)
        own = self.table.take(order[n_test : n_test + n_valid + n_train])
        test = self.table.take(order[:n_test]) if n_test else self.test
        encoder = own.encoder().fit(own.values) if self.encode else None
        given = self.validation
        if encoder is None:
            given, test = _in_order_of(own, given), _in_order_of(own, test)
        preparer = _Preparer(estimator, encoder)

        if isinstance(given, Table):
            valid = given
            full = preparer.part(own, valid)
            train_index, valid_index = np.arange(n_train), n_train + np.arange(len(valid))
        else:
            valid = own.take(np.arange(n_valid))
            full = preparer.part(own)
            train_index, valid_index = n_valid + np.arange(n_train), np.arange(n_valid)
        if self.validation is None:
            train = validation = full = full._replace(raw=own.values)
        else:
            train = preparer.take(full, train_index)
            validation = preparer.take(full, valid_index)._replace(raw=valid.values)
        return Split(
            train,
            validation,
            full,
            preparer.part(test)._replace(raw=test.values) if isinstance(test, Table) else None,
            encoder,
            encoder.image_shape_ if encoder else self.table.image_shape,
            seed,
        )


def as_table(X: Any, y: Any = None, name: str = "data") -> Table:
    """Wrap whatever scikit-learn takes as X and y."""
    if not isinstance(X, Table):
        if isinstance(X, str | PathLike):
            raise InputError(f"{name}: {X} is a path, not a table. Pass read_table(path).")
        if sparse.issparse(X):
            X = X.tocsr()
        elif isinstance(X, pd.Series):
            X = X.to_numpy()
        elif hasattr(X, "to_pandas"):
            X = X.to_pandas()
        elif not isinstance(X, pd.DataFrame):
            X = np.asarray(X)
        if not X.shape:
            raise InputError(f"{name}: {X!r:.60} is not a table. Give an array or a DataFrame.")
        X = PlainTable(X, name=name)
    if y is None:
        return X
    # A list of strings with NaN for "no label" would otherwise become all strings.
    labels = np.asarray(pd.Series(y) if isinstance(y, list) and np.ndim(y) == 1 else y)
    labels = labels.astype(object) if labels.dtype.kind == "S" else labels  # pandas lacks bytes
    if labels.shape[:1] != (len(X),):
        raise InputError(f"{name}: y has the shape {labels.shape} for {len(X)} rows of X.")
    return replace(X, labels=labels.ravel() if labels.shape[1:] == (1,) else labels)


def as_held_out(held: Any, name: str) -> Table | float | None:
    """Accept a share (0 for none), rows, or a pair of rows and their labels."""
    if held is None or isinstance(held, Real):
        return float(held) if held else None
    X, y = held if isinstance(held, tuple) and len(held) == 2 else (held, None)
    return as_table(X, y, name)


class _Preparer:
    def __init__(self, estimator: Any, encoder: TableEncoder | None) -> None:
        self._encoder = encoder
        self._model = estimator if is_boltzmann(estimator) else None
        if encoder is not None:
            self._model = clone(estimator).set_params(visible=encoder.visible_)

    def part(self, *tables: Table) -> Part:
        """Join and prepare tables."""
        blocks, scale = [table.values for table in tables], 1.0
        if self._encoder is not None:
            blocks, scales = zip(*map(self._encoder.compact, blocks), strict=True)  # type: ignore[assignment]
            scale = scales[0]
            if len(set(scales)) > 1:
                blocks, scale = [self._encoder.transform(table.values) for table in tables], 1.0
        values = _join(blocks, tables[-1].name)
        has_labels = all(table.labels is not None for table in tables)
        labels = np.concatenate([table.labels for table in tables]) if has_labels else None  # type: ignore[misc]
        return Part(values if self._model is None else self._model.prepare(values, scale), labels)

    def take(self, part: Part, index: np.ndarray) -> Part:
        labels = None if part.labels is None else part.labels[index]
        if self._model is None:
            return Part(Table(part.rows).take(index).values, labels)
        return Part(part.rows.take(index), labels)


def _in_order_of(training: Table, held: Any) -> Any:
    """Put a DataFrame's columns in the training rows' order."""
    frames: list[Any] = [training.values, getattr(held, "values", None)]
    if not all(isinstance(frame, pd.DataFrame) for frame in frames):
        return held
    wanted, present = (list(frame.columns) for frame in frames)
    if set(wanted) != set(present):
        raise InputError(f"{held.name}: the columns differ from the training rows'. Give the same.")
    return held if wanted == present else replace(held, values=held.values[wanted])


def _join(blocks: Any, name: str) -> Any:
    first, *others = blocks
    if not others:
        return first
    if any(block.shape[1:] != first.shape[1:] for block in others):
        raise InputError(
            f"{name}: the shape {others[0].shape} does not fit the training rows' {first.shape}. "
            "Give the same columns."
        )
    if all(isinstance(block, pd.DataFrame) for block in blocks):
        return pd.concat(blocks, ignore_index=True)
    if any(map(sparse.issparse, blocks)):
        return sparse.vstack([sparse.csr_array(block) for block in blocks], format="csr")
    return np.concatenate(blocks)


def _shuffle(n_rows: int, labels: np.ndarray | None, n_held: int, seed: int) -> np.ndarray:
    """Order the rows at random.

    With labels, any stretch of the first ``n_held`` holds each class, and the unlabelled rows,
    in their shares. One row of each class stays for training.
    """
    rng = np.random.default_rng(seed)
    order = rng.permutation(n_rows)
    if labels is None or labels.ndim != 1:
        return order
    classes = pd.Series(pd.factorize(labels[order])[0])
    groups = classes.groupby(classes)
    rank, size = groups.cumcount().to_numpy(), groups.transform("size").to_numpy()
    priority = (rank + rng.random(n_rows)) / size
    is_spare = (classes.to_numpy() >= 0) & (rank < size - 1)
    n_scored = max(round(n_held * np.mean(classes.to_numpy() >= 0)), min(n_held, 2))
    scored = np.argsort(np.where(is_spare, priority, 2), kind="stable")[:n_scored]
    is_scored = np.zeros(n_rows, bool)
    is_scored[np.linspace(0, n_held - 1, n_scored).round().astype(int)] = True
    arranged = np.empty(n_rows, int)
    arranged[is_scored] = scored
    arranged[~is_scored] = np.setdiff1d(np.arange(n_rows), scored)
    return order[arranged]


def _are_same(first: Table, second: Table) -> bool:
    if first.values.shape != second.values.shape:
        return False
    digests = hashlib.sha256(), hashlib.sha256()
    for table, digest in zip((first, second), digests, strict=True):
        _digest(Table(table.values), digest)
    return digests[0].digest() == digests[1].digest()


def _digest(table: Table, digest: Any) -> None:
    for values in (table.values, table.labels):
        if values is None:
            continue
        digest.update(repr(values.shape).encode())
        if sparse.issparse(values):
            values = sparse.csr_array(values).sorted_indices()
            arrays = [values.indptr.astype(np.int64), values.indices.astype(np.int64), values.data]
        elif isinstance(values, np.ndarray) and values.dtype.kind in "biuf":
            arrays = [values]
        else:
            frame = pd.DataFrame(values)
            digest.update(ascii(list(frame.columns)).encode())
            arrays = [pd.util.hash_pandas_object(frame, index=False).to_numpy()]
        for array in arrays:
            digest.update(np.ascontiguousarray(array).data)
