"""What a report is made of. All text in these is plain; each format escapes it in its own way."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd


class Cell(NamedTuple):
    text: str
    details: tuple[str, ...] = ()  # smaller lines below
    bold: bool = False
    tone: str = ""  # a class of the style sheet


class TableBlock(NamedTuple):
    """The first ``n_labels`` columns are text, and the others numbers."""

    title: str
    header: Sequence[Cell | str]
    rows: Sequence[Sequence[Cell | str]]
    note: str = ""
    n_labels: int = 1


class Picture(NamedTuple):
    title: str
    uri: str


class Key(NamedTuple):
    """An entry of a legend."""

    label: str
    colour: str
    line: str = "solid"


class Gallery(NamedTuple):
    """Pictures that wrap to the width of the page. ``layout`` is plots, small, map or tiles."""

    title: str
    pictures: Sequence[Picture]
    note: str = ""
    legend: Sequence[Key] = ()
    layout: str = "plots"
    quantity: str = ""  # on the value axis, for a picture that has to stand alone


class Facts(NamedTuple):
    entries: Sequence[tuple[str, str]]


class Fold(NamedTuple):
    """Further blocks, shown on a click."""

    title: str
    blocks: Sequence["Block"]


Block = TableBlock | Gallery | Facts | Fold


class Section(NamedTuple):
    title: str
    blocks: Sequence[Block]
    lead: str = ""


class Export(NamedTuple):
    """Tables for Markdown and LaTeX, and their unrounded numbers for CSV."""

    tables: Sequence[TableBlock]
    numbers: pd.DataFrame


class Exhibit(NamedTuple):
    """A part of the report that only some models have. It follows the scores."""

    sections: Sequence[Section]
    exports: dict[str, Export]


class Report(NamedTuple):
    title: str
    answer: str
    cautions: Sequence[str]
    sections: Sequence[Section]
    exports: dict[str, Export]


def as_cell(cell: Cell | str) -> Cell:
    return cell if isinstance(cell, Cell) else Cell(cell)
