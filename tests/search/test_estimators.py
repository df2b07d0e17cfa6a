"""A search respects how its estimator is put together and set up."""

import pandas as pd
import pytest
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline

import boltztune as bt
from tests.search.helpers import SMALL_SPACE, noisy_prototypes

pytestmark = [
    pytest.mark.usefixtures("without_report"),
    pytest.mark.filterwarnings("ignore::boltztune.BoltztuneWarning"),
]
X, Y = noisy_prototypes()


@pytest.mark.parametrize(
    "widths",
    [
        {"dbn__n_components": bt.Int(6, 8)},
        {"dbn__n_components": (bt.Int(6, 8), bt.Int(6, 8))},
        {"dbn__n_components": [{"low": 6, "high": 8}, 7]},
        {"dbn__layer1__n_components": bt.Int(6, 8), "dbn__layer2__n_components": 7},
        {"dbn__n_components": bt.Choice([(6, 7), (8, 8)])},
    ],
)
def test_a_stack_in_a_pipeline_keeps_its_layers(widths):
    pipeline = make_pipeline(bt.DBN((3, 2)), GaussianNB())
    space = widths | {"gaussiannb__var_smoothing": bt.Float(0.1, 0.2)}
    result = bt.tune(pipeline, X, Y, space=space, n_trials=3)
    first, second = result.best_model[0].layers_
    assert {first.n_components, second.n_components} <= {6, 7, 8}
    assert 0.1 <= result.best_model[1].var_smoothing <= 0.2
    assert pipeline.set_params(**result.best_params)[0].n_components == (
        first.n_components,
        second.n_components,
    )


def test_a_finished_folder_gives_a_model_with_the_same_output(tmp_path):
    model = bt.RBM().set_output(transform="pandas")
    for _ in range(2):
        result = bt.tune(model, X, space=SMALL_SPACE, n_trials=2, out=tmp_path)
        assert isinstance(result.best_model.transform(X), pd.DataFrame)


@pytest.mark.parametrize("first, is_searched", [(0.1, False), (None, True)])
def test_the_default_space_gives_way_to_rates_by_epoch(first, is_searched):
    model = bt.RBM(n_iter=10, learning_rate_schedule=[first] + [0.05] * 9)
    result = bt.tune(model, X, objective="pseudo-likelihood", n_trials=2)
    assert ("learning_rate" in result.best_params) == is_searched
    assert result.best_model.history_["learning_rate"].tolist()[1:] == [0.05] * 9


def test_a_scorer_and_the_winner_have_their_history():
    def last_error(model, X):
        return -model.history_["train_error"].iloc[-1]

    for objective in (last_error, "reconstruction"):
        result = bt.tune(bt.RBM(), X, space=SMALL_SPACE, objective=objective, n_trials=2)
        assert (result.trials["status"] == "done").all()
        assert result.best_model.history_["train_error"].gt(0).all()
