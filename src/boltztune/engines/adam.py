"""The optimizer of the fine-tuning stage."""

from collections.abc import Sequence

import numpy as np

from boltztune.engines.constants import ADAM_EPSILON, ADAM_FIRST_DECAY, ADAM_SECOND_DECAY


def adam_factors(n_steps: int) -> tuple[float, float]:
    """Return the rate's factor, and epsilon, for moments that are kept as decaying sums."""
    first_share = (1 - ADAM_FIRST_DECAY) / (1 - ADAM_FIRST_DECAY**n_steps)
    root = ((1 - ADAM_SECOND_DECAY) / (1 - ADAM_SECOND_DECAY**n_steps)) ** 0.5
    return first_share / root, ADAM_EPSILON / root


class Adam:
    """Kingma and Ba's optimizer with its usual constants, working in place."""

    FLUSH_STEPS = 100  # an unused weight's first moment would decay into slow denormals

    def __init__(self, arrays: Sequence[np.ndarray]) -> None:
        self.arrays, self.n_steps = arrays, 0
        self.moments = [(np.zeros_like(array), np.zeros_like(array)) for array in arrays]

    def step(self, gradients: Sequence[np.ndarray], rate: float) -> None:
        """Take a step; ``gradients`` is used as scratch space."""
        self.n_steps += 1
        factor, epsilon = adam_factors(self.n_steps)
        for array, (first, second), scratch in zip(
            self.arrays, self.moments, gradients, strict=True
        ):
            first *= ADAM_FIRST_DECAY
            first += scratch
            second *= ADAM_SECOND_DECAY
            second += np.square(scratch, out=scratch)
            np.sqrt(second, out=scratch)
            scratch += epsilon
            np.divide(first, scratch, out=scratch)
            scratch *= rate * factor
            array -= scratch
            if self.n_steps % self.FLUSH_STEPS == 0:
                first[np.abs(first) < 1e-20] = 0
                second[second < 1e-30] = 0
