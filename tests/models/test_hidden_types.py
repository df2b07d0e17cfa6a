"""``hidden``, ``dropout``, ``temperature`` and a user's own units, through the public methods."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import boltztune as bt

REAL = ["relu", "gaussian"]
RNG = np.random.default_rng(0)
PATTERNS = np.repeat(np.eye(3), 3, axis=1)
X = np.abs(PATTERNS[np.arange(600) % 3] - (RNG.random((600, 9)) < 0.05))
EVERY_ROW = np.array(list(product([0.0, 1.0], repeat=9)))


class Spin(bt.UnitType):
    support = np.array([[-1.0], [1.0]])

    def log_partition(self, inputs):
        return np.logaddexp(inputs, -inputs)

    def mean(self, inputs, backend):
        return 2 * backend.sigmoid(2 * inputs) - 1

    def mean_square(self, means):
        return np.ones_like(means)

    def draw(self, means, backend):
        return 2 * backend.bernoulli((means + 1) / 2) - 1

    def first_bias(self, means, margin):
        return np.arctanh(means * (1 - 2 * margin))


def log_chances(rbm, hidden):
    """Of every row, with each hidden unit integrated out on a grid."""
    grid, step = np.linspace(0 if hidden == "relu" else -15, 15, 3001, retstep=True)
    widths = np.r_[0.5, np.ones(2999), 0.5] * step
    inputs = EVERY_ROW @ rbm.components_.T + rbm.intercept_hidden_
    sums = special.logsumexp(inputs[..., None] * grid - grid**2 / 2, b=widths, axis=2)
    return special.log_softmax(EVERY_ROW @ rbm.intercept_visible_ + sums.sum(1))


@pytest.fixture(scope="module", params=REAL)
def trained(request):
    rbm = bt.RBM(3, hidden=request.param, n_iter=30, random_state=0).fit(X)
    return rbm, log_chances(rbm, request.param)


def test_the_likelihood_equals_quadrature(trained):
    rbm, truth = trained
    np.testing.assert_allclose(rbm.log_likelihood(EVERY_ROW).per_row, truth, atol=1e-3)
    annealed = rbm.log_likelihood(EVERY_ROW, method="ais", n_temperatures=300)
    assert annealed.value == pytest.approx(truth.mean(), abs=4 * annealed.stderr + 1e-3)
    assert rbm.log_likelihood(X).value > -9 * stats.bernoulli(X.mean()).entropy() + 1


def test_gaps_get_their_conditional_means(trained):
    rbm, truth = trained
    row = np.array([1, np.nan, 1, 0, np.nan, 0, np.nan, 0, 0])
    fits = ((row == EVERY_ROW) | np.isnan(row)).all(1)
    expected = special.softmax(truth[fits]) @ EVERY_ROW[fits]
    np.testing.assert_allclose(rbm.impute([row])[0], expected, atol=0.01)
    bound = rbm.log_likelihood([row])
    assert -0.5 < bound.value - special.logsumexp(truth[fits]) < 1e-3


def test_samples_have_the_modes_or_the_equilibrium(trained):
    rbm, truth = trained
    error = 4.5 * 0.5 / 4000**0.5
    modes = (rbm.sample(4000, random_state=0) @ PATTERNS.T).argmax(1)
    np.testing.assert_allclose(np.bincount(modes) / 4000, 1 / 3, atol=error + 0.03)
    drawn = rbm.sample(4000, burn_in=400, random_state=0)
    np.testing.assert_allclose(drawn.mean(0), np.exp(truth) @ EVERY_ROW, atol=2 * error)


@pytest.mark.parametrize("hidden", REAL)
def test_pl_follows_the_gradient_to_the_datas_conditionals(hidden):
    rbm = bt.RBM(4, hidden=hidden, algorithm="pl", n_iter=3, random_state=0).fit(X)
    chances = log_chances(rbm, hidden).reshape((2,) * 9)
    row = tuple(X[0].astype(int))
    flipped = [chances[(*row[:at], 1 - row[at], *row[at + 1 :])] for at in range(9)]
    expected = special.log_expit(chances[row] - np.array(flipped)).sum()
    assert rbm.score_samples(X[:1])[0] == pytest.approx(expected, abs=1e-3)
    assert rbm.score_samples(X).mean() > -3  # independent columns have -5.8


STACKS = [
    bt.DBN((4, 3), hidden="relu"),
    bt.DBN((4, 3), hidden=("bernoulli", "gaussian"), dropout=(0.1, 0), temperature=(1, 1.5)),
    bt.DBN((4, 3), hidden=("gaussian", "bernoulli")),
    bt.DBM((4, 3), hidden=("bernoulli", "relu"), n_joint_iter=2),
    bt.DBM((4, 3), hidden=("relu", "bernoulli")),
]


@pytest.mark.filterwarnings("ignore::boltztune.BoltztuneWarning")
@pytest.mark.parametrize("model", STACKS, ids=repr)
def test_a_stack_answers_and_is_saved(model, tmp_path):
    model.set_params(n_iter=30, weight_decay=1e-3, random_state=0).fit(X).save(tmp_path / "model")
    loaded = bt.load(tmp_path / "model")
    np.testing.assert_array_equal(loaded.transform(X), model.transform(X))
    np.testing.assert_array_equal(*(x.sample(5, random_state=0) for x in (loaded, model)))
    assert model.impute([[1, 1, np.nan, 0, 0, 0, 0, 0, 0]])[0, 2] > X[:, 2].mean()
    try:
        bounds = model.log_likelihood(EVERY_ROW, n_temperatures=300).per_row
    except bt.InputError:
        assert np.linalg.norm(model.layers_[1].components_, 2) >= 1
    else:
        assert -4 < special.logsumexp(bounds) < 0.1  # lower bounds on chances that sum to 1


def test_real_units_on_both_sides_have_a_gaussian_density():
    values = RNG.multivariate_normal([0, 0], [[1, 0.6], [0.6, 1]], 2000)
    rbm = bt.RBM(1, visible="gaussian", hidden="gaussian", n_iter=30, random_state=0).fit(values)
    (weights,), scale = rbm.components_, values.std(0)
    precision = np.eye(2) - np.outer(weights, weights)
    mean = np.linalg.solve(precision, rbm.intercept_visible_ + weights * rbm.intercept_hidden_)
    states = (values - values.mean(0)) / scale
    truth = stats.multivariate_normal(mean, np.linalg.inv(precision)).logpdf(states)
    found = rbm.log_likelihood(values, n_temperatures=300)
    assert found.value == pytest.approx(
        truth.mean() - np.log(scale).sum(), abs=4 * found.stderr + 1e-3
    )
    misses = (states - mean) @ precision / np.diag(precision)
    given_rest = stats.norm(0, np.diag(precision) ** -0.5).logpdf(misses) - np.log(scale)
    np.testing.assert_allclose(rbm.score_samples(values), given_rest.sum(1), atol=1e-3)
    rbm.components_ = 3 * rbm.components_
    with pytest.raises(bt.InputError, match="no likelihood"):
        rbm.log_likelihood(values)


@pytest.mark.parametrize("options", [{"hidden": "relu"}, {"dropout": 0.2}], ids=str)
def test_a_table_model_takes_them(options, tmp_path):
    frame = pd.DataFrame({"x": RNG.normal(size=200), "kind": RNG.choice(["a", "b"], 200)})
    frame["y"] = frame["x"] + 3 * (frame["kind"] == "a") + RNG.normal(0, 0.3, 200)
    n_iter = 1 if "hidden" in options else 100
    bt.RBM(8, n_iter=n_iter, random_state=0, **options).fit(frame).save(tmp_path / "model")
    filled = bt.load(tmp_path / "model").impute(frame.assign(y=np.nan))
    assert np.square(filled["y"] - frame["y"]).mean() < frame["y"].var() / 2


def test_dropout_leaves_the_machine_whose_free_energy_is_the_masks_mean():
    """Without learning, the kept weights are the first ones times the share that is kept."""
    plain, dropped = (bt.RBM(4, n_iter=0, dropout=x, random_state=0).fit(X) for x in (0, 0.25))
    np.testing.assert_allclose(dropped.components_, 0.75 * plain.components_, rtol=1e-5)
    assert bt.RBM(16, dropout=0.3, n_iter=30, random_state=0).fit(X).reconstruction_error(X) < 0.06


def test_partial_fit_goes_on_under_dropout():
    rbm = bt.RBM(4, dropout=0.5, learning_rate=0.0, weight_decay=0, random_state=0).fit(X)
    before = rbm.components_.copy()
    np.testing.assert_allclose(rbm.partial_fit(X).partial_fit(X).components_, before, rtol=1e-5)
    with pytest.raises(bt.InputError, match="hidden has changed"):
        rbm.set_params(hidden="relu").partial_fit(X)


def test_a_classifiers_dropout_is_not_for_pretraining():
    y = np.arange(600) % 3
    first, second = (
        bt.DBNClassifier((4,), n_finetune_iter=1, dropout=x, random_state=0).fit(X, y)
        for x in (0, 0.5)
    )
    np.testing.assert_array_equal(*(x.stack_.layers_[0].components_ for x in (first, second)))
    assert not np.array_equal(first.coefs_[0], second.coefs_[0])


@pytest.mark.parametrize(
    ("model", "message"),
    [
        (bt.RBM(hidden="binned"), "subclass of UnitType"),
        (bt.RBM(temperature=0), "above 0"),
        (bt.RBM(hidden="relu", algorithm="ptt"), "ptt needs Bernoulli"),
        (bt.RBM(dropout=0.1, algorithm="pl"), "do not go with"),
        (bt.RBM(temperature=2, algorithm="ptt"), "do not go with"),
        (bt.RBM(hidden="relu", algorithm="pl", engine="fused"), "has no kernel"),
        (bt.DBM(hidden="relu"), "Put bits between"),
        (bt.DBNAutoencoder(hidden="relu"), "sigmoid units only"),
    ],
)
def test_what_cannot_be_done_is_refused(model, message):
    with pytest.raises(bt.InputError, match=message):
        model.fit(X)


@pytest.mark.parametrize("side", ["visible", "hidden"])
def test_own_units_load_only_with_their_class(side, tmp_path):
    rows = 2 * X - 1 if side == "visible" else X
    rbm = bt.RBM(4, learning_rate=0.05, random_state=0, **{side: Spin}).fit(rows)
    rbm.save(path := tmp_path / "model")
    with pytest.raises(bt.InputError, match=r"own type 'Spin'.*unit_types"):
        bt.load(path)
    loaded = bt.load(path, unit_types=[Spin])
    assert getattr(loaded, side) is Spin
    np.testing.assert_array_equal(loaded.reconstruct(rows), rbm.reconstruct(rows))
    every_row = 2 * EVERY_ROW - 1 if side == "visible" else EVERY_ROW
    assert special.logsumexp(loaded.log_likelihood(every_row).per_row) == pytest.approx(0, abs=1e-4)


def test_a_search_with_own_units_resumes(tmp_path):
    first, again = (bt.tune(bt.RBM(hidden=Spin), X, n_trials=2, out=tmp_path) for _ in range(2))
    np.testing.assert_array_equal(first.best_model.components_, again.best_model.components_)


@pytest.mark.parametrize("optimizer", ["auto", "qhs", "pso"])
def test_they_are_searched_for_each_layer(optimizer):
    space = {
        "hidden": bt.Choice(["bernoulli", "relu"]),
        "dropout": bt.Float(0, 0.5),
        "temperature": bt.Float(0.5, 2),
    }
    result = bt.tune(bt.DBN((6, 4)), X, space=space, optimizer=optimizer, n_trials=5)
    assert result.n_failed == 0
    assert result.trials["layer2__temperature"].nunique() > 1
    assert [x.dropout for x in result.best_model.layers_] == list(result.best_params["dropout"])


@pytest.mark.parametrize("objective", ["reconstruction", "likelihood"])
def test_the_default_search_suits_real_units(objective):
    result = bt.tune(bt.RBM(hidden="relu"), X, objective=objective, n_trials=3)
    assert result.n_failed == 0
    assert abs(result.validation_score) < 0.8 * abs(result.baseline_validation)


def test_compare_takes_estimators_among_its_kinds(tmp_path):
    own = bt.RBM(4, hidden="relu"), {"learning_rate": bt.Float(0.01, 0.05)}
    kinds = ["rbm", bt.DBN((4, 2), algorithm="pcd", dropout=0.1), own]
    settings = {"optimizers": "random", "runs": 2, "n_trials": 2, "n_jobs": 1, "out": tmp_path}
    results = bt.compare(X, kinds=kinds, **settings).results
    assert set(results[["kind", "layers", "algorithm"]].itertuples(index=False, name=None)) == {
        ("rbm", 1, "cd"),
        ("DBN(algorithm=pcd, dropout=0.1, n_components=(4, 2))", 2, "pcd"),
        ("RBM(hidden=relu, n_components=4)", 1, "cd"),
    }
    assert (results.groupby("run")["baseline_test"].nunique() == 1).all()  # the same splits
    with pytest.raises(bt.InputError, match="Two kinds are called"):
        bt.compare(X, kinds=[bt.RBM(), bt.RBM()])
    with pytest.raises(bt.InputError, match="one objective"):
        bt.compare((X, np.arange(600) % 3), kinds=["rbm", bt.RBMClassifier()])


@pytest.mark.parametrize("hidden", ["bernoulli", "relu", "gaussian"])
@pytest.mark.parametrize("option", [{"dropout": 0.4}, {"temperature": 2.0}])
def test_the_history_has_the_error_of_the_machine_that_is_kept(hidden, option):
    X = np.random.default_rng(0).integers(2, size=(8, 30))  # so few that all are watched
    model = bt.RBM(5, hidden=hidden, n_iter=100, random_state=0, **option).fit(X)
    last = model.history_["train_error"].iloc[-1]
    assert last == pytest.approx(model.reconstruction_error(X), rel=1e-3)
