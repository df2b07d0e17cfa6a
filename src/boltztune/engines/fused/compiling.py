"""How kernels are compiled and cached."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from numba import njit

from boltztune.engines.fused.caching import CheckedCache
from boltztune.engines.fused.simd import TARGET

# Kernels allocate nothing, so they need no reference counts; Python never calls the inner ones.
_OPTIONS = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}

kernel: Callable[..., Any] = njit(no_cpython_wrapper=True, **_OPTIONS)
inlined: Callable[..., Any] = njit(no_cpython_wrapper=True, forceinline=True, **_OPTIONS)


Kernel = Callable[..., None]


def by_width(build: Callable[[int], Kernel], counts: Sequence[int]) -> Kernel:
    """Return a kernel that takes a count k of registers first, and hands the rest to ``build(k)``.

    A sum stays in registers only if their number is a constant, so each is compiled apart.
    """
    widest, own = counts[-1], build(counts[-1])
    if len(counts) == 1:
        return kernel(lambda registers, *others: own(*others))
    narrower = by_width(build, counts[:-1])

    @kernel
    def choose(registers: int, *others: Any) -> None:
        if registers == widest:
            own(*others)
        else:
            narrower(registers, *others)

    return choose


def _source_digest(function: Callable[..., Any]) -> str:
    """Hash what a kernel may be built from: its own folder, what all share, and the CPU."""
    shared, own = Path(__file__).parent, Path(function.__code__.co_filename).parent
    sources = sorted({*shared.glob("*.py"), *own.glob("*.py"), shared.parent / "constants.py"})
    parts = [repr(TARGET).encode(), *(path.read_bytes() for path in sources)]
    return hashlib.sha256(b"".join(parts)).hexdigest()[:12]


def entry_point(function: Callable[..., Any]) -> Any:
    """Compile a kernel that Python calls: without the GIL, and cached on disk if possible."""
    # Numba's cache notices changes in the function's own file only. Its key includes this name.
    function.__qualname__ += f"_{_source_digest(function)}"
    entry = njit(nogil=True, **_OPTIONS)(function)
    with suppress(RuntimeError):  # no folder is writable
        entry._cache = CheckedCache(function)  # as ``cache=True`` sets Numba's own
    return entry


def with_fixed_types(entry: Any) -> Callable[..., Any]:
    """Skip Numba's look at the arguments after the first call. Their types must never change."""
    compiled = None

    def call(*arguments: Any) -> Any:
        nonlocal compiled
        if compiled is not None:
            return compiled(*arguments)
        result = entry(*arguments)
        (overload,) = entry.overloads.values()
        compiled = overload.entry_point
        return result

    return call


def is_cached(entry: Any) -> bool:
    """Tell whether an entry point is compiled already, in this process or on disk."""
    folder = entry.stats.cache_path
    on_disk = folder and any(Path(folder).glob(f"*{entry.py_func.__qualname__}*.nbc"))
    return bool(entry.signatures or on_disk)
