"""The commands that use a model."""

import csv
import io
import json

import numpy as np
import openpyxl
import pandas as pd
import pytest
import safetensors.numpy
from PIL import Image

import boltztune as bt
from boltztune.files import write_table
from boltztune.models.saving import model_file
from tests.cli.helpers import command, output, refusal, result, survey
from tests.files.test_damage import damaged

pytestmark = [
    pytest.mark.filterwarnings("ignore:The model reconstructs"),
    pytest.mark.usefixtures("in_empty_folder"),
]
FULL, GAPPY = survey(300)
READERS = ["transform", "reconstruct", "impute", "score", "predict"]


def trained(path, table, model):
    encoder = table.encoder().fit(table.values)
    model.set_params(visible=encoder.visible_, random_state=0)
    model.fit(encoder.transform(table.values), table.labels).encoder_ = encoder
    model.save(path)
    return path


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("models")
    GAPPY.to_csv(folder / "survey.csv", index=False)
    trained(folder / "rbm", bt.read_table(folder / "survey.csv"), bt.RBM(12, n_iter=60))
    labelled = bt.read_table(folder / "survey.csv", label="town")
    trained(folder / "classifier", labelled, bt.DBNClassifier((12,), n_iter=20))
    trained(folder / "digits", bt.load_dataset("digits").train, bt.RBM(16, n_iter=3))
    return folder


def test_transform_is_the_models_and_keeps_identifiers(capsys, home):
    features = output(capsys, "transform", home / "rbm", home / "survey.csv")
    assert features.pop("id").tolist() == GAPPY["id"].tolist()
    np.testing.assert_allclose(features, bt.load(home / "rbm").transform(GAPPY), atol=1e-6)


@pytest.mark.parametrize("name", READERS)
def test_a_later_file_may_differ_in_form(capsys, home, tmp_path, name):
    later = GAPPY.iloc[:, ::-1].assign(remark="x").rename(columns={"age": "AGE"})
    later.to_excel("later.xlsx", index=False)
    plain = output(capsys, name, home / "classifier", home / "survey.csv")
    other = output(capsys, name, home / "classifier", "later.xlsx").rename(columns={"AGE": "age"})
    pd.testing.assert_frame_equal(other[list(plain)], plain, check_dtype=False)


def test_impute_leaves_known_cells_letter_for_letter(capsys, home, tmp_path):
    lines = [
        ";ID;smoker;car;votes;town;diet;rooms;age;income;x;x",
        "0;007;Y;1,0;TRUE;Bonn;?;2;NA;1.200,50;;a",
        "1;008;;0;false;Rome;fish;;130;;b;?",
    ]
    (tmp_path / "a.csv").write_text("\n".join(lines))
    flags = ["--out", "filled.csv", "--certainty", "sure.csv"]
    printed = command(capsys, "impute", home / "rbm", "a.csv", *flags)
    assert "'Bonn'" in printed.err and "Filled 5 gaps" in printed.err
    before = np.array([line.split(";") for line in lines])
    after = np.array([line.split(";") for line in (tmp_path / "filled.csv").read_text().split()])
    assert np.argwhere(before != after).tolist() == [[1, 6], [1, 8], [2, 2], [2, 7], [2, 9]]
    assert after[1, 6] in set(FULL["diet"]) and after[2, 2] in "Yn" and after[2, 7] in "1234"
    assert (
        after[1, 8].isdigit() and 1e3 < float(after[2, 9].replace(".", "").replace(",", ".")) < 1e5
    )
    sure = pd.read_csv("sure.csv", sep=";", decimal=",", dtype={"ID": str})
    assert sure["ID"].tolist() == ["007", "008"] and sure.iloc[:, 2:].count().sum() == 5
    assert 0.5 <= sure["smoker"][1] <= 1 and sure["income"][1] > 1000


