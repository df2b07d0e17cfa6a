"""Flags, groups that are given as numbers, and the bounds of filled numbers."""

import numpy as np
import pandas as pd
import pytest

import boltztune as bt
from tests.tables.test_binned import stored
from tests.tables.test_strays import N, fitted, table


def marked(mark, n_marks):
    return table(pd.Series([mark] * n_marks + [None] * (N - n_marks)))


@pytest.mark.parametrize(
    ("mark", "n_marks"), [("Y", 9), ("Y", 280), ("x", 200), (1, 30), (True, 30), ("Asthma", 30)]
)
def test_blank_is_a_flags_other_value(mark, n_marks):
    frame = marked(mark, n_marks)
    encoder = fitted(frame)
    assert "Blank is read as no" in encoder.notes_[0] and encoder.gap_counts_ == [0, 0]
    for own in (encoder, stored(encoder), fitted(frame, **encoder.schema_)):
        encoded = own.encode(frame)
        assert encoded.units[:, 0].tolist() == frame["x"].notna().tolist()
        assert encoded.n_gaps == 0 and encoded.filled(np.ones((N, 2))).equals(frame)
        decoded = own.inverse_transform(encoded.units, tidy=True)["x"]
        assert decoded.isna().equals(frame["x"].isna()) and set(decoded.dropna()) == {mark}
    assert fitted(frame, columns={"x": "categorical"}).encode(frame).n_gaps == N - n_marks


@pytest.mark.parametrize(
    ("value", "n_known"), [(37.5, 30), (1, 280), ("Oslo", 280), ("no", 30), (0, 30), ("Y", N)]
)
def test_a_constant_is_no_flag(value, n_known):
    frame = marked(value, n_known)
    encoder = fitted(frame)
    assert encoder.encode(frame).n_gaps == N - n_known and not encoder.notes_


def test_a_later_flag_may_say_no_or_be_withheld():
    units = fitted(marked("Y", 9)).transform(table(["y", "N", None, "<withheld>"]))
    np.testing.assert_array_equal(units[:, 0], [1, 0, 0, np.nan])


def test_samples_have_blanks_and_may_be_given_them():
    model = bt.RBM(2, n_iter=30, random_state=0).fit(marked("Y", 90))
    assert model.sample(500)["x"].isna().mean() == pytest.approx(0.7, abs=0.1)
    assert model.sample(5, given={"x": None})["x"].isna().all()
    assert model.sample(5, given={"x": "y"})["x"].tolist() == ["Y"] * 5


def pupils(name, effect=lambda rng: 10 * rng.normal(size=30), first=1):
    rng = np.random.default_rng(0)
    school = rng.integers(30, size=600)
    return pd.DataFrame(
        {name: school + first, "score": effect(rng)[school] + 3 * rng.normal(size=600)}
    )


@pytest.mark.parametrize("name", ["school", "v1", "school_id", "region"])
def test_a_code_that_repeats_is_a_group(name):
    frame = pupils(name)
    encoder = fitted(frame)
    assert encoder.columns_[0].values == tuple(range(1, 31))
    assert "Read as groups" in encoder.notes_[0]
    assert fitted(frame, **encoder.schema_).columns_ == encoder.columns_
    assert fitted(frame, columns={name: "real"}).columns_[0].type == "real"


def test_text_under_the_name_of_a_key_is_a_group_only_if_it_repeats():
    frame = pupils("school_id").assign(pupil_id=np.arange(600) % 550)
    frame["school_id"] = frame["school_id"].map("S{}".format)
    assert [x.type for x in fitted(frame).columns_] == ["categorical", "real", "identifier"]


@pytest.mark.parametrize(
    "frame",
    [
        pupils("v1", lambda _: np.arange(30.0)),
        pupils("v1", lambda _: 20 * np.sin(np.arange(30) / 3)),
        pupils("v1", lambda _: 50.0 * (np.arange(30) > 20)),
        pupils("v1", lambda _: np.zeros(30)),
        pupils("v1", first=1990),
        pupils("age"),
    ],
    ids=["trend", "wave", "step", "nothing", "years", "ages"],
)
def test_amounts_stay_amounts(frame):
    encoder = fitted(frame)
    assert encoder.columns_[0].type == "real" and not encoder.notes_


def test_groups_as_numbers_fill_as_well_as_their_means():
    full = pupils("school")
    frame = full.assign(score=full["score"].mask(full.index < 120))
    means = frame.groupby("school")["score"].transform("mean")
    filled = bt.Imputer(n_models=1, random_state=0).fit_transform(frame)["score"]
    ours, theirs = (((x - full["score"])[:120] ** 2).mean() ** 0.5 for x in (filled, means))
    assert ours < 1.2 * theirs


@pytest.mark.parametrize(
    ("name", "values", "bounds"),
    [
        ("x", np.linspace(10, 100, 40), (0, np.inf)),
        ("x", np.linspace(-3, 3, 40), (-np.inf, np.inf)),
        ("x", np.linspace(0.1, 0.4, 40), (0, np.inf)),
        ("x", np.linspace(0.1, 0.98, 40), (0, 1)),
        ("vote_share", np.linspace(0.1, 0.4, 40), (0, 1)),
        ("fat %", np.linspace(5, 40, 40), (0, 100)),
        ("x", [f"{x:.1f}%" for x in np.linspace(5, 40, 40)], (0, 100)),
        ("x", np.linspace(50, 110, 40).clip(0, 100), (0, 100)),
        ("x", [2.5] * 40, (2.5, 2.5)),
    ],
)
def test_fills_keep_to_natural_bounds_only(name, values, bounds):
    frame = table(values).rename(columns={"x": name})
    units = np.array([[-1e4, 0], [1e4, 0]])
    encoder, gaussian = stored(fitted(frame)), bt.TableEncoder().fit(frame)
    assert encoder.columns_[0].bounds == bounds
    decoded = encoder.inverse_transform(units, tidy=True)[name]
    assert decoded.tolist() == units[:, 0].clip(*bounds).tolist()
    assert gaussian.columns_[0].bounds == bounds
