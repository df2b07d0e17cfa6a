"""The column in which the test rows are least like the training rows."""

from typing import NamedTuple

import numpy as np

from boltztune.machine.rows import Rows
from boltztune.search.data.splits import Split
from boltztune.search.diagnostics.tables.cells import spans_of

_FAR = 2  # training deviations; rows that are like the training rows have 1


class Shift(NamedTuple):
    name: object
    distance: float  # the root mean square from the training mean, in training deviations


def largest_shift(split: Split) -> Shift | None:
    """Return the column of numbers whose test values lie farthest out, if they are far.

    Errors by column would mislead, as a wild value also spoils the guesses at the rest of its row.
    """
    if split.test is None or not isinstance(split.full.rows, Rows):
        return None
    shifts = []
    for name, column, units in spans_of(split) or ():
        seen, tested = (_known(part.rows, units.start) for part in (split.full, split.test))
        if not column.values and len(seen) and len(tested) and np.ptp(seen):
            squares = ((tested - seen.mean()) / seen.std()) ** 2
            shifts.append(Shift(name, np.sqrt(squares.mean())))
    return max((x for x in shifts if x.distance > _FAR), key=lambda x: x.distance, default=None)


def _known(rows: Rows, at: int) -> np.ndarray:
    values = rows.values[:, at].astype(float) * rows.scale
    return values[~np.isnan(values)]
