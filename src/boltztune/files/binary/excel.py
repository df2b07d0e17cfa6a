"""Excel's workbooks, new and old."""

import io
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any

from boltztune.files.grids.sheets import Merged, Sheet, chosen_cells, sheet_table
from boltztune.files.options import ReadOptions
from boltztune.files.source import InputFile, parsing
from boltztune.tables.names import listing
from boltztune.tables.table import Table

_EXCEL_ROWS = 2**20
_MERGED = re.compile(rb"<(?:\w+:)?mergeCell [^>]*?ref=\"([A-Z]+\d+:[A-Z]+\d+)\"")
_UNCALCULATED = re.compile(
    rb"<c r=\"(\w+)\"(?![^>]*t=\"str\")[^>]*><f[^<]*(?:</f>)?(?:<v ?/>|<v></v>)?</c>"
)
# With a password, an xlsx file is no zip but a container of the old kind with this one stream.
_ENCRYPTED_STREAM = "EncryptedPackage".encode("utf-16-le")


@contextmanager
def _opening(source: InputFile) -> Iterator[None]:
    """Tell a password from damage, if the workbook does not open."""
    try:
        yield
    except Exception as error:
        if _ENCRYPTED_STREAM in source.data or "is encrypted" in str(error):
            raise source.error(
                "the workbook is protected by a password. "
                "Open it in a spreadsheet, and save a copy without the password or as CSV."
            ) from None
        raise


def read_xlsx(source: InputFile, options: ReadOptions) -> Table:
    import openpyxl
    from openpyxl.utils import range_boundaries

    def rows(sheet: Any) -> Any:
        sheet.reset_dimensions()  # The size that a sheet declares is often wrong.
        return islice(sheet.iter_rows(values_only=True), _EXCEL_ROWS)

    def merged(sheet: Any) -> Merged:
        # When it streams, openpyxl tells neither of these.
        with sheet._get_source() as stream:
            xml = stream.read()
        if cells := _UNCALCULATED.findall(xml):
            shown = listing(map(bytes.decode, cells), 3)
            source.notes.append(
                f"Read as gaps: formulas with no stored value, in {shown}. "
                "Open the file in a spreadsheet and save it again."
            )
        for found in _MERGED.findall(xml):
            left, top, right, bottom = range_boundaries(found.decode())
            yield top - 1, bottom, left - 1, right

    with parsing(source.path, "xlsx"), warnings.catch_warnings():
        # They are about styles and extensions, which do not touch the values.
        warnings.filterwarnings("ignore", module="openpyxl")
        with _opening(source):
            book = openpyxl.load_workbook(source.stream(), read_only=True, data_only=True)
        sheets = [
            Sheet(x.title, x.sheet_state == "visible", partial(rows, x), partial(merged, x))
            for x in book.worksheets
        ]
        cells = chosen_cells(source, sheets, options.key)
    return sheet_table(source, cells, options)


def read_xls(source: InputFile, options: ReadOptions) -> Table:
    import xlrd

    def value(cell: Any) -> Any:
        if cell.ctype == xlrd.XL_CELL_DATE:
            return xlrd.xldate_as_datetime(cell.value, book.datemode)
        if cell.ctype == xlrd.XL_CELL_BOOLEAN:
            return bool(cell.value)
        return cell.value if cell.ctype in (xlrd.XL_CELL_TEXT, xlrd.XL_CELL_NUMBER) else None

    def rows(sheet: Any) -> Any:
        return (list(map(value, row)) for row in sheet.get_rows())

    with parsing(source.path, "xls"):
        with _opening(source):
            book = xlrd.open_workbook(
                file_contents=source.data,
                logfile=io.StringIO(),
                formatting_info=True,
                ragged_rows=True,
            )
        sheets = [
            Sheet(x.name, not x.visibility, partial(rows, x), x.merged_cells.copy)
            for x in book.sheets()
        ]
        cells = chosen_cells(source, sheets, options.key)
    return sheet_table(source, cells, options)
