"""pcd at a constant rate ruins the density of bars and stripes, and has to say so."""

import re
import warnings

import numpy as np
import pytest

import boltztune as bt
from tests.cli.helpers import command
from tests.models import tiny

X = np.tile(np.vstack([tiny.bit_rows(4).repeat(4, axis=1), np.tile(tiny.bit_rows(4), 4)]), (10, 1))
INDEPENDENT = -16 * np.log(2)


@pytest.mark.parametrize("algorithm", ["pcd", "fpcd"])
def test_the_warning_understates_the_true_shortfall(algorithm):
    with pytest.warns(bt.BoltztuneWarning, match="independent columns") as caught:
        rbm = bt.RBM(16, algorithm=algorithm, n_iter=200, random_state=0).fit(X)
    claimed = float(re.search(r"at least (\S+) nats", str(caught[0].message))[1])
    assert claimed < INDEPENDENT - rbm.log_likelihood(X).value


@pytest.mark.parametrize(
    "cure",
    [
        {"algorithm": "ptt"},
        {"algorithm": "pcd", "learning_rate": 0.05, "learning_rate_schedule": "linear"},
    ],
    ids=["ptt", "a falling rate"],
)
def test_the_ways_out_work(cure):
    with warnings.catch_warnings(action="error"):
        rbm = bt.RBM(16, n_iter=200, random_state=0, **cure).fit(X)
    assert rbm.log_likelihood(X).value > INDEPENDENT + 4


def test_the_command_warns_too(capsys, tmp_path):
    np.save(tmp_path / "bars.npy", X)
    flags = "--algorithm", "pcd", "--n-iter", 200, "--out", tmp_path / "run"
    assert "independent columns" in command(capsys, "train", tmp_path / "bars.npy", *flags).err
