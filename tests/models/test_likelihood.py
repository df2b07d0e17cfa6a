import warnings

import numpy as np
import pytest
from scipy.special import entr, logsumexp

import boltztune as bt
from boltztune.inference.partition import Run, until_agreed
from tests.models import tiny


@pytest.mark.parametrize("sizes", [(6, 3), (3, 7)])
def test_exact_likelihood_and_free_energy_match_enumeration(sizes):
    rbm = tiny.random_model(bt.RBM, sizes)
    visible, p = tiny.marginal(rbm)
    result = rbm.log_likelihood(visible)
    np.testing.assert_allclose(result.per_row, np.log(p), atol=1e-6)
    np.testing.assert_allclose(-rbm.free_energy(visible) - result.log_z, np.log(p), atol=1e-6)
    assert (result.method, result.stderr, result.is_bound) == ("exact", 0, False)
    assert result.value == pytest.approx(np.log(p).mean())


@pytest.mark.parametrize("scale", [1, 40])
def test_pseudo_likelihood_matches_enumeration(scale):
    rbm = tiny.random_model(bt.RBM, (5, 4), scale=scale)
    visible, _, log_joint = tiny.joint(rbm)
    log_p, rows = logsumexp(log_joint, axis=1), np.arange(32)
    expected = sum(log_p - np.logaddexp(log_p, log_p[rows ^ (1 << bit)]) for bit in range(5))
    np.testing.assert_allclose(rbm.score_samples(visible), expected, atol=1e-6)


def test_without_parameters_every_bit_costs_ln_2():
    X = tiny.patterns(10)
    rbm = bt.RBM(3, n_iter=0, init_scale=0, init_bias="zero").fit(X)
    assert rbm.log_likelihood(X).value == pytest.approx(-12 * np.log(2))
    np.testing.assert_allclose(rbm.score_samples(X), -12 * np.log(2))
    X[:, ::3] = np.nan
    np.testing.assert_allclose(rbm.score_samples(X), -12 * np.log(2))


def test_huge_weights_give_finite_answers():
    rbm = tiny.random_model(bt.RBM, (5, 4))
    rbm.components_ = 1000 * np.sign(rbm.components_)
    X = tiny.bit_rows(5).astype(np.float32)
    for values in (rbm.free_energy(X), rbm.score_samples(X), rbm.log_likelihood(X).per_row):
        assert np.isfinite(values).all()


@pytest.mark.parametrize(
    ("kind", "sizes"), [(bt.RBM, (12, 8)), (bt.DBM, (6, 5, 4)), (bt.DBN, (6, 5, 4))]
)
def test_ais_is_within_its_standard_errors_of_the_exact_value(kind, sizes):
    model = tiny.random_model(kind, sizes, scale=2)
    X = model.sample(100, burn_in=200, random_state=0)
    exact = model.log_likelihood(X)
    options = {"method": "ais", "n_temperatures": 500, "n_chains": 200}
    runs = [model.log_likelihood(X, **options, random_state=seed) for seed in range(8)]
    z = np.array([(run.value - exact.value) / run.stderr for run in runs])
    assert (np.abs(z) < 3).sum() >= 7  # one miss in 8 happens 2% of the time, two 0.02%
    assert abs(z.mean()) < 4 / np.sqrt(len(z))
    assert z.std() > 0.2  # so the standard error is not merely huge
    assert np.mean([run.reverse for run in runs]) == pytest.approx(exact.value, abs=0.1)


@pytest.mark.filterwarnings("ignore::boltztune.BoltztuneWarning")
def test_rows_and_their_reference_are_ranked_with_one_estimate_of_log_z():
    rbm = tiny.random_model(bt.RBM, (24, 22), scale=0.3)
    for array in rbm.components_, rbm.intercept_visible_, rbm.intercept_hidden_:
        array[:] = np.round(8 * array) / 8  # sums are then exact, so equal rows tie
    rows = np.random.default_rng(0).integers(0, 2, (40, 24))
    X = rows[np.argsort(rbm.free_energy(rows))[[-1, 0]]]
    reference = np.vstack([rows, X[:1].repeat(960, axis=0)])
    scores = bt.score_rows(rbm, X, measure="likelihood", reference=reference)
    np.testing.assert_allclose(scores["percentile"], [96.1 / 2, 99.95])


def test_a_run_that_is_too_short_is_caught():
    rbm = tiny.random_model(bt.RBM, (60, 40), scale=3)
    X = rbm.sample(50, burn_in=100, random_state=0)
    with pytest.warns(bt.BoltztuneWarning) as caught:
        result = rbm.log_likelihood(X, n_temperatures=3)
    messages = " ".join(str(warning.message) for warning in caught)
    assert "disagree" in messages and "not trusted" in messages
    assert not result.is_trusted
    assert result.reverse < result.value


def test_repeats_anneal_longer_until_they_agree():
    asked = []

    def repeat(miss):
        def run(n_temperatures):
            asked.append(n_temperatures)
            return Run(7 - miss * (n_temperatures < 300), 0.01)

        return run

    repeats = [repeat(miss) for miss in (0, 2, 4)]
    found = until_agreed(repeats, 900)
    assert asked == [100] * 3 + [300] * 3
    assert (found.log_z, found.doubts) == (pytest.approx(7), ())
    short = until_agreed(repeats, 200)  # each is sure of itself, and only the others show it up
    assert short.doubts and short.stderr == pytest.approx(2)
    assert until_agreed(repeats[:1], 900).doubts


