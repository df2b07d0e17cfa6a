"""From a pretrained stack to the feed-forward network that fine-tuning starts from."""

import numpy as np

from boltztune.machine.autoencoder import mirrored
from boltztune.machine.belief import AnyNetwork, BeliefNetwork
from boltztune.machine.feedforward import FeedForward, unroll
from boltztune.machine.rows import Rows
from boltztune.machine.units import Units

OUTPUT_SCALE = 2.0
CALIBRATION_ROWS = 1000
VARIANCE_FLOOR = 1e-5  # a code may have more units than the rows have directions


def feed_forward(
    stack: AnyNetwork, weights: list[np.ndarray], biases: list[np.ndarray]
) -> FeedForward:
    """Return the network that passes its input up as this stack does."""
    is_dbm = not isinstance(stack, BeliefNetwork)
    return FeedForward(weights, biases, unroll(len(stack.layers), mean_field=is_dbm))


def as_classifier(stack: AnyNetwork, n_classes: int, rng: np.random.Generator) -> FeedForward:
    # From zeros, all top units would learn the easiest split first, and saturate on it.
    n_top = len(stack.layers[-1].hidden_bias)
    output = rng.normal(0, OUTPUT_SCALE / n_top**0.5, (n_top, n_classes))
    weights = [*(layer.weights for layer in stack.layers), output.astype(np.float32)]
    biases = [*(layer.hidden_bias for layer in stack.layers), np.zeros(n_classes, np.float32)]
    return feed_forward(stack, weights, biases)


def as_autoencoder(stack: AnyNetwork, rows: Rows) -> FeedForward:
    """The decoder starts as the encoder's transpose, but for the layers on both sides of the code.

    The code is the top RBM's input, whitened: Adam cannot undo correlations between units. The way
    back from it is the regression of the layer below on the code.
    """
    *lower, top = stack.layers
    below = stack.infer(rows.states(rows.evenly_spaced(CALIBRATION_ROWS)))[-2].astype(np.float64)
    typical = below.mean(0)
    below -= typical
    inputs = below @ top.weights
    variances, axes = np.linalg.eigh(inputs.T @ inputs / len(inputs))
    whitening = axes / np.sqrt(np.maximum(variances, 0) + VARIANCE_FLOOR)
    up = top.weights @ whitening
    regression = (inputs @ whitening).T @ below / len(below)

    # A mean follows its input with a slope of 1 for a number, and of up to 1/4 for a chance.
    units = Units.bits(len(typical)) if lower else stack.units
    gain = units.join("units", lambda block: np.array(1 if block.type.support is None else 4))
    weights = [*(x.weights for x in lower), up, regression * gain]
    biases = [*(x.hidden_bias for x in lower), -typical @ up, units.independent_bias(typical, 0.01)]
    for layer in reversed(lower):
        weights.append(layer.weights.T)
        biases.append(layer.visible_bias)
    return mirrored([x.astype(np.float32) for x in weights], [x.astype(np.float32) for x in biases])
