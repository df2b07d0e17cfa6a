"""``boltztune report``."""

from pathlib import Path
from typing import Annotated

import typer

from boltztune.cli.console import JsonFlag, print_json, say


def report(
    folder: Annotated[
        Path, typer.Argument(metavar="DIR", help="The folder of a tune, compare or reproduce.")
    ],
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write into this folder instead.")
    ] = None,
    as_json: JsonFlag = False,
) -> None:
    """Rebuild report.html and its tables from stored results, finished or not."""
    from boltztune.reports import answer, write_report

    page, text = write_report(folder, out), answer(folder)
    if as_json:
        print_json({"report": page, "answer": text})
    else:
        say(text)
        say(f"Report: {page}")
