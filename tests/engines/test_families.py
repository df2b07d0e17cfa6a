"""Which kernels run a training, and what happens where none can be loaded."""

import subprocess
import sys
from dataclasses import dataclass

import pytest

from boltztune.engines.families import family_for
from boltztune.engines.rule import UpdateRule
from boltztune.machine.units import Units


@dataclass(frozen=True)
class WithNewOption(UpdateRule):
    unheard_of: float = 0.0


@pytest.mark.parametrize(
    ("options", "visible", "has_gaps", "expected"),
    [
        ({"algorithm": "fpcd", "up": 2}, "bernoulli", False, "bits"),
        ({"algorithm": "cd"}, "bernoulli", True, None),
        ({"algorithm": "cd"}, "gaussian", False, None),
        ({"algorithm": "cd", "solver": "adam"}, "gaussian", True, "chains"),
        ({"algorithm": "pcd", "n_chains": 9}, "bernoulli", False, "chains"),
        ({"algorithm": "ptt"}, "bernoulli", False, "chains"),
        ({"algorithm": "pl", "l2_penalty": 1}, "binned", True, "cells"),
        ({"algorithm": "pl", "up": 2}, "binned", False, None),
    ],
)
def test_a_family_takes_what_it_lists_and_declines_the_rest(options, visible, has_gaps, expected):
    def family(**more):
        rule = WithNewOption(**options, **more)
        return family_for(rule.algorithm, rule, Units.named(visible, 3), has_gaps)

    assert family() == expected
    assert family(unheard_of=0.5) is None
    assert family(hidden="gaussian") == (expected if expected == "bits" else None)


TRAININGS = """
import sys, warnings
import numpy as np
import boltztune as bt
from boltztune.models import compile_kernels, kernels_are_cached

catcher = warnings.catch_warnings(record=True)
heard = catcher.__enter__()
warnings.simplefilter("always")
rng = np.random.default_rng(0)
kind = rng.integers(2, size=200)
X = (kind[:, None] ^ (rng.random((200, 6)) < 0.05)).astype(float)
table = np.column_stack([10 * kind + rng.normal(size=200) for _ in range(3)])
options = {"engine": sys.argv[1], "random_state": 0}

for more in {}, {"solver": "adam", "learning_rate": 0.05}, {"algorithm": "ptt", "n_iter": 60}:
    rbm = bt.RBM(4, **options, **more).fit(X)
    assert rbm.reconstruction_error(X) < 0.125, more
bt.DBM((4, 2), algorithm="ptt", n_iter=2, n_joint_iter=2, **options).fit(X)
assert bt.DBNClassifier((4,), n_finetune_iter=5, **options).fit(X, kind).score(X, kind) > 0.9
binned = bt.RBM(4, visible="binned", n_iter=2, **options).fit(table)
"""
ANSWERS = """
compile_kernels("pl")
assert kernels_are_cached()
exact, found = (rbm.log_likelihood(X, method=x, n_temperatures=200) for x in ("exact", "ais"))
assert abs(found.log_z - exact.log_z) < 4 * found.stderr + 1e-3
assert np.corrcoef(rbm.sample(500, random_state=0).T)[0, 1] > 0.5
assert np.corrcoef(np.asarray(binned.sample(500, random_state=0)).T)[0, 1] > 0.5
filled = np.asarray(binned.impute([[10, np.nan, np.nan], [0, 0, np.nan]], random_state=0))
assert filled[0, 2] > 7 and filled[1, 2] < 3
usual, odd = binned.score_samples([[10, 10, 10], [10, 10, 0]])
assert usual > odd
"""
REPORT = """
for warning in heard:
    print(warning.category.__name__, warning.message)
"""


def python(code, engine):
    ended = subprocess.run([sys.executable, "-c", code, engine], capture_output=True, text=True)
    assert ended.returncode == 0, ended.stderr
    return ended.stdout.splitlines()


def test_the_dense_engine_never_imports_numba():
    assert python(TRAININGS + "assert 'numba' not in sys.modules" + REPORT, "dense") == []


@pytest.mark.parametrize(
    "damage",
    [
        "import sys; sys.modules['numba'] = None",
        "from numba.core import caching; del caching.CompileResultCacheImpl",
    ],
)
def test_without_kernels_everything_runs_with_one_warning(damage):
    (warning,) = python(damage + TRAININGS + ANSWERS + REPORT, "auto")
    assert warning.startswith("BoltztuneWarning The compiled kernels cannot be loaded")
    assert "pip install" in warning
