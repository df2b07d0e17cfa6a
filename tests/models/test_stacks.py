import numpy as np
import pytest
from scipy.special import expit

import boltztune as bt
from boltztune.engines.gradients import contrastive
from boltztune.engines.rule import UpdateRule
from boltztune.engines.trainer import PlainTrainer
from boltztune.machine.backends import NumpyBackend
from boltztune.models import LayerCache
from boltztune.training import greedy
from tests.models import tiny


@pytest.mark.parametrize("hidden", [(4, 3), (4, 3, 2)])
def test_dbm_inference_reaches_the_mean_field_fixed_point(hidden):
    dbm, X = tiny.random_model(bt.DBM, (5, *hidden)), tiny.bit_rows(5)
    means = tiny.mean_field(dbm, X)
    np.testing.assert_allclose(dbm.transform(X), means[-1], atol=1e-3)
    down = dbm.transform(X)
    for rbm in dbm.layers_[::-1]:
        factor = 1 if rbm is dbm.layers_[0] else 2
        down = expit(factor * down @ rbm.components_ + rbm.intercept_visible_)
    np.testing.assert_allclose(dbm.reconstruct(X), down)
    np.testing.assert_allclose(dbm.inverse_transform(dbm.transform(X)), down)
    bottom = dbm.layers_[0]
    np.testing.assert_allclose(
        dbm.set_params(reconstruct_from="first").reconstruct(X),
        expit(means[0] @ bottom.components_ + bottom.intercept_visible_),
        atol=1e-3,
    )


def test_dbn_passes_probabilities_up_and_down():
    dbn, X = tiny.random_model(bt.DBN, (5, 4, 3)), tiny.bit_rows(5)
    values = tiny.upward_pass(dbn, X)[-1]
    np.testing.assert_allclose(dbn.transform(X), values)
    for rbm in dbn.layers_[::-1]:
        values = expit(values @ rbm.components_ + rbm.intercept_visible_)
    assert dbn.reconstruction_error(X) == pytest.approx(np.mean((values - X) ** 2))
    assert dbn.score(X) == -dbn.reconstruction_error(X)


@pytest.fixture
def started_layers(monkeypatch):
    """Records the input, the update rule and the engine of each layer that begins to train."""
    calls, start_trainer = [], greedy.start_trainer

    def spy(plan, rows, *others):
        calls.append((rows.dense(), plan.rule, start_trainer(plan, rows, *others)))
        return calls[-1][-1]

    monkeypatch.setattr(greedy, "start_trainer", spy)
    return calls


def test_dbm_pretraining_doubles_inputs_and_averages_shared_biases(started_layers):
    dbm = bt.DBM((6, 5, 4), n_iter=20, random_state=0).fit(tiny.patterns(200))
    inputs, rules, trainers = zip(*started_layers, strict=True)
    layers = [trainer.parameters() for trainer in trainers]
    assert [(rule.up, rule.down) for rule in rules] == [(2, 1), (2, 2), (1, 2)]
    for level in (0, 1):
        weights, _, bias = layers[level]
        np.testing.assert_allclose(
            inputs[level + 1], expit(2 * inputs[level] @ weights + bias), atol=1e-5
        )
        shared = (bias + layers[level + 1].visible_bias) / 2
        np.testing.assert_array_equal(dbm.layers_[level].intercept_hidden_, shared)
        np.testing.assert_array_equal(dbm.layers_[level + 1].intercept_visible_, shared)


def test_one_hidden_layer_is_a_plain_rbm():
    X = tiny.patterns(100)
    expected = bt.RBM(5, n_iter=30, random_state=3).fit(X).reconstruct(X)
    for kind in (bt.DBN, bt.DBM):
        np.testing.assert_array_equal(
            kind((5,), n_iter=30, random_state=3).fit(X).reconstruct(X), expected
        )


def test_a_sequence_gives_one_value_per_layer():
    dbn = bt.DBN((6, 4), learning_rate=(0.2, 0.3), n_iter=[20, 30], algorithm=("cd", "pcd"))
    history = dbn.fit(tiny.patterns(200)).history_.groupby("layer")
    assert list(history.learning_rate.max()) == [0.2, 0.3]
    assert list(history.size()) == [20, 30]
    assert [rbm.algorithm for rbm in dbn.layers_] == ["cd", "pcd"]


def test_the_cache_saves_work_and_changes_nothing(started_layers):
    rows, cache = bt.DBN().prepare(tiny.patterns(100)), LayerCache()
    bt.DBN((6, 4), random_state=(1, 2)).fit(rows, cache=cache)
    cached = bt.DBN((6, 3), random_state=(1, 5)).fit(rows, cache=cache)
    assert len(started_layers) == 3
    fresh = bt.DBN((6, 3), random_state=(1, 5)).fit(rows)
    np.testing.assert_array_equal(cached.transform(rows), fresh.transform(rows))
    bt.DBN((6, 3), momentum=0.1, random_state=(1, 5)).fit(rows, cache=cache)
    assert len(started_layers) == 7


