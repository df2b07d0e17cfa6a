"""Direct couplings between bits and categories. Without hidden units, an Ising or Potts model.

    log p*(v) = log RBM*(v) + ½ (v − m)ᵀ J (v − m)

J is symmetric, and 0 within a variable. As m holds the columns' means, the RBM by itself is the
model whose couplings hear only average cells. The kernels take it as a field without numbers.
"""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import numpy as np

from boltztune.machine.direct import CellModel, Field, Numbers, Products
from boltztune.machine.network import Network, Parameters


@dataclass(frozen=True, eq=False)
class Pairwise:
    rbm: Network
    couplings: np.ndarray  # J, as units × units

    @classmethod
    def of(cls, model: CellModel) -> Self:
        """Expand the square in a field. A variable has one unit on at most, so v² is v."""
        assert model.field is not None
        rbm, lines = model.rbm, model.field.lines.astype(np.float64)
        products, owners = -lines[:-1] @ lines.T, rbm.units.variable_of_unit
        couplings = products[:, :-1] * (owners[:, None] != owners)
        shift = products[:, -1] + np.diag(products) / 2 + couplings @ _means(rbm)
        return cls(_shifted(rbm, shift), couplings.astype(np.float32))

    @cached_property
    def as_field(self) -> CellModel:
        """Undo ``of``. A constant on the diagonal, which the biases take back, gives −J a root."""
        sizes, axes = np.linalg.eigh(self.couplings.astype(np.float64))
        lines, means, units = axes * np.sqrt(sizes[-1] - sizes), _means(self.rbm), self.rbm.units
        field = Field(Numbers.none(units), Products.none(units), np.vstack([lines, -means @ lines]))
        return CellModel(_shifted(self.rbm, sizes[-1] * (0.5 - means)), field)

    def tempered(self, beta: float) -> CellModel:
        """Return the model at an inverse temperature. At 0 it has the independent columns."""
        (rbm, field, *_), base = self.as_field, self.rbm.base
        assert field is not None
        layer = Parameters(*(np.float32(beta) * array for array in rbm.layers[0]))
        rbm = _shifted(replace(rbm, layers=[layer]), (1 - beta) * base)
        return CellModel(rbm, replace(field, lines=beta**0.5 * field.lines))

    def log_weights(self, visible: np.ndarray, beta: float = 1) -> np.ndarray:
        """Return log p* of that model. It is the mean-field value, if the rows hold chances."""
        rbm, centred = self.rbm, visible - _means(self.rbm).astype(visible.dtype)
        direct = ((centred @ self.couplings) * centred).sum(1, dtype=np.float64) / 2
        own = beta * (direct + visible @ rbm.biases[0]) + (1 - beta) * (visible @ rbm.base)
        return own + rbm.hidden_units.log_partition(beta * rbm.total_input([visible], 1))


def _means(rbm: Network) -> np.ndarray:
    return rbm.units.mean(rbm.base[None].astype(np.float64))[0]


def _shifted(rbm: Network, shift: np.ndarray) -> Network:
    (layer,) = rbm.layers
    bias = (layer.visible_bias + shift).astype(np.float32)
    return replace(rbm, layers=[layer._replace(visible_bias=bias)])
