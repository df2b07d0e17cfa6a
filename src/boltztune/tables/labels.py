"""Labels are spelled as freely as categories: Yes and yes, or one file's 7 and another's 7.0."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from boltztune.tables.columns import Column
from boltztune.tables.table import Table
from boltztune.tables.typing.guessing import categories


def classes_of(labels: np.ndarray) -> list[Any]:
    """Return the distinct labels, each text in its commonest spelling."""
    known = pd.Series(labels).dropna()
    is_text = pd.api.types.infer_dtype(known) == "string"
    return categories(known.value_counts().index) if is_text else known.unique().tolist()


def respelled(labels: np.ndarray, classes: Iterable[Any]) -> np.ndarray:
    """Return the labels as the classes spell them. One that matches no class stays as it is."""
    choices = np.array(list(classes), dtype=object)
    index = Column("categorical", tuple(choices)).find(pd.Series(labels))
    matched = labels.astype(object)
    matched[index >= 0] = choices[index[index >= 0]]
    return labels if (matched == labels)[index >= 0].all() else matched


def with_classes_of(training: Table, table: Any) -> Any:
    """Return a table, or whatever stands for one, with its labels spelled as in training."""
    if not isinstance(table, Table) or table.labels is None or training.labels is None:
        return table
    if table.labels.ndim > 1 or "O" not in (table.labels.dtype.kind, training.labels.dtype.kind):
        return table
    return replace(table, labels=respelled(table.labels, classes_of(training.labels)))
