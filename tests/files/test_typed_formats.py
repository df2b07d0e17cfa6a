"""Formats with named columns give the plain table, and what they declare outweighs a guess."""

import gzip
import json
import subprocess
import sys
from decimal import Decimal

import h5py
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
from scipy import sparse
from sklearn.datasets import dump_svmlight_file

import boltztune as bt
from boltztune.files.binary import apart
from tests.files.test_round_trips import rows
from tests.files.typed_forms import FRAME_WRITERS, PACKAGE_WRITERS, write_mat73

PLAIN = pd.DataFrame(
    {"town": ["Oslo", "Bern", None, "Oslo"], "kg": [70.5, None, 61.25, 82], "pets": [0, 2, 1, 3]}
)
pytestmark = pytest.mark.filterwarnings("ignore::boltztune.BoltztuneWarning")
WRITERS = FRAME_WRITERS | PACKAGE_WRITERS


def columns_of(path, **options):
    return {column["name"]: column for column in bt.inspect(path, **options)["columns"]}


@pytest.mark.parametrize("name", WRITERS)
def test_the_content_tells_the_format(tmp_path, name):
    WRITERS[name](tmp_path / name, PLAIN)
    (tmp_path / "TABLE.CSV.GZ").write_bytes(gzip.compress((tmp_path / name).read_bytes()))
    table = bt.read_table(tmp_path / "TABLE.CSV.GZ")
    encoder = table.encoder().fit(table.values)
    assert list(table.values) == list(PLAIN)
    assert rows(encoder.inverse_transform(encoder.transform(table.values))) == rows(PLAIN)


