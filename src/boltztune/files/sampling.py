"""A uniform sample of the rows of a large file or a folder of parts, in one pass."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from boltztune._errors import InputError
from boltztune._limits import limit
from boltztune.files.pieces import parts_in, read_pieces
from boltztune.tables.matching import as_frame, names_of
from boltztune.tables.table import Table

_LARGER_PIECES = 32  # so that the types of most files are found from all their rows at once
_BYTES_PER_CELL, _SLACK = 16, 1.25


def read_sample(path: Path, most_rows: int | None = None, **options: Any) -> Table:
    """Return all rows, or those with the lowest of random priorities, in the file's order.

    Without ``most_rows``, as many are kept as a training can use and memory can hold.
    """
    size = limit("piece_bytes") * (_LARGER_PIECES if most_rows is None else 1)
    most, n_rows, rng = most_rows or limit("training_rows"), 0, np.random.default_rng(0)
    kept: list[Table] = []
    priorities, highest, notes = np.zeros(0), 1.0, dict[str, str]()
    for table in _tables(path, size, options):
        if n_rows:  # which a sparse file never has, whose width says nothing of its size
            most = min(most, limit("unpacked_bytes") // _BYTES_PER_CELL // table.values.shape[1])
        notes = {re.sub(r"\d+", "", x): x for x in table.notes} | notes if n_rows else {}
        own = rng.random(len(table))
        table, n_rows = _numbered(table, n_rows), n_rows + len(table)
        kept.append(table if highest == 1 else table.take(own <= highest))
        priorities = np.append(priorities, own[own <= highest])
        if len(priorities) > _SLACK * most:
            highest = np.partition(priorities, most - 1)[most - 1]
            kept = [_joined(kept).take(priorities <= highest)]
            priorities = priorities[priorities <= highest]
    table = _joined(kept)
    known = {re.sub(r"\d+", "", x) for x in table.notes}
    later = [note for key, note in notes.items() if key not in known]
    if n_rows > most:
        table = table.take(np.sort(np.argsort(priorities)[:most]))
        later.append(f"Using a uniform sample of {most:,} of the {n_rows:,} rows.")
    return replace(table, notes=[*table.notes, *later], name=path.name, path=path.absolute())


def _tables(path: Path, size: int, options: dict[str, Any]) -> Iterator[Table]:
    names = None
    for part in parts_in(path) or [path]:
        for table, *_ in read_pieces(part, size, **options):
            if names_of(table.values) != (names := names or names_of(table.values)):
                raise InputError(
                    f"{part} has other columns than the rows before it. Give all the same header."
                )
            yield table


def _numbered(table: Table, first_row: int) -> Table:
    """Errors name a row by its index."""
    if not first_row or not isinstance(table.values, pd.DataFrame):
        return table
    return replace(table, values=table.values.set_axis(first_row + np.arange(len(table))))


def _joined(tables: Sequence[Table]) -> Table:
    if len(tables) == 1:
        return tables[0]

    def join(field: str) -> Any:
        parts = [getattr(table, field) for table in tables]
        if any(part is None for part in parts):
            return None
        if all(isinstance(part, np.ndarray) for part in parts):
            return np.concatenate(parts)
        return pd.concat(map(as_frame, parts) if field == "values" else parts)

    fields = {name: join(name) for name in ("values", "labels", "row_names", "weights")}
    return replace(tables[0], **fields, layout=None)
