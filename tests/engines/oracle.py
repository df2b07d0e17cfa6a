"""One training step in plain float64, written straight from the formulas."""

import numpy as np
from scipy.special import expit, softmax


def _mix(key, counter):
    x = (key + (counter + 1) * 0x9E3779B97F4A7C15) % 2**64
    x = (x ^ x >> 30) * 0xBF58476D1CE4E5B9 % 2**64
    x = (x ^ x >> 27) * 0x94D049BB133111EB % 2**64
    return x ^ x >> 31


def keyed_draws(seed, step, stream, n_rows, n_units):
    """The uniform draws that the fused engine makes at this place."""
    keys = [_mix(_mix(_mix(seed, step), stream), row) for row in range(n_rows)]
    low = np.array([[key % 2**32] for key in keys], np.uint32)
    high = np.array([[key >> 32] for key in keys], np.uint32)
    x = np.arange(n_units, dtype=np.uint32) * np.uint32(0x9E3779B9) + low
    x = (x ^ x >> 16) * np.uint32(0x85EBCA6B)
    x = (x ^ x >> 13 ^ high) * np.uint32(0xC2B2AE35)
    return ((x >> 9) + 0.5) / 2**23


class Oracle:
    def __init__(self, start, mean, settings, seed):
        self.parameters = [np.array(array, np.float64) for array in start]
        self.velocity = [np.zeros_like(array) for array in self.parameters]
        self.fast = [np.zeros_like(array) for array in self.parameters]
        self.mu, self.nu = mean, np.full(len(start[2]), 0.5)
        self.settings, self.seed, self.n_steps = settings, seed, 0
        self.chains = np.zeros((0, len(start[2])))
        self.draws = []
        self.closest_call = 1.0  # how near a draw came to its probability

    def sample(self, probabilities, stream):
        draws = keyed_draws(self.seed, self.n_steps, stream, *probabilities.shape)
        self.draws.append(draws)
        self.closest_call = min(self.closest_call, np.abs(draws - probabilities).min())
        return (draws < probabilities).astype(float)

    def sample_visible(self, inputs, stream):
        return self.sample(expit(inputs), stream)

    def step(self, v, rate, weight_decay):
        s, k = self.settings, len(v)
        w, a, b = self.parameters
        p = expit(s.up * v @ w + b)

        if s.algorithm == "cd":
            h = self.sample(p, 0)
        else:
            if len(self.chains) < k:
                self.chains = np.vstack([self.chains, self.sample(p, 0)[len(self.chains) :]])
            h = self.chains[:k]
        cw, ca, cb = w + self.fast[0], a + self.fast[1], b + self.fast[2]
        for sweep in range(s.gibbs_steps):
            v_model = self.sample_visible(s.down * h @ cw.T + ca, 2 * sweep + 1)
            p_model = expit(s.up * v_model @ cw + cb)
            if s.algorithm != "cd" or sweep + 1 < s.gibbs_steps:
                h = self.sample(p_model, 2 * sweep + 2)
        if s.algorithm != "cd":
            self.chains[:k] = h

        ga, gb = (v - v_model).mean(0), (p - p_model).mean(0)
        if s.centering:
            self.nu = 0.99 * self.nu + 0.01 * p.mean(0)
            gw = ((v - self.mu).T @ (p - self.nu) - (v_model - self.mu).T @ (p_model - self.nu)) / k
            ga, gb = ga - s.down * gw @ self.nu, gb - s.up * self.mu @ gw
        else:
            gw = (v.T @ p - v_model.T @ p_model) / k

        for i, (gradient, decay) in enumerate([(gw, weight_decay), (ga, 0), (gb, 0)]):
            self.velocity[i] = (
                rate * gradient - decay * self.parameters[i] + s.momentum * self.velocity[i]
            )
            self.parameters[i] = self.parameters[i] + self.velocity[i]
            if s.algorithm == "fpcd":
                self.fast[i] = 0.95 * self.fast[i] + s.fast_rate * gradient
        self.n_steps += 1


class MixedOracle(Oracle):
    """With Gaussian columns, one-hot groups and gaps. Its draws are for replaying in an engine."""

    def __init__(self, start, mean, settings, gaussian, groups):
        super().__init__(start, mean, settings, seed=0)
        self.gaussian, self.groups, self.rng = gaussian, groups, np.random.default_rng(1)

    def sample_visible(self, inputs, stream):
        v = super().sample_visible(inputs, stream)
        self.draws.append(noise := self.rng.normal(size=(len(v), len(self.gaussian))))
        v[:, self.gaussian] = inputs[:, self.gaussian] + noise
        for group in self.groups:
            self.draws.append(draws := self.rng.random((len(v), 1)))
            cumulative = softmax(inputs[:, group], axis=1).cumsum(1)
            self.closest_call = min(self.closest_call, np.abs(draws - cumulative).min())
            v[:, group] = np.eye(len(group))[(draws >= cumulative).sum(1)]
        return v

    def train(self, data, n_epochs, rate, weight_decay):
        """A gap starts at the mean, and takes two Gibbs sweeps whenever its row is used."""
        gaps = np.isnan(data)
        filled, size = np.where(gaps, self.mu, data), self.settings.batch_size
        for first in list(range(0, len(data), size)) * n_epochs:
            v, free = filled[first : first + size], gaps[first : first + size]
            w, a, b = self.parameters
            for sweep in range(2 if gaps.any() else 0):
                h = self.sample(expit(v @ w + b), 100 + sweep)
                v[free] = self.sample_visible(h @ w.T + a, 200 + sweep)[free]
            self.step(v, rate, weight_decay)
