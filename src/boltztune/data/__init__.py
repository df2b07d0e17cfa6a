"""From a user's file to the numbers that a model takes, and back."""

from boltztune.data.datasets import DATASET_NAMES, load_data, load_dataset, with_parts
from boltztune.data.encoder import TableEncoder
from boltztune.data.reading import read_table
from boltztune.data.table import Dataset, Table
from boltztune.data.writing import protect_inputs, write_table

__all__ = [
    "DATASET_NAMES",
    "Dataset",
    "Table",
    "TableEncoder",
    "load_data",
    "load_dataset",
    "protect_inputs",
    "read_table",
    "with_parts",
    "write_table",
]
