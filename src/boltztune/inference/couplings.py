"""How strongly an RBM's variables depend on each other directly."""

import numpy as np
from scipy import sparse

from boltztune.machine.network import Network
from boltztune.machine.rows import BLOCK_VALUES


def couplings(rbm: Network, states: np.ndarray, direct: np.ndarray | None = None) -> np.ndarray:
    """Return variables × variables, from the pairwise model that is nearest at these states.

    To second order, −F couples the units by ``J = W diag(d) Wᵀ``, with d the mean of Var[h | v],
    and by the ``direct`` couplings.
    A pair's strength is the norm of its block, less the average-product correction. A group's
    states count by their shares, since the weights of rare ones are mostly noise.
    """
    units, (visible, hidden) = rbm.units, rbm.infer(states)
    variances = (rbm.hidden_units.mean_square(hidden) - hidden**2).mean(0, dtype=np.float64)
    factors = rbm.layers[0].weights * np.sqrt(variances)
    gauge = sparse.eye_array(units.n_units, format="lil")
    for kind, members in units.variables:
        if kind.width > 1:  # a group's weights mean the same with any constant added
            shares = visible[:, members].mean(0)
            own = (np.eye(kind.width) - shares) * (kind.width * shares[:, None]) ** 0.25
            gauge[np.ix_(members, members)] = own
    order = np.argsort(units.variable_of_unit, kind="stable")
    gauge, owners = gauge.tocsr()[order], units.variable_of_unit[order]
    factors = gauge @ factors
    starts = np.searchsorted(owners, np.arange(units.n_variables))
    squares, step = np.zeros((len(starts), len(starts))), max(1, 16 * BLOCK_VALUES // len(owners))
    for first in range(0, len(owners), step):
        rows = factors[first : first + step] @ factors.T
        if direct is not None:
            rows += gauge[first : first + step] @ direct @ gauge.T
        rows = np.square(rows)
        np.add.at(squares, owners[first : first + step], np.add.reduceat(rows, starts, axis=1))
    norms = np.sqrt((squares + squares.T) / 2)
    np.fill_diagonal(norms, 0)
    if norms.any():
        norms -= np.outer(norms.sum(1), norms.sum(1)) / norms.sum()
    np.fill_diagonal(norms, 0)
    return norms
