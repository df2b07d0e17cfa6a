"""The ``boltztune`` program: its commands, and how each kind of failure ends it."""

import io
import os
import signal
import sys
import warnings
from collections.abc import Sequence
from typing import Annotated, Any

import typer

from boltztune._errors import BoltztuneError, InputError
from boltztune._version import __version__
from boltztune.cli.commands.compare import compare, reproduce
from boltztune.cli.commands.couplings import couplings
from boltztune.cli.commands.inspection import inspect
from boltztune.cli.commands.report import report
from boltztune.cli.commands.train import train
from boltztune.cli.commands.tune import tune
from boltztune.cli.commands.using import impute, predict, reconstruct, sample, score, transform
from boltztune.cli.console import notify, say, switch
from boltztune.cli.guarding import as_command

app = typer.Typer(
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode="rich",
    context_settings={"help_option_names": ["-h", "--help"]},
)


def _print_version(asked: bool) -> None:
    if asked:
        say(f"boltztune {__version__}")
        raise typer.Exit


@app.callback()
def _program(
    version: Annotated[
        bool,
        switch("--version", "Show the version.", callback=_print_version, is_eager=True),
    ] = False,
) -> None:
    """Train Boltzmann machines (RBM, DBN, DBM) and find their hyperparameters."""


# In the order that --help lists them.
for _command in (
    *(tune, train, compare, reproduce, report, inspect),
    *(transform, reconstruct, impute, score, predict, sample, couplings),
):
    app.command()(as_command(_command))


def run(arguments: Sequence[str] | None = None) -> int:
    """Run one command. Return 0 if done, 2 for bad input, 130 if interrupted, and else 1."""
    with warnings.catch_warnings():
        warnings.showwarning = _show_warning
        try:
            app(args=arguments, prog_name="boltztune")
        except SystemExit as stop:
            return _stopped(stop.code)
        except KeyboardInterrupt:
            return _stopped(130)
        except Exception as error:
            if os.environ.get("BOLTZTUNE_DEBUG"):
                raise
            if _follows_ctrl_c(error):
                return _stopped(130)
            notify(f"Error: {_describe(error)}")
            return 2 if isinstance(error, InputError) else 1
    return 0


def main() -> None:
    """The entry point: SIGTERM acts as Ctrl-C, and no text is too foreign for the terminal."""
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    if isinstance(sys.stdout, io.TextIOWrapper):
        # A redirected table is a file, and must not lose what the locale's encoding lacks.
        encoding = sys.stdout.encoding if sys.stdout.isatty() else "utf-8"
        sys.stdout.reconfigure(encoding=encoding, errors="backslashreplace")
    if not os.environ.get("BOLTZTUNE_DEBUG"):
        # After a failure that has been explained, a library's half-written file fails once more.
        sys.unraisablehook = lambda _: None
    sys.exit(run())


def _follows_ctrl_c(error: BaseException | None) -> bool:
    """A compiled module that is interrupted as it loads raises an error of its own."""
    while error is not None and not isinstance(error, KeyboardInterrupt):
        error = error.__cause__ or error.__context__
    return error is not None


def _stopped(status: str | int | None) -> int:
    if status == 130:
        notify("Interrupted.")
    return status if isinstance(status, int) else int(status is not None)


def _show_warning(message: Warning | str, *_: Any, **__: Any) -> None:
    notify(f"Warning: {message}")


def _describe(error: Exception) -> str:
    if isinstance(error, BoltztuneError):
        return str(error)
    if isinstance(error, MemoryError):
        return "Out of memory. Use fewer rows, a smaller model or fewer --jobs."
    if isinstance(error, OSError) and error.strerror:
        return f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror}."
    notes = [*getattr(error, "__notes__", ()), "Set BOLTZTUNE_DEBUG=1 to see where it happened."]
    return f"Unexpected {type(error).__name__}: {error}. {' '.join(notes)}"
