"""Finding, checking and shipping an optimizer that a user wrote."""

import inspect
import sys
from collections.abc import Mapping
from importlib import import_module, invalidate_caches
from pathlib import Path
from typing import Any

import cloudpickle

from boltztune._errors import InputError
from boltztune.optimizers.protocol import Optimizer


def import_class(text: str) -> Any:
    """Resolve ``module:Class``, or a function. The module is installed or in the current folder."""
    module_name, _, class_name = text.partition(":")
    here = str(Path.cwd())
    sys.path.append(here)
    invalidate_caches()
    try:
        module = import_module(module_name)
    except Exception as error:
        raise InputError(
            f"cannot import {module_name} ({type(error).__name__}: {error}). "
            "The module must be installed or lie in the current folder."
        ) from error
    finally:
        sys.path.pop()
    if not hasattr(module, class_name):
        found = [name for name, value in vars(module).items() if _is_optimizer_class(value)]
        hint = f"Its optimizers: {', '.join(found)}." if found else "Check the name."
        raise InputError(f"{module_name} has no {class_name!r}. {hint}")
    # Workers may not have this folder, so they get the code itself.
    if Path(here, *module_name.split(".")).with_suffix(".py").is_file():
        cloudpickle.register_pickle_by_value(module)
    return getattr(module, class_name)


def check_custom(source: Any, params: Mapping[str, Any]) -> None:
    """Refuse what cannot drive a search, before any work is done."""
    if not isinstance(source, Optimizer):
        raise InputError(
            "it lacks ask() or tell(values). Valid are a name, and a class or object with both."
        )
    if not isinstance(source, type):
        if params:
            raise InputError("a ready object takes no parameters. Pass its class instead.")
        return
    signature = inspect.signature(source)
    try:
        signature.bind(None, **params)
    except TypeError as error:
        raise InputError(
            f"it is called as {source.__name__}(problem, **parameters), which fails: {error}. "
            f"It takes: {', '.join(signature.parameters) or 'nothing'}."
        ) from None


def _is_optimizer_class(value: Any) -> bool:
    return isinstance(value, type) and value is not Optimizer and issubclass(value, Optimizer)
