"""Rows as they were read, before any encoding."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd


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
    schema : mapping or None
        The user's decisions on the columns, for the encoder.
    threshold : float or None
        Pixels above it are to count as on, the others as off.
    """

    values: Any
    labels: np.ndarray | None = None
    image_shape: tuple[int, ...] | None = None
    name: str = "table"
    notes: list[str] = field(default_factory=list)
    label_name: str | int | None = None
    schema: Mapping[str, Any] | None = None
    threshold: float | None = None

    def __len__(self) -> int:
        return int(self.values.shape[0])

    def take(self, rows: Any) -> "Table":
        """Return the rows at these positions."""
        values = self.values.iloc if isinstance(self.values, pd.DataFrame) else self.values
        labels = None if self.labels is None else self.labels[rows]
        return replace(self, values=values[rows], labels=labels)


@dataclass(frozen=True, eq=False)
class Dataset:
    """Training rows, with validation and test rows where the source sets them apart."""

    train: Table
    valid: Table | None = None
    test: Table | None = None
