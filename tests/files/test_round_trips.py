"""A table written in any form reads back the same."""

import csv
from datetime import date
from unittest import mock

import numpy as np
import pandas as pd
import pyarrow.parquet as pq
import pytest
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import array_shapes, arrays
from PIL import Image

from boltztune import InputError
from boltztune.files import read_table, write_table
from boltztune.files.grids import numbers
from boltztune.files.text import delimited
from boltztune.tables import TableEncoder
from tests.files.forms import WITH_LABELS, WRITERS, dense
from tests.files.typed_forms import FRAME_WRITERS, PACKAGE_WRITERS

QUICK = settings(
    max_examples=25,
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
WORDS = ["red", "New York", "Zürich", "a,b", "x;y", 'say "hi"', "=1+1", "-A", "<script>", "007"]
NAMES = ["age", "size (cm)", "größe", "a,b", "[/red]", "$x_{", "=2+2", "what?"]


@st.composite
def tables(draw):
    """Bits, words, counts and measurements, with gaps in any row but the first."""
    n_rows = draw(st.integers(2, 12))
    kinds = [
        st.sampled_from(["yes", "no"]),
        st.sampled_from(WORDS),
        st.integers(-5000, 5000),
        st.integers(-(10**6), 10**6).map(lambda cents: cents / 100),
    ]
    columns = {"count": draw(st.lists(kinds[2], min_size=n_rows, max_size=n_rows))}
    for name in draw(st.lists(st.sampled_from(NAMES), min_size=1, max_size=5, unique=True)):
        cell = draw(st.sampled_from(kinds))
        rest = st.lists(st.none() | cell, min_size=n_rows - 1, max_size=n_rows - 1)
        columns[name] = [draw(cell), *draw(rest)]
    return pd.DataFrame(columns)


def rows(frame):
    return frame.astype(object).where(frame.notna(), None).to_numpy().tolist()


@pytest.mark.parametrize("name", WRITERS)
@QUICK
@given(
    X=arrays(
        np.float32,
        array_shapes(min_dims=2, max_dims=2, max_side=6),
        elements=st.floats(-(2.0**30), 2.0**30, width=32, allow_subnormal=False),
    )
)
def test_numbers(tmp_path, name, X):
    y = np.arange(len(X)) % 3 + 1
    WRITERS[name](tmp_path / name, X, y)
    table = read_table(tmp_path / name)
    np.testing.assert_array_equal(dense(table.values), X)
    assert np.array_equal(table.labels, y) if name in WITH_LABELS else table.labels is None


@settings(QUICK, max_examples=150)
@given(
    frame=tables(),
    sep=st.sampled_from(",;\t "),
    decimal=st.sampled_from(".,"),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"]),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
    gap=st.sampled_from(["", "?", "NA"]),
    quoting=st.sampled_from([csv.QUOTE_MINIMAL, csv.QUOTE_ALL]),
    title=st.sampled_from(["", "Results\n\n"]),
    index=st.booleans(),
)
def test_text(tmp_path, frame, sep, decimal, encoding, end, gap, quoting, title, index):
    spaced = sep == " "
    text = frame.to_csv(
        sep=sep,
        decimal=decimal,
        na_rep=gap or "NA" * spaced,
        quoting=quoting,
        index=index and not spaced,
        lineterminator="\n",
    )
    (tmp_path / "a.csv").write_bytes((title + text).replace("\n", end).encode(encoding))
    values = read_table(tmp_path / "a.csv").values
    assert (list(values), rows(values)) == (list(frame), rows(frame))


@pytest.mark.parametrize("name", ["a.csv", "a.tsv", "a.csv.gz", "a.xlsx", "a.parquet"])
@QUICK
@given(frame=tables())
def test_our_own_outputs(tmp_path, name, frame):
    write_table(frame, tmp_path / name)
    values = read_table(tmp_path / name).values
    assert (list(values), rows(values)) == (list(frame), rows(frame))


@pytest.mark.parametrize("name", FRAME_WRITERS)
@QUICK
@given(frame=tables())
def test_named_columns(tmp_path, name, frame):
    FRAME_WRITERS[name](tmp_path / name, frame)
    values = read_table(tmp_path / name).values
    assert (list(values), rows(values)) == (list(frame), rows(frame))


@pytest.mark.parametrize("name", PACKAGE_WRITERS)
@settings(QUICK, max_examples=4)
@given(frame=tables())
def test_statistical_packages(tmp_path, name, frame):
    frame = frame.set_axis([f"v{at}" for at in range(frame.shape[1])], axis="columns")
    PACKAGE_WRITERS[name](tmp_path / name, frame)
    values = read_table(tmp_path / name).values.replace("", None)
    assert (list(values), rows(values)) == (list(frame), rows(frame))


CELLS = ["1", "-2", "007", "1.5", "1.234", "2,5", "1,234", "1e3", "+4", ".5", "5.", "nan", "inf"]
CELLS += [
    "",
    " ",
    "NA",
    "-",
    " 3",
    "3 ",
    "a",
    '"a"',
    '"7"',
    '""',
    '"',
    'a"b',
    "0x1F",
    "1_0",
    "1" * 17,
]


@settings(QUICK, max_examples=600)
@given(
    lines=st.lists(
        st.lists(st.sampled_from(CELLS), min_size=2, max_size=2), min_size=1, max_size=4
    ),
    sep=st.sampled_from(",;\t "),
    end=st.sampled_from(["\n", "\r\n", "\r"]),
    decimal=st.sampled_from([None, ",", "."]),
    n_plain=st.sampled_from([0, 0, 0, 100]),
)
def test_the_fast_paths_agree_with_the_general_ones(tmp_path, lines, sep, end, decimal, n_plain):
    def outcome():
        try:
            table = read_table(tmp_path / "a.csv", delimiter=sep, decimal=decimal, keep_cells=True)
        except InputError as error:
            return str(error)
        return rows(table.values), list(table.values.dtypes), rows(table.layout.cells), table.notes

    (tmp_path / "a.csv").write_bytes(
        end.join(map(sep.join, [["a", "b"], *[["1", "2"]] * n_plain, *lines, []])).encode()
    )
    fast = outcome()
    with (
        mock.patch.object(delimited, "_split_at_once", return_value=None),
        mock.patch.object(numbers, "_all_plain", return_value=[]),
    ):
        assert outcome() == fast


@QUICK
@given(images=arrays(np.uint8, array_shapes(min_dims=3, max_dims=3, min_side=2, max_side=11)))
def test_image_folders(tmp_path_factory, images):
    folder = tmp_path_factory.mktemp("images")
    for number, image in enumerate(images):
        Image.fromarray(image).save(folder / f"{number}.png")
    table = read_table(folder)
    np.testing.assert_array_equal(table.values.reshape(-1, *table.image_shape), images)


@settings(QUICK, max_examples=60)
@given(frame=tables())
def test_encoding_is_undone(frame):
    frame = frame[:9]  # in a longer one, rare values are pooled
    encoder = TableEncoder.from_dict(TableEncoder().fit(frame).to_dict())
    assume(encoder.encode(frame).strays is None)  # such as the code 9999.99
    back = encoder.inverse_transform(encoder.transform(frame), tidy=True)
    assert rows(back) == rows(frame[list(back)])


@pytest.mark.parametrize(
    ("cells", "stored"),
    [
        ([date(2024, 8, 4), "unknown"], ["2024-08-04", "unknown"]),
        ([date(2024, 8, 4), 5], ["2024-08-04", "5"]),
        ([date(2024, 8, 4), date(2024, 8, 5)], [date(2024, 8, 4), date(2024, 8, 5)]),
        ([2**70, 1], [str(2**70), "1"]),
        ([[1, "a"], [2]], ["[1, 'a']", "[2]"]),
        ([[1, 2], []], [[1, 2], []]),
    ],
)
def test_parquet_holds_a_column_of_several_types_as_text(tmp_path, cells, stored):
    write_table(pd.DataFrame({"a": [*cells, None]}, dtype=object), tmp_path / "a.parquet")
    assert pq.read_table(tmp_path / "a.parquet")["a"].to_pylist() == [*stored, None]


def test_texts_that_look_escaped_come_back_whole(tmp_path):
    texts = ["'-", "'+", "'-1.5", "''=1", "' =1", "'tis", "-", "=1"]
    write_table(pd.DataFrame({"'-": texts, "n": range(len(texts))}), tmp_path / "a.csv")
    assert read_table(tmp_path / "a.csv").values["'-"].tolist() == texts
