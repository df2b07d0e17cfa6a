"""Finding an RBM's modes, and a model without weights for each, from which to anneal."""

import numpy as np

from boltztune.engines.gibbs import Bases, Sampler
from boltztune.machine.backends import NumpyBackend
from boltztune.machine.network import Network
from boltztune.machine.units.base import nearest_states

MOST_MODES = 16
N_SCOUTS = 64  # of each of the kinds that need no data
MOST_STARTS = 192
SCOUT_SWEEPS, LLOYD_STEPS = 30, 3
MARGIN = 0.01  # no base rules a state out


def plain_base(rbm: Network) -> Bases:
    """Return the independent-columns model, with hidden units that are on half of the time."""
    return Bases(rbm.base[None].astype(np.float32), np.zeros((1, len(rbm.biases[1])), np.float32))


def find_modes(
    rbm: Network, sampler: Sampler, starts: np.ndarray | None, backend: NumpyBackend
) -> np.ndarray:
    """Return states that have settled: from ``starts``, from random hidden states, and annealed."""
    base, origins = plain_base(rbm), np.zeros(N_SCOUTS, np.intp)
    annealed = base.draw(rbm.units, origins, backend)
    sampler.anneal(annealed, base, origins, np.linspace(0, 1, 2 * SCOUT_SWEEPS))
    densities = np.linspace(0, 1, N_SCOUTS)[:, None].repeat(len(rbm.biases[1]), axis=1)
    quenched = rbm.units.draw(
        rbm.conditional([None, rbm.hidden_units.draw(densities, backend)], 0), backend
    )
    parts = (
        [annealed, quenched] if starts is None else [annealed, quenched, _promising(rbm, starts)]
    )
    states = np.ascontiguousarray(np.concatenate(parts), np.float32)
    sampler.sweep(states, SCOUT_SWEEPS)
    return states


def _promising(rbm: Network, starts: np.ndarray) -> np.ndarray:
    """A third are the likeliest ones, where a rare mode with too much mass would show."""
    if len(starts) <= MOST_STARTS:
        return starts
    order, first = np.argsort(rbm.free_energy([starts])), MOST_STARTS // 3
    others = np.linspace(first, len(order) - 1, MOST_STARTS - first).astype(int)
    return starts[order[np.r_[:first, others]]]


class Modes:
    """Clusters of states, by their hidden means.

    ``bases`` has one for each, one for all together, and the plain one.
    """

    def __init__(self, rbm: Network, states: np.ndarray) -> None:
        self._rbm = rbm
        hidden = rbm.conditional([states], 1)
        # With the visible units summed out, this says far more of a mode's mass than F(v) does.
        heights = -rbm.free_energy([None, hidden.round()], rbm.odd)
        self._centres = _far_apart(hidden[np.argsort(-heights)])
        for _ in range(LLOYD_STEPS):
            cells = nearest_states(hidden, self._centres)
            members = [cells == cell for cell in np.unique(cells)]
            self._centres = np.array([hidden[own].mean(0) for own in members])
        members.append(np.ones(len(states), bool))
        visible = rbm.conditional([None, hidden], 0)
        own_biases = [rbm.units.independent_bias(visible[own].mean(0), MARGIN) for own in members]
        hidden_biases = [
            rbm.hidden_units.independent_bias(hidden[x].mean(0), MARGIN) for x in members
        ]
        plain = plain_base(rbm)
        self.bases = Bases(
            np.vstack([*own_biases, plain.visible]), np.vstack([*hidden_biases, plain.hidden])
        )

    def cells(self, states: np.ndarray) -> np.ndarray:
        """Return the cluster that each state lies in."""
        return nearest_states(self._rbm.conditional([states], 1), self._centres)


def _far_apart(points: np.ndarray) -> np.ndarray:
    """Choose points, each the farthest from those before. The first ones get half of the places."""
    chosen, gaps = [], np.full(len(points), np.inf)
    for place in range(MOST_MODES):
        reach = len(points) // 4 if place < MOST_MODES // 2 else len(points)
        best = int(gaps[:reach].argmax())
        if gaps[best] > 0.5:  # a single hidden unit can set a mode apart
            chosen.append(best)
            gaps = np.minimum(gaps, np.square(points - points[best]).sum(1))
    return points[chosen]
