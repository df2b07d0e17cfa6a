"""What each release stored still opens, whole."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import load_file

import boltztune as bt
from tests.compatibility import release

pytestmark = pytest.mark.filterwarnings("ignore::boltztune.BoltztuneWarning")


SINCE_FORMAT_2 = pytest.mark.parametrize("folder", ["format-2", "format-3"], indirect=True)
BEFORE_FORMAT_3 = pytest.mark.parametrize("folder", ["format-1", "format-2"], indirect=True)
SINCE_FORMAT_3 = pytest.mark.parametrize("folder", ["format-3"], indirect=True)


@pytest.fixture(params=["format-1", "format-2", "format-3"])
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


@BEFORE_FORMAT_3
def test_a_study_of_a_table_is_read_unchanged_and_takes_no_unlike_searches(folder):
    before = (folder / "study" / "study.sqlite").read_bytes()
    results = release.compare(folder, runs=2).results
    assert results["test_score"].tolist() == expected(folder, "study")
    with pytest.raises(bt.InputError, match="other units"):
        release.compare(folder, runs=3)
    assert (folder / "study" / "study.sqlite").read_bytes() == before


@BEFORE_FORMAT_3
def test_the_earlier_defaults_may_be_spelt_out_but_a_count_of_trials_is_not_guessed(folder):
    X, settings = release.read_rows(folder)[0], {"space": release.SPACE, "optimizer": "hs"}
    found = bt.tune(bt.RBM(batch_size=20), X, n_trials=3, out=folder / "tune", **settings)
    assert found.trials["score"].tolist() == expected(folder, "tune")
    with pytest.raises(bt.InputError, match="trials = 3"):
        bt.tune(bt.RBM(), X, out=folder / "tune", **settings)


@BEFORE_FORMAT_3
def test_a_model_that_has_to_be_trained_again_is_not_passed_off_as_the_old_one(folder):
    (folder / "tune" / "model.safetensors").unlink()
    with pytest.warns(bt.BoltztuneWarning, match="may differ"):
        release.tune(folder, "rbm", folder / "tune")


@SINCE_FORMAT_2
@pytest.mark.parametrize(
    ("kind", "parts"),
    [
        (
            "table",
            [("companion1.", "direct.machine2."), "label.", ("starts.", "clusters."), "column"],
        ),
        ("density", ["equilibrium."]),
        ("autoencoder", ["finetuned1."]),
    ],
)
def test_a_later_kind_of_model_opens_whole(folder, kind, parts):
    model = bt.load(folder / f"{kind}.safetensors")
    np.testing.assert_allclose(release.answers(model, folder), expected(folder, kind), atol=1e-3)
    model.save(folder / "again.safetensors")
    stored, again = (load_file(folder / f"{name}.safetensors") for name in (kind, "again"))
    assert all(any(name.startswith(part) for name in stored) for part in parts)
    if "starts.hidden" in stored:  # the states of single rows are kept as clusters
        bits = np.unpackbits(stored.pop("starts.hidden"), axis=1, count=model.n_components)
        sums = again["clusters.sizes"] @ again["clusters.centres"]
        np.testing.assert_allclose(sums, bits.sum(0), rtol=1e-4)
    for name, tensor in stored.items():
        np.testing.assert_array_equal(again[name], tensor, err_msg=name)


@SINCE_FORMAT_2
def test_a_pruned_search_is_read_with_its_exhibits(folder):
    trials = release.tune_table(folder).trials
    assert trials[["score", "status"]].to_dict("list") == expected(folder, "trials")
    page = bt.write_report(folder / "table").read_text("utf-8")
    assert "Learning curves of the trials" in page and "Filling gaps" in page


@SINCE_FORMAT_2
def test_a_study_of_functions_is_extended(folder):
    results = release.compare_functions(folder, runs=3).results
    assert len(results) == 6
    assert results.query("run <= 2")["validation_score"].tolist() == expected(folder, "functions")


@SINCE_FORMAT_3
@pytest.mark.parametrize("kind", release.NEWEST_KINDS)
def test_a_kind_of_format_3_opens_whole(folder, kind):
    model = bt.load(folder / f"{kind}.safetensors")
    assert type(model) is type(release.NEWEST_KINDS[kind])
    answers = release.newest_answers(model, folder, kind)
    np.testing.assert_allclose(answers, expected(folder, kind), rtol=1e-3, atol=1e-3)
    model.save(folder / "again.safetensors")
    stored, again = (load_file(folder / f"{name}.safetensors") for name in (kind, "again"))
    for name, tensor in stored.items():
        np.testing.assert_array_equal(again[name], tensor, err_msg=name)


@SINCE_FORMAT_3
def test_a_study_of_a_table_is_extended(folder):
    results = release.compare(folder, runs=3).results
    assert results.query("run <= 2")["test_score"].tolist() == expected(folder, "study")
    assert len(results) == 6
