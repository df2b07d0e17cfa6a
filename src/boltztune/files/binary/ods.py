"""OpenDocument spreadsheets. Calamine reads the values, and the XML gives the rest."""

import copy
import zipfile
from collections.abc import Collection, Iterable, Iterator, Mapping
from functools import partial
from itertools import pairwise
from typing import Any

from boltztune.files.binary.archives import member_xml, with_members
from boltztune.files.grids.sheets import NewCells, Place, Sheet, load_sheet, sheet_table
from boltztune.files.source import InputFile, parsing
from boltztune.tables.parsing.cells import NOT_IN_XML, as_text
from boltztune.tables.table import Table

_OFFICE, _TABLE, _TEXT = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}" for name in ("office", "table", "text")
)
_CONTENT, _META = "content.xml", "meta.xml"
_ROWS, _COLUMNS = f"{_TABLE}number-rows-repeated", f"{_TABLE}number-columns-repeated"
_TYPE, _STYLE = f"{_OFFICE}value-type", f"{_TABLE}style-name"


def read_ods(source: InputFile) -> Table:
    from python_calamine import CalamineWorkbook, SheetVisibleEnum

    def rows(title: str) -> Iterator[list[Any]]:
        for row in book.get_sheet_by_name(title).to_python(skip_empty_area=False):
            yield [None if cell == "" else _whole_if_possible(cell) for cell in row]

    with parsing(source.path, "ODS"):
        if b"encryption-data" in zipfile.ZipFile(source.stream()).read("META-INF/manifest.xml"):
            raise source.protected()
        tables = _tables(member_xml(source, _CONTENT))
        for table in tables:  # one element can stand for any number of cells
            source.check_cells(*_extent(table))
        book = CalamineWorkbook.from_filelike(source.stream())
        sheets = [
            Sheet(
                about.name,
                about.visible == SheetVisibleEnum.Visible,
                partial(rows, about.name),
                partial(_merged, table),
                partial(_formulas, table),
                partial(_patched, source, number),
                (".ods",),
            )
            for number, (about, table) in enumerate(zip(book.sheets_metadata, tables, strict=True))
        ]
        sheet = load_sheet(source, sheets)
    return sheet_table(source, sheet)


def _whole_if_possible(cell: Any) -> Any:
    return int(cell) if isinstance(cell, float) and cell.is_integer() and abs(cell) < 1e15 else cell


def _tables(content: Any) -> list[Any]:
    return content.findall(f"{_OFFICE}body/{_OFFICE}spreadsheet/{_TABLE}table")


def _runs(elements: Iterable[Any], repeats: str) -> Iterator[tuple[range, Any]]:
    at = 0
    for element in elements:
        yield range(at, at := at + int(element.get(repeats, 1))), element


def _rows(table: Any) -> Iterator[tuple[range, Any]]:
    return _runs(table.iter(f"{_TABLE}table-row"), _ROWS)


def _cells(line: Any) -> Iterator[tuple[range, Any]]:
    return _runs(line.iterchildren(f"{_TABLE}table-cell", f"{_TABLE}covered-table-cell"), _COLUMNS)


def _having(table: Any, *attributes: str) -> Iterator[tuple[range, range, Any]]:
    for rows, line in _rows(table):
        for columns, cell in _cells(line):
            if any(map(cell.get, attributes)):
                yield rows, columns, cell


def _extent(table: Any) -> tuple[int, int]:
    cells = _having(table, _TYPE, f"{_OFFICE}value", f"{_TABLE}formula")
    heights, widths = zip((0, 0), *((x.stop, y.stop) for x, y, _ in cells), strict=True)
    return max(heights), max(widths)


def _merged(table: Any) -> Iterator[tuple[int, int, int, int]]:
    for rows, columns, cell in _having(table, spanned := f"{_TABLE}number-rows-spanned"):
        yield rows.start, rows.start + int(cell.get(spanned)), columns.start, columns.stop


def _formulas(table: Any) -> dict[Place, bool]:
    return {
        (row, column): cell.get(_TYPE) is not None or len(cell) > 0
        for rows, columns, cell in _having(table, f"{_TABLE}formula")
        for row in rows
        for column in columns
    }


def _patched(source: InputFile, number: int, new: NewCells) -> bytes:
    content = member_xml(source, _CONTENT)
    examples = {cell.like for own in new.values() for cell in own.values() if cell.like is not None}
    lines = _singled_out(_rows(_tables(content)[number]), _ROWS, new.keys() | examples)
    for row, own in new.items():
        if (n_absent := max(own) + 1 - list(_cells(lines[row]))[-1][0].stop) > 0:
            lines[row].append(content.makeelement(f"{_TABLE}table-cell", {_COLUMNS: str(n_absent)}))
        for column, element in _singled_out(_cells(lines[row]), _COLUMNS, own).items():
            value, like = own[column]
            known = () if like is None else _cells(lines[like])
            _write(element, value, next((x.attrib for run, x in known if column in run), {}))
    roots = {_CONTENT: content}
    if _META in zipfile.ZipFile(source.stream()).namelist():
        # LibreOffice recalculates on opening unless it has saved the file itself.
        roots[_META] = member_xml(source, _META)
        for generator in roots[_META].iter("{*}generator"):
            generator.text = "boltztune"
    return with_members(source, roots)


def _singled_out(
    runs: Iterable[tuple[range, Any]], repeats: str, wanted: Collection[int]
) -> dict[int, Any]:
    """Cut repeated elements apart, so that each wanted place has one of its own."""
    found = {}
    for run, element in list(runs):
        fewer, more = sorted((run, wanted), key=len)
        if not (places := [x for x in fewer if x in more]):
            continue
        cuts = sorted({run.start, *places, *(x + 1 for x in places), run.stop}, reverse=True)
        for stop, start in pairwise(cuts):
            piece = element if start == run.start else copy.deepcopy(element)
            if piece is not element:
                element.addnext(piece)
            piece.attrib.pop(repeats, None)
            if stop - start > 1:
                piece.set(repeats, str(stop - start))
            if start in wanted:
                found[start] = piece
    return found


def _write(cell: Any, value: Any, example: Mapping[str, str]) -> None:
    for name in [x for x in cell.attrib if not x.startswith(_TABLE)]:
        del cell.attrib[name]
    cell[:] = [child for child in cell if child.tag != f"{_TEXT}p"]
    if _STYLE in example and _STYLE not in cell.attrib:
        cell.set(_STYLE, example[_STYLE])
    text = NOT_IN_XML.sub("\ufffd", value if isinstance(value, str) else as_text(value))
    if isinstance(value, bool):
        cell.attrib.update({_TYPE: "boolean", f"{_OFFICE}boolean-value": text.lower()})
    elif hasattr(value, "year"):
        cell.attrib.update({_TYPE: "date", f"{_OFFICE}date-value": value.isoformat()})
    elif isinstance(value, int | float):
        kind = example.get(_TYPE) if example.get(_TYPE) in ("percentage", "currency") else "float"
        cell.attrib.update({_TYPE: kind, f"{_OFFICE}value": text})
        if currency := example.get(f"{_OFFICE}currency"):
            cell.set(f"{_OFFICE}currency", currency)
    else:
        cell.set(_TYPE, "string")
    for line in text.split("\n"):
        cell.append(paragraph := cell.makeelement(f"{_TEXT}p"))
        paragraph.text = line