@pytest.mark.parametrize("source", ["a.csv", "a.xlsx", "a.parquet"])
@pytest.mark.parametrize("target", ["b.csv.gz", "b.xlsx", "b.parquet"])
def test_impute_between_formats(capsys, home, source, target):
    write_table(GAPPY[:40], source)
    command(capsys, "impute", home / "rbm", source, "--out", target, "--sweeps", "5")
    before, after = bt.read_table(source).values, bt.read_table(target).values
    assert not after.isna().any(axis=None)
    assert ((before == after) | before.isna()).all(axis=None)


def test_reconstruct_and_sample_write_the_users_values(capsys, home):
    rebuilt = output(capsys, "reconstruct", home / "rbm", home / "survey.csv")
    drawn = output(capsys, "sample", home / "rbm", "--count", "200", "--no-gaps")
    assert rebuilt.pop("id").tolist() == FULL["id"].tolist()
    assert not drawn.pop("id").isin(FULL["id"]).any()
    assert np.corrcoef(rebuilt["income"], FULL["income"])[0, 1] > 0.7
    for frame in (rebuilt, drawn):
        assert list(frame) == list(FULL)[1:]
        assert set(frame["town"]) == set(FULL["town"]) and set(frame["smoker"]) == {"n", "y"}
        assert frame["age"].dtype.kind == "i" and frame["age"].between(0, 100).all()


@pytest.mark.parametrize("measure", ["pseudo-likelihood", "likelihood", "reconstruction"])
def test_score_finds_an_outlier(capsys, home, measure):
    odd = FULL.assign(income=FULL["income"].mask(FULL.index == 7, 4e5))
    odd.to_csv("odd.csv", index=False)
    scores = output(capsys, "score", home / "rbm", "odd.csv", "--measure", measure)
    assert scores["score"].idxmin() == 7
    np.testing.assert_allclose(scores["percentile"], (scores["score"].rank() - 0.5) / 3, atol=0.4)
    odd[7:8].to_csv("one.csv", index=False)
    flags = ["--measure", measure, "--reference", home / "survey.csv"]
    assert output(capsys, "score", home / "rbm", "one.csv", *flags)["percentile"][0] == 0


def test_predict(capsys, home):
    found = result(capsys, "predict", home / "classifier", home / "survey.csv", "--probabilities")
    table = pd.DataFrame(found["rows"], columns=found["columns"])
    right = (table["prediction"] == GAPPY["town"])[GAPPY["town"].notna()]
    assert found["accuracy"] == pytest.approx(right.mean()) and right.mean() > 0.6
    np.testing.assert_allclose(table.filter(like="probability_").sum(axis=1), 1, atol=1e-5)
    assert "--objective accuracy" in refusal(capsys, "predict", home / "rbm", home / "survey.csv")


def test_pictures(capsys, home):
    command(capsys, "sample", home / "digits", "--count", "6", "--burn-in", "10")
    with Image.open("samples.png") as picture:
        assert picture.size == (3 * 66 + 2, 2 * 66 + 2)
    images = bt.load_dataset("digits").train.values[:1]
    np.save("one.npy", images.reshape(1, 8, 8))
    command(capsys, "impute", home / "digits", "one.npy", "--out", "one.png")
    with Image.open("one.png") as picture:
        tile = np.asarray(picture)[2:66:8, 2:66:8]
    np.testing.assert_array_equal(tile.ravel(), (images[0] / 16 * 255).round())
    assert "--image-shape" in refusal(capsys, "sample", home / "rbm", "--out", "rows.png")


def test_a_model_without_an_encoder(capsys):
    X = pd.DataFrame(np.eye(3), columns=["a", "b", "c"])
    model = bt.RBM(2, random_state=0)
    model.fit(model.prepare(X)).save("model")
    X[["c", "a", "b"]].to_csv("a.csv", index=False)
    np.testing.assert_allclose(
        output(capsys, "transform", "model", "a.csv"), model.transform(X), atol=1e-6
    )
    np.save("bytes.npy", np.full((3, 3), 255))
    assert "bytes.npy" in refusal(capsys, "transform", "model", "bytes.npy")


