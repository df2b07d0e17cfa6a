"""Fill the gaps in a table of measurements, and check the result against the column means."""

import numpy as np
from sklearn.datasets import load_wine

import boltztune as bt

wines = load_wine(as_frame=True).data
hidden = np.random.default_rng(0).random(wines.shape) < 0.15
with_gaps = wines.mask(hidden)

model = bt.tune(bt.RBM(), with_gaps, objective="imputation", n_trials=4).best_model
filled = model.impute(with_gaps)

error, baseline = (
    np.square((guess - wines) / wines.std()).to_numpy()[hidden].mean()
    for guess in (filled, with_gaps.fillna(with_gaps.mean()))
)
print(f"Squared error in the gaps: {error:.2f}, against {baseline:.2f} for the column means")
