"""Tiny models with random parameters, and their exact distributions by brute force."""

import itertools

import numpy as np
from scipy.special import expit, logsumexp

import boltztune as bt


def bit_rows(width):
    return np.array(list(itertools.product([0.0, 1.0], repeat=width)))


def rbms_of(model):
    return getattr(model, "layers_", [model])


def random_model(kind, sizes, *, scale=1.0, seed=0, data=None, **parameters):
    """Return a fitted model with random parameters. ``sizes`` starts with the visible layer."""
    rng = np.random.default_rng(seed)
    model = kind(sizes[1] if kind is bt.RBM else sizes[1:], n_iter=0, **parameters)
    model.fit(rng.integers(0, 2, (20, sizes[0])) if data is None else data)
    for level, rbm in enumerate(rbms_of(model)):
        rbm.components_ = rng.normal(0, scale, rbm.components_.shape)
        rbm.intercept_hidden_ = rng.normal(0, 0.5, sizes[level + 1])
        rbm.intercept_visible_ = rng.normal(0, 0.5, sizes[level])
        if level and kind is bt.DBM:
            rbm.intercept_visible_ = model.layers_[level - 1].intercept_hidden_
    return model


def log_bernoulli(states, logits):
    return (states * logits - np.logaddexp(0, logits)).sum(-1)


def log_weight(model, states):
    """Return the unnormalised log-probability of one state (or row of states) for each layer."""
    rbms = rbms_of(model)
    n_directed = len(rbms) - 1 if isinstance(model, bt.DBN) else 0
    total = states[n_directed] @ rbms[n_directed].intercept_visible_
    for level, rbm in enumerate(rbms):
        below, above = states[level : level + 2]
        if level < n_directed:
            total = total + log_bernoulli(below, above @ rbm.components_ + rbm.intercept_visible_)
        else:
            total = total + (above * (below @ rbm.components_.T + rbm.intercept_hidden_)).sum(-1)
    return total


def joint(model, visible=None):
    """Return the visible rows, each layer's states, and log p of shape (visible, hidden states)."""
    sizes = [len(rbm.intercept_hidden_) for rbm in rbms_of(model)]
    visible = bit_rows(model.n_features_in_) if visible is None else visible
    hidden = np.split(bit_rows(sum(sizes)), np.cumsum(sizes)[:-1], axis=1)
    weights = log_weight(model, [visible[:, None], *(layer[None] for layer in hidden)])
    return visible, hidden, weights - logsumexp(weights)


def marginal(model, visible=None):
    """Return all visible rows and their probabilities."""
    visible, _, log_p = joint(model, visible)
    return visible, np.exp(logsumexp(log_p, axis=1))


def mean_field(model, visible):
    """Return a DBM's hidden means at the fixed point."""
    rbms, means = model.layers_, [visible]
    for rbm in rbms:
        factor = 1 if rbm is rbms[-1] else 2
        means.append(expit(factor * means[-1] @ rbm.components_.T + rbm.intercept_hidden_))
    for _, level in itertools.product(range(500), range(1, len(means))):
        logits = means[level - 1] @ rbms[level - 1].components_.T
        if level < len(rbms):
            logits += means[level + 1] @ rbms[level].components_
        means[level] = expit(logits + rbms[level - 1].intercept_hidden_)
    return means[1:]


def upward_pass(model, visible):
    means = [visible]
    for rbm in rbms_of(model):
        means.append(expit(means[-1] @ rbm.components_.T + rbm.intercept_hidden_))
    return means[1:]


def patterns(n_rows, n_columns=12, seed=0):
    """Noisy copies of three bit patterns: data with something to learn."""
    prototypes = np.random.default_rng(99).integers(0, 2, (3, n_columns))
    rng = np.random.default_rng(seed)
    noise = rng.random((n_rows, n_columns)) < 0.05
    return (prototypes[rng.integers(0, 3, n_rows)] ^ noise).astype(float)