@pytest.mark.parametrize("name", ["a.csv", "a.npy"])
def test_the_label_and_gap_spellings_of_training_carry_over(capsys, name):
    X = np.column_stack([np.arange(40) % 2, np.linspace(1, 2, 40), np.linspace(5, 9, 40)])
    X[3, 2] = -999
    write_table(pd.DataFrame(X), name, header=False)
    trained("model", bt.read_table(name, label=0, missing="-999"), bt.RBM(2, n_iter=1))
    for flags in ([], ["--label", "0"]):
        command(capsys, "impute", "model", name, "--out", "b.npy", *flags)
        filled = np.load("b.npy")
        assert np.argwhere(filled != X).tolist() == [[3, 2]] and 5 <= filled[3, 2] <= 9


@pytest.mark.parametrize("name", READERS)
def test_no_input_is_overwritten(capsys, home, tmp_path, name):
    (tmp_path / "link.csv").symlink_to(home / "survey.csv")
    for out in (home / "survey.csv", "link.csv", home / "classifier"):
        arguments = [name, home / "classifier", home / "survey.csv", "--out", out]
        assert "is an input" in refusal(capsys, *arguments)


def test_a_failed_write_keeps_the_old_file(capsys, home, tmp_path, monkeypatch):
    def fill_the_disk(frame, target, **options):
        target.write_text("half")
        raise OSError(28, "No space left on device")

    (tmp_path / "old.csv").write_text("old")
    monkeypatch.setattr(pd.DataFrame, "to_csv", fill_the_disk)
    command(
        capsys, "score", home / "rbm", home / "survey.csv", "--out", "old.csv", "--force", status=1
    )
    assert [path.read_text() for path in tmp_path.iterdir()] == ["old"]


def test_text_stays_text(capsys, tmp_path):
    names = ["<script>", "[/red]", "$x_{", "=1+1"]
    frame = pd.DataFrame([["=A1", "@x", "-", -1.5], ["+B2", None, "+", 2.5]] * 4, columns=names)
    frame.to_csv("a.csv", index=False)
    trained("model", bt.read_table("a.csv"), bt.RBM(2, n_iter=1))
    rows = list(csv.reader(io.StringIO(command(capsys, "impute", "model", "a.csv").out)))
    assert rows[:2] == [[*names[:3], "'=1+1"], ["'=A1", "@x", "-", "-1.5"]]
    command(capsys, "impute", "model", "a.csv", "--out", "b.xlsx")
    cells = [cell for row in openpyxl.load_workbook("b.xlsx").active for cell in row]
    assert [cell.value for cell in cells[:5]] == [*names, "=A1"]
    assert "f" not in {cell.data_type for cell in cells}


def test_a_damaged_model_is_refused(capsys, home, tmp_path):
    data = (home / "classifier").read_bytes()
    expected = bt.load(home / "classifier").predict_proba(FULL[:3])
    for copy in [*damaged(data, 200), *(data[:cut] for cut in range(0, len(data), 211))]:
        (tmp_path / "model").write_bytes(copy)
        try:
            model = bt.load("model")
        except bt.InputError as error:
            assert "\n" not in str(error)
        else:
            np.testing.assert_array_equal(model.predict_proba(FULL[:3]), expected)
    assert "model" in refusal(capsys, "transform", "model", home / "survey.csv")


@pytest.mark.parametrize("kind", ["rbm", "classifier"])
def test_a_forged_model_with_a_right_checksum_is_refused(capsys, home, kind):
    with safetensors.safe_open(home / kind, "np") as file:
        metadata = file.metadata()
    tensors, about = safetensors.numpy.load_file(home / kind), json.loads(metadata["model"])
    forgeries = [({**tensors, name: array[:-1]}, about) for name, array in tensors.items()]
    forgeries += [(tensors, {**about, "visible": about["visible"][:-1]})]
    forgeries += [(tensors, {**about, "encoder": bt.TableEncoder().fit(FULL[["car"]]).to_dict()})]
    for forged, description in forgeries:
        text = json.dumps(description)
        header = {**metadata, "model": text, "sha256": model_file._checksum(text, forged)}
        safetensors.numpy.save_file(forged, "model", header)
        refusal(capsys, "impute", "model", home / "survey.csv")
