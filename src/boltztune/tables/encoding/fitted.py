"""What an encoder has learned, as one record."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from scipy import sparse

from boltztune._errors import InputError
from boltztune.tables.columns import Column


class Span(NamedTuple):
    """A used column: its name in training, its type and its slice of the units."""

    name: Any
    column: Column
    units: slice


@dataclass(frozen=True)
class FittedColumns:
    """The training table's columns, and how they become units.

    Attributes
    ----------
    names, columns : sequence
        Every column's name and type, also of those that are left out.
    settings : mapping
        The schema, with only those column types that were given.
    as_frame : bool
        Whether the training table was a DataFrame.
    dtypes : mapping
        By name, the dtypes that decoded columns get.
    binned : bool
        Whether quantities become binned units.
    is_stand_in : bool
        Whether the model was trained without an encoder, so that its fractions may be bits.
    passes_through : bool
        Whether fractions may lie outside 0 to 1, for a model that clips them itself.
    gap_shares : sequence
        How often each used column was empty where it applies, unless none was.
    """

    names: Sequence[Any]
    columns: Sequence[Column]
    settings: Mapping[str, Any]
    as_frame: bool
    dtypes: Mapping[Any, Any] = field(default_factory=dict)
    binned: bool = False
    is_stand_in: bool = False
    passes_through: bool = False
    gap_shares: Sequence[float] = ()

    @cached_property
    def spans(self) -> list[Span]:
        """The used columns, side by side."""
        spans, start = [], 0
        for name, column in zip(self.names, self.columns, strict=True):
            if column.width:
                spans.append(Span(name, column, slice(start, start + column.width)))
                start += column.width
        return spans

    @property
    def n_units(self) -> int:
        return self.spans[-1].units.stop

    @cached_property
    def unit_dtype(self) -> type[np.floating]:
        """float32, unless numbers have more digits than that holds."""
        is_wide = any(column.exceeds_float32 for column in self.columns)
        return np.float64 if is_wide else np.float32

    def unit_types(self) -> str | list[str]:
        """Return the types as a model's ``visible`` takes them."""
        is_binned = self.binned and "image_shape" not in self.settings
        types = []
        for name, column, _ in self.spans:
            if column.is_group:
                types += [f"{column.type if self.binned else 'categorical'}:{name}"] * column.width
            elif column.is_number:
                types.append("binned" if is_binned else "gaussian")
            else:
                types.append("bernoulli")
        return types[0] if set(types) in ({"bernoulli"}, {"gaussian"}) else types

    @cached_property
    def graded_units(self) -> np.ndarray:
        """Whether each unit's value is a level between 0 and 1, and no chance of a bit."""
        if self.is_stand_in:
            return np.zeros(self.n_units, dtype=bool)
        graded = ("fraction",) if "threshold" in self.settings else ("fraction", "pixel")
        widths = [column.width for column in self.columns]
        return np.repeat([column.type in graded for column in self.columns], widths)

    def checked_units(self, Z: Any, n_rows: int | None = None) -> np.ndarray:
        """Return ``Z`` as dense floats, if it has a column for each unit."""
        units = np.asarray(Z.toarray() if sparse.issparse(Z) else Z)
        if units.dtype != np.float64:
            units = units.astype(np.float32, copy=False)
        if units.ndim != 2 or units.shape[1] != self.n_units:
            raise InputError(
                f"The units have the shape {units.shape}. Give {self.n_units} columns."
            )
        if n_rows not in (None, len(units)):
            raise InputError(
                f"The units have {len(units):,} rows, but the table has {n_rows:,}. "
                "Give the units that belong to this table."
            )
        return units
