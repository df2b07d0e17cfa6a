"""Writing tables as new files, with text that stays text."""

import bz2
import csv
import gzip
import io
import lzma
import re
import shutil
import zipfile
from collections.abc import Callable, Iterator, Sequence
from contextlib import ExitStack, closing
from datetime import date
from decimal import Decimal
from functools import cached_property, partial
from pathlib import Path
from typing import IO, Any, Self

import numpy as np
import pandas as pd
import pyarrow as pa

from boltztune._errors import InputError
from boltztune._files import StrPath
from boltztune._outputs import replacing
from boltztune._text import json_text
from boltztune.files.joining import join_arrays, join_feather, join_parquet
from boltztune.files.source import PACKED_SUFFIXES, name_within
from boltztune.files.text.alignments import FASTA_SUFFIXES, write_fasta
from boltztune.tables.columns import holds_numbers
from boltztune.tables.parsing.amounts import without_unit
from boltztune.tables.parsing.cells import COULD_CALL, NOT_IN_XML, as_text, is_number, unescaped
from boltztune.tables.parsing.names import made_unique

TEXT_SUFFIXES = (".csv", ".tsv", ".txt", ".data", ".dat")
TABLE_SUFFIXES = (*TEXT_SUFFIXES, ".xlsx", ".parquet", ".feather", ".json", ".jsonl", ".npy")
_SUFFIXES = (*TABLE_SUFFIXES, *FASTA_SUFFIXES)
# A bare + or - is a common answer, and no formula.
_FORMULA = re.compile(r"\s*(?:[=@]|[+-]+[^+-])")
_EXCEL_SHAPE, _EXCEL_CELL = (2**20 - 1, 2**14), 2**15 - 1
_PACKERS: dict[str, Any] = {
    ".gz": partial(gzip.GzipFile, compresslevel=6, mtime=0),
    ".bz2": bz2.open,
    ".xz": lzma.open,
}
_JOINS = {".npy": join_arrays, ".parquet": join_parquet}
_JOINS |= dict.fromkeys((".feather", ".arrow"), join_feather)


def suffix_of(path: StrPath) -> str:
    """Return the ending that names the format, before any that names a packing."""
    return name_within(Path(path)).suffix.lower()


def table_suffix(path: StrPath, also: Sequence[str] = ()) -> str:
    """Return the ending that sets a new table's format, or refuse it, naming ``also`` too."""
    is_packed = Path(path).suffix.lower() in PACKED_SUFFIXES
    if (suffix := suffix_of(path)) not in (TEXT_SUFFIXES if is_packed else _SUFFIXES):
        endings = dict.fromkeys([*also, ".csv", ".csv.gz", ".tsv", ".xlsx", ".parquet", ".json"])
        raise InputError(
            f"{path}: the ending names no format for this table. Use {', '.join(endings)} or .npy."
        )
    return suffix


def write_table(frame: pd.DataFrame, path: StrPath, **settings: Any) -> None:
    """Write a table in the format that its ending names. ``settings`` are as in ``write_text``."""
    with TableWriter(path) as writer:
        writer.add(frame, **settings)


