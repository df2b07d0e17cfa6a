"""The flags that say how to read DATA, shared by every command that takes it."""

import functools
import inspect
from collections.abc import Callable
from dataclasses import asdict, dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

if TYPE_CHECKING:
    from boltztune.data import Dataset

DATA_HELP = "A file, a folder of images, or digits, semeion, caltech101-silhouettes or mnist."


def _flag(*names: str, help: str, **settings: Any) -> Any:
    return typer.Option(*names, help=help, rich_help_panel="Reading the data", **settings)


@dataclass(frozen=True)
class Reading:
    """The reading flags' values. Each field is a flag, and a keyword of ``read_table``."""

    label: Annotated[
        str | None,
        _flag(metavar="COLUMN", help="The label's name or position: 0 is first, -1 last."),
    ] = None
    schema: Annotated[
        Path | None, _flag(metavar="FILE", help="Column types, from inspect --write-schema.")
    ] = None

    def load(self, data: str, *, valid: str | None = None, test: str | None = None) -> "Dataset":
        """Read DATA. ``valid`` and ``test`` take the place of a named set's own rows."""
        from boltztune.data import DATASET_NAMES, Dataset, load_dataset, read_table

        def one(source: str) -> Dataset:
            if source in DATASET_NAMES:
                return load_dataset(source)
            return Dataset(read_table(source, **asdict(self)))

        own = one(data)
        return Dataset(
            own.train,
            own.valid if valid is None else one(valid).train,
            own.test if test is None else one(test).train,
        )


def with_reading_flags(command: Callable[..., None]) -> Callable[..., None]:
    """Turn a command's keyword ``reading: Reading`` into one flag for each field."""
    flags = [
        inspect.Parameter(
            field.name, inspect.Parameter.KEYWORD_ONLY, default=field.default, annotation=field.type
        )
        for field in fields(Reading)
    ]
    own = inspect.signature(command, eval_str=True).parameters
    parameters = [parameter for name, parameter in own.items() if name != "reading"] + flags

    @functools.wraps(command)
    def with_flags(**arguments: Any) -> None:
        reading = Reading(**{flag.name: arguments.pop(flag.name) for flag in flags})
        command(**arguments, reading=reading)

    # Typer reads both the signature and the annotations.
    with_flags.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_flags.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_flags