def test_a_cached_lower_layer_from_pl_does_not_stand_in_for_a_top_one():
    """Only a top layer leaves states from which to sample."""
    rows, cache = bt.DBN().prepare(tiny.patterns(100)), LayerCache()
    options = {"algorithm": "pl", "n_iter": 1, "random_state": 0}
    bt.DBN((6, 4), **options).fit(rows, cache=cache)
    cached, fresh = (bt.DBN((6,), **options).fit(rows, cache=x) for x in (cache, None))
    np.testing.assert_array_equal(*(x.sample(20, random_state=0) for x in (cached, fresh)))


@pytest.mark.parametrize("hidden", [(3, 2), (3, 2, 2)])
def test_the_joint_update_is_the_centred_gradient(hidden, monkeypatch):
    monkeypatch.setattr(contrastive, "MEAN_FIELD_SWEEPS", 40)
    dbm, X = tiny.random_model(bt.DBM, (4, *hidden), scale=0.7), tiny.patterns(8, 4)
    data = [X, *tiny.mean_field(dbm, X)]
    visible, states, log_p = tiny.joint(dbm)
    p = np.exp(log_p).ravel()
    model = [np.repeat(visible, log_p.shape[1], 0), *(np.tile(x, (16, 1)) for x in states)]
    offsets = [x.mean(0) for x in data]
    for_biases = [x.mean(0) - p @ y for x, y in zip(data, model, strict=True)]
    for_weights = []
    for low in range(len(hidden)):
        high = low + 1
        seen = (data[low] - offsets[low]).T @ (data[high] - offsets[high]) / len(X)
        expected = (model[low] - offsets[low]).T @ (p[:, None] * (model[high] - offsets[high]))
        for_weights.append(seen - expected)
        for_biases[low] -= for_weights[low] @ offsets[high]
        for_biases[high] -= offsets[low] @ for_weights[low]

    n_chains, start = 20_000, dbm.fitted_.network.layers
    rows = dbm.prepare(np.tile(X, (n_chains // len(X), 1)))
    rule = UpdateRule("pcd", gibbs_steps=30, batch_size=n_chains)
    trainer = PlainTrainer(
        contrastive.MeanField(dbm.fitted_.network, rows.mean, rule, NumpyBackend(0))
    )
    trainer.train(rows, np.arange(n_chains), 1.0, 0.1)
    stderr = 0.5 / np.sqrt(n_chains)
    for level, (old, new) in enumerate(zip(start, trainer.parameters(), strict=True)):
        expected = 0.9 * old.weights + for_weights[level]
        np.testing.assert_allclose(new.weights, expected, atol=4.5 * stderr)
        # A bias also carries the errors of up to 7 weights, each times an offset of about a half.
        steps = new.visible_bias - old.visible_bias, new.hidden_bias - old.hidden_bias
        for step, gradient in zip(steps, for_biases[level:], strict=False):
            np.testing.assert_allclose(step, gradient, atol=4.5 * 2 * stderr)


LIBDEEP = [  # test errors of the papers' own C library
    ((50,), 0.1, 0.0002, 0.5, 0.1154),
    ((50, 50), 0.1, 0.0002, 0.5, 0.1436),
    ((50, 50, 50), 0.1, 0.0002, 0.5, 0.1578),
    ((50,), 0.5, 0.5, 0.005, 0.2106),
    ((50,), 0.9, 0.1, 0.005, 0.1828),
    ((100,), 0.5, 0.1, 0.01, 0.1801),
]


@pytest.mark.parametrize("engine", ["fused", "dense"])
@pytest.mark.parametrize(("hidden", "rate", "decay", "momentum", "error"), LIBDEEP)
def test_semeion_errors_match_libdeep(papers_data, engine, hidden, rate, decay, momentum, error):
    X = np.loadtxt(papers_data / "semeion" / "semeion.data")[:, :256]
    X = X[np.random.default_rng(0).permutation(1593)]
    dbn = bt.DBN(hidden, learning_rate=rate, weight_decay=decay, momentum=momentum, engine=engine)
    dbn.set_params(init_scale=0.1, init_bias="zero", centering=False, shuffle=False)
    dbn.set_params(algorithm="cd", n_iter=10, batch_size=20, learning_rate_schedule="constant")
    train = dbn.prepare(X[:477])
    # At the highest rate one run's deviation is 0.005, as large as the tolerance for three.
    seeds = range(3 if rate < 0.9 else 60)
    fits = (dbn.set_params(random_state=seed).fit(train) for seed in seeds)
    assert np.mean([fit.reconstruction_error(X[477:]) for fit in fits]) == pytest.approx(
        error, abs=0.005
    )