class TableWriter:
    """Takes a table piece by piece. Its file is replaced at the end of a ``with`` that succeeds.

    Text is appended. Binary pieces become files, which are then joined. A sheet is written whole.
    """

    def __init__(self, path: StrPath, replaces: Callable[[StrPath], Any] = replacing) -> None:
        self._path, self._replaces, self._suffix = path, replaces, suffix_of(path)
        self._names: list[Any] | None = None
        self._parts, self._waiting = list[Path](), list[pd.DataFrame]()
        self._header, self._opened = True, ExitStack()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *failure: Any) -> None:
        if failure[0] is not None:
            self._opened.__exit__(*failure)
            return
        with self._opened:
            self._finish()

    def add(self, frame: pd.DataFrame, *, header: bool = True, **of_text: Any) -> None:
        suffix, is_first = table_suffix(self._path), self._names is None
        if not is_first and list(frame) != self._names:
            raise InputError(
                f"{self._path}: later rows have other columns than the first. Give every column a "
                "name in the header, and every part the same header."
            )
        self._names, self._header = list(frame), header
        if suffix in TEXT_SUFFIXES:
            of_text |= {"delimiter": "\t"} if suffix == ".tsv" else {}
            write_text(frame, text := io.StringIO(), header=header and is_first, **of_text)
            self._stream.write(text.getvalue().encode(errors="backslashreplace"))
        elif suffix == ".jsonl":
            self._stream.write("".join(f"{x}\n" for x in _records(frame)).encode("ascii"))
        elif suffix == ".json":
            opening = "[\n" if is_first else ",\n"
            self._stream.write((opening + ",\n".join(_records(frame))).encode("ascii"))
        elif suffix == ".npy":
            _write_npy(frame, self._next_part(), self._path)
        elif suffix in _JOINS:
            _write_arrow(frame, self._next_part(), suffix)
        else:
            self._waiting.append(frame)
            shape = sum(map(len, self._waiting)), frame.shape[1]
            if suffix == ".xlsx" and np.greater(shape, _EXCEL_SHAPE).any():
                raise InputError(
                    f"{self._path}: the table is larger than a sheet. Write .csv or .parquet."
                )

    def add_bytes(self, content: bytes) -> None:
        """Add a piece that is in the file's format already."""
        if self._suffix in _JOINS:
            self._next_part().write_bytes(content)
        else:
            self._stream.write(content)

    def _finish(self) -> None:
        if self._waiting:
            frame = pd.concat(self._waiting, ignore_index=True)
            if self._suffix == ".xlsx":
                _write_xlsx(frame, self._scratch, self._header, self._path)
            else:
                write_fasta(frame, self._scratch, self._path)
        elif self._suffix == ".json" and self._names is not None:
            self._stream.write(b"\n]\n")
        if len(self._parts) > 1:
            _JOINS[self._suffix](list(self._parts), self._next_part())
        if self._parts and Path(self._path).suffix.lower() in PACKED_SUFFIXES:
            with self._parts[-1].open("rb") as file:
                shutil.copyfileobj(file, self._stream)
        elif self._parts:
            self._parts[-1].replace(self._scratch)

    @cached_property
    def _scratch(self) -> Path:
        return Path(self._opened.enter_context(self._replaces(self._path)))

    @cached_property
    def _stream(self) -> IO[bytes]:
        packing, enter = Path(self._path).suffix.lower(), self._opened.enter_context
        if packing == ".zip":
            archive = enter(zipfile.ZipFile(self._scratch, "w", zipfile.ZIP_DEFLATED))
            return enter(archive.open(self._scratch.stem, "w", force_zip64=True))
        stream: IO[bytes] = enter(_PACKERS.get(packing, open)(self._scratch, "wb"))
        return stream

    def _next_part(self) -> Path:
        self._parts.append(self._scratch.with_name(f".{len(self._parts)}.part"))
        return self._parts[-1]


def write_text(
    frame: pd.DataFrame,
    target: IO[str],
    *,
    header: bool = True,
    delimiter: str = ",",
    decimal: str = ".",
    is_a_copy: bool = False,
    escape: Callable[[str], str] = str,
) -> None:
    """Write delimited text. ``escape`` is applied to every text.

    A cell that a spreadsheet would take for a formula gets an apostrophe in front, which
    ``read_table`` takes off again. In a copy of the user's table, only one that could call does.
    """
    has_returns = False

    def text(cell: Any) -> Any:
        nonlocal has_returns
        if isinstance(cell, str):
            has_returns |= "\r" in cell
            is_risky = COULD_CALL.match(cell) if is_a_copy else _may_be_misread(cell)
            return escape(f"'{cell}" if is_risky else cell)
        if isinstance(cell, float) and not np.isnan(cell):
            return as_text(cell).replace(".", decimal)
        return cell

    columns = {}
    for at, (_, cells) in enumerate(frame.items()):
        if holds_numbers(cells):
            columns[at] = cells
        else:
            columns[at] = pd.Series([text(cell) for cell in cells], cells.index, object)
    names = [text(str(name)) for name in frame.columns]
    pd.DataFrame(columns).to_csv(
        target,
        sep=delimiter,
        decimal=decimal,
        header=names if header else False,
        index=False,
        # Between spaces, an empty cell would vanish.
        na_rep="NA" if delimiter == " " else "",
        lineterminator="\n",
        # Python before 3.13 quotes only the characters of its own line end.
        quoting=csv.QUOTE_NONNUMERIC if has_returns else csv.QUOTE_MINIMAL,
    )


