"""The types of the public functions' parameters."""

from collections.abc import Callable
from typing import TypeAlias

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike
from scipy import sparse

TableLike: TypeAlias = ArrayLike | pd.DataFrame | sparse.sparray | sparse.spmatrix
Labels: TypeAlias = ArrayLike | pd.Series
Seed: TypeAlias = int | np.random.Generator | np.random.RandomState | None
OnProgress: TypeAlias = Callable[[int, int], None]  # is told how many rows are done, of how many
