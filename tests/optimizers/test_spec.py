import json
import pickle
import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import boltztune as bt
from boltztune.optimizers.registry import OPTIMIZERS
from tests.optimizers.helpers import build, cube

parse = bt.OptimizerSpec.parse
EXAMPLE = Path(__file__).parents[2] / "examples" / "own_optimizer.py"


class Midpoint:
    def __init__(self, problem, fraction=0.5):
        self.point = {name: d.from_unit(fraction) for name, d in problem.space.items()}

    def ask(self):
        return [self.point]

    def tell(self, values):
        pass


@pytest.mark.parametrize(
    ("text", "params", "message"),
    [
        ("harmony", {}, "unknown name. Valid are: auto, random, hs, .*qihs"),
        ("harmony:quaternion", {}, "unknown name"),
        ("pso:quat", {}, "Valid are: real, complex, quaternion, octonion; with another norm"),
        ("cma-es:quaternion", {}, r"Valid are: real\."),
        ("qhs:octonion", {}, "Valid is hs:octonion"),
        ("hs@best", {}, "Valid are: default, paper"),
        ("hs", {"rate": 1}, "Valid are: population, hmcr, par, bw, shift"),
        ("hs", {"hmcr": 1.5}, "hmcr is 1.5. Valid is a number from 0 to 1"),
        ("hs", {"hmcr": "high"}, "Valid is a number"),
        ("ihs", {"bw_min": 0}, "Valid is a number above 0"),
        ("ihs", {"bw_min": 0.5}, "Valid is bw_min <= bw_max"),
        ("cs", {"variant": "all"}, "'single' or 'sweep'"),
        ("nghs", {"population": 1}, "from 2"),
        ("jade", {"population": 2}, "from 3"),
        ("cobide", {"population": 3}, "from 4"),
        ("cma-es", {"population": 1}, "4 or more"),
        ("no_such_module:Thing", {}, "installed or lie in the current folder"),
        (f"{__name__}:Midpiont", {}, "Its optimizers: Midpoint"),
        (Midpoint, {"speed": 1}, "It takes: problem, fraction"),
        (dict, {}, "lacks ask"),
        (None, {}, "lacks ask"),
    ],
)
def test_a_mistake_lists_what_is_valid(text, params, message):
    with pytest.raises(bt.InputError, match=message):
        parse(text, **params)


def test_spellings_of_one_choice_are_equal_and_others_differ():
    assert parse("QIHS") == parse("ihs:quaternion@default")
    assert parse("hs", hmcr=0.9).settings == parse("hs:real").settings
    specs = [parse("hs"), parse("qhs"), parse("hs@paper"), parse("hs", par=1), parse(Midpoint)]
    assert [spec.label for spec in specs] == ["hs", "qhs", "hs@paper", "hs(par=1)", "Midpoint"]
    assert len({json.dumps(spec.settings) for spec in specs}) == 5


@pytest.mark.parametrize("name", OPTIMIZERS)
def test_fifty_iterations_take_the_evaluations_that_the_papers_imply(name):
    expected = 55 if name.endswith("hs") else 105 if name == "cs" else 255
    assert parse(name).trials_for(50) == expected


@pytest.mark.parametrize(
    ("name", "params", "sizes"),
    [("ihs", {}, [1]), ("pso", {}, [5]), ("cs", {}, [2]), ("cs", {"variant": "sweep"}, [5, 5])],
)
def test_an_iteration_budget_ends_with_the_last_iteration(name, params, sizes):
    optimizer = build(name, n_trials=parse(name, **params).trials_for(7), **params)
    for size in [5, *sizes * 7]:
        iteration = optimizer.iteration
        assert len(optimizer.ask()) == size
        optimizer.tell([0.0] * size)
    assert iteration == optimizer.n_iterations == 7
    assert optimizer.n_told == optimizer.problem.n_trials


def test_a_users_class_object_or_path_drives_minimize():
    space = cube(1, 0, 8)
    ready = Midpoint(bt.Problem(space, 3, 0), 0.25)
    forms = [Midpoint, f"{__name__}:Midpoint", parse(Midpoint, fraction=1), ready]
    found = [bt.minimize(lambda p: p["x0"], space, optimizer=o, n_trials=3) for o in forms]
    assert [result.best_value for result in found] == [4, 4, 8, 2]


@pytest.mark.filterwarnings("ignore::boltztune.BoltztuneWarning")
def test_a_users_class_drives_tune():
    rows, space = [[0, 1, 1], [1, 0, 0]] * 20, {"n_components": bt.Int(1, 5)}
    result = bt.tune(bt.RBM(), rows, space=space, optimizer=Midpoint, n_trials=2, n_jobs=1)
    assert result.trials["n_components"].tolist() == [3, 3]


def test_a_class_from_the_current_folder_reaches_a_worker_that_lacks_it(tmp_path, monkeypatch):
    shutil.copy(EXAMPLE, tmp_path / "local_optimizer.py")
    monkeypatch.chdir(tmp_path)
    sent = pickle.dumps(parse("local_optimizer:HillClimber", offspring=3))
    worker = (
        "import pickle, sys, boltztune as bt; spec = pickle.load(sys.stdin.buffer);"
        "print(len(spec.build(bt.Problem({'x': bt.Float(0, 1)}, 9, 0)).ask()))"
    )
    done = subprocess.run(
        [sys.executable, "-c", worker], input=sent, capture_output=True, cwd=tmp_path.parent
    )
    assert done.stdout.strip() == b"3", done.stderr


def test_the_example_finds_its_minimum(capsys):
    runpy.run_path(str(EXAMPLE), run_name="__main__")
    assert capsys.readouterr().out == "rate 0.010, units 7\n"
