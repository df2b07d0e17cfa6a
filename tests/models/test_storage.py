import json
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
import safetensors
import safetensors.numpy

import boltztune as bt
from boltztune.models.saving import model_file as storage
from tests.models import tiny

pytestmark = pytest.mark.filterwarnings("ignore::boltztune.BoltztuneWarning")
X = pd.DataFrame(tiny.patterns(60)).add_prefix("c")


@pytest.fixture
def saved(tmp_path):
    bt.DBM((5, 3), random_state=0).fit(X).save(tmp_path / "model.safetensors")
    return tmp_path / "model.safetensors"


def rewrite(path, edit):
    """Edit a model file and keep its checksum right, as another program might."""
    with safetensors.safe_open(path, "np") as file:
        metadata = file.metadata()
    tensors, description = safetensors.numpy.load_file(path), json.loads(metadata["model"])
    edit(metadata, description, tensors)
    metadata["model"] = json.dumps(description)
    metadata["sha256"] = storage._checksum(metadata["model"], tensors)
    path.write_bytes(safetensors.numpy.save(tensors, metadata))


@pytest.mark.parametrize(
    "model",
    [
        bt.RBM(np.int64(5), visible=["gaussian"] * 2 + ["bernoulli"] * 10),
        bt.DBN((5, 3), learning_rate=(0.1, 0.2), monitor=True),
        bt.DBM((5, 3), n_joint_iter=2, reconstruct_from="first"),
        bt.DBNClassifier((5, 3), n_finetune_iter=2),
        bt.DBMClassifier((5, 3), n_finetune_iter=2, visible="gaussian"),
    ],
    ids=lambda model: type(model).__name__,
)
def test_a_model_comes_back_whole(model, tmp_path):
    model.fit(X, X.c3).save(tmp_path / "m")
    loaded = bt.load(tmp_path / "m")
    assert type(loaded) is type(model)
    assert loaded.get_params() == model.get_params()
    assert list(loaded.feature_names_in_) == list(X.columns)
    pd.testing.assert_frame_equal(loaded.history_, model.history_)
    holed = X.mask(np.eye(60, 12, dtype=bool))
    methods = ["predict_proba"] if hasattr(model, "predict") else ["reconstruct", "impute"]
    for method in methods:
        np.testing.assert_array_equal(getattr(loaded, method)(holed), getattr(model, method)(holed))


@pytest.mark.parametrize("dtype", [int, float, bool, str, bytes, object, "datetime64[D]"])
def test_labels_keep_their_type(dtype, tmp_path):
    y = X.c3.to_numpy().astype(int).astype(dtype)
    model = bt.DBNClassifier((4,), n_finetune_iter=1).fit(X, y)
    model.save(tmp_path / "m")
    assert bt.load(tmp_path / "m").classes_.tolist() == model.classes_.tolist()


def test_a_new_process_gives_the_same_outputs_without_pytorch_or_numba(tmp_path):
    pytest.importorskip("torch", reason="PyTorch is not installed")
    model = bt.DBM((5, 3), n_joint_iter=1, device="torch-cpu").fit(X.to_numpy())
    model.save(tmp_path / "m")
    script = (
        "import sys, numpy, boltztune\n"
        "print(boltztune.load(sys.argv[1]).transform(numpy.eye(12)).tolist())\n"
        "assert not {'torch', 'numba'} & set(sys.modules)"
    )
    output = subprocess.check_output([sys.executable, "-c", script, tmp_path / "m"])
    assert json.loads(output) == model.transform(np.eye(12)).tolist()


def test_cut_or_changed_files_are_refused(saved):
    whole = saved.read_bytes()
    for damaged in (b"", whole[:7], whole[:200], whole[:-1], whole[:-1] + bytes([whole[-1] ^ 1])):
        saved.write_bytes(damaged)
        with pytest.raises(bt.InputError, match="not a whole boltztune model"):
            bt.load(saved)


@pytest.mark.parametrize(
    ("edit", "message"),
    [
        (lambda meta, *_: meta.update(format_version="4"), "format 4 is newer.*Upgrade"),
        (lambda meta, *_: meta.pop("format"), "not a boltztune model"),
        (lambda _, model, __: model.update({"class": "os.system"}), "not a whole"),
        (lambda _, model, __: model.update(visible=["gaussian"]), "not a whole"),
        (lambda *x: x[2].update({"layer2.weights": np.ones((4, 3))}), "wrong shape"),
        (lambda *x: x[2].update({"base": np.full(12, np.nan)}), "wrong shape, type or value"),
    ],
)
def test_unusable_contents_are_refused(saved, edit, message):
    rewrite(saved, edit)
    with pytest.raises(bt.InputError, match=message):
        bt.load(saved)


def test_a_nan_model_is_not_saved(saved):
    model, before = bt.load(saved), saved.read_bytes()
    model.layers_[0].components_ = model.layers_[0].components_ * np.nan
    with pytest.raises(bt.InputError, match="NaN"):
        model.save(saved)
    assert saved.read_bytes() == before


def test_a_classifiers_stack_still_checks_names(tmp_path):
    X = pd.DataFrame(np.eye(3).repeat(9, axis=0), columns=list("abc"))
    bt.DBNClassifier((8,), n_finetune_iter=1).fit(X, X["a"]).save(tmp_path / "m")
    with pytest.raises(bt.InputError, match="same order"):
        bt.load(tmp_path / "m").stack_.transform(X[list("cba")])
