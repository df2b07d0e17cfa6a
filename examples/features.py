"""An RBM's features in a scikit-learn pipeline, beside the same classifier on the pixels."""

from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import train_test_split
from sklearn.pipeline import make_pipeline

import boltztune as bt

X, y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X > 7, y, test_size=0.4, random_state=0)

rbm = bt.RBM(n_components=200, init_scale=0.5, random_state=0)
pipeline = make_pipeline(rbm, LogisticRegression(max_iter=1000)).fit(X_train, y_train)
on_pixels = LogisticRegression(max_iter=1000).fit(X_train, y_train)

accuracy = pipeline.score(X_test, y_test)
print(f"Accuracy: {accuracy:.3f} on features, {on_pixels.score(X_test, y_test):.3f} on pixels")
