"""Where a table's cells came from, so that a copy can leave the known ones untouched."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd


class Change(NamedTuple):
    """New values for some rows of a column."""

    name: Any
    rows: np.ndarray
    values: np.ndarray


Patch = Callable[[Sequence[Change]], bytes]


@dataclass(frozen=True, eq=False)
class Layout:
    """A file's side of a table.

    Attributes
    ----------
    load_cells : callable
        Gives ``cells``.
    header : list or None
        The file's own names of the columns.
    typed : DataFrame or None
        If the cells are text: what they were read as.
    delimiter, decimal : str
        Of delimited text.
    patch : callable or None
        Returns the file's bytes with changes, whose values are of the same kind as ``cells``.
    suffixes : tuple of str
        The endings that those bytes may be saved under.
    never_filled_with : str or None
        A value that would change more than its cell, as a deletion would shorten a sequence.
    lines : ndarray or None
        Of delimited text: where each row begins.
    """

    load_cells: Callable[[], pd.DataFrame]
    header: list[Any] | None
    typed: pd.DataFrame | None = None
    delimiter: str | None = None
    decimal: str = "."
    patch: Patch | None = None
    suffixes: tuple[str, ...] = ()
    never_filled_with: str | None = None
    lines: np.ndarray | None = None

    @cached_property
    def cells(self) -> pd.DataFrame:
        """Every column as it stands, the label and the row names too, under the table's names."""
        return self.load_cells()
