"""What boltztune raises and warns. A message names the place, the cause and the way out."""

import warnings
from importlib import import_module
from types import ModuleType


class BoltztuneError(Exception):
    """A foreseen failure that is not the input's fault, such as a full disk. Exit status 1."""


class InputError(BoltztuneError, ValueError):
    """Bad data, settings or usage. Exit status 2."""


class BoltztuneWarning(UserWarning):
    """A result that was produced but deserves a second look."""


def import_extra(module: str, *, extra: str, purpose: str) -> ModuleType:
    """Import an optional dependency, or say how to install it."""
    try:
        return import_module(module)
    except ImportError as error:
        raise InputError(
            f"{purpose} needs the package {module}, which is not installed. "
            f'Run pip install {module}, or install boltztune with its extra "{extra}".'
        ) from error


def warn(message: str) -> None:
    """Warn from a helper of the method that the user has called."""
    warnings.warn(message, BoltztuneWarning, stacklevel=4)
