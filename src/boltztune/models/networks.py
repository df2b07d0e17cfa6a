"""Inference in trained networks, on plain arrays in the model's own (standardised) units.

``Undirected`` is an RBM or a DBM, and ``Directed`` a DBN of two or more layers.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np

from boltztune.engines.backends import NumpyBackend, sigmoid, softplus
from boltztune.engines.records import Parameters
from boltztune.engines.units import Units

MEAN_FIELD_TOLERANCE = 1e-4
MEAN_FIELD_SWEEPS = 50
_EXACT = NumpyBackend(0)  # for calls that draw nothing


def hidden_means(layer: Parameters, below: np.ndarray, factor: float = 1) -> np.ndarray:
    return sigmoid(_affine(below, layer.weights, layer.hidden_bias, factor))


def visible_logits(layer: Parameters, above: np.ndarray, factor: float = 1) -> np.ndarray:
    return _affine(above, layer.weights.T, layer.visible_bias, factor)


def _affine(x: np.ndarray, weights: np.ndarray, bias: np.ndarray, factor: float) -> np.ndarray:
    result = x @ weights
    if factor != 1:
        result *= factor
    result += bias
    return result


@dataclass(frozen=True)
class Network:
    """Layers from the bottom up. ``base`` is the visible bias of the independent-columns model."""

    units: Units
    layers: Sequence[Parameters]
    base: np.ndarray

    def visible_means(self, logits: np.ndarray) -> np.ndarray:
        return self.units.mean(logits, _EXACT)

    def infer(self, visible: np.ndarray) -> list[np.ndarray]:
        """Return the means of all layers, the visible one first with its gaps filled."""
        raise NotImplementedError

    def decode(self, top: np.ndarray) -> np.ndarray:
        """Pass probabilities down from the top layer."""
        for layer in self.layers[:0:-1]:
            top = sigmoid(visible_logits(layer, top, self.middle_factor))
        return self.visible_means(visible_logits(self.layers[0], top))

    def reconstruct(self, visible: np.ndarray) -> np.ndarray:
        return self.decode(self.infer(visible)[-1])

    @property
    def middle_factor(self) -> int:
        """What makes up for the missing neighbour when a middle layer hears only one."""
        return 1

    def upward_pass(self, visible: np.ndarray) -> list[np.ndarray]:
        means = [visible]
        for layer in self.layers[:-1]:
            means.append(hidden_means(layer, means[-1], self.middle_factor))
        return [*means, hidden_means(self.layers[-1], means[-1])]


@dataclass(frozen=True)
class Undirected(Network):
    """Layer 0 is visible. Even layers are independent given the odd ones, and vice versa."""

    reconstruct_from: str = "top"

    @property
    def middle_factor(self) -> int:
        return 2

    @cached_property
    def biases(self) -> list[np.ndarray]:
        return [self.layers[0].visible_bias, *(layer.hidden_bias for layer in self.layers)]

    @property
    def even(self) -> range:
        return range(0, len(self.layers) + 1, 2)

    @property
    def odd(self) -> range:
        return range(1, len(self.layers) + 1, 2)

    def logits(self, states: Sequence[np.ndarray], layer: int) -> np.ndarray:
        """Return a layer's total input from its neighbours and its bias."""
        total = self.biases[layer]
        if layer > 0:
            total = total + states[layer - 1] @ self.layers[layer - 1].weights
        if layer < len(self.layers):
            total = total + states[layer + 1] @ self.layers[layer].weights.T
        return total

    def log_weight(self, states: Sequence[np.ndarray]) -> np.ndarray:
        """Return the even layers' unnormalised log-probability; for an RBM, −(free energy)."""
        total = self.units.log_measure(states[0])
        for layer in self.even:
            total += states[layer] @ self.biases[layer]
        for layer in self.odd:
            total += softplus(self.logits(states, layer)).sum(1, dtype=np.float64)
        return total

    def reconstruct(self, visible: np.ndarray) -> np.ndarray:
        if self.reconstruct_from == "top":
            return super().reconstruct(visible)
        return self.visible_means(visible_logits(self.layers[0], self.infer(visible)[1]))

    def infer(self, visible: np.ndarray) -> list[np.ndarray]:
        missing = np.isnan(visible)
        has_gaps = missing.any()
        if has_gaps:
            start = self.visible_means(self.base[None]).astype(visible.dtype)
            visible = np.where(missing, start, visible)
        means = self.upward_pass(visible)
        if has_gaps or len(self.layers) > 1:
            self._settle(means, missing if has_gaps else None)
        return means

    def _settle(self, means: list[np.ndarray], missing: np.ndarray | None) -> None:
        """Iterate mean field in place. Each row stops by itself, whatever its neighbours do."""
        first = self.layers[0]
        rows, states = np.arange(len(means[0])), list(means)
        from_visible = _affine(states[0], first.weights, first.hidden_bias, 1)
        moving = range(0 if missing is not None else 1, len(means))
        for sweeps_left in reversed(range(MEAN_FIELD_SWEEPS)):
            if missing is not None:
                states[0] = np.where(missing, self.visible_means(self.logits(states, 0)), states[0])
                from_visible = _affine(states[0], first.weights, first.hidden_bias, 1)
            change = np.zeros(len(rows))
            for layer in range(1, len(means)):
                logits = from_visible if layer == 1 else self.logits(states, layer)
                if layer == 1 and len(self.layers) > 1:
                    logits = logits + states[2] @ self.layers[1].weights.T
                previous, states[layer] = states[layer], sigmoid(logits)
                change = np.maximum(change, np.abs(states[layer] - previous).max(1))
            going = (change > MEAN_FIELD_TOLERANCE) & (sweeps_left > 0)
            if going.all():
                continue
            for layer in moving:
                means[layer][rows[~going]] = states[layer][~going]
                states[layer] = states[layer][going]
            rows, from_visible = rows[going], from_visible[going]
            missing = None if missing is None else missing[going]
            if len(rows) == 0:
                return


@dataclass(frozen=True)
class Directed(Network):
    """An RBM on top, and directed connections from it down to the visible layer."""

    @cached_property
    def bottom(self) -> Undirected:
        """The RBM that the lowest layer was trained as."""
        return Undirected(self.units, self.layers[:1], self.base)

    @cached_property
    def top(self) -> Undirected:
        layer = self.layers[-1]
        typical = self.upward_pass(self.visible_means(self.base[None]))[-2][0]
        units = Units("bernoulli", len(typical))
        return Undirected(units, [layer], units.independent_bias(typical, margin=0.1))

    def infer(self, visible: np.ndarray) -> list[np.ndarray]:
        means = self.bottom.infer(visible)
        for layer in self.layers[1:]:
            means.append(hidden_means(layer, means[-1]))
        return means
