"""What the commands tune, train, compare and reproduce share: flags, folders and summaries."""

import re
import shlex
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import count
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from boltztune.cli.console import flag, say, switch
from boltztune.cli.reading import Reading

if TYPE_CHECKING:
    from boltztune.tables import Dataset

Result = TypeVar("Result")

Valid = Annotated[
    str | None, flag("--valid", "DATA", "Rows that score the trials, or a share to hold out.")
]
Test = Annotated[
    str | None,
    flag("--test", "DATA", "Rows for the final score, or a share to hold out; 0 for none."),
]
Space = Annotated[
    Path | None, flag("--space", "FILE", "What to search, in TOML. The default suits the data.")
]
Objective = Annotated[
    str | None,
    flag(
        "--objective",
        "NAME",
        "reconstruction (the default for images), imputation (for tables), likelihood, "
        "pseudo-likelihood; for a label, prediction (tables), accuracy or a scorer such as f1.",
    ),
]
Kind = Annotated[
    str | None,
    flag(
        "--kind",
        "KIND",
        "rbm (the default), dbn, dbm, autoencoder, rbm-classifier or rbm-regressor.",
    ),
]
Code = Annotated[int | None, flag("--code", "N", "Units in an autoencoder's code; 30 by default.")]
Layers = Annotated[
    int | None, flag("--layers", "N", "Hidden layers, up to any code; a stack has 2 by default.")
]
Algorithm = Annotated[str | None, flag("--algorithm", "NAME", "cd, pcd, fpcd or pl.")]
Timeout = Annotated[
    float | None,
    flag(
        "--timeout",
        "SECONDS",
        "End the trials after this time. Without --trials, it is auto's whole budget.",
    ),
]
Layerwise = Annotated[bool, switch("--layerwise", "Search one layer, fix it, and move up.")]
Prune = Annotated[
    bool | None,
    typer.Option(
        "--prune/--no-prune",
        help="Stop poor trials early. By default only auto does.",
        show_default=False,
    ),
]
Device = Annotated[str, flag("--device", "DEVICE", "cpu, or cuda for large models.")]
Jobs = Annotated[int, flag("--jobs", "N", "Cores to use; -1 for all. Results do not depend on it.")]
Scheduler = Annotated[
    str | None, flag("--scheduler", "ADDRESS", "Run on the Dask cluster with this scheduler.")
]
Out = Annotated[
    Path | None, flag("--out", "DIR", "The folder for the results. The same command resumes it.")
]


def split_shares(valid: Any, test: Any) -> tuple[dict[str, str], list[float | None]]:
    """Sort the values of --valid and --test into files to read and shares to hold out."""
    files, shares = {}, []
    for name, value in (("valid", valid), ("test", test)):
        is_share = re.fullmatch(r"-?[0-9]*\.?[0-9]+", str(value)) and not Path(str(value)).exists()
        shares.append(float(value) if is_share else None)
        if value is not None and not is_share:
            files[name] = value
    return files, shares


def read_data(reading: Reading, data: str, files: Mapping[str, Any]) -> "Dataset":
    """Read DATA and the files of --valid and --test, with a sign of life if that takes long."""
    from boltztune.running.progress import Display

    with Display(verbose=True) as display:
        display.step(f"Reading {data}")
        return reading.load(data, **files)


def default_folders(name: str) -> Iterator[Path]:
    """Yield boltztune-NAME, boltztune-NAME-2, and so on."""
    stem = re.sub(r"[^\w-]+", "-", Path(name).name.partition(".")[0])[:60].strip("-") or "data"
    for number in count(1):
        yield Path(f"boltztune-{stem}" + (f"-{number}" if number > 1 else ""))


def run_in_folder(
    run: Callable[..., Result],
    name: str,
    /,
    out: Path | None,
    started: float | None = None,
    **flags: Any,
) -> Result:
    """Run in ``out``, or else in the first default folder that holds no other work."""
    from boltztune._api import invoked_as
    from boltztune.results.folders import FolderTaken

    with invoked_as(shlex.join(["boltztune", *sys.argv[1:]]), started):
        if out is not None:
            return run(out=out, verbose=True, **flags)
        folders = default_folders(name)
        while True:
            try:
                return run(out=next(folders), verbose=True, **flags)
            except FolderTaken:
                continue


def show(value: Any) -> str:
    """Format a score or a parameter for a person."""
    if isinstance(value, list | tuple):
        return ", ".join(map(show, value))
    if value is None or value != value:
        return "-"
    return f"{value:.4g}" if isinstance(value, float) else str(value)


def print_params(params: Mapping[str, Any]) -> None:
    print_columns((f"  {name}", value) for name, value in params.items())


def measure_name(result: Any) -> str:
    """Name a result's objective, and say which way is better."""
    if result.greater_is_better:
        return f"{result.objective} (higher is better)"
    return f"{result.objective} error (lower is better)"


def print_scores(result: Any, columns: Mapping[str, tuple[Any, Any]]) -> None:
    """Print each column's score of the model above that of the baseline."""
    from boltztune.search.kinds import needs_classifier

    baseline = "majority class" if needs_classifier(result.objective) else "column means"
    baseline = "the label alone" if result.objective == "prediction" else baseline
    columns = {name: pair for name, pair in columns.items() if pair[0] is not None}
    if not columns:
        return
    names = ("  this model", f"  baseline: {baseline}")
    header = [measure_name(result), *columns]
    print_columns([header, *zip(names, *columns.values(), strict=True)])


def print_columns(rows: Iterable[Iterable[Any]]) -> None:
    """Print a small table, a row to a line however narrow the terminal."""
    lines = [[show(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    for line in lines:
        say("  ".join(map(str.ljust, line, widths)).rstrip())
    say()
