"""What columns mean: their types, the schema, and the encoder between a table and a model."""

from boltztune.tables.encoder import TableEncoder
from boltztune.tables.encoding.encoded import Encoded
from boltztune.tables.table import Dataset, Table

__all__ = ["Dataset", "Encoded", "Table", "TableEncoder"]
