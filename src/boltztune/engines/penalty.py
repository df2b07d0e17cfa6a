"""pl's penalty on the tied weights U, with s their singular values:

    λ/2 · Σ τ² log(1 + s²/τ²)

For a weak relation that is the usual λ/2 · s², which shrinks noise. A strong one, such as a
correlation of 0.98, needs large weights, and pays little more for them. The gradient is
λ · (U − anchor), where the anchor is the strong part of U and changes slowly.
"""

import numpy as np

STRONG = 6.0  # τ
STEPS_PER_ANCHOR = 25


def anchor_of(weights: np.ndarray) -> np.ndarray:
    if weights.shape[1] > len(weights):  # the same result, from the smaller system
        return anchor_of(weights.T).T
    gram = weights.T @ weights
    return weights @ np.linalg.solve(gram + STRONG**2 * np.eye(len(gram), dtype=gram.dtype), gram)