def test_a_mode_that_no_chain_falls_into_is_put_together_from_lesser_ones():
    """Twelve machines side by side, each with a trap that a single row shows."""
    n_parts, width, log_odds = 12, 40, 3
    rbm = tiny.random_model(bt.RBM, (n_parts * width, 2 * n_parts))
    owners = np.eye(n_parts).repeat(width, axis=1)
    rbm.components_, rbm.intercept_visible_ = 4 * owners.repeat(2, axis=0), np.full(480, -2.0)
    off, one, both = width * np.logaddexp(0, [-2, 2, 6])
    bias = (off - both + log_odds) / 2
    rbm.intercept_hidden_ = np.full(2 * n_parts, bias)
    log_z = n_parts * logsumexp([off, one + bias, one + bias, both + 2 * bias])
    found = rbm.log_likelihood(owners, reverse=False)
    assert found.is_trusted
    assert found.log_z == pytest.approx(log_z, abs=4 * found.stderr)


@pytest.mark.parametrize("sizes", [(4, 3, 2), (3, 3, 2, 2), (2, 6, 2)])
@pytest.mark.parametrize(("kind", "q"), [(bt.DBN, tiny.upward_pass), (bt.DBM, tiny.mean_field)])
def test_bounds_match_enumeration_and_lie_below_the_likelihood(kind, q, sizes):
    model = tiny.random_model(kind, sizes)
    visible, hidden, log_p = tiny.joint(model)
    truth = logsumexp(log_p, axis=1)
    means = q(model, visible)
    if kind is bt.DBN:  # the top layer is summed out exactly
        top_states = 2 ** sizes[-1]
        log_p = logsumexp(log_p.reshape(len(visible), -1, top_states), axis=2)
        means, hidden = means[:-1], [layer[::top_states] for layer in hidden[:-1]]
    mu, h = np.hstack(means)[:, None], np.hstack(hidden)[None]
    weights = np.where(h, mu, 1 - mu).prod(-1)
    bound = (weights * log_p + entr(weights)).sum(1)

    result = model.log_likelihood(visible)
    # The DBN's expectation is sampled 2,000 times per row; its terms vary by less than 4 nats.
    tolerance = 4 * 4 / np.sqrt(2000) if kind is bt.DBN else 1e-5
    np.testing.assert_allclose(result.per_row, bound, atol=tolerance)
    assert result.value == pytest.approx(bound.mean(), abs=tolerance / np.sqrt(len(visible)))
    assert (bound < truth).all()
    assert result.is_bound
    assert "bound" in result.method


def test_rows_with_gaps_get_a_bound_on_their_known_entries():
    rbm = tiny.random_model(bt.RBM, (5, 3), scale=0.3)
    visible, p = tiny.marginal(rbm)
    truth = np.log(p[(visible[:, :3] == [1, 0, 1]).all(1)].sum())
    result = rbm.log_likelihood([[1, 0, 1, np.nan, np.nan]])
    assert result.is_bound
    assert truth - 0.05 < result.value < truth


def test_grey_rows_are_binarised_the_same_way_every_time():
    rbm = tiny.random_model(bt.RBM, (5, 3))
    grey = np.random.default_rng(0).random((30, 5))
    first, second = (rbm.log_likelihood(grey, random_state=seed) for seed in (1, 2))
    assert first.binarised
    assert first.value == second.value
    assert not rbm.log_likelihood(grey.round()).binarised


@pytest.mark.parametrize("engine", ["fused", "dense"])
@pytest.mark.parametrize("algorithm", ["cd", "pcd", "fpcd"])
def test_the_expected_step_is_the_likelihoods_gradient(engine, algorithm):
    data = tiny.patterns(8, 4)
    options = {"algorithm": algorithm, "engine": engine, "centering": False, "gibbs_steps": 30}
    rbm = tiny.random_model(bt.RBM, (4, 3), scale=0.7, **options)
    arrays = rbm.components_, rbm.intercept_visible_, rbm.intercept_hidden_
    numbers = (data @ 2 ** np.arange(4)[::-1]).astype(int)

    def slope(array, place):
        values = []
        for shift in (1e-5, -2e-5, 1e-5):
            array[place] += shift
            values.append(np.log(tiny.marginal(rbm)[1][numbers]).mean())
        return (values[0] - values[1]) / 2e-5

    gradient = np.array([slope(x, place) for x in arrays for place in np.ndindex(x.shape)])
    n_chains = 40_000
    rbm.set_params(learning_rate=1, weight_decay=0, batch_size=n_chains, random_state=0)
    rbm.partial_fit(np.tile(data, (n_chains // len(data), 1)))
    after = rbm.components_, rbm.intercept_visible_, rbm.intercept_hidden_
    step = np.concatenate([(new - old).ravel() for new, old in zip(after, arrays, strict=True)])
    np.testing.assert_allclose(step, gradient, atol=4.5 * 0.5 / np.sqrt(n_chains))


def test_joint_training_raises_a_dbms_likelihood():
    X = tiny.patterns(400, 8)
    numbers = (X @ 2 ** np.arange(8)[::-1]).astype(int)
    with warnings.catch_warnings(action="ignore"):
        greedy, joint = (
            bt.DBM((5, 3), n_joint_iter=n, joint_learning_rate=0.1, random_state=0).fit(X)
            for n in (0, 20)
        )
    before, after = (np.log(tiny.marginal(model)[1][numbers]).mean() for model in (greedy, joint))
    assert after > before + 0.1
    assert list(joint.history_.query("layer == 0").epoch) == list(range(1, 21))
