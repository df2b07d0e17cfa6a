"""What commands get without declaring it: a guard on their outputs, --force, the reading flags."""

import functools
import inspect
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

from boltztune._folder import MODEL_FILE, STUDY_FILE
from boltztune.cli.console import switch
from boltztune.cli.reading import Reading

_OUTPUTS = ("out", "certainty", "schema_file")
_ROWS = ("data", "validation", "test", "reference")
_FORCE = inspect.Parameter(
    "force",
    inspect.Parameter.KEYWORD_ONLY,
    default=False,
    annotation=Annotated[
        bool, switch("--force", "Replace a file that is in the way, unless it is an input.")
    ],
)


def as_command(function: Callable[..., None]) -> Callable[..., None]:
    """Guard the outputs, and turn a keyword ``reading: Reading`` into one flag for each field."""
    own = dict(inspect.signature(function).parameters)
    flags = dict(inspect.signature(Reading).parameters) if own.pop("reading", None) else {}
    parameters = [*own.values(), *flags.values(), _FORCE]

    @functools.wraps(function)
    def command(force: bool, **arguments: Any) -> None:
        from boltztune._outputs import guarded  # its lock takes a while to import

        values = {name: arguments[name] for name in own}
        if flags:
            values["reading"] = Reading(**{name: arguments[name] for name in flags})
        with guarded(function.__name__, _named_inputs(arguments), force=force):
            function(**values)

    # Typer reads both the signature and the annotations.
    command.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    command.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return command


def _named_inputs(arguments: Mapping[str, Any]) -> Iterator[Path]:
    """Readers report their files too, but outputs are first checked before anything is read."""
    for name, given in arguments.items():
        for value in () if name in _OUTPUTS else given if isinstance(given, list) else [given]:
            if isinstance(value, Path) or (name in _ROWS and value):
                path = Path(value)
                is_results = (path / MODEL_FILE).is_file() or (path / STUDY_FILE).is_file()
                yield path / MODEL_FILE if is_results else path
