"""Classify digits from 200 labels; the rows without a label help the pretraining."""

import numpy as np
from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split

import boltztune as bt

X, y = load_digits(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X / 16, y, test_size=0.3, random_state=0)
labels = np.where(np.arange(len(y_train)) < 200, y_train, -1)

model = bt.DBNClassifier((100, 100), n_iter=20, unlabelled=-1, random_state=0)
accuracy = model.fit(X_train, labels).score(X_test, y_test)
print(f"Accuracy: {accuracy:.3f}; the first row is a {model.predict(X_test[:1])[0]}")
