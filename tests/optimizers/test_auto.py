import numpy as np
import pytest
from scipy import stats

from boltztune import Choice, Float, Int, minimize
from boltztune.optimizers import surrogate
from tests.optimizers.helpers import build, run


def landscape(n_variables, seed):
    """A lopsided, tilted bowl, and its noisy form with outliers and a region that fails."""
    rng = np.random.default_rng(seed)
    centre, weights = rng.uniform(0.15, 0.85, n_variables), rng.lognormal(0, 1, n_variables)
    tilt = np.eye(n_variables) + rng.normal(0, 0.15, (n_variables, n_variables))

    def truth(points):
        gaps = (points - centre) @ tilt
        return (gaps**2 * np.exp(gaps)) @ weights / weights.mean()

    def observed(points):
        values = truth(points) + rng.normal(0, 0.01, len(points))
        values[rng.random(len(points)) < 0.03] = 1e6
        return np.where(points[:, 0] > centre[0] + 0.25, np.inf, values)

    return truth, observed


def test_it_begins_with_the_starts_brought_into_the_space():
    space = {"x": Float(1e-3, 1, log=True), "n": Int(1, 9), "k": Choice(["a", "b", "c"])}
    start = {"x": 0.03, "n": 4, "k": "c"}
    batch = build("auto", space, starts=[start, start, {"x": 7, "k": "z", "other": 1}]).ask()
    assert batch[:2] == [start, {"x": 1, "n": 5, "k": "b"}]


@pytest.mark.parametrize("n_starts", [0, 1, 9])
def test_batches_and_memory_keep_their_size(n_starts):
    optimizer = build("auto", 3, starts=[{"x0": i / 10} for i in range(n_starts)])
    for _ in range(40):
        batch = optimizer.ask()
        assert len(batch) == 4
        optimizer.tell([sum(params.values()) for params in batch])
    assert len(optimizer.points) == 48
    assert optimizer.values.min() == optimizer.best_value


def test_the_unit_of_the_values_does_not_matter():
    truth = landscape(5, 0)[0]
    plain = run(build("auto", 5, 40), truth)[0]
    assert (run(build("auto", 5, 40), lambda x: 2.0**40 * truth(x))[0] == plain).all()


def test_it_beats_tpe_on_noisy_landscapes():
    def regret(name, seed):
        truth, observed = landscape(10, seed)
        points, values = run(build(name, 10, 60, seed), observed)
        return truth(points)[values.argmin()]

    log_ratios = [np.log(regret("auto", s) / regret("optuna-tpe", s)) for s in range(40)]
    assert np.mean(log_ratios) + 2 * stats.sem(log_ratios) < 0


def test_it_solves_a_mixed_space_without_repeating_itself():
    space = {"x": Float(1e-4, 1, log=True), "n": Int(1, 9), "k": Choice(list("abcde"))}

    def f(params):
        return np.log10(params["x"] / 0.01) ** 2 + (params["n"] - 7) ** 2 / 9 + (params["k"] != "d")

    for seed in range(3):
        result = minimize(f, space, n_trials=80, random_state=seed)
        assert result.best_value < 0.01
        assert not result.trials.duplicated(["x", "n", "k"]).any()


def test_the_models_gradient_is_that_of_its_posterior():
    rng = np.random.default_rng(0)
    points = rng.normal(size=(12, 2))
    model = surrogate.GaussianProcess(2)
    model.fit(points, np.sin(points).sum(axis=1), pessimism=0.5)

    def log_posterior(offsets):
        model._offsets = offsets
        model._condition(points, 1.0)
        covariance = model._variance * np.linalg.inv(model._precision)
        prior = stats.norm(0, model._deviations).logpdf(offsets).sum()
        return stats.multivariate_normal(cov=covariance).logpdf(model._targets) + prior

    at = rng.normal(size=3)
    numeric = [(log_posterior(at + h) - log_posterior(at - h)) / 2e-5 for h in 1e-5 * np.eye(3)]
    model._offsets = at
    assert model._gradient(model._condition(points, 1.0)) == pytest.approx(numeric, rel=1e-4)
