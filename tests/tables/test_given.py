"""Values that drawn rows are to have."""

import numpy as np
import pandas as pd
import pytest

from boltztune import BoltztuneWarning, InputError, TableEncoder

NAN = np.nan
TRAIN = pd.DataFrame(
    {
        "id": ["a1", "a2", "a3", "a4"],
        "sex": pd.Categorical(["F", "M", "F", "M"]),
        "age": [20, 30, 50, 70],
        "car": [True, False, True, True],
        "home town": ["Oslo", "Rome", "Oslo", "Rome"],
        "weight": ["61 kg", "70.5 kg", "82 kg", "90 kg"],
        "ill": ["no"] * 4,
    }
)


@pytest.fixture(params=[False, True], ids=["plain", "binned"])
def encoder(request):
    return TableEncoder({"missing": ["-99"], "label": "job"}, binned=request.param).fit(TRAIN)


@pytest.mark.parametrize(
    "given",
    [
        {"sex": "F", "age": 40, "car": False, "weight": 70.25},
        {"SEX": " f", "Age": "40.0", "car": "no", "weight": "70,25 kg"},
        {"sex": np.str_("F"), "age": np.int64(40), "car": 0, "weight": "70.25"},
    ],
)
def test_given_values_become_units_and_come_back_exactly(encoder, given, recwarn):
    np.testing.assert_array_equal(encoder.encode_given(given), [1, 0, 40, 0, NAN, NAN, 70.25, NAN])
    drawn = encoder.inverse_transform(encoder.transform(TRAIN), tidy=True)
    expected = drawn.assign(sex="F", age=40, car=False, weight=70.25).astype(drawn.dtypes)
    pd.testing.assert_frame_equal(encoder.with_given(drawn, given), expected)
    assert drawn["age"].tolist() == [20, 30, 50, 70] and not recwarn.list


@pytest.mark.parametrize(
    ("given", "message"),
    [
        ({"agee": 3}, "no such column. Choose from 'sex', 'age', 'car', 'home town'"),
        ({"id": "a1"}, "left out as an identifier. Choose from 'sex'"),
        ({"job": "cook"}, "is the label"),
        ({"home_town": "Bonn"}, "'Bonn'.*did not occur in training. Choose from 'Oslo', 'Rome'"),
        ({"car": 2}, "Choose from False, True"),
        ({"sex": None}, "marks a gap. Choose from 'F', 'M'"),
        ({"age": "NA"}, "marks a gap"),
        ({"age": -99.0}, "marks a gap"),
        ({"age": "old"}, "not a number. Give a number; training had about 20 to 70"),
        ({"age": np.inf}, "not a number"),
        ({"age": "40k"}, "not a plain number"),
        ({"age": [30, 40]}, "not a single value"),
        ({"weight": "150 lb"}, "in lb, but training had kg"),
        ({"age": 30, "AGE": 40}, "given twice"),
        ("age=40", "Give a mapping"),
    ],
)
def test_bad_values_are_refused_with_what_is_valid(encoder, given, message):
    with pytest.raises(InputError, match=message):
        encoder.encode_given(given)


def test_values_beyond_training_are_kept_with_a_warning(encoder):
    given = {"age": 123.5, "ill": "yes"}
    with pytest.warns(BoltztuneWarning) as caught:
        assert encoder.encode_given(given)[[2, -1]].tolist() == [123.5, 1]
    assert "about 20 to 70" in str(caught[0].message) and "only 'no'" in str(caught[1].message)
    drawn = encoder.with_given(encoder.inverse_transform(np.zeros((2, 8)), tidy=True), given)
    assert drawn[["age", "ill"]].to_dict("records") == [given] * 2


def test_the_columns_of_an_array_are_given_by_position():
    X = np.array([[0, 1234567.89], [1, 2.5]])
    encoder = TableEncoder(binned=True).fit(X)
    assert encoder.encode_given({"1": "1234567.88"})[1] == 1234567.88
    np.testing.assert_array_equal(encoder.with_given(X, {0: 1}), [[1, 1234567.89], [1, 2.5]])
