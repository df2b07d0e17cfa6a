"""Draw new digits from a jointly trained DBM, and save them as generated.png."""

from matplotlib.image import imsave
from sklearn.datasets import load_digits

import boltztune as bt

X = load_digits().data > 7
model = bt.DBM((60, 20), learning_rate=0.05, n_iter=30, n_joint_iter=10, random_state=0).fit(X)

samples = model.sample(64, probabilities=True, random_state=0)
sheet = samples.reshape(8, 8, 8, 8).swapaxes(1, 2).reshape(64, 64)
imsave("generated.png", sheet.repeat(6, 0).repeat(6, 1), cmap="gray_r")

bound = model.log_likelihood(X, n_temperatures=1000)
print(f"Saved generated.png. The training rows' log-likelihood is at least {bound.value:.1f}")
