"""How columns are typed, and what a later table may look like."""

import json

import numpy as np
import pandas as pd
import pytest
from scipy import sparse
from sklearn.base import clone
from sklearn.datasets import load_digits
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.utils.estimator_checks import (
    check_transformer_get_feature_names_out,
    check_transformer_get_feature_names_out_pandas,
)

from boltztune import BoltztuneWarning, InputError, TableEncoder

NAN = np.nan
RNG = np.random.default_rng(0)
N = 120
TRAIN = pd.DataFrame(
    {
        "id": ["a1", "a2", "a3", "a4"],
        "Smoker": ["y", "n", "?", "Y"],
        "home town": ["Oslo", "Rome", "Oslo", None],
        "kg": [70.5, NAN, 82.0, 61.0],
    }
)
UNITS = np.array([[1, 1, 0, 70.5], [0, 0, 1, NAN], [NAN, 1, 0, 82], [1, NAN, NAN, 61]])
DIGITS, DIGIT_LABELS = load_digits(return_X_y=True)


@pytest.fixture(params=["fitted", "stored"])
def encoder(request):
    fitted = TableEncoder().fit(TRAIN)
    stored = TableEncoder.from_dict(json.loads(json.dumps(fitted.to_dict())))
    return fitted if request.param == "fitted" else stored


def types(X, **settings):
    return list(TableEncoder(**settings).fit(X).schema_["columns"].values())


@pytest.mark.parametrize(
    ("name", "values", "expected"),
    [
        ("a", [0, 1, NAN], "bit"),
        ("a", [-1, 1], "bit"),
        ("a", [True, False, None], "bit"),
        ("a", ["TRUE", "false"], "bit"),
        ("a", ["yes"], "bit"),
        ("a", ["m", "f"], "categorical"),
        ("a", [1, 2, 3, 9], "real"),
        ("a", ["01", "02"], "categorical"),
        ("a", ["2", "4", "5more"], "categorical"),
        ("a", [7], "real"),
        ("a", ["1.5", "?", "2"], "real"),
        ("a", RNG.integers(18, 90, N), "real"),
        ("a", RNG.choice(10**6, N, replace=False), "real"),
        ("a", RNG.choice(200, N, replace=False) + 1000, "identifier"),
        ("PassengerId", RNG.choice(10**6, N), "identifier"),
        ("a", [f"user{i}" for i in range(N)], "identifier"),
        ("a", ["2024-01-31", "2024-02-01T10:00:00Z", "3 Jan 2024", "31.01.2024"], "date"),
        ("a", pd.date_range("2024-01-01", periods=N), "date"),
        ("order_date", [20240131, 20240201], "date"),
        ("a", [None], "ignore"),
    ],
)
def test_column_type(name, values, expected):
    column = pd.Series(values).iloc[np.arange(N) % len(values)].to_numpy()
    frame = pd.DataFrame({name: column, "other": np.linspace(-3, 3, N), "bit": np.arange(N) % 2})
    encoder = TableEncoder().fit(frame)
    assert encoder.schema_["columns"][name] == expected
    if not encoder.columns_[0].width:
        assert repr(name) in encoder.notes_[0]


def test_units_and_back(encoder):
    np.testing.assert_array_equal(encoder.transform(TRAIN), UNITS)
    assert encoder.visible_ == ["bernoulli", *["categorical:home town"] * 2, "gaussian"]
    assert encoder.get_feature_names_out()[1] == "home town=Oslo"
    row = encoder.inverse_transform([[0.2, 0.3, 0.7, 99.26]])
    assert row.to_dict("records") == [{"Smoker": "n", "home town": "Rome", "kg": 99.26}]
    assert encoder.inverse_transform([[0, 0, 1, 99.26]], tidy=True)["kg"][0] == 99.3


@pytest.mark.parametrize(
    "later",
    [
        TRAIN.iloc[:, ::-1],
        TRAIN.assign(extra=1),
        TRAIN.drop(columns="id"),
        TRAIN.set_axis(["ID", "smoker ", "Home_Town", "KG"], axis="columns"),
        TRAIN.assign(Smoker=[1, 0, NAN, 1], kg=["70.5 kg", "NA", "82 kg", "61"]),
        TRAIN.assign(Smoker=[True, False, None, True]).convert_dtypes(),
        TRAIN.assign(**{"home town": pd.Categorical(["OSLO", " rome", "Oslo.", None])}),
        TRAIN.to_numpy(),
    ],
)
def test_later_table_gives_the_same_units(encoder, later):
    np.testing.assert_array_equal(encoder.transform(later), UNITS)


def test_later_table_with_news(encoder):
    later = pd.DataFrame({"Smoker": [None], "home town": ["Bonn"], "kg": [500]})
    with pytest.warns(BoltztuneWarning, match="'home town'.*'Bonn'"):
        np.testing.assert_array_equal(encoder.transform(later), [[NAN, NAN, NAN, 500]])


