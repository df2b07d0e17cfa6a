"""The numbers that every engine shares. The kernels are compiled anew when this file changes."""

FAST_RETENTION = 0.95  # share of fpcd's fast weights that survives a step
OFFSET_RATE = 0.01  # how far centering's hidden offsets move towards the batch mean
AVERAGING_SPAN = 10  # pl's result averages the parameters over about the last 1/10 of the steps
ADAM_FIRST_DECAY, ADAM_SECOND_DECAY, ADAM_EPSILON = 0.9, 0.999, 1e-8  # as Kingma and Ba advise


def adam_factors(n_steps: float, momentum: float) -> tuple[float, float]:
    """Return the rate's factor, and epsilon, for moments that are kept as decaying sums."""
    root = ((1 - ADAM_SECOND_DECAY) / (1 - ADAM_SECOND_DECAY**n_steps)) ** 0.5
    return (1 - momentum) / (1 - momentum**n_steps) / root, ADAM_EPSILON / root
