"""The undirected machines, RBM and DBM: energy, conditionals, a Gibbs sweep and mean field.

Layer 0 is visible. *States* and *means* are lists with an array of rows × units for each layer.
The arrays may be NumPy's or PyTorch's, with the backend to match; energies need NumPy's.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from boltztune.machine.backends import HOST, Array, NumpyBackend
from boltztune.machine.units import Units

MEAN_FIELD_TOLERANCE = 1e-4
MEAN_FIELD_SWEEPS = 50


class Parameters(NamedTuple):
    """Two neighbouring layers. ``weights`` is lower × upper."""

    weights: np.ndarray
    visible_bias: np.ndarray
    hidden_bias: np.ndarray


@dataclass(frozen=True, eq=False)
class Network:
    """Layers from the bottom up. The even ones are independent given the odd, and vice versa.

    ``base`` is the visible bias of the model without hidden units. ``up`` and ``down`` multiply
    the input from below and from above; they are 2 where a layer of a DBM stands in for its
    missing second neighbour. ``hidden`` has the units of each hidden layer, which else are bits.
    """

    units: Units
    layers: Sequence[Parameters]
    base: Any = None
    up: float = 1
    down: float = 1
    reconstruct_from: str = "top"
    hidden: Sequence[Units] = ()

    @cached_property
    def biases(self) -> list[Array]:
        return [self.layers[0].visible_bias, *(layer.hidden_bias for layer in self.layers)]

    @cached_property
    def layer_units(self) -> list[Units]:
        return [self.units, *(self.hidden or (Units.bits(len(x)) for x in self.biases[1:]))]

    @property
    def hidden_units(self) -> Units:
        """The first hidden layer."""
        return self.layer_units[1]

    @property
    def even(self) -> range:
        return range(0, len(self.layers) + 1, 2)

    @property
    def odd(self) -> range:
        return range(1, len(self.layers) + 1, 2)

    @property
    def widest(self) -> int:
        return max(map(len, self.biases))

    def energy(self, states: Sequence[np.ndarray]) -> np.ndarray:
        """Return ``E = −Σ_l (log_measure(s_l) + s_l · b_l + s_l W_l s_(l+1))`` for each row."""
        total = self._own_terms(states, range(len(states)))
        for lower, upper, layer in zip(states, states[1:], self.layers, strict=False):
            total += ((lower @ layer.weights) * upper).sum(1, dtype=np.float64)
        return -total

    def free_energy(self, states: Sequence[Any], kept: range | None = None) -> np.ndarray:
        """Return ``−log Σ exp(−E)`` over all but the ``kept`` layers: the even, or else the odd."""
        kept = self.even if kept is None else kept
        total = self._own_terms(states, kept)
        for layer in self.odd if kept == self.even else self.even:
            total += self.layer_units[layer].log_partition(self.total_input(states, layer))
        return -total

    def _own_terms(self, states: Sequence[np.ndarray], layers: range) -> Any:
        total = sum((states[layer] @ self.biases[layer]).astype(np.float64) for layer in layers)
        return total + sum(self.layer_units[layer].log_measure(states[layer]) for layer in layers)

    def total_input(self, states: Sequence[Array], layer: int, from_below: Array = None) -> Array:
        """Return ``x_l = b_l + s_(l−1) W_(l−1) + s_(l+1) W_lᵀ``. The second term may be given."""
        total = self.biases[layer]
        if layer > 0:
            total = total + (self.from_below(states, layer) if from_below is None else from_below)
        if layer < len(self.layers):
            total = total + scaled(self.down, states[layer + 1] @ self.layers[layer].weights.T)
        return total

    def from_below(self, states: Sequence[Array], layer: int) -> Array:
        return scaled(self.up, states[layer - 1] @ self.layers[layer - 1].weights)

    def conditional(
        self,
        states: Sequence[Array],
        layer: int,
        backend: NumpyBackend = HOST,
        from_below: Array = None,
    ) -> Array:
        """Return a layer's means given its neighbours: ``σ(x_l)`` for bits."""
        return self.layer_units[layer].mean(self.total_input(states, layer, from_below), backend)

    def draw_hidden(self, visible: np.ndarray, backend: NumpyBackend) -> np.ndarray:
        """Return an RBM's hidden states, drawn given these visible ones."""
        return self.hidden_units.draw(self.conditional([visible], 1), backend)

    def sweep(
        self,
        states: list[Array],
        backend: NumpyBackend,
        *,
        order: Sequence[int] | None = None,
        free: Array = None,
        inputs: Mapping[int, Array] | None = None,
    ) -> dict[int, Array]:
        """Redraw the layers in turn from their conditionals, and return the means drawn from.

        The default ``order`` is the odd layers, and then the even with the visible one last. Only
        the ``free`` visible units change. ``inputs`` holds total inputs that are known already.
        """
        means = {}
        for layer in (*self.odd, *self.even[1:], 0) if order is None else order:
            units = self.layer_units[layer]
            if inputs and layer in inputs:
                means[layer] = units.mean(inputs[layer], backend)
            else:
                means[layer] = self.conditional(states, layer, backend)
            drawn = units.draw(means[layer], backend)
            if layer == 0 and free is not None:
                drawn = backend.xp.where(free, drawn, states[0])
            states[layer] = drawn
        return means

    def mean_field_sweep(
        self, means: list[Array], free: Array, from_visible: Array, backend: NumpyBackend = HOST
    ) -> None:
        """Set the ``free`` visible units, then each layer, to its conditional given the means.

        ``from_visible`` is the first hidden layer's input from below, if no visible unit is free.
        """
        if free is not None:
            means[0] = backend.xp.where(free, self.conditional(means, 0, backend), means[0])
            from_visible = None
        for layer in range(1, len(means)):
            from_below = from_visible if layer == 1 else None
            means[layer] = self.conditional(means, layer, backend, from_below)

    def infer(self, visible: np.ndarray) -> list[np.ndarray]:
        """Return the mean-field means of all layers, the visible one with its gaps filled."""
        free = np.isnan(visible)
        if not free.any():
            means = self.upward_pass(visible)
            return means if len(self.layers) == 1 else self._settled(means, None)
        return self._settled(self.upward_pass(self.with_base_means(visible)), free)

    def _settled(self, means: list[np.ndarray], free: np.ndarray | None) -> list[np.ndarray]:
        """Iterate mean field. Each row stops by itself, so that the others cannot affect it."""
        rows, moving = np.arange(len(means[0])), list(means)
        from_visible = self.from_below(means, 1)
        for sweeps_left in reversed(range(MEAN_FIELD_SWEEPS)):
            before = moving[1:]
            self.mean_field_sweep(moving, free, from_visible)
            pairs = zip(moving[1:], before, strict=True)
            changes = [abs(new - old).max(1, initial=0) for new, old in pairs]
            goes_on = (np.max(changes, axis=0) > MEAN_FIELD_TOLERANCE) & (sweeps_left > 0)
            if goes_on.all():
                continue
            for layer in range(1 if free is None else 0, len(means)):
                means[layer][rows[~goes_on]] = moving[layer][~goes_on]
                moving[layer] = moving[layer][goes_on]
            rows, from_visible = rows[goes_on], from_visible[goes_on]
            if free is not None:
                free = free[goes_on]
            if len(rows) == 0:
                break
        return means

    def with_base_means(self, visible: np.ndarray) -> np.ndarray:
        """Return rows whose gaps hold the means of the model without hidden units."""
        start = self.units.mean(self.base[None]).astype(visible.dtype)
        return np.where(np.isnan(visible), start, visible)

    def pair(self, level: int, *, up: float = 1, down: float = 1) -> "Network":
        """Return the RBM of layers ``level`` and ``level + 1``."""
        if len(self.layers) == 1 and up == down == 1:
            return self
        lower, upper = self.layer_units[level : level + 2]
        return Network(lower, [self.layers[level]], up=up, down=down, hidden=[upper])

    def upward_pass(self, visible: Array, backend: NumpyBackend = HOST) -> list[Array]:
        """Return each layer's means given only the one below, which a middle layer hears twice."""
        means, top = [visible], len(self.layers) - 1
        for level in range(top + 1):
            rbm = self.pair(level, up=2 if level < top else 1)
            means.append(rbm.conditional(means[-1:], 1, backend))
        return means

    def decode(self, top: np.ndarray) -> np.ndarray:
        """Return the visible means, by the same pass downwards from the top layer's."""
        for level in reversed(range(len(self.layers))):
            top = self.pair(level, down=2 if level else 1).conditional([None, top], 0)
        return top

    def up_and_down(self, visible: Array, backend: NumpyBackend = HOST) -> Array:
        """Return an RBM's visible means, given its hidden means at these states without gaps."""
        return self.conditional([None, self.conditional([visible], 1, backend)], 0, backend)

    def reconstruct(self, visible: np.ndarray) -> np.ndarray:
        means = self.infer(visible)
        if self.reconstruct_from == "top":
            return self.decode(means[-1])
        return self.conditional(means, 0)


def scaled(factor: float, product: Array) -> Array:
    """Multiply in place, unless the factor is 1."""
    if factor != 1:
        product *= factor
    return product
