"""From a user's file to the numbers that a model takes, and back."""

from boltztune.data.datasets import DATASET_NAMES, load_dataset
from boltztune.data.reading import read_table
from boltztune.data.table import Dataset, Table

__all__ = ["DATASET_NAMES", "Dataset", "Table", "load_dataset", "read_table"]
