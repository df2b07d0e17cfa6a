"""The wrappers ask for just what Hyperopt and Optuna ask for when they run on their own."""

import hyperopt
import numpy as np
import optuna
import pytest

from boltztune import Choice, Float
from tests.optimizers.helpers import build, cube, run


def bowl(points):
    return ((np.atleast_2d(points) - 0.3) ** 2).sum(axis=1)


@pytest.mark.parametrize(("name", "module"), [("hyperopt-rs", "rand"), ("hyperopt-tpe", "tpe")])
def test_hyperopt(name, module):
    direct = []
    hyperopt.fmin(
        lambda x: direct.append(x) or bowl(x)[0],
        [hyperopt.hp.uniform(label, 0, 1) for label in cube(3)],
        getattr(hyperopt, module).suggest,
        max_evals=35,
        rstate=np.random.default_rng(7),
        verbose=False,
    )
    assert (run(build(name, 3, 35, seed=7), bowl)[0] == direct).all()


# Asking for a whole generation at once shifts the random stream of CMA-ES after its first update.
@pytest.mark.parametrize(
    ("name", "sampler", "n"), [("optuna-tpe", "TPE", 35), ("cma-es", "CmaEs", 9)]
)
def test_optuna(name, sampler, n):
    own = {"multivariate": True, "constant_liar": True} if sampler == "TPE" else {}
    study = optuna.create_study(
        sampler=getattr(optuna.samplers, f"{sampler}Sampler")(seed=7, **own)
    )
    study.optimize(lambda t: bowl([t.suggest_float(x, 0, 1) for x in cube(3)])[0], n_trials=n)
    direct = [list(trial.params.values()) for trial in study.trials]
    assert (run(build(name, 3, n, seed=7), bowl)[0] == direct).all()


def test_cma_es_converges_despite_failures():
    def fragile(points):
        return np.where(points[:, 0] > 0.4, np.inf, bowl(points))

    # Random search gets this close with probability 0.001.
    assert run(build("cma-es", 3, 255), fragile)[1].min() < 1e-4


@pytest.mark.parametrize("name", ["optuna-tpe", "cma-es"])
def test_optuna_stays_silent_and_its_logging_is_left_alone(name, caplog):
    logger = optuna.logging.get_logger("optuna")
    logger.addHandler(caplog.handler)
    try:
        run(build(name, 2, 12), bowl)
    finally:
        logger.removeHandler(caplog.handler)
    assert not caplog.records
    assert optuna.logging.get_verbosity() == optuna.logging.INFO


def test_tpe_uses_the_starts_on_request():
    space, start = {"x": Float(0, 1), "k": Choice(["a", "b"])}, {"x": 0.123, "k": "b"}
    assert build("optuna-tpe", space, starts=[start], use_starts=True).ask() == [start]
    assert build("optuna-tpe", space, starts=[start]).ask() != [start]
