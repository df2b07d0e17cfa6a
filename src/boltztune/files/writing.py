"""Writing tables: atomically, never over an input, and with text that stays text."""

import re
from collections.abc import Callable, Iterable
from contextlib import closing
from pathlib import Path
from typing import IO, Any

import numpy as np
import pandas as pd
import pyarrow as pa

from boltztune._errors import BoltztuneError, InputError
from boltztune._files import StrPath, atomic_path
from boltztune.files.fasta_writing import write_fasta
from boltztune.files.source import PACKED_SUFFIXES
from boltztune.files.text import fasta
from boltztune.tables.amounts import without_unit
from boltztune.tables.cells import as_text, is_number, unescaped
from boltztune.tables.columns import holds_numbers
from boltztune.tables.names import made_unique

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".data", ".dat")
_SUFFIXES = (*TEXT_SUFFIXES, ".xlsx", ".parquet", ".npy", *fasta.SUFFIXES)
# A bare + or - is a common answer, and no formula.
_FORMULA = re.compile(r"\s*(?:[=@]|[+-]+[^+-])")
_EXCEL_SHAPE, _EXCEL_CELL = (2**20 - 1, 2**14), 2**15 - 1
_NOT_IN_XML = re.compile(r"[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff\ufffe\uffff]")


def protect_inputs(outputs: Iterable[StrPath | None], inputs: Iterable[StrPath | None]) -> None:
    """Refuse an output that is an input under any name, or that is a folder."""
    sources = [Path(source) for source in inputs if source is not None]
    for output in (Path(output) for output in outputs if output is not None):
        if output.is_dir():
            raise InputError(f"{output} is a folder. Name a file to write.")
        for source in (source for source in sources if source.exists()):
            within = source.is_dir() and source.resolve() in output.resolve().parents
            if output.exists() and (within or output.samefile(source)):
                raise InputError(f"{output} is an input and would be lost. Choose another name.")


def table_suffix(path: StrPath) -> str:
    """Return the ending that sets the format, or refuse one that cannot be written."""
    name = Path(path)
    packed = name.suffix.lower() in PACKED_SUFFIXES
    suffix = Path(name.stem).suffix.lower() if packed else name.suffix.lower()
    if suffix not in (TEXT_SUFFIXES if packed else _SUFFIXES):
        raise InputError(
            f"{path}: the ending names no format. Use .csv, .csv.gz, .tsv, .xlsx, .parquet or .npy."
        )
    return suffix


def write_table(
    frame: pd.DataFrame,
    path: StrPath,
    *,
    header: bool = True,
    delimiter: str = ",",
    decimal: str = ".",
) -> None:
    """Write a table in the format that its ending names: text, xlsx, Parquet, NPY or FASTA.

    In text, a cell that a spreadsheet would run as a formula gets an apostrophe in front, which
    ``read_table`` takes off again.
    """
    suffix = table_suffix(path)
    with atomic_path(path) as scratch:
        if suffix in TEXT_SUFFIXES:
            delimiter = "\t" if suffix == ".tsv" else delimiter
            write_text(frame, scratch, header=header, delimiter=delimiter, decimal=decimal)
        elif suffix == ".xlsx":
            from lxml.etree import SerialisationError

            try:
                _write_xlsx(frame, scratch, header, path)
            except SerialisationError as error:  # which is how it tells of a full disk
                raise BoltztuneError(f"{path}: cannot write ({error}). Free some space.") from None
        elif suffix in fasta.SUFFIXES:
            write_fasta(frame, scratch, path)
        elif suffix == ".parquet":
            _write_parquet(frame, scratch)
        else:
            _write_npy(frame, scratch, path)


