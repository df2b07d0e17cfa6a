"""Making drawn units into whole rows, with what the model itself does not draw."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from boltztune.tables.encoding.encoded import decode
from boltztune.tables.encoding.fitted import FittedColumns
from boltztune.tables.encoding.given import with_given


def whole_rows(
    fitted: FittedColumns,
    units: np.ndarray,
    given: Mapping[Any, Any],
    rng: np.random.Generator | None,
) -> pd.DataFrame | np.ndarray:
    """With ``rng``, the cells that are not given have gaps at random, each column at its rate."""
    if rng is not None and fitted.gap_shares:
        are_gaps = rng.random((len(units), len(fitted.spans))) < fitted.gap_shares
        units = np.where(are_gaps.repeat([x.column.width for x in fitted.spans], 1), np.nan, units)
    frame = decode(replace(fitted, as_frame=True), units, tidy=True)
    frame, place = with_given(fitted, frame, given) if given else frame, 0
    assert isinstance(frame, pd.DataFrame)
    for name, column in zip(fitted.names, fitted.columns, strict=True):
        if column.type == "identifier":
            frame.insert(place, name, column.new_identifiers(len(frame)))
        place += column.type == "identifier" or column.width > 0
    return frame if fitted.as_frame else frame.to_numpy()