def _may_be_misread(cell: str) -> bool:
    is_formula = _FORMULA.match(cell) and not is_number(without_unit(cell.strip()))
    return bool(is_formula) or unescaped(cell) != cell


def _write_xlsx(frame: pd.DataFrame, scratch: Path, header: bool, path: StrPath) -> None:
    from lxml.etree import SerialisationError
    from openpyxl import Workbook
    from openpyxl.cell.cell import WriteOnlyCell

    book = Workbook(write_only=True)
    sheet = book.create_sheet()

    def stored(value: Any) -> Any:
        if not pd.api.types.is_scalar(value):
            value = str(value)
        elif pd.isna(value):
            return None
        elif _is_beyond_a_sheet(value):
            value = as_text(value)
        if isinstance(value, Decimal):
            cell = WriteOnlyCell(sheet, value)
            cell.number_format = f"{0:.{max(-int(value.as_tuple().exponent), 0)}f}"
            return cell
        if not isinstance(value, str):
            return value
        if len(value) > _EXCEL_CELL:
            raise InputError(
                f"{path}: a text is longer than a sheet's cell. Write .csv or .parquet."
            )
        cell = WriteOnlyCell(sheet, NOT_IN_XML.sub("\ufffd", value))
        cell.data_type = "s"  # Otherwise a leading = makes it a formula.
        return cell

    try:
        with closing(sheet):  # left open by a refusal, it would print a traceback later
            if header:
                sheet.append([stored(name) for name in frame.columns])
            for row in frame.itertuples(index=False, name=None):
                sheet.append([stored(value) for value in row])
        book.save(scratch)
    except SerialisationError as error:  # which is how it tells of a full disk
        raise OSError(str(error)) from None


def _is_beyond_a_sheet(value: Any) -> bool:
    """A sheet has 15 digits, no infinity, no time zones, and a calendar from March 1900 on."""
    if isinstance(value, date):
        return (value.year, value.month) < (1900, 3) or getattr(value, "tzinfo", None) is not None
    if isinstance(value, Decimal):
        return not value.is_finite() or len(value.normalize().as_tuple().digits) > 15
    if isinstance(value, float | np.floating):
        return bool(np.isinf(value))
    is_long = pd.api.types.is_integer(value) and abs(value) >= 1e15
    return is_long or isinstance(value, bytes) or getattr(value, "tzinfo", None) is not None


def _write_arrow(frame: pd.DataFrame, scratch: Path, suffix: str) -> None:
    """Arrow needs unique names, and one type in each column."""
    typed = frame.set_axis(made_unique([str(name) for name in frame]), axis="columns")
    for name, cells in typed.items():
        if cells.dtype == object and not _has_one_type(cells):
            typed[name] = cells.map(
                lambda cell: cell if isinstance(cell, str) else as_text(cell), na_action="ignore"
            )
    if suffix == ".parquet":
        typed.to_parquet(scratch, index=False)
    else:
        typed.reset_index(drop=True).to_feather(scratch)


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


def _records(frame: pd.DataFrame) -> Iterator[str]:
    names = made_unique([str(name) for name in frame])
    return (json_text(dict(zip(names, row, strict=True))) for row in json_rows(frame))


def json_rows(frame: pd.DataFrame) -> np.ndarray:
    return frame.astype(object).where(frame.notna(), None).to_numpy()


def _write_npy(frame: pd.DataFrame, scratch: Path, path: StrPath) -> None:
    array = frame.infer_objects().to_numpy()
    try:
        numbers = array if array.dtype.kind in "biuf" else array.astype(np.float64)
    except (TypeError, ValueError):
        raise InputError(f"{path}: the table holds text, which NPY cannot. Write .csv.") from None
    with scratch.open("wb") as file:
        np.save(file, numbers, allow_pickle=False)
