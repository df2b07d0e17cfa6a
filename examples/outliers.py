"""Find the digits that were turned upside down, by their low scores."""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.metrics import roc_auc_score

import boltztune as bt

images = load_digits().images > 7
usual, new = images[:1400], images[1400:].copy()
is_odd = np.arange(len(new)) % 10 == 0
new[is_odd] = new[is_odd, ::-1]

model = bt.RBM(100, algorithm="pcd", learning_rate=0.05, n_iter=50, random_state=0)
scores = model.fit(usual.reshape(-1, 64)).score_samples(new.reshape(-1, 64))

auc = roc_auc_score(is_odd, -scores)
print(f"Least typical rows: {scores.argsort()[:5]}; every tenth row is odd. ROC AUC: {auc:.2f}")
