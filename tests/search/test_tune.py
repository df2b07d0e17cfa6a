import numpy as np
import pandas as pd
import pytest
from pandas.testing import assert_frame_equal
from scipy import sparse
from sklearn.linear_model import LogisticRegression, Ridge
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import MinMaxScaler, StandardScaler
from sklearn.tree import DecisionTreeClassifier

import boltztune as bt
from boltztune.search.spaces import SearchSpace, read_space
from tests.search.helpers import SMALL_SPACE, noisy_prototypes, timeless


def tune(X, estimator=None, y=None, **settings):
    settings = {"space": SMALL_SPACE, "n_trials": 6, "n_jobs": 1} | settings
    return bt.tune(bt.RBM() if estimator is None else estimator, X, y, **settings)


def test_scores_and_baselines_are_what_they_claim(bits):
    train, valid, test = bits[:120], bits[120:160], bits[160:]
    result = tune(train, validation=valid, test=test, optimizer="random")
    assert (result.objective, result.greater_is_better) == ("reconstruction", False)
    assert result.baseline_validation == pytest.approx(np.mean((valid - train.mean(0)) ** 2), 1e-4)
    assert result.baseline_test == pytest.approx(np.mean((test - bits[:160].mean(0)) ** 2), 1e-4)
    error = np.mean((result.best_model.reconstruct(test) - test) ** 2)
    assert result.test_score == pytest.approx(error, 1e-4)
    assert result.test_score < 0.8 * result.baseline_test
    best = result.trials.loc[result.trials["score"].idxmin()]
    assert result.best_params == {**best[["n_components", "learning_rate"]], "n_iter": 8}
    assert result.best_params.items() <= bt.RBM(**result.best_params).get_params().items()


def test_test_rows_steer_neither_the_search_nor_the_encoding(bits):
    frame = pd.DataFrame(bits[:, :6], columns=list("abcdef")).assign(g=["x", "y"] * 100)
    first, second = (
        tune(frame[:150], test=test)
        for test in (frame[150:], frame[150:].assign(a=1, g=["y", "x"] * 25))
    )
    assert_frame_equal(timeless(first.trials), timeless(second.trials))
    assert first.best_model.encoder_.to_dict() == second.best_model.encoder_.to_dict()
    assert np.array_equal(first.best_model.components_, second.best_model.components_)
    assert first.test_score != second.test_score


def test_threads_change_nothing_and_seeds_do(bits):
    one, two, other = (tune(bits, n_jobs=n, random_state=s) for n, s in ((1, 0), (2, 0), (1, 1)))
    assert_frame_equal(timeless(one.trials), timeless(two.trials))
    assert np.array_equal(one.best_model.components_, two.best_model.components_)
    assert not set(one.trials["score"]) & set(other.trials["score"])


@pytest.mark.filterwarnings("ignore:.*no better than the baseline")
def test_a_lucky_winner_gets_a_fresh_score(bits):
    def noise(model, X):
        return np.random.default_rng(model.random_state).normal()

    space = SMALL_SPACE | {"n_iter": 1}
    results = [
        tune(
            bits[:20], objective=noise, space=space, optimizer="random", n_trials=30, random_state=s
        )
        for s in range(16)
    ]
    # The best of 30 normal draws averages 2.04; the mean of 16 fresh ones is 0 ± 0.25.
    assert np.mean([result.trials["score"].max() for result in results]) > 1.5
    assert abs(np.mean([result.validation_score for result in results])) < 1


def test_failed_trials_are_counted(bits):
    def fussy(model, X):
        if model.n_components > 6:
            raise RuntimeError("too wide")
        return model.score(X)

    result = tune(bits, objective=fussy, optimizer="random", n_trials=12)
    assert result.n_failed == (result.trials["n_components"] > 6).sum() > 0
    assert result.best_params["n_components"] <= 6
    assert set(result.trials["error"].dropna()) == {"RuntimeError: too wide"}


