"""What each release stored still opens, whole."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest

import boltztune as bt
from tests.compatibility import release

pytestmark = pytest.mark.filterwarnings("ignore::boltztune.BoltztuneWarning")


@pytest.fixture(params=["format-1"])
def folder(request, tmp_path):
    return shutil.copytree(Path(__file__).parent / request.param, tmp_path / "stored")


def expected(folder, name):
    return json.loads((folder / "expected.json").read_text())[name]


@pytest.mark.parametrize("kind", release.KINDS)
def test_a_model_gives_the_same_answers(folder, kind):
    model = bt.load(folder / f"{kind}.safetensors")
    assert type(model) is type(release.KINDS[kind])
    assert len(model.history_) >= 3
    np.testing.assert_allclose(release.answers(model, folder), expected(folder, kind), atol=1e-3)


def test_a_finished_tune_is_read(folder):
    result = release.tune(folder, "rbm", folder / "tune")
    assert result.trials["score"].tolist() == expected(folder, "tune")
    answers = release.answers(result.best_model, folder)
    np.testing.assert_allclose(answers, expected(folder, "rbm"), atol=1e-3)
    assert "survey" in bt.write_report(folder / "study").read_text("utf-8")


def test_a_study_is_extended_and_keeps_its_results(folder):
    results = release.compare(folder, runs=3).results
    assert len(results) == 6
    assert results.query("run <= 2")["test_score"].tolist() == expected(folder, "study")
