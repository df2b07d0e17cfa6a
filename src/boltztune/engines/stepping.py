"""Taking one step for each batch of an epoch.

A step is some fifty small operations, and a GPU would spend most of its time waiting for Python to
launch them. So there a step is recorded once, as a CUDA graph, and then replayed.
"""

import threading
from collections.abc import Callable
from typing import Any

import numpy as np

from boltztune.engines.batches import Batches
from boltztune.machine.backends import Array

# Called with row numbers and rates. After its first calls it must change its state only in place.
Step = Callable[..., None]

UNRECORDED_STEPS = 3  # in which chains start, and CUDA's libraries set themselves up
_RECORDING = threading.Lock()  # PyTorch records one graph at a time


class Stepper:
    def __init__(self, batches: Batches, batch_size: int) -> None:
        self.batches, self._size = batches, batch_size
        self._may_record = batches.backend.has_graphs and batches.resident is not None
        self._n_whole_batches = 0
        self._graph: Any = None

    def run(self, step: Step, order: np.ndarray, *rates: float) -> None:
        """``step`` has to be the same in every call."""
        places = self.batches.index(order)
        if self._graph is not None:
            self._rates.copy_(self._on_device(rates))
        # Divergence is reported by the caller, after the epoch.
        with np.errstate(over="ignore", invalid="ignore"):
            for start in range(0, len(order), self._size):
                index = places[start : start + self._size]
                is_whole = len(index) == self._size
                self._n_whole_batches += is_whole
                if self._may_record and is_whole and self._n_whole_batches > UNRECORDED_STEPS:
                    self._replay(step, index, rates)
                else:
                    step(index, *map(float, rates))

    def _replay(self, step: Step, index: Array, rates: tuple[float, ...]) -> None:
        if self._graph is None:
            self._index, self._rates = index.clone(), self._on_device(rates)
            with _RECORDING:
                self._graph = self.batches.backend.record(lambda: step(self._index, *self._rates))
        self._index.copy_(index)
        self._graph.replay()

    def _on_device(self, rates: tuple[float, ...]) -> Array:
        return self.batches.backend.put(np.array(rates, np.float32))
