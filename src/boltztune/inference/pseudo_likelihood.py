"""The sum over a row's variables of each one's log-probability given the others."""

import numpy as np

from boltztune.machine.belief import AnyNetwork, BeliefNetwork
from boltztune.machine.units.layer import Block


def log_conditionals(network: AnyNetwork, visible: np.ndarray) -> np.ndarray:
    """Return ``log P(variable | the others)`` as rows × variables, and 0 for a gap.

    Gaps and a DBM's second hidden layer are held at their mean-field values. A DBN answers with
    its bottom RBM.
    """
    machine = network.rbms[0] if isinstance(network, BeliefNetwork) else network
    means = machine.infer(visible)
    states, inputs = means[0], machine.total_input(means, 1)
    weights, bias, _ = (array.astype(states.dtype) for array in machine.layers[0])

    def score(block: Block) -> np.ndarray:
        own = block.units
        return block.type.log_conditional(
            states[:, own], inputs, weights[own], bias[own], machine.hidden_units
        )

    return machine.units.join("variables", score) * machine.units.known_variables(visible)
