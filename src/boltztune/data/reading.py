"""Reading a file as a table."""

from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from boltztune._errors import InputError
from boltztune._files import StrPath
from boltztune.data.table import Table


def read_table(path: StrPath, label: str | int | None = None, **options: Any) -> Table:
    """Read a CSV or NPY file."""
    path = Path(path)
    if not path.exists():
        raise InputError(f"{path}: no such file. Check the path.")
    if path.suffix == ".npy":
        return Table(np.load(path, allow_pickle=False), name=path.name)
    values = pd.read_csv(path, na_values=["?"])
    labels = None if label is None else values.pop(label).to_numpy()
    return Table(values, labels, name=path.name, label_name=label)
