"""Dividing a data set into training, validation and test rows, and encoding them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from sklearn.base import clone, is_classifier

from boltztune._errors import InputError, warn
from boltztune.models import Rows
from boltztune.models.arguments.arrays import with_weights
from boltztune.models.arguments.calls import bins_numbers, schema_of
from boltztune.models.generative import Generative
from boltztune.results.records import DataSummary, storable
from boltztune.search.data.checksums import checksum, have_same_values
from boltztune.search.data.given_rows import PlainTable, as_held_out
from boltztune.search.data.splits import Split, Subset
from boltztune.search.kinds import is_boltzmann, types_columns
from boltztune.tables import Dataset, Table, TableEncoder
from boltztune.tables.alignments import clusters_of, whole_clusters
from boltztune.tables.labels import with_classes_of
from boltztune.tables.parsing.cells import FEW_VALUES

_DEFAULT_SHARE = 0.2
# A fixed formula, since the same call must choose the same units anywhere.
_SECONDS_PER_NUMBER, _ROWS_TO_COUNT = 0.15, 200
NO_VALIDATION = "Trials need validation rows. Give a share, such as 0.2, or the rows."


@dataclass(frozen=True, eq=False)
class Splitter:
    """A data set, and the rule by which each run divides it.

    ``validation`` and ``test`` are given rows, or a share to hold out: test rows first. Without
    ``validation``, trials are scored on the training rows. An alignment's relatives stay together,
    so its shares are only as near as whole clusters allow.
    """

    table: Table
    validation: Table | float | None
    test: Table | float | None
    encode: bool
    max_train: int | None = None
    seeks_relatives: bool = True  # which takes time, and only matters if some rows are held out
    may_bin: bool = True

    @classmethod
    def of(
        cls, data: Dataset, validation: Any = None, test: Any = None, *, encode: bool = True
    ) -> "Splitter":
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
        return cls(table, validation, test, encode=encode)

    def __post_init__(self) -> None:
        for name, held in (("validation", self.validation), ("test", self.test)):
            if isinstance(held, Table):
                if not len(held):
                    raise InputError(f"{held.name}: there are no {name} rows in it.")
            elif held is not None and not 0 < held < 1:
                raise InputError(f"{name} is {held}. Give a share between 0 and 1, or the rows.")
        if isinstance(self.test, Table) and have_same_values(self.table, self.test):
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
            if not isinstance(share, float):
                return 0
            # The largest cluster is never held out, and the others must not make up for it.
            largest = 0 if self._clusters is None else np.bincount(self._clusters).max()
            return math.ceil(round(share * (n_rows - largest if largest < n_rows else n_rows), 6))

        n_test = held_out(self.test, len(self.table))
        n_valid = held_out(self.validation, len(self.table) - n_test)
        n_train = len(self.table) - n_test - n_valid
        return min(n_train, self.max_train or n_train), n_valid, n_test

    @cached_property
    def _clusters(self) -> np.ndarray | None:
        return clusters_of(self.table.values) if self.seeks_relatives else None

    @property
    def paths(self) -> list[Path | None]:
        """The files that the rows were read from."""
        return [x.path for x in (self.table, self.validation, self.test) if isinstance(x, Table)]

    @property
    def n_train(self) -> int:
        return self._counts[0]

    @property
    def n_training_values(self) -> int:
        return self.n_train * self._n_features

    @property
    def _n_features(self) -> int:
        return math.prod(self.table.values.shape[1:])

    def within(self, seconds: float, estimator: Any) -> "Splitter":
        """Forgo bins if the table's shape shows that even their shortest search takes longer."""
        values = self.table.values
        is_open = isinstance(estimator, Generative) and str(estimator.visible) in ("None", "auto")
        if (
            not is_open
            or estimator.algorithm == "pl"
            or self.table.image_shape
            or sparse.issparse(values)
        ):
            return self
        if values.shape[1] * _SECONDS_PER_NUMBER <= seconds:
            return self
        some = pd.DataFrame(self.table.take(slice(_ROWS_TO_COUNT)).values).select_dtypes("number")
        steps = np.diff(np.sort(some.to_numpy(float, na_value=np.nan), 0), axis=0)
        count = np.count_nonzero((steps > 0).sum(0) > FEW_VALUES)
        if count * _SECONDS_PER_NUMBER <= seconds:
            return self
        note = (
            f"Bins for {count:,} columns of numbers need a timeout of "
            f"{count * _SECONDS_PER_NUMBER:.0f} s, so each gets a Gaussian unit."
        )
        warn(note)
        return replace(
            self, may_bin=False, table=replace(self.table, notes=[*self.table.notes, note])
        )

    def summary(self) -> DataSummary:
        """Describe the rows for the store. This reads every value, for the checksum."""
        n_train, n_valid, n_test = self._counts
        tables = [self.table]
        settings: dict[str, Any] = {
            "validation": self.validation,
            "test": self.test,
            "schema": dict(self.table.schema),
            "image_shape": self.table.image_shape,
        }
        if isinstance(self.validation, Table):
            tables.append(self.validation)
            n_valid, settings["validation"] = len(self.validation), "given rows"
        if isinstance(self.test, Table):
            tables.append(self.test)
            n_test, settings["test"] = len(self.test), "given rows"
        if self._clusters is not None and any(self._counts[1:]):
            settings["split"] = "by clusters of relatives"
        sizes = self._n_features, n_train, n_valid, n_test
        return DataSummary(storable(self.table.name), checksum(*tables), *sizes, settings)

    def split(self, estimator: Any, seed: int) -> Split:
        """Divide the rows. The same seed gives the same division for any optimizer and kind."""
        n_train, n_valid, n_test = self._counts
        labels = self.table.labels if is_classifier(estimator) else None
        order = _shuffle(len(self.table), labels, n_test + n_valid, seed)
        notes, clusters = self.table.notes, self._clusters
        if clusters is not None and n_test + n_valid:
            order, n_valid, n_test = _by_clusters(order, clusters, labels, n_valid, n_test, seed)
            n_train = min(len(order) - n_test - n_valid, self.max_train or len(order))
            notes = [
                *notes,
                f"Relatives are held out together. The sequences form {clusters.max() + 1:,} "
                f"clusters, which give {n_valid:,} validation and {n_test:,} test rows.",
            ]
        kept = order[n_test : n_test + n_valid + n_train]
        own, clusters = self.table.take(kept), None if clusters is None else clusters[kept]
        given_valid = self.validation
        test_rows = self.table.take(order[:n_test]) if n_test else self.test

        if (self.encode and is_boltzmann(estimator)) or types_columns(estimator):
            own = replace(own, schema={**own.schema, **schema_of(estimator)})
            encoder = own.encoder(binned=self.may_bin and bins_numbers(estimator, own.values)).fit(
                own.values
            )
            image_shape = encoder.image_shape_
        else:
            encoder, image_shape = None, self.table.image_shape
            given_valid, test_rows = _in_order_of(own, given_valid), _in_order_of(own, test_rows)

        tables = [own, given_valid] if isinstance(given_valid, Table) else [own]
        full = _prepare(tables, estimator, encoder)
        if clusters is not None and isinstance(full.rows, Rows):  # for early stopping
            given = len(order) + np.arange(len(full.rows) - len(own))
            full = full._replace(rows=replace(full.rows, clusters=np.r_[clusters, given]))
        if given_valid is None:
            train = valid = full = full._replace(raw=own.values)
        elif isinstance(given_valid, Table):
            train = full.take(slice(n_train))
            valid = full.take(slice(n_train, None))._replace(raw=given_valid.values)
        else:
            train = full.take(slice(n_valid, None))
            valid = full.take(slice(n_valid))._replace(raw=own.take(np.arange(n_valid)).values)
        test = None
        if isinstance(test_rows, Table):
            test = _prepare([test_rows], estimator, encoder)._replace(raw=test_rows.values)
        is_random = isinstance(given_valid, float)
        parts = train, valid, full, test
        return Split(*parts, encoder, image_shape, seed, is_random, notes, clusters)


