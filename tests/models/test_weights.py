"""``sample_weight``: a weight of 2 means the row twice."""

import numpy as np
import pytest
from sklearn.base import clone

import boltztune as bt
from tests.models import tiny

pytestmark = pytest.mark.filterwarnings("ignore::boltztune.BoltztuneWarning")


@pytest.mark.parametrize(
    "model",
    [
        bt.RBM(4),
        bt.RBM(4, algorithm="pcd", engine="dense"),
        bt.RBM(4, algorithm="pcd", solver="adam", n_chains=7),
        bt.RBM(4, visible="gaussian"),
        bt.RBM(4, algorithm="pl"),
        bt.RBM(4, algorithm="pl", engine="dense"),
        bt.DBN((4, 3)),
        bt.DBM((4, 3), n_joint_iter=2),
    ],
    ids=repr,
)
def test_whole_weights_train_the_model_of_repeated_rows(model):
    X, counts = tiny.patterns(60), np.random.default_rng(0).integers(4, size=60)
    model.set_params(n_iter=3, random_state=0)
    weighted = clone(model).fit(X, sample_weight=counts)
    repeated = clone(model).fit(X.repeat(counts, axis=0))
    np.testing.assert_allclose(weighted.transform(X), repeated.transform(X), atol=1e-5)
    assert np.abs(weighted.transform(X) - clone(model).fit(X).transform(X)).max() > 1e-3


@pytest.mark.parametrize("unit", [1e-6, 0.37, 1e6])
def test_only_the_proportions_of_other_weights_count(unit):
    X = np.tile([[0, 0, 0], [1, 1, 1]], (200, 1))
    weights = np.tile([unit, 4 * unit], 200) * (1 + 2**-40)
    rbm = bt.RBM(2, algorithm="ptt", learning_rate_schedule="linear", random_state=0)
    visible, p = tiny.marginal(rbm.fit(X, sample_weight=weights))
    np.testing.assert_allclose(p @ visible, 0.8, atol=0.05)


@pytest.mark.parametrize(
    "weights", [[1, 2], [1, -1, 1], [0, 0, 0], [1, np.nan, 1], [[1], [1], [1]], ["a", "b", "c"]]
)
def test_weights_that_make_no_sense_are_refused(weights):
    with pytest.raises(ValueError, match="weight"):
        bt.RBM(2).fit(np.eye(3), sample_weight=weights)