def test_the_default_space_holds_the_papers_four(bits):
    result = tune(sparse.csr_array(bits), space=None)
    assert {"n_components", "learning_rate", "weight_decay", "momentum"} <= set(result.trials)
    assert result.validation_score < result.baseline_validation


def test_a_stack_is_searched_layer_by_layer_or_jointly(bits):
    space = SMALL_SPACE | {"layer2__learning_rate": 0.2, "layer2__momentum": bt.Float(0, 0.5)}
    stack = bt.DBN(n_components=(5, 5), momentum=0.1)
    joint = tune(bits, stack, space=space)
    assert joint.best_params["learning_rate"][1] == 0.2
    assert joint.best_params["momentum"][0] == 0.1
    widths = tuple(layer.components_.shape[0] for layer in joint.best_model.layers_)
    assert widths == joint.best_params["n_components"]

    result = tune(bits, stack, space=space, layerwise=True, n_trials=9)
    assert list(result.trials["layer"]) == [1] * 5 + [2] * 4
    for layer, trials in result.trials.groupby("layer"):
        best = trials.loc[trials["score"].idxmin()]
        assert result.best_params["n_components"][layer - 1] == best[f"layer{layer}__n_components"]
        assert trials[f"layer{3 - layer}__n_components"].isna().all()


def test_a_raw_table_is_encoded_and_tuned_for_imputation():
    values, classes = noisy_prototypes(300, 6)
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(np.where(values, "y", "n"), columns=list("abcdef")).assign(
        town=np.array(["Ayr", "Bude", "Cork"])[classes], pay=1e4 * classes + rng.normal(0, 1e3, 300)
    )
    frame = frame.mask(rng.random(frame.shape) < 0.05)
    result = tune(frame, space=None, test=0.2, n_trials=4)
    assert result.objective == "imputation"
    assert result.test_score < 0.8 * result.baseline_test
    filled = result.best_model.impute(frame)
    assert set(filled["town"]) == {"Ayr", "Bude", "Cork"}
    assert filled["pay"].notna().all()


def test_a_pipeline_with_objects_among_its_choices_resumes(tmp_path):
    X, y = noisy_prototypes()
    pipeline = make_pipeline(MinMaxScaler(), LogisticRegression(class_weight={np.int64(0): 2}))
    space = {
        "minmaxscaler": bt.Choice([MinMaxScaler(), StandardScaler()]),
        "logisticregression__C": bt.Float(1e-3, 10, log=True),
    }
    first, again = (tune(X, pipeline, y, space=space, test=0.2, out=tmp_path) for _ in range(2))
    assert first.objective == "accuracy"
    assert first.test_score > 0.9 > 0.5 > first.baseline_test
    assert again.best_params == first.best_params
    assert np.array_equal(again.best_model.predict_proba(X), first.best_model.predict_proba(X))


def test_a_regressor_with_a_named_scorer(bits):
    y = bits @ np.arange(20.0)
    space = {"alpha": bt.Float(1e-3, 1e3, log=True)}
    scorer = "neg_mean_squared_error"
    result = tune(
        bits[:150],
        Ridge(),
        y[:150],
        space=space,
        objective=scorer,
        validation=(bits[150:], y[150:]),
    )
    assert result.baseline_validation == pytest.approx(-np.mean((y[150:] - y[:150].mean()) ** 2))
    assert result.validation_score > result.baseline_validation / 10