def write_text(
    frame: pd.DataFrame,
    target: Path | IO[str],
    *,
    header: bool = True,
    delimiter: str = ",",
    decimal: str = ".",
    escape: Callable[[str], str] = str,
) -> None:
    """Write delimited text to a file or a stream. ``escape`` is applied to every text."""

    def text(cell: Any) -> Any:
        if isinstance(cell, str):
            is_formula = _FORMULA.match(cell) and not is_number(without_unit(cell.strip()))
            return escape(f"'{cell}" if is_formula or unescaped(cell) != cell else cell)
        if isinstance(cell, float) and not np.isnan(cell):
            return as_text(cell).replace(".", decimal)
        return cell

    columns = {}
    for at, (_, cells) in enumerate(frame.items()):
        if holds_numbers(cells):
            columns[at] = cells
        else:
            columns[at] = pd.Series([text(cell) for cell in cells], cells.index, object)
    pd.DataFrame(columns).to_csv(
        target,
        sep=delimiter,
        decimal=decimal,
        header=[text(str(name)) for name in frame.columns] if header else False,
        index=False,
        # Between spaces, an empty cell would vanish.
        na_rep="NA" if delimiter == " " else "",
        lineterminator="\n",
        errors="backslashreplace",
    )


def _write_xlsx(frame: pd.DataFrame, scratch: Path, header: bool, path: StrPath) -> None:
    from openpyxl import Workbook
    from openpyxl.cell.cell import WriteOnlyCell

    if np.greater(frame.shape, _EXCEL_SHAPE).any():
        raise InputError(f"{path}: the table is larger than a sheet. Write .csv or .parquet.")
    book = Workbook(write_only=True)
    sheet = book.create_sheet()

    def stored(value: Any) -> Any:
        if not pd.api.types.is_scalar(value) or getattr(value, "tzinfo", None):
            value = str(value)
        elif isinstance(value, bytes) or (pd.api.types.is_integer(value) and abs(value) >= 1e15):
            value = as_text(value)  # a sheet keeps 15 digits of a number
        elif isinstance(value, float | np.floating) and np.isinf(value):
            value = str(value)  # a sheet has no such number
        if not isinstance(value, str):
            return None if pd.isna(value) else value
        if len(value) > _EXCEL_CELL:
            raise InputError(
                f"{path}: a text is longer than a sheet's cell. Write .csv or .parquet."
            )
        cell = WriteOnlyCell(sheet, _NOT_IN_XML.sub("\ufffd", value))
        cell.data_type = "s"  # Otherwise a leading = makes it a formula.
        return cell

    with closing(sheet):  # left open by a refusal, it would print a traceback later
        if header:
            sheet.append([stored(name) for name in frame.columns])
        for row in frame.itertuples(index=False, name=None):
            sheet.append([stored(value) for value in row])
    book.save(scratch)


def _write_parquet(frame: pd.DataFrame, scratch: Path) -> None:
    """Parquet needs unique names, and one type in each column."""
    typed = frame.set_axis(made_unique([str(name) for name in frame]), axis="columns")
    for name, cells in typed.items():
        if cells.dtype == object and not _has_one_type(cells):
            typed[name] = cells.map(
                lambda cell: cell if isinstance(cell, str) else as_text(cell), na_action="ignore"
            )
    typed.to_parquet(scratch, index=False)


def _has_one_type(cells: pd.Series) -> bool:
    # Arrow would take a number among dates for a date. To pandas, any lists are mixed.
    is_mixed = pd.api.types.infer_dtype(cells) in ("mixed", "mixed-integer")
    if is_mixed and not all(map(pd.api.types.is_list_like, cells.dropna())):
        return False
    try:
        pa.array(cells, from_pandas=True)
    except (pa.ArrowException, OverflowError):
        return False
    return True


def _write_npy(frame: pd.DataFrame, scratch: Path, path: StrPath) -> None:
    array = frame.infer_objects().to_numpy()
    try:
        numbers = array if array.dtype.kind in "biuf" else array.astype(np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{path}: the table holds text, which NPY cannot. Write .csv.") from None
    with scratch.open("wb") as file:
        np.save(file, numbers, allow_pickle=False)