@pytest.mark.parametrize(
    "content",
    [
        {"count": 2, "results": [{"a": 1, "b": {"c": "x"}}, {"a": 2, "b": {"c": "y"}}]},
        {"response": {"rows": [{"a": 1, "b.c": "x"}, {"a": 2, "b.c": "y"}]}},
        {"a": [1, 2], "b.c": ["x", "y"]},
        {"ann": {"a": 1, "b.c": "x"}, "bo": {"a": 2, "b.c": "y"}},
        [["a", "b.c"], [1, "x"], [2, "y"]],
    ],
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_shapes_of_json(tmp_path, content, encoding):
    (tmp_path / "a.txt").write_text("\n" + json.dumps(content, indent=2), encoding)
    assert bt.read_table(tmp_path / "a.txt").values.to_dict("list") == {
        "a": [1, 2],
        "b.c": ["x", "y"],
    }


@pytest.mark.parametrize(
    ("depth", "message"), [(40, "BOLTZTUNE_MAX_NESTING"), (100_000, "nested too deeply")]
)
def test_nesting_has_a_limit(tmp_path, depth, message):
    (tmp_path / "a.json").write_text('[{"a":' + "[" * depth + "]" * depth + "}]")
    with pytest.raises(bt.InputError, match=message):
        bt.read_table(tmp_path / "a.json")


@pytest.mark.parametrize("name", WRITERS)
@pytest.mark.parametrize("limit", ["ROWS", "COLUMNS", "UNPACKED_BYTES"])
def test_every_reader_keeps_the_limits(tmp_path, monkeypatch, name, limit):
    WRITERS[name](tmp_path / name, PLAIN)
    monkeypatch.setenv(f"BOLTZTUNE_MAX_{limit}", "2")
    with pytest.raises(bt.InputError, match=f"BOLTZTUNE_MAX_{limit}"):
        bt.read_table(tmp_path / name)


def test_what_arff_declares(tmp_path):
    head = "@relation r\n@attribute 'code' { '10' , '20', '30' }\n@attribute n integer\n"
    head += '@attribute day DATE "yyyy-MM-dd"\n@data\n'
    lines = (f"{10 + n % 3 * 10},{n % 4},2024-08-{n % 9 + 10}\n" for n in range(50))
    (tmp_path / "a.arff").write_text(head + "".join(lines) + "{1 3}\n")
    columns = columns_of(tmp_path / "a.arff")
    assert [column["type"] for column in columns.values()] == ["categorical", "real", "date"]
    assert bt.read_table(tmp_path / "a.arff").values.iloc[-1].tolist()[:2] == ["10", 3]


def test_what_spss_declares(tmp_path):
    frame = pd.DataFrame({"mood": [3, 1, 2, 9.0], "age": [30, 99, 41.0, 52], "n": [1, 2, 3, -1.0]})
    pyreadstat.write_sav(
        frame,
        tmp_path / "a.sav",
        variable_value_labels={"mood": {1: "sad", 2: "fair", 3: "glad"}, "age": {99: "refused"}},
        variable_measure={"mood": "ordinal"},
        missing_ranges={"mood": [9], "n": [-1]},
    )
    columns = columns_of(tmp_path / "a.sav")
    assert columns["mood"]["order"] == ["sad", "fair", "glad"]
    assert [column["n_missing"] for column in columns.values()] == [1, 0, 1]
    assert "99 = refused" in " ".join(bt.inspect(tmp_path / "a.sav")["notes"])


def test_what_stata_declares(tmp_path):
    frame = pd.DataFrame({"sex": [1, 2, 2], "day": pd.date_range("2024-08-04", periods=3)})
    frame.to_stata(tmp_path / "a.dta", write_index=False, value_labels={"sex": {1: "m", 2: "w"}})
    columns = columns_of(tmp_path / "a.dta")
    assert (columns["sex"]["values"], columns["day"]["type"]) == (["m", "w"], "date")


def test_mat_73_and_nothing_that_it_points_to(tmp_path):
    X = np.arange(12.0).reshape(4, 3)
    for stored in (X, sparse.csc_matrix(X)):
        write_mat73(tmp_path / "a.mat", X=stored, y=np.array([1, 2, 1, 2]))
        table = bt.read_table(tmp_path / "a.mat")
        assert sparse.csr_matrix(table.values).toarray().tolist() == X.tolist()
        assert table.labels.tolist() == [1, 2, 1, 2]
    write_mat73(tmp_path / "b.mat")
    with h5py.File(tmp_path / "b.mat", "r+") as file:
        file["X"] = h5py.ExternalLink(str(tmp_path / "a.mat"), "y")
        file.create_dataset("Z", (2, 2), "u1", external=[(str(tmp_path / "a.mat"), 0, 4)])
    with pytest.raises(bt.InputError, match="no array"):
        bt.read_table(tmp_path / "b.mat")


def test_matlabs_and_octaves_text(tmp_path):
    octave = "# Created by Octave 9\n# name: X\n# type: matrix\n# rows: 2\n# columns: 3\n"
    whole = "# Created by Octave 9\n# name: X\n# type: int32 matrix\n# ndims: 2\n 2 3\n"
    for text in (
        " 1.0e+00 2 3\n 4 5 7\n",
        octave + " 1 2 3\n 4 5 7\n",
        whole + "1\n4\n2\n5\n3\n7\n",
    ):
        (tmp_path / "a.mat").write_text(text)
        assert np.asarray(bt.read_table(tmp_path / "a.mat").values).tolist() == [
            [1, 2, 3],
            [4, 5, 7],
        ]


def test_svmlight_with_several_labels_and_a_comment(tmp_path):
    X, y = np.array([[0, 1.0], [0, 2], [0, 3]]), np.array([[1, 0, 1], [0, 0, 0], [0, 1, 0]])
    dump_svmlight_file(X, y, str(tmp_path / "a.txt"), multilabel=True, comment="made")
    table = bt.read_table(tmp_path / "a.txt")
    assert (table.values.toarray().tolist(), list(table.labels)) == (X.tolist(), ["0,2", None, "1"])


def test_a_missing_extra_is_named(tmp_path, monkeypatch):
    WRITERS["a.sav"](tmp_path / "a.sav", PLAIN)
    monkeypatch.setitem(sys.modules, "pyreadstat", None)
    with pytest.raises(bt.InputError, match="pip install pyreadstat"):
        bt.read_table(tmp_path / "a.sav")


@pytest.mark.parametrize("code", ["import os; os.abort()", "import time; time.sleep(600)"])
def test_a_librarys_crash_or_hang_is_a_message(tmp_path, monkeypatch, code):
    WRITERS["a.sav"](tmp_path / "a.sav", PLAIN)
    run = subprocess.run
    monkeypatch.setattr(apart, "_SECONDS", 1)
    monkeypatch.setattr(subprocess, "run", lambda _, **x: run([sys.executable, "-c", code], **x))
    with pytest.raises(bt.InputError, match="damaged"):
        bt.read_table(tmp_path / "a.sav")


def nested():
    prices = [None if n == 3 else Decimal(n * 37 % 101) / 4 for n in range(40)]
    return pa.table({"town": ["Oslo", "Bern"] * 20, "price": prices, "tags": [["a"], []] * 20})


def test_a_search_leaves_out_lists_and_takes_decimals(tmp_path):
    pq.write_table(nested(), tmp_path / "a.parquet")
    model = bt.tune(
        bt.RBM(), bt.read_table(tmp_path / "a.parquet"), n_trials=1, out=tmp_path / "out"
    )
    types = model.best_model.encoder_.schema_["columns"]
    assert types == {"town": "categorical", "price": "real", "tags": "ignore"}
    assert (
        "Left out for holding lists or records: 'tags'."
        in bt.inspect(tmp_path / "a.parquet")["notes"]
    )


@pytest.mark.parametrize(
    "convert", [pa.table, pl.DataFrame, lambda x: x.to_pandas(types_mapper=pd.ArrowDtype)]
)
def test_tables_of_arrow_and_polars_come_back_filled(convert):
    table = convert(nested())
    model = bt.RBM(2, visible="auto", n_iter=1).fit(table)
    filled = model.impute(table)
    assert list(model.feature_names_in_) == nested().column_names
    assert type(filled) is type(table)
    prices, known = pa.table(filled)["price"].to_pylist(), nested()["price"].to_pylist()
    assert None not in prices and prices[:3] + prices[4:] == known[:3] + known[4:]


@pytest.mark.parametrize("convert", [pa.table, pl.DataFrame])
def test_bits_of_arrow_and_polars_keep_their_names(convert):
    table = convert({"a": [0, 1, 1], "b": [1, 0, 1]})
    model = bt.RBM(2, n_iter=1).fit(table)
    assert list(model.feature_names_in_) == ["a", "b"]
    assert model.transform(table).shape == (3, 2)
