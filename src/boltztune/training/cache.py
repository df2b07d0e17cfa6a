"""Trained lower layers, kept so that a search need not train them again."""

import threading
from collections import OrderedDict
from collections.abc import Hashable
from typing import Any


class LayerCache:
    """Remembers the most recently used layers, up to ``max_bytes``. Threads may share one.

    A layer is found again only with the same ``Rows`` object, settings and seeds, so using the
    cache never changes a result.
    """

    def __init__(self, max_bytes: int = 2**27) -> None:
        self._max_bytes, self._bytes = max_bytes, 0
        self._entries: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[type, tuple[int]]:
        """A copy for another process starts empty."""
        return type(self), (self._max_bytes,)

    def get(self, key: Hashable) -> Any:
        with self._lock:
            if key not in self._entries:
                return None
            self._entries.move_to_end(key)
            return self._entries[key][0]

    def put(self, key: Hashable, value: Any, n_bytes: int) -> None:
        with self._lock:
            if key in self._entries:
                return
            self._entries[key] = value, n_bytes
            self._bytes += n_bytes
            while self._bytes > self._max_bytes and len(self._entries) > 1:
                self._bytes -= self._entries.popitem(last=False)[1][1]