@pytest.mark.parametrize(
    ("later", "message"),
    [
        (TRAIN.rename(columns={"kg": "kgs"}), "lacks 'kg'.*other columns are 'kgs'"),
        (TRAIN.assign(kg=[1, 2, "heavy", 3]), "'kg', data row 3: 'heavy'"),
        (TRAIN.assign(kg=np.inf), "'kg', data row 1: inf is beyond.*--missing inf"),
        (np.zeros((2, 9)), "9 columns, but training had 4"),
        (np.zeros(4), "Reshape"),
    ],
)
def test_later_table_that_does_not_fit(encoder, later, message):
    with pytest.raises(InputError, match=message):
        encoder.transform(later)


def test_one_word_among_measurements_is_not_made_a_category():
    with pytest.raises(InputError, match=r"data row 31: 'refused'.*--missing"):
        TableEncoder().fit(pd.DataFrame({"age": [*map(str, range(20, 50)), "refused"]}))


def test_codes_match_however_a_later_file_was_parsed():
    encoder = TableEncoder().fit(pd.DataFrame({"code": ["01", "10", "x"]}))
    assert encoder.transform(pd.DataFrame({"code": [10.0, 1.0]})).tolist() == [[0, 1, 0], [1, 0, 0]]


def test_spellings_of_one_answer_merge_but_short_codes_do_not():
    frame = pd.DataFrame(
        {"a": ["Café", "Café", "cafe\u0301.", "tea"], "b": ["AA", "Aa", "aa", "aa"]}
    )
    names = TableEncoder().fit(frame).get_feature_names_out()
    assert names.tolist() == ["a=Café", "a=tea", "b=AA", "b=Aa", "b=aa"]


def test_fill_touches_only_gaps(encoder):
    units, spread = np.tile([0.2, 0.3, 0.7, 66.66], (4, 1)), np.full((4, 4), 5.0)
    expected = TRAIN.copy()
    expected.loc[2, "Smoker"], expected.loc[3, "home town"], expected.loc[1, "kg"] = (
        "n",
        "Rome",
        66.7,
    )
    pd.testing.assert_frame_equal(encoder.fill(TRAIN, units), expected)
    sure = [[NAN, NAN, NAN], [NAN, NAN, 5], [0.8, NAN, NAN], [NAN, 0.7, NAN]]
    np.testing.assert_allclose(encoder.certainty(TRAIN, units, spread), sure, rtol=1e-6)


def test_fill_keeps_dtypes_and_repeated_names():
    frame = pd.concat(
        [
            pd.Series([True, None, False], dtype="boolean", name="a"),
            pd.Series([30, None, 50], dtype="Int64", name="a"),
            pd.Series(["u", None, "v"], dtype="category", name="b"),
        ],
        axis=1,
    )
    filled = TableEncoder().fit(frame).fill(frame, np.tile([0.9, 41.4, 0.1, 0.9], (3, 1)))
    assert filled.iloc[1].tolist() == [True, 41, "v"]
    pd.testing.assert_series_equal(filled.dtypes, frame.dtypes)


def test_a_constant_column_is_kept():
    encoder = TableEncoder().fit([[0, 7, 1.5], [0, 7, 2.5]])
    assert encoder.transform([[3, 8, 2]]).tolist() == [[3, 8, 2]]


@pytest.mark.parametrize("as_type", [np.asarray, pd.DataFrame, sparse.csr_matrix])
@pytest.mark.parametrize(("pixels", "top"), [(DIGITS, 16), ((DIGITS * 15.9).round(), 255)])
def test_pixels_share_one_scale(as_type, pixels, top):
    encoder = TableEncoder().fit(as_type(pixels))
    units = encoder.transform(as_type(pixels))
    assert (encoder.image_shape_, encoder.visible_) == ((8, 8), "bernoulli")
    assert sparse.issparse(units) == (as_type is sparse.csr_matrix)
    np.testing.assert_allclose(sparse.csr_matrix(units).toarray(), pixels / top, rtol=1e-6)
    np.testing.assert_array_equal(encoder.inverse_transform(units, tidy=True), pixels)


def test_bytes_are_not_copied_and_can_be_thresholded():
    pixels = (DIGITS * 15).astype(np.uint8)
    encoded = TableEncoder().fit(pixels).encode(pixels)
    array, scale = encoded.units, encoded.scale
    assert np.shares_memory(array, pixels) and scale == 1 / 255
    bits = TableEncoder(threshold=120).fit_transform(pixels)
    assert bits.dtype == np.uint8 and np.array_equal(bits, DIGITS > 8)
    with pytest.raises(InputError, match="No pixel lies above"):
        TableEncoder(threshold=127).fit(DIGITS)


def test_pixels_on_another_scale_are_noticed():
    with pytest.raises(InputError, match="outside 0 to 16"):
        TableEncoder().fit(DIGITS).transform(DIGITS * 15)
    with pytest.warns(BoltztuneWarning, match="reach only 1"):
        TableEncoder().fit(DIGITS).transform(DIGITS / 16)