def _prepare(tables: Sequence[Table], estimator: Any, encoder: TableEncoder | None) -> Subset:
    """Join tables, in the form that the estimator takes."""
    blocks, scale = _encode(tables, encoder)
    rows = _join(blocks, tables[-1].name)
    if encoder is not None:
        estimator = clone(estimator).set_params(visible=encoder.visible_)
    if is_boltzmann(estimator):
        rows = estimator.prepare(rows, scale)
        if any(table.weights is not None for table in tables):
            parts = [np.ones(len(x)) if x.weights is None else x.weights for x in tables]
            rows = with_weights(rows, np.concatenate(parts))
    labels = [table.labels for table in tables if table.labels is not None]
    return Subset(rows, np.concatenate(labels) if len(labels) == len(tables) else None)


def _encode(tables: Sequence[Table], encoder: TableEncoder | None) -> tuple[Sequence[Any], float]:
    """Return a block for each table, and the factor that they share. Pixels stay bytes."""
    if encoder is None:
        return [table.values for table in tables], 1.0
    encoded = [encoder.encode(table.values) for table in tables]
    if len({table.scale for table in encoded}) == 1:
        return [table.units for table in encoded], encoded[0].scale
    return [encoder.transform(table.values) for table in tables], 1.0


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


def _by_clusters(
    order: np.ndarray, clusters: np.ndarray, labels: Any, n_valid: int, n_test: int, seed: int
) -> tuple[np.ndarray, int, int]:
    """Bring whole clusters to the front, for testing and then for validation, and count them."""
    rng, parts = np.random.default_rng(seed), []
    for count in (n_test, n_valid):
        own_labels = None if labels is None else labels[order]
        is_held = whole_clusters(clusters[order], min(count, len(order) - 1), rng, own_labels)
        parts.append(order[is_held])
        order = order[~is_held]
    return np.concatenate([*parts, order]), len(parts[1]), len(parts[0])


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
