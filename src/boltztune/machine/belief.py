"""The deep belief network: an RBM on top, and directed connections down from it."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from boltztune.machine.network import Network, Parameters
from boltztune.machine.units import Units


@dataclass(frozen=True, eq=False)
class BeliefNetwork:
    """Two or more layers. Each lower one has the conditional of the RBM that it was trained as."""

    units: Units
    layers: Sequence[Parameters]
    base: np.ndarray
    hidden: Sequence[Units] = ()

    @cached_property
    def rbms(self) -> list[Network]:
        stack = Network(self.units, self.layers, hidden=self.hidden)
        bottom, *upper = map(stack.pair, range(len(self.layers)))
        return [replace(bottom, base=self.base), *upper]

    @cached_property
    def top(self) -> Network:
        """The top RBM, with the input of a typical row as its base."""
        typical = self.infer(self.units.mean(self.base[None]))[-2][0]
        return replace(
            self.rbms[-1], base=self.rbms[-1].units.independent_bias(typical, margin=0.1)
        )

    @property
    def layer_units(self) -> list[Units]:
        return [self.units, *(rbm.hidden_units for rbm in self.rbms)]

    @property
    def widest(self) -> int:
        return max(rbm.widest for rbm in self.rbms)

    def infer(self, visible: np.ndarray) -> list[np.ndarray]:
        """Return the means of all layers by one upward pass, the visible one's gaps filled."""
        means = self.rbms[0].infer(visible)
        for rbm in self.rbms[1:]:
            means.append(rbm.conditional(means[-1:], 1))
        return means

    def decode(self, top: np.ndarray) -> np.ndarray:
        for rbm in reversed(self.rbms):
            top = rbm.decode(top)
        return top

    def reconstruct(self, visible: np.ndarray) -> np.ndarray:
        return self.decode(self.infer(visible)[-1])


AnyNetwork = Network | BeliefNetwork


def belief_network(
    units: Units, layers: Sequence[Parameters], base: np.ndarray, hidden: Sequence[Units] = ()
) -> AnyNetwork:
    """Return a DBN, which with one hidden layer is a plain RBM."""
    return (BeliefNetwork if len(layers) > 1 else Network)(units, layers, base, hidden=hidden)
