"""The rows of one run, divided and prepared once for all its trials."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy import sparse

from boltztune._seeds import derive_seed
from boltztune.models import Rows
from boltztune.tables import Table, TableEncoder
from boltztune.tables.alignments import whole_clusters


class Subset(NamedTuple):
    """Some rows: as the model takes them, and as the user gave them."""

    rows: Any
    labels: np.ndarray | None
    raw: Any = None  # kept for the parts that are scored

    def take(self, index: np.ndarray | slice) -> "Subset":
        """Return some of the rows. Of prepared rows, a slice copies nothing."""
        rows: Any
        if isinstance(self.rows, Rows):
            rows = self.rows.take(index)
        else:  # another estimator may write to its input, so it gets a copy
            index = np.arange(self.rows.shape[0])[index]
            rows = Table(self.rows).take(index).values
        labels = None if self.labels is None else self.labels[index]
        raw = None if self.raw is None else Table(self.raw).take(index).values
        return Subset(rows, labels, raw)


@dataclass(frozen=True, eq=False)
class Split:
    """The rows of one run. ``full`` is all but the test rows; ``train`` is in random order."""

    train: Subset
    valid: Subset
    full: Subset
    test: Subset | None
    encoder: TableEncoder | None
    image_shape: tuple[int, ...] | None
    seed: int
    is_random: bool = False  # ``full`` begins with the validation rows, a random share of it
    notes: Sequence[str] = ()  # how the file was read
    clusters: np.ndarray | None = None  # of the relatives in ``full``, if it is an alignment

    @property
    def model_params(self) -> dict[str, Any]:
        """What a model must be told about these rows."""
        if self.encoder is None:
            return {}
        return {
            "visible": "binned" if self.is_binned else "auto",
            "schema": self.encoder.given_schema,
        }

    @property
    def is_binned(self) -> bool:
        return self.encoder is not None and self.encoder.binned and self.image_shape is None

    @property
    def is_table(self) -> bool:
        """Whether the columns stand for different things, unlike pixels or counts of words."""
        has_columns = self.encoder is not None or isinstance(self.valid.raw, pd.DataFrame)
        return has_columns and self.image_shape is None and not sparse.issparse(self.valid.raw)

    def fold(self, number: int) -> "Split":
        """Return the split in which a later stretch of the rows is for validation."""
        n_valid = len(self.valid.rows)
        is_scored = np.arange(len(self.full.rows)) // n_valid == number
        if self.clusters is not None:
            rng = np.random.default_rng(derive_seed(self.seed, "fold", number))
            later = whole_clusters(self.clusters[n_valid:], n_valid, rng, self.train.labels)
            is_scored = np.r_[np.zeros(n_valid, bool), later]
        train, valid = (self.full.take(np.flatnonzero(x)) for x in (~is_scored, is_scored))
        return replace(self, train=train, valid=valid)

    def subset(self, n_train: int, n_valid: int) -> "Split":
        """Return the same split with only so many rows for the trials."""
        rng = np.random.default_rng(derive_seed(self.seed, "subset"))
        scored = np.sort(rng.permutation(len(self.valid.rows))[:n_valid])
        train, valid = self.train.take(slice(n_train)), self.valid.take(scored)
        return replace(self, train=train, valid=valid, is_random=False)
