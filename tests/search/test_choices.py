"""Choices that compare equal, cannot be compared, or cannot be stored."""

import time

import numpy as np
import pytest
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer
from sklearn.tree import DecisionTreeClassifier

import boltztune as bt
from tests.search.helpers import noisy_prototypes

pytestmark = pytest.mark.usefixtures("without_report")
X, Y = noisy_prototypes()


class Cycle:
    """Asks for each choice in turn."""

    def __init__(self, problem):
        self.space = problem.space

    def ask(self):
        ((name, variable),) = self.space.items()
        return [{name: choice} for choice in variable.choices]

    def tell(self, values):
        pass


@pytest.mark.parametrize("choices", [[1, 1.0], [0, False], [None, 2], [np.zeros(2), np.ones(2)]])
def test_each_choice_reaches_the_function_and_the_table_as_it_is(choices):
    seen = []
    space = {"x": bt.Choice(choices)}
    result = bt.minimize(lambda p: seen.append(p["x"]) or 0, space, optimizer=Cycle, n_trials=2)
    assert list(map(repr, seen)) == list(map(repr, result.trials["x"])) == list(map(repr, choices))


def test_a_folder_tells_one_from_one_point_zero(tmp_path):
    def scorer(model, X):
        return float(model.max_features_)

    settings = {"optimizer": Cycle, "objective": scorer, "n_trials": 2, "out": tmp_path}
    for _ in range(2):
        space = {"max_features": bt.Choice([1, 1.0])}
        result = bt.tune(DecisionTreeClassifier(), X, Y, space=space, **settings)
        assert result.best_model.max_features_ == X.shape[1]


def test_choices_that_a_folder_cannot_tell_apart_are_refused(tmp_path):
    pipeline = make_pipeline(FunctionTransformer(), GaussianNB())
    space = {"functiontransformer__func": bt.Choice([lambda X: X[:, :1], lambda X: X])}
    assert bt.tune(pipeline, X, Y, space=space, optimizer=Cycle, n_trials=2).validation_score > 0.9
    with pytest.raises(bt.InputError, match="several choices would be stored as"):
        bt.tune(pipeline, X, Y, space=space, out=tmp_path)


def test_a_search_among_arrays_resumes(tmp_path):
    calls = []

    def scorer(model, X):
        calls.append(model)
        if len(calls) == 3:
            raise KeyboardInterrupt
        return model.priors[0]

    space = {"priors": bt.Choice([np.array([0.2, 0.3, 0.5]), np.array([0.5, 0.3, 0.2])])}
    settings = {"optimizer": Cycle, "objective": scorer, "n_trials": 4, "n_jobs": 1}
    with pytest.raises(KeyboardInterrupt):
        bt.tune(GaussianNB(), X, Y, space=space, out=tmp_path, **settings)
    result = bt.tune(GaussianNB(), X, Y, space=space, out=tmp_path, **settings)
    assert result.trials["score"].tolist() == [0.2, 0.5] * 2


def test_a_fault_in_an_optimizer_is_laid_at_its_door():
    class Faulty(Cycle):
        def tell(self, values):
            values[9]

    with pytest.raises(IndexError, match=r"raised in Faulty\.tell"):
        bt.minimize(lambda p: 0, {"x": bt.Choice([1, 2])}, optimizer=Faulty)


def test_no_call_outlives_a_timeout():
    started, ended = [], []

    def f(params):
        started.append(params)
        time.sleep(params["x"])
        ended.append(params)
        return 0

    bt.minimize(f, {"x": bt.Choice([0.02, 0.2])}, optimizer=Cycle, timeout=0.01, n_jobs=2)
    assert len(started) == len(ended)
