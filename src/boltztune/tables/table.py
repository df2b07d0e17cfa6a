"""Rows as they were read, before any encoding."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from boltztune.tables.encoder import TableEncoder
from boltztune.tables.options import Precedent


@dataclass(frozen=True, eq=False)
class Layout:
    """A file's cells as they stood, so that a copy can leave the known ones untouched.

    ``cells`` has every column, the label and the row names too, under the names that the table
    uses. ``header`` holds the file's own names. ``delimiter`` is set if the cells are text.
    """

    cells: pd.DataFrame
    header: list[Any] | None
    delimiter: str | None = None
    decimal: str = "."


@dataclass(frozen=True, eq=False)
class Table:
    """One file's rows, with what the reader learned about them.

    Attributes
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
    layout : Layout or None
        The cells as they stood, if ``keep_cells`` asked for them.
    """

    values: Any
    labels: np.ndarray | None = None
    image_shape: tuple[int, ...] | None = None
    name: str = "table"
    notes: list[str] = field(default_factory=list)
    label_name: str | int | None = None
    row_names: pd.Series | pd.DataFrame | None = None
    schema: Mapping[str, Any] = field(default_factory=dict)
    layout: Layout | None = None

    def __len__(self) -> int:
        return int(self.values.shape[0])

    def take(self, rows: Any) -> "Table":
        """Return the rows at these positions."""
        values = self.values.iloc if isinstance(self.values, pd.DataFrame) else self.values
        return replace(
            self,
            values=values[rows],
            labels=None if self.labels is None else self.labels[rows],
            row_names=None if self.row_names is None else self.row_names.iloc[rows],
            layout=None,
        )

    def encoder(self) -> TableEncoder:
        """Return an unfitted encoder that knows what the reader and the user have decided."""
        schema = dict(self.schema)
        if self.label_name is not None:
            schema["label"] = self.label_name
        threshold = schema.pop("threshold", None)
        return TableEncoder(schema=schema, image_shape=self.image_shape, threshold=threshold)

    def precedent(self) -> Precedent:
        """Return what a later file of the same data may be assumed to share with this one."""
        names = getattr(self.values, "columns", range(self.values.shape[1]))
        return Precedent.of(names, self.image_shape, {**self.schema, "label": self.label_name})


@dataclass(frozen=True, eq=False)
class Dataset:
    """Training rows, with validation and test rows where the source sets them apart."""

    train: Table
    valid: Table | None = None
    test: Table | None = None
