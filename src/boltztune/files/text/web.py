"""The tables of a web page."""

from collections.abc import Iterator
from functools import partial
from typing import Any

from boltztune.files.grids.sheets import Sheet, load_sheet, sheet_table
from boltztune.files.source import InputFile, parsing
from boltztune.tables.table import Table


def read_html(source: InputFile) -> Table:
    """A table is known by its id, or else by its number on the page."""
    from lxml import html

    def rows(table: Any) -> Iterator[list[Any]]:
        spanning: dict[int, tuple[int, str]] = {}  # by column, the last row and the text
        for number, line in enumerate(table.xpath("./tr|./*/tr")):
            spanning = {at: span for at, span in spanning.items() if span[0] >= number}
            place = 0
            for cell in line.xpath("./td|./th"):
                while place in spanning:
                    place += 1
                height, width = (_span(cell.get(side)) for side in ("rowspan", "colspan"))
                source.check_cells(number + 1, place + width)
                text = " ".join(cell.text_content().split())
                spanning |= dict.fromkeys(range(place, place + width), (number + height - 1, text))
            row = [spanning.get(at, (0, None))[1] for at in range(max(spanning, default=-1) + 1)]
            yield row[:1] if len(line) == 1 and len(set(row)) == 1 else row  # a title or a note

    with parsing(source.path, "HTML"):
        parser = html.HTMLParser(encoding="utf-8")
        page = html.fromstring(source.utf8, parser=parser)
        for fault in parser.error_log.filter_from_fatals():
            raise source.error(f"the page cannot be read to its end ({fault.message.strip()}).")
        for line_break in page.iter("br"):
            line_break.tail = f" {line_break.tail or ''}"
        sheets = [
            Sheet(table.get("id") or str(number), True, partial(rows, table))
            for number, table in enumerate(page.xpath("//table[.//tr and not(.//table)]"), 1)
        ]
        if not sheets:
            raise source.error(
                "this is a web page or XML with no table, perhaps from a failed download. "
                "Download it again, or save the table as CSV."
            )
        sheet = load_sheet(source, sheets)
    return sheet_table(source, sheet, is_text=True)


def _span(given: str | None) -> int:
    return min(max(int(given), 1), 1000) if given and given.isdecimal() else 1
