"""Terminal output in which users' text stays text: no markup, no control characters."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from boltztune._text import json_text, printable


def switch(name: str, help: str, **settings: Any) -> Any:
    """Return a flag without a value. Unless told, Typer's help would show one: <bool>."""
    return typer.Option(name, help=help, metavar="", **settings)


JsonFlag = Annotated[bool, switch("--json", "Print the result as one JSON object.")]
SeedOption = Annotated[
    int, typer.Option("--seed", min=0, metavar="N", help="Seed of every random draw.")
]


def console(*, stderr: bool = False) -> Console:
    """Return a Rich console that reads nothing as markup, for progress bars and tables."""
    return Console(stderr=stderr, markup=False, emoji=False, highlight=False)


def say(text: object = "") -> None:
    """Print one line of the result."""
    print(printable(text))


def notify(text: object) -> None:
    """Print one line of progress or advice to standard error."""
    print(printable(text), file=sys.stderr)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns as part of the result."""
    table = Table(box=None, pad_edge=False)
    for title in header:
        table.add_column(Text(printable(title)), overflow="fold")
    for row in rows:
        table.add_row(*(Text(printable(cell)) for cell in row))
    console().print(table)


def print_json(result: Mapping[str, Any]) -> None:
    print(json_text(result))
