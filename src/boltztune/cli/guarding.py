"""Every command writes under a guard that knows its arguments, and has the flag --force."""

import functools
import inspect
from collections.abc import Callable, Iterator, Mapping
from pathlib import Path
from typing import Annotated, Any

from boltztune._folder import MODEL_FILE, STUDY_FILE
from boltztune.cli.console import switch

_OUTPUTS = ("out", "certainty", "schema_file")
_FORCE = inspect.Parameter(
    "force",
    inspect.Parameter.KEYWORD_ONLY,
    default=False,
    annotation=Annotated[
        bool, switch("--force", "Replace a file that is in the way, unless it is an input.")
    ],
)


def with_guard(command: Callable[..., None]) -> Callable[..., None]:
    parameters = [*inspect.signature(command).parameters.values(), _FORCE]

    @functools.wraps(command)
    def with_force(force: bool, **arguments: Any) -> None:
        from boltztune._outputs import guarded  # its lock takes a while to import

        with guarded(command.__name__, _named_inputs(arguments), force=force):
            command(**arguments)

    # Typer reads both the signature and the annotations.
    with_force.__signature__ = inspect.Signature(parameters)  # type: ignore[attr-defined]
    with_force.__annotations__ = {parameter.name: parameter.annotation for parameter in parameters}
    return with_force


def _named_inputs(arguments: Mapping[str, Any]) -> Iterator[Path]:
    """Readers report their files too, but outputs are first checked before anything is read."""
    for name, given in arguments.items():
        for value in () if name in _OUTPUTS else given if isinstance(given, list) else [given]:
            if isinstance(value, Path) or (
                name in ("data", "valid", "test", "reference") and value
            ):
                path = Path(value)
                is_results = (path / MODEL_FILE).is_file() or (path / STUDY_FILE).is_file()
                yield path / MODEL_FILE if is_results else path