@pytest.mark.parametrize("name", ["label", 64])
def test_a_label_beside_pixels_is_pointed_out(name):
    frame = pd.DataFrame(DIGITS).assign(last=DIGIT_LABELS).rename(columns={"last": name})
    assert types(frame)[:64] == ["pixel"] * 64 and types(frame)[64] != "pixel"
    assert "--label" in TableEncoder().fit(frame).notes_[-1]


def test_answers_counts_and_noise_are_no_images():
    assert set(types(RNG.integers(1, 6, (N, 64)))) == {"real"}
    assert set(types(RNG.poisson(np.geomspace(10, 200, 13), (N, 13)))) == {"real"}
    assert TableEncoder().fit(RNG.integers(0, 2, (N, 64))).image_shape_ is None
    assert TableEncoder().fit(DIGITS > 7).image_shape_ == (8, 8)


def test_a_rare_value_in_a_bit_is_a_gap():
    with pytest.warns(BoltztuneWarning, match="count as gaps"):
        units = TableEncoder().fit(np.eye(3)).transform([[1, 9, 0]])
    np.testing.assert_array_equal(units, [[1, NAN, 0]])


def test_sparse_counts_stay_sparse():
    counts = sparse.csr_matrix([[0, 1, 3], [2.5, 0, 0]])
    encoder = TableEncoder().fit(counts)
    assert encoder.visible_ == ["gaussian", "bernoulli", "gaussian"]
    assert (encoder.transform(counts) != counts).nnz == 0


@pytest.mark.parametrize("X", [TRAIN, DIGITS, pd.DataFrame(DIGITS / 16), DIGITS > 7, np.eye(3) / 2])
def test_the_written_schema_repeats_the_decisions(X):
    first = TableEncoder().fit(X)
    again = TableEncoder(first.schema_).fit(X)
    assert (again.columns_, again.schema_) == (first.columns_, first.schema_)


def test_schema_overrules():
    chosen = {"id": "categorical", "Home Town": "bit", "kg": "ignore"}
    assert types(TRAIN, schema={"columns": chosen}) == ["categorical", "bit", "bit", "ignore"]
    for columns, message in [
        ({"kgs": "real"}, "Did you mean 'kg'"),
        ({"kg": "float"}, "unknown type"),
    ]:
        with pytest.raises(InputError, match=message):
            TableEncoder({"columns": columns}).fit(TRAIN)


def test_is_needed():
    assert not TableEncoder.is_needed(pd.DataFrame({"a": [0, 0.5, NAN], "b": [True] * 3}))
    assert TableEncoder.is_needed(DIGITS) and TableEncoder.is_needed(TRAIN)


def test_in_a_pipeline():
    frame = pd.DataFrame({"town": ["Oslo", "Rome"] * 10})
    pipeline = clone(make_pipeline(TableEncoder(), LogisticRegression()))
    pipeline.set_output(transform="pandas").fit(frame, frame["town"])
    assert pipeline.score(frame, frame["town"]) == 1


def test_input_features_name_an_array_and_must_match_a_frame():
    unnamed = TableEncoder().fit(TRAIN.to_numpy()[:, 1:])
    assert unnamed.get_feature_names_out(["a", "b", "c"]).tolist() == ["a", "b=Oslo", "b=Rome", "c"]
    check_transformer_get_feature_names_out("TableEncoder", TableEncoder())
    check_transformer_get_feature_names_out_pandas("TableEncoder", TableEncoder())


def test_a_stand_in_passes_any_number_through_only_if_asked():
    X = np.tile([-3.0, 7.5], (9, 1))
    passing = TableEncoder.for_units([0, 1], "bernoulli", passes_through=True)
    np.testing.assert_array_equal(passing.transform(X), X)
    assert passing.visible_ == "bernoulli" and not passing.graded_units.any()
    with pytest.raises(InputError, match="outside 0 to 1"):
        TableEncoder.for_units([0, 1], "bernoulli").transform(X)


@pytest.mark.parametrize(
    "convert",
    [np.asarray, sparse.csr_matrix, pd.DataFrame, lambda X: pd.DataFrame(X).astype("Float32")],
)
def test_a_mark_for_gaps_is_found_in_float32(convert):
    X = convert(np.array([[1.5, -99.9], [2.5, 3.5], [4.25, 5.5]], np.float32))
    encoder = TableEncoder({"missing": ["-99.9"]}).fit(X)
    assert encoder.gap_counts_ == [0, 1]
    assert np.asarray(encoder.fill(X, np.full((3, 2), 4.0)))[:, 1].tolist() == [4, 3.5, 5.5]


def test_a_threshold_may_be_a_number_of_numpys():
    X = np.array([[0, 200], [100, 101]], np.uint8)
    encoder = TableEncoder(threshold=X.max() // 2).fit(X)
    assert encoder.transform(X).tolist() == [[0, 1], [0, 1]]
    assert json.loads(json.dumps(encoder.to_dict()))["settings"]["threshold"] == 100
