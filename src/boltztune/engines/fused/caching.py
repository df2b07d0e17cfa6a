"""Numba's cache, made to survive damage and a full disk. Either only costs a compilation."""

import pickle
import zlib
from contextlib import suppress
from typing import Any

from numba.core import caching, serialize


class _CheckedCode(caching.CompileResultCacheImpl):
    """Damaged machine code would end the process, so it is stored with a checksum."""

    def reduce(self, compiled: Any) -> tuple[int, bytes]:
        packed = serialize.dumps(super().reduce(compiled))
        return zlib.crc32(packed), packed

    def rebuild(self, context: Any, stored: tuple[int, bytes]) -> Any:
        checksum, packed = stored
        if zlib.crc32(packed) != checksum:
            raise ValueError("damaged code")
        return super().rebuild(context, pickle.loads(packed))


class CheckedCache(caching.FunctionCache):
    _impl_class = _CheckedCode

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            # Numba's own first readies its compiler, which takes longer than a small job. Kernels
            # call nothing of it, as they allocate nothing.
            return self._load_overload(signature, context)
        except Exception:  # a damaged pickle can raise anything
            with suppress(OSError):
                self.flush()
            return None

    def save_overload(self, signature: Any, compiled: Any) -> None:
        with suppress(Exception):  # also if a damaged index could not be replaced
            super().save_overload(signature, compiled)
