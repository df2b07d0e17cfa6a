"""From bytes to tables and back: readers, writers and the named data sets."""

from boltztune.files.datasets import DATASET_NAMES, load_data, load_dataset, with_parts
from boltztune.files.reading import read_table
from boltztune.files.writing import write_table

__all__ = [
    "DATASET_NAMES",
    "load_data",
    "load_dataset",
    "read_table",
    "with_parts",
    "write_table",
]
