"""Shortening the wait before a command starts. Only our own program may take these liberties."""

import gc
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from importlib import import_module
from types import ModuleType
from typing import Any

# Our libraries import these as they load, and most commands never call them.
_SELDOM_USED = (
    "asyncio",
    "fontTools.agl",
    "numpy.f2py",
    "numpy.testing",
    "plistlib",
    "scipy.optimize",
    "scipy.special",
    "scipy.stats",
    "yaml",
)
# Imports make a million objects that all live on, and are searched for garbage many times over.
_OBJECTS_BETWEEN_COLLECTIONS = 500_000
_stepping_aside = threading.Lock()


class _Deferred(ModuleType):
    """Stands in for a module until it is used. ``LazyLoader`` would load at any ``import``."""

    def __getattr__(self, name: str) -> Any:
        if name == "__file__":  # ``inspect`` asks every module for this
            raise AttributeError(name)
        with _stepping_aside:
            if sys.modules.get(self.__name__) is self:
                del sys.modules[self.__name__]
        return getattr(import_module(self.__name__), name)


@contextmanager
def quick_start() -> Iterator[None]:
    gc.set_threshold(_OBJECTS_BETWEEN_COLLECTIONS)
    only_informs = len(sys.argv) < 2 or {"-h", "--help", "--version"} & set(sys.argv)
    for name in () if only_informs else _SELDOM_USED:
        parent, _, child = name.rpartition(".")
        module = sys.modules.setdefault(name, _Deferred(name))
        if parent:
            setattr(import_module(parent), child, module)
    try:
        yield
    finally:
        gc.freeze()  # or they are searched again as the interpreter ends
