"""What the tasks share: reading a file in pieces, and saying where in it something is wrong."""

import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, ClassVar, NamedTuple

import numpy as np
import pandas as pd

from boltztune._errors import BoltztuneWarning, InputError
from boltztune._seeds import derive_seed
from boltztune._types import OnProgress
from boltztune.files.copies import Copy
from boltztune.files.datasets import is_named, load_data
from boltztune.files.pieces import Piece, parts_in, read_pieces
from boltztune.files.reading import read_table
from boltztune.models.for_files import machine_of
from boltztune.tables import Table, TableEncoder, answers
from boltztune.tables.columns import CellError
from boltztune.tables.parsing.shapes import shape_text


class Frame(NamedTuple):
    """A new table, with the keywords of ``write_table``."""

    rows: pd.DataFrame
    settings: dict[str, Any]


class Picture(NamedTuple):
    pixels: np.ndarray
    shape: tuple[int, ...]


class Answer(NamedTuple):
    """A result for each output. ``tally`` has what is summed over the pieces."""

    results: Sequence[Copy | Frame | Picture]
    tally: Counter[Any]
    notes: Sequence[str] = ()
    warnings: Sequence[str] = ()
    share: float = 1.0


@dataclass(kw_only=True)
class Task:
    """``model`` has an encoder. ``reading`` has keywords of ``read_table``."""

    model: Any
    suffixes: Sequence[str]  # of the outputs
    reading: dict[str, Any] = field(default_factory=dict)
    seed: int = 0
    n_jobs: int = -1
    on_progress: OnProgress | None = None  # is told of the rows within a file's only piece

    step: ClassVar[str]

    @property
    def encoder(self) -> TableEncoder:
        encoder: TableEncoder = self.model.encoder_
        return encoder

    @property
    def machine(self) -> Any:
        return machine_of(self.model)

    @property
    def needs_all_rows(self) -> bool:
        return self.suffixes[0] == ".png"

    def answer(self, piece: Piece, first_place: int) -> Answer:
        raise NotImplementedError

    def summary(self, tally: Counter[Any]) -> tuple[dict[str, Any], list[str]]:
        """Return the facts for --json, and the notes for a person."""
        return {}, []

    def answers(self, data: Any, part: str = "") -> Iterator[Answer]:
        """Answer each piece. A folder's ``part`` has draws of its own, by its name."""
        for path, name in self._files(data, part):
            for piece in self._pieces(path):
                start = derive_seed(0, name) if name else 0
                with _located(path, piece), recorded_warnings() as caught:
                    answer = self.answer(piece, start + piece.first_row)
                answer.tally["rows"] = len(piece.table)
                notes = [f"{piece.table.name}: {note}" for note in piece.table.notes]
                if name or piece.first_row or piece.share < 1:
                    rows = f"{piece.first_row + 1:,} to {piece.first_row + len(piece.table):,}"
                    caught[:] = [f"{path}, rows {rows}, and maybe more: {x}" for x in caught]
                share = 0 if name else piece.share
                yield answer._replace(notes=notes, warnings=caught, share=share)

    def counter_for(self, piece: Piece) -> OnProgress | None:
        return self.on_progress if piece.share == 1 and not piece.first_row else None

    def identified(self, result: pd.DataFrame, table: Table, output: int = 0) -> pd.DataFrame:
        """Add the rows' identifiers, unless the result is to be a bare array."""
        is_bare = self.suffixes[output] == ".npy"
        return result if is_bare else answers.with_identifiers(result, table, self.encoder)

    def picture(self, units: np.ndarray, shape: tuple[int, ...] | None) -> Picture:
        if shape is None or np.prod(shape) != units.shape[1]:
            of = "" if shape is None else f" of {shape_text(shape)}"
            raise InputError(
                f"the model's {units.shape[1]:,} columns are not known to be images{of}. "
                "Pass the right --image-shape, or write a .csv file."
            )
        if any(column.is_number for column in self.encoder.columns_):
            units = (units - units.min()) / max(float(np.ptp(units)), 1e-30)
        return Picture(units, shape)

    def options(self) -> dict[str, Any]:
        return self.reading | {"like": self.encoder.file_conventions()}

    def _files(self, data: Any, part: str) -> list[tuple[Any, str]]:
        parts = [] if self.needs_all_rows else parts_in(Path(data))
        return [(x, x.relative_to(data).as_posix()) for x in parts] or [(data, part)]

    def _pieces(self, data: Any) -> Iterable[Piece]:
        options: dict[str, Any] = self.options() | {"keep_cells": True}
        if isinstance(data, str) and (is_named(data) or not Path(data).exists()):
            return [Piece(load_data(data, **options).train)]
        if self.needs_all_rows and parts_in(Path(data)):
            raise InputError(f"{data} is a folder of parts, and this needs all rows in one file.")
        if self.needs_all_rows:
            return [Piece(read_table(data, **options))]
        return read_pieces(Path(data), **options)


@contextmanager
def _located(data: Any, piece: Piece) -> Iterator[None]:
    try:
        yield
    except CellError as error:
        (name, row, fault), layout = error.args, piece.table.layout
        line = "" if layout is None or layout.lines is None else f", line {layout.lines[row]}"
        raise InputError(f"{data}{line}: {CellError(name, piece.first_row + row, fault)}") from None
    except InputError as error:
        later = f", from data row {piece.first_row + 1:,} on" if piece.first_row else ""
        raise InputError(f"{data}{later}: {error}") from None


@contextmanager
def recorded_warnings() -> Iterator[list[str]]:
    messages: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", BoltztuneWarning)
        yield messages
    messages += [str(x.message) for x in caught]
