"""Rows as they were read, before any encoding."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

from boltztune.tables.conventions import FileConventions
from boltztune.tables.encoder import TableEncoder
from boltztune.tables.layout import Layout
from boltztune.tables.matching import names_of


@dataclass(frozen=True, eq=False)
class Table:
    """One file's rows, with what the reader learned about them.

    Parameters
    ----------
    values : DataFrame, ndarray or CSR matrix of shape (n_rows, n_features)
        The features, without the label.
    labels : ndarray of shape (n_rows,) or None
        A row without a label holds None or NaN.
    image_shape : tuple or None
        (height, width) or (height, width, channels), if each row is a row-major image.
    name : str
        The file's or data set's name, for messages and reports.
    notes : list of str
        How the file was understood.
    label_name : str, int or None
        The column that ``labels`` came from.
    row_names : Series, DataFrame or None
        An index, with a column for each level if it has several, or the names of image files.
    schema : mapping
        Decisions for the encoder, from the user or the reader.
    layout : object or None
        Where the cells came from, if ``keep_cells`` asked for them.
    weights : ndarray of shape (n_rows,) or None
        How much each row counts in training and in the likelihood, as ``sample_weight`` does.
    path : Path or None
        The file or folder that was read, which no output may replace.

    Examples
    --------
    >>> import numpy as np
    >>> import boltztune as bt
    >>> table = bt.Table(np.eye(3), labels=np.array(["a", "b", "a"]), name="corners")
    >>> len(table)
    3
    """

    values: pd.DataFrame | np.ndarray | sparse.csr_array | sparse.csr_matrix
    labels: np.ndarray | None = None
    image_shape: tuple[int, ...] | None = None
    name: str = "table"
    notes: list[str] = field(default_factory=list)
    label_name: str | int | None = None
    row_names: pd.Series | pd.DataFrame | None = None
    schema: Mapping[str, Any] = field(default_factory=dict)
    layout: Layout | None = None
    weights: np.ndarray | None = None
    path: Path | None = None

    def __len__(self) -> int:
        return int(self.values.shape[0])

    def take(self, rows: ArrayLike | slice) -> "Table":
        """Return some of the rows.

        Parameters
        ----------
        rows : array of int or bool, or slice
            Their positions.

        Returns
        -------
        Table
            With their labels and row names, and without a layout.
        """
        index: Any = rows
        values = self.values.iloc if isinstance(self.values, pd.DataFrame) else self.values
        return replace(
            self,
            values=values[index],
            labels=None if self.labels is None else self.labels[index],
            row_names=None if self.row_names is None else self.row_names.iloc[index],
            layout=None,
            weights=None if self.weights is None else self.weights[index],
        )

    def encoder(self, *, binned: bool = False) -> TableEncoder:
        """Return an unfitted encoder that knows what the reader and the user have decided.

        Parameters
        ----------
        binned : bool, default False
            As for ``TableEncoder``.

        Returns
        -------
        TableEncoder
            To be fitted on ``values``, or on a part of their rows.
        """
        schema = dict(self.schema)
        if self.label_name is not None:
            schema["label"] = self.label_name
        threshold = schema.pop("threshold", None)
        return TableEncoder(
            schema=schema, image_shape=self.image_shape, threshold=threshold, binned=binned
        )

    def file_conventions(self) -> FileConventions:
        """Return what a later file of the same data may be assumed to share with this one."""
        return FileConventions.of(
            names_of(self.values), self.image_shape, {**self.schema, "label": self.label_name}
        )


@dataclass(frozen=True, eq=False)
class Dataset:
    """Training rows, with validation and test rows where the source sets them apart.

    Parameters
    ----------
    train : Table
        The rows to learn from.
    valid, test : Table or None
        The rows to choose settings on, and those for the final score.

    Examples
    --------
    >>> import boltztune as bt
    >>> digits = bt.load_dataset("digits").train
    >>> parts = bt.Dataset(digits.take(slice(1500)), test=digits.take(slice(1500, None)))
    >>> len(parts.train), len(parts.test)
    (1500, 297)
    """

    train: Table
    valid: Table | None = None
    test: Table | None = None