@pytest.mark.parametrize(
    ("estimator", "settings", "message"),
    [
        (bt.RBM(), {"space": {"learningrate": bt.Float(0, 1)}}, "Did you mean learning_rate"),
        (bt.RBM(), {"space": {"momentum": 0.5}}, "nothing to search"),
        (bt.RBM(), {"space": {"algorithm": bt.Choice(["cd", "xyz"])}}, "xyz"),
        (bt.RBM(), {"space": {"learning_rate": bt.Float(-1, 1)}}, "learning_rate"),
        (bt.RBM(), {"space": {"n_components": bt.Int(1, 10**9)}}, "limit"),
        (bt.RBM(), {"space": {"layer2__momentum": bt.Float(0, 0.5)}}, "layers are 1 to 1"),
        (bt.RBM(), {"validation": 0}, "need validation rows"),
        (bt.RBM(), {"validation": 1.5}, "between 0 and 1"),
        (bt.RBM(), {"validation": np.zeros((5, 3))}, "same columns"),
        (bt.RBM(), {"objective": "loss"}, "Valid are: reconstruction"),
        (bt.RBM(), {"objective": "accuracy"}, "needs a classifier"),
        (bt.RBM(), {"objective": lambda model: 0}, r"must take \(model, X\)"),
        (bt.DBN(n_components=(4, 4)), {"objective": "pseudo-likelihood"}, "all but the first"),
        (bt.DBN(n_components=(4, 4)), {"layerwise": True, "n_trials": 1}, "among 2 layers"),
        (bt.DBNClassifier(), {}, "needs labels"),
        (bt.DBNClassifier(), {"y": np.zeros(200)}, "two classes"),
        (bt.DBNClassifier(), {"y": np.zeros(7)}, "for 200 rows"),
        (bt.DBNClassifier(), {"objective": "likelihood"}, "Use accuracy"),
        (Ridge(), {"space": None}, "no default space"),
        (bt.RBM, {}, "needs an estimator"),
    ],
)
def test_nonsense_is_refused_before_anything_is_written(
    bits, tmp_path, estimator, settings, message
):
    with pytest.raises(bt.InputError, match=message):
        tune(bits, estimator, out=tmp_path / "out", **settings)
    assert not (tmp_path / "out").exists()


def test_a_space_file(tmp_path):
    path = tmp_path / "space.toml"
    path.write_text(
        "n_components = [{ low = 5, high = 100 }, 7]\n"
        "learning_rate = { low = 0.001, high = 1, log = true }\n"
        "layer2__momentum = { low = 0, high = 1 }\n"
        'layer1__algorithm = { choices = ["cd", "pcd"] }\n'
        "n_iter = 10\n"
    )
    space = SearchSpace(bt.DBN(n_components=(1, 2, 3), momentum=0.5), read_space(path))
    rate = bt.Float(0.001, 1, log=True)
    assert space.variables == {
        "layer1__n_components": bt.Int(5, 100),
        "layer1__learning_rate": rate,
        "layer2__learning_rate": rate,
        "layer2__momentum": bt.Float(0, 1),
        "layer1__algorithm": bt.Choice(["cd", "pcd"]),
    }
    assert space.params(dict(zip(space.variables, (9, 0.1, 0.2, 0.3, "pcd"), strict=True))) == {
        "n_components": (9, 7),
        "learning_rate": (0.1, 0.2),
        "momentum": (0.5, 0.3),
        "algorithm": ("pcd", bt.DBN().algorithm),
        "n_iter": (10, 10),
    }
    path.write_text("n_components = {")
    with pytest.raises(bt.InputError, match=r"space\.toml: this is not valid TOML"):
        read_space(path)


def test_a_choice_among_whole_stacks_is_explained():
    with pytest.raises(bt.InputError, match="a choice is for one layer"):
        SearchSpace(bt.DBN(), {"n_components": bt.Choice([(4, 2), (3, 3)])})


def test_another_classifier_is_tuned_for_its_own_score():
    class Lenient(LogisticRegression):
        def score(self, X, y):
            return 1 + super().score(X, y)

    X, y = noisy_prototypes()
    space = {"C": bt.Float(0.1, 1)}
    own, usual = (tune(X, kind(), y, space=space) for kind in (Lenient, LogisticRegression))
    assert (usual.objective, own.validation_score) == ("accuracy", 1 + usual.validation_score)


def test_a_row_with_several_labels_is_right_only_with_all():
    X, y = noisy_prototypes()
    labels, space = np.column_stack([y > 0, y > 1]), {"max_depth": bt.Int(2, 4)}
    held = (X[150:], labels[150:])
    result = tune(X[:150], DecisionTreeClassifier(), labels[:150], space=space, test=held)
    assert result.test_score == result.best_model.score(*held) > result.baseline_test
