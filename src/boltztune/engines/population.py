"""Weighted chains: how many they are worth, and resampling them."""

import numpy as np


def shares(log_weights: np.ndarray) -> np.ndarray:
    weights = np.exp(log_weights - log_weights.max())
    return weights / weights.sum()


def log_mean(log_weights: np.ndarray) -> float:
    top = log_weights.max()
    return float(top + np.log(np.exp(log_weights - top).mean()))


def effective_size(log_weights: np.ndarray) -> float:
    """Return how many equally weighted chains these are worth."""
    return float(1 / np.square(shares(log_weights)).sum())


def resample(log_weights: np.ndarray, count: int, rng: np.random.Generator) -> np.ndarray:
    """Return the numbers of ``count`` chains, in order, by systematic resampling."""
    marks = (np.arange(count) + rng.random()) / count
    return np.searchsorted(np.cumsum(shares(log_weights)), marks).clip(max=len(log_weights) - 1)


def renew_groups(
    states: np.ndarray, log_weights: np.ndarray, groups: list[slice], rng: np.random.Generator
) -> None:
    """Resample, in place, each group that is worth under half its size. It keeps its weight."""
    for group in groups:
        own = log_weights[group]
        if effective_size(own) < len(own) / 2:
            states[group] = states[group][resample(own, len(own), rng)]
            own[:] = log_mean(own)
