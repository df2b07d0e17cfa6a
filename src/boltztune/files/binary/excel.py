"""Excel's workbooks, new and old."""

import io
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from itertools import islice
from typing import Any

from boltztune.files.grids.sheets import Sheet, load_sheet, sheet_table
from boltztune.files.source import InputFile, parsing
from boltztune.tables.table import Table

_EXCEL_ROWS = 2**20
# With a password, an xlsx file is no zip but a container of the old kind with this one stream.
_ENCRYPTED_STREAM = "EncryptedPackage".encode("utf-16-le")


@contextmanager
def _opening(source: InputFile) -> Iterator[None]:
    """Tell a password from damage, if the workbook does not open."""
    try:
        yield
    except Exception as error:
        if _ENCRYPTED_STREAM in source.data or "is encrypted" in str(error):
            raise source.protected() from None
        raise


def read_xlsx(source: InputFile) -> Table:
    import openpyxl

    from boltztune.files.binary.xlsx_cells import XlsxCells  # as slow to import

    def rows(sheet: Any) -> Any:
        sheet.reset_dimensions()  # The size that a sheet declares is often wrong.
        return islice(sheet.iter_rows(values_only=True), _EXCEL_ROWS)

    def described(sheet: Any) -> Sheet:
        xml = XlsxCells(source, sheet._worksheet_path, book.epoch)
        is_visible = sheet.sheet_state == "visible"
        parts = partial(rows, sheet), xml.merged, xml.formulas, xml.patched
        return Sheet(sheet.title, is_visible, *parts, (suffix,))

    has_macros = b"xl/vbaProject.bin" in source.data or source.suffix == ".xlsm"
    suffix = ".xlsm" if has_macros else ".xlsx"
    with parsing(source.path, "xlsx"), warnings.catch_warnings():
        # They are about styles and extensions, which do not touch the values.
        warnings.filterwarnings("ignore", module="openpyxl")
        with _opening(source):
            book = openpyxl.load_workbook(source.stream(), read_only=True, data_only=True)
        sheets = list(map(described, book.worksheets))
        sheet = load_sheet(source, sheets)
    return sheet_table(source, sheet)


def read_xls(source: InputFile) -> Table:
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
        sheet = load_sheet(source, sheets)
    return sheet_table(source, sheet)
