"""A model of your own: DropConnect, compared with dropout. Run with: python own_model.py"""

import numpy as np
from scipy.special import expit

import boltztune as bt


class DropConnect(bt.RBM):
    """cd in which each batch leaves out a share ``dropout`` of the weights, not of the units."""

    def fit(self, X, y=None):
        X, rng = np.asarray(X), np.random.default_rng(self.random_state)
        weights = rng.normal(0, self.init_scale, (X.shape[1], self.n_components))
        visible_bias, hidden_bias = np.zeros(X.shape[1]), np.zeros(self.n_components)
        for _ in range(self.n_iter):
            for data in np.array_split(rng.permutation(X), len(X) // 20 + 1):
                mask = rng.random(weights.shape) >= self.dropout
                kept, rate = weights * mask, self.learning_rate / len(data)
                hidden = expit(data @ kept + hidden_bias)
                states = rng.random(hidden.shape) < hidden
                chains = rng.random(data.shape) < expit(states @ kept.T + visible_bias)
                dreamt = expit(chains @ kept + hidden_bias)
                weights += rate * mask * (data.T @ hidden - chains.T @ dreamt)
                visible_bias += rate * (data - chains).sum(0)
                hidden_bias += rate * (hidden - dreamt).sum(0)
        # With these three attributes set, every method of RBM works.
        self.components_ = (1 - self.dropout) * weights.T
        self.intercept_visible_, self.intercept_hidden_ = visible_bias, hidden_bias
        return self


def main(runs=6, n_trials=15):
    # The built-in model is told to train as plainly as the one above.
    plain = bt.RBM(32, momentum=0, centering=False, init_bias="zero", weight_decay=0)
    study = bt.compare(
        "digits",
        kinds={"dropout": plain, "DropConnect": DropConnect(32)},
        optimizers=["qhs", "hs"],
        space={"learning_rate": bt.Float(0.01, 1, log=True), "dropout": bt.Float(0.05, 0.5)},
        runs=runs,
        n_trials=n_trials,
    )
    return study.results.groupby(["kind", "optimizer"])[["test_score", "baseline_test"]].mean()


if __name__ == "__main__":
    print(main().round(4))
