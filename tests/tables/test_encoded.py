"""A table that is encoded once gives its units, and every way back."""

import numpy as np
import pandas as pd
import pytest

import boltztune as bt

DTYPES = {
    "age": ("Int64", "int64[pyarrow]", "float32", "UInt8"),
    "kg": ("Float64", "double[pyarrow]", "float32", "float64"),
    "town": ("category", "string[pyarrow]", "object", "string"),
    "car": ("boolean", "bool[pyarrow]", "object", "boolean"),
}
DECODED_BOOLEANS = (bool, "bool[pyarrow]", bool, bool)


def people(style=0):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(
        {
            "age": rng.integers(20, 70, 60),
            "kg": rng.normal(70, 9, 60).round(1),
            "town": rng.choice(["Oslo", "Rome", "Lima"], 60),
            "car": rng.random(60) < 0.5,
        },
        index=pd.Index(np.arange(60) // 2, name="pair"),
    )
    frame = frame.astype({name: dtypes[style] for name, dtypes in DTYPES.items()})
    return frame, frame.mask(np.arange(240).reshape(60, 4) % 7 == 0)


@pytest.mark.parametrize("style", range(4))
def test_filled_and_decoded_tables_keep_dtypes_index_and_names(style):
    whole, gappy = people(style)
    encoder = bt.TableEncoder().fit(whole)
    units = encoder.transform(whole)
    whole, gappy = (frame.rename(columns=str.upper).iloc[:, ::-1] for frame in (whole, gappy))
    encoded = encoder.encode(gappy)

    assert encoded.names == ["AGE", "KG", "TOWN", "CAR"]
    assert encoded.n_gaps == gappy.isna().sum().sum() == 35
    pd.testing.assert_frame_equal(encoded.filled(units), whole)
    decoded = encoded.decoded(units)
    expected = whole[encoded.names].astype({"CAR": DECODED_BOOLEANS[style]})
    pd.testing.assert_frame_equal(decoded, expected)
    sure = encoded.certainty(units, np.zeros_like(units))
    pd.testing.assert_frame_equal(sure.notna(), gappy[encoded.names].isna())


def test_an_untidy_fill_rounds_only_integers_and_keeps_the_sign():
    whole, gappy = people()
    encoder = bt.TableEncoder().fit(whole)
    units = encoder.transform(whole)
    units[:, :2] = 40.25, 70.25
    units[5, 1] = -1000
    filled = encoder.encode(gappy).filled(units, tidy=False)
    assert set(filled["age"][gappy["age"].isna()]) == {40}
    assert set(filled["kg"][gappy["kg"].isna()]) == {70.25, 0}


def test_unseen_values_are_marked_and_the_warning_is_optional(recwarn):
    training = pd.DataFrame({"town": ["Oslo", "Rome", "Lima"] * 6, "car": [0, 1] * 9, "kg": 1.5})
    encoder = bt.TableEncoder().fit(training)
    assert encoder.encode(training).unseen is None

    later = pd.DataFrame({"town": ["Oslo", "Bonn", None], "car": [7, 1, np.nan], "kg": 9.0})
    encoded = encoder.encode(later, warn_unseen=False)
    assert not recwarn.list
    assert np.argwhere(encoded.unseen).tolist() == [[0, 1], [1, 0]]
    assert encoded.n_gaps == 2
    encoder.encode(later)
    assert len(recwarn.list) == 2


def test_the_units_of_another_table_are_refused():
    whole, gappy = people()
    encoder = bt.TableEncoder().fit(whole)
    with pytest.raises(bt.InputError, match="5 rows, but the table has 60"):
        encoder.encode(gappy).filled(encoder.transform(whole[:5]))


def test_a_gap_whose_units_are_nan_stays_a_gap():
    frame = pd.DataFrame({"kg": [70.5, None, None, 82], "town": ["Oslo", None, None, "Rome"]})
    encoded = bt.TableEncoder(binned=True).fit(frame).encode(frame)
    units = np.array([[70.5, 1, 0], [np.nan] * 3, [75, 0.2, 0.8], [82, 0, 1]])

    assert encoded.filled(units).isna().sum(axis=1).tolist() == [0, 2, 0, 0]
    assert [change.rows.tolist() for change in encoded.fills(units)] == [[2], [2]]
    assert encoded.certainty(units, np.ones((4, 3))).notna().sum(axis=1).tolist() == [0, 0, 2, 0]


@pytest.mark.parametrize(
    ("values", "dtype"),
    [
        *(([3, 17, 40], x) for x in ("int64", "uint8", "Int64", "int64[pyarrow]", "float32")),
        *(([0, 1, 1], x) for x in ("int64", "Int8", "float64", "category", "Sparse[int]")),
        *(([False, True, True], x) for x in ("bool", "boolean", "bool[pyarrow]", "object")),
        *((["a", "b", "b"], x) for x in ("object", "string", "category")),
        (["no", "yes", "no"], "string"),
        (["007", "012", "007"], "object"),
        ([2.5, 2.5, 2.5], "float64"),
    ],
)
def test_units_of_nan_are_decoded_as_a_gap(values, dtype):
    frame = pd.DataFrame({"x": pd.Series(values).astype(dtype), "kg": [70.5, 61, 82]})
    encoder = bt.TableEncoder(binned=True).fit(frame)
    units = encoder.transform(frame)
    units[1, :-1] = np.nan

    for decoded in (
        encoder.inverse_transform(units, tidy=True),
        encoder.encode(frame).decoded(units),
    ):
        assert decoded["x"].isna().tolist() == [False, True, False]
        assert decoded["x"].dropna().tolist() == values[::2]
