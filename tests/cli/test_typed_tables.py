"""What Parquet and pandas hold beyond text and floats comes back as it went in."""

from decimal import Decimal

import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import boltztune as bt
from tests.cli.helpers import command, result

pytestmark = pytest.mark.filterwarnings("ignore::boltztune.BoltztuneWarning")
ROWS = np.arange(40)
PLAIN = pd.DataFrame({"kg": np.where(ROWS, ROWS / 4, np.nan), "town": ["Oslo", "Rome"] * 20})


@pytest.fixture(autouse=True)
def _in_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def imputed(capsys, out="b.parquet"):
    command(capsys, "train", "a.parquet", "--n-components", 2, "--n-iter", 1, "--out", "run")
    command(capsys, "impute", "run", "a.parquet", "--sweeps", 2, "--out", out)
    return pq.read_table(out) if out.endswith("parquet") else None


@pytest.mark.parametrize("keys", [["patient"], ["ward", "patient"]])
def test_a_named_index_is_copied_and_not_learnt(capsys, keys):
    table = PLAIN.assign(patient=ROWS + 1001, ward=["a", "b"] * 20)
    table[[*keys, *PLAIN]].set_index(keys).to_parquet("a.parquet")
    assert imputed(capsys).to_pandas().index.to_frame(index=False).equals(table[keys])
    assert result(capsys, "inspect", "a.parquet")["n_features"] == 2
    assert result(capsys, "score", "run", "a.parquet")["columns"][:-2] == keys


def test_long_keys_keep_their_digits(capsys):
    keys = [None, *(2**60 + 7 * row for row in range(39))]
    pq.write_table(pa.table({"user_id": keys, **PLAIN}), "a.parquet")
    assert imputed(capsys)["user_id"].to_pylist() == keys
    imputed(capsys, "b.xlsx")
    assert openpyxl.load_workbook("b.xlsx").active["A4"].value == str(keys[2])
    encoder = bt.TableEncoder().fit(PLAIN.assign(key=pd.array(keys, "Int64")))
    assert encoder.schema_["columns"]["key"] == "identifier"


def test_decimals_stay_decimals(capsys):
    prices = [None, *(Decimal(f"{row}.25") for row in range(39))]
    pq.write_table(
        pa.table({"price": prices, "id": [b"\x01%d" % row for row in ROWS], **PLAIN}), "a.parquet"
    )
    filled, *known = imputed(capsys)["price"].to_pylist()
    assert known == prices[1:] and isinstance(filled, Decimal)
    imputed(capsys, "b.xlsx")


def test_booleans_stay_booleans(capsys):
    table = PLAIN.assign(member=pd.array([None, *[True, False] * 19, True], "boolean"))
    assert bt.RBM(2, visible="auto").fit(table).reconstruct(table)["member"].dtype == bool
    table.to_excel("a.xlsx", index=False)
    command(capsys, "train", "a.xlsx", "--n-components", 2, "--out", "run")
    command(capsys, "reconstruct", "run", "a.xlsx", "--out", "b.xlsx")
    assert type(openpyxl.load_workbook("b.xlsx").active["C2"].value) is bool


def test_gaps_are_filled_in_the_columns_own_terms():
    table = pd.DataFrame(
        {"band": pd.cut(PLAIN["kg"], 3), "share": (PLAIN["kg"] / 25).astype("Float32")[::-1].array}
    )
    filled = bt.RBM(2, visible="auto").fit(table).impute(table)
    assert filled["band"].dtype == table["band"].dtype and filled["band"].notna().all()
    assert filled["share"].iloc[-1] == np.float32(round(float(filled["share"].iloc[-1]), 2))


@pytest.mark.parametrize("names", [[False, True], [("a", 1), ("a", 2)], [2020, 2021], [0, "b"]])
def test_columns_keep_names_of_any_type(capsys, names):
    table = PLAIN.set_axis(pd.Index(names), axis="columns")
    bt.RBM(2, visible="auto").fit(table).save("model")
    assert list(bt.load("model").reconstruct(table)) == names
    header = command(capsys, "sample", "model", "--count", 1, "--burn-in", 2).out.splitlines()[0]
    assert str(names[1]) in header


def test_a_model_of_arrays_reads_its_own_output(capsys):
    np.savez("a.npz", X=np.random.default_rng(0).random((40, 6)) < 0.5, digit=ROWS % 2)
    flags = ["--label", "digit", "--objective", "accuracy", "--set", "n_finetune_iter=1"]
    command(capsys, "train", "a.npz", *flags, "--out", "run")
    command(capsys, "impute", "run", "a.npz", "--out", "b.csv")
    first, second = (result(capsys, "predict", "run", name) for name in ("a.npz", "b.csv"))
    assert first["rows"] == second["rows"] and first["accuracy"] == second["accuracy"] > 0


def test_levels_of_an_index_are_no_columns(capsys):
    table = PLAIN.assign(ward=["a", "b"] * 20, bed=ROWS)
    table.set_index(["ward", "bed"]).to_parquet("levels.parquet")
    table.set_index(["town", "bed"], drop=False).to_parquet("twice.parquet")
    assert bt.read_table("levels.parquet", label=0).label_name == "kg"
    assert list(bt.read_table("twice.parquet", keep_cells=True).values) == list(table)
    bt.RBM(2, visible="auto").fit(PLAIN).save("flat.safetensors")
    scored = result(capsys, "score", "flat.safetensors", "levels.parquet")
    assert [row[:2] for row in scored["rows"]] == table[["ward", "bed"]].to_numpy().tolist()


def test_a_model_of_fractions_does_not_call_every_boolean_false(capsys):
    bits = pd.DataFrame(np.random.default_rng(0).random((60, 3)) < 0.9, columns=list("abc"))
    model = bt.RBM(2, random_state=0).fit(bits)
    model.save("bits.safetensors")
    bits.to_parquet("a.parquet")
    rebuilt = result(capsys, "reconstruct", "bits.safetensors", "a.parquet")["rows"]
    np.testing.assert_allclose(rebuilt, model.reconstruct(bits), atol=1e-5)
    bits.astype("boolean").mask(np.eye(60, 3, dtype=bool)).to_parquet("a.parquet")
    filled = result(capsys, "impute", "bits.safetensors", "a.parquet")["rows"]
    assert [filled[at][at] for at in range(3)] == [True] * 3


@pytest.mark.parametrize("names, header", [([1, 2], True), ([0, 1], False)])
def test_samples_lack_a_header_only_if_the_columns_were_counted(capsys, names, header):
    bt.RBM(2, visible="auto").fit(PLAIN.set_axis(names, axis=1)).save("a.safetensors")
    lines = command(capsys, "sample", "a.safetensors", "--count", 3, "--burn-in", 2).out.split()
    assert len(lines) == 3 + header


def test_a_typo_among_amounts_with_a_unit_is_named():
    weights = [f"{50 + at % 45} kg" for at in range(200)]
    weights[5] = "7o kg"
    with pytest.raises(bt.InputError, match="data row 6: '7o kg' is not an amount in kg"):
        bt.TableEncoder().fit(pd.DataFrame({"weight": weights}))


def test_drawn_booleans_with_gaps_stay_booleans():
    smokes = pd.array([True, False, None] * 40, dtype="boolean")
    table = pd.DataFrame({"smokes": smokes, "town": ["Oslo", "Rome"] * 60})
    drawn = bt.Imputer(n_models=1, random_state=0).fit(table).sample(100)
    assert drawn["smokes"].dtype == "boolean"
