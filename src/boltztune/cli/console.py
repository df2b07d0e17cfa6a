"""Terminal output in which users' text stays text: no markup, no control characters."""

import sys
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any

import typer
from rich.console import Console
from rich.table import Table
from rich.text import Text

from boltztune._text import json_text, printable


def flag(name: str, metavar: str, help: str, *aliases: str, **settings: Any) -> Any:
    return typer.Option(name, *aliases, metavar=metavar, help=help, **settings)


def switch(name: str, help: str, **settings: Any) -> Any:
    """Return a flag without a value. Unless told, Typer's help would show one: <bool>."""
    return typer.Option(name, help=help, metavar="", **settings)


JsonFlag = Annotated[bool, switch("--json", "Print the result as one JSON object.")]
SeedOption = Annotated[int, flag("--seed", "N", "Seed of every random draw.", min=0)]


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
    Console(markup=False, emoji=False, highlight=False).print(table)


def print_json(result: Mapping[str, Any]) -> None:
    print(json_text(result))
