"""Dates are numbers to the model, and come back as their column has them."""

import numpy as np
import pandas as pd
import pyarrow as pa
import pytest

import boltztune as bt
from tests.tables.test_binned import stored
from tests.tables.test_strays import fitted, table

DAYS = pd.Series(pd.date_range("2023-01-05", periods=60, freq="11D"))
TIMES = DAYS + pd.to_timedelta(np.arange(60) * 1357, "s")
MONTHS = pd.Series(pd.date_range("2019-01-01", periods=60, freq="MS"))
MINUTES = TIMES.dt.floor("min")
SPELLINGS = {
    "datetime": (DAYS, "D"),
    "seconds": (TIMES.astype("datetime64[s]"), "s"),
    "zone": (DAYS.dt.tz_localize("Europe/Oslo"), "D"),
    "utc": (TIMES.dt.tz_localize("UTC"), "s"),
    "offset": (TIMES.dt.tz_localize("+05:30"), "s"),
    "objects": (DAYS.dt.date, "D"),
    "clock objects": (MINUTES.dt.time, "m"),
    "arrow": (DAYS.dt.date.astype(pd.ArrowDtype(pa.date32())), "D"),
    "month starts": (MONTHS, "M"),
    "digits": (DAYS.dt.strftime("%Y%m%d").astype(int), "D"),
    "month digits": (MONTHS.dt.strftime("%Y%m").astype(int), "M"),
    "day first digits": (DAYS.dt.strftime("%d%m%Y"), "D"),
    "no zeros": (DAYS.map(lambda x: f"{x.month}/{x.day}/{x.year}"), "D"),
    "month name": (DAYS.map(lambda x: f"{x.day} {x:%b %Y}"), "D"),
    "milliseconds": (TIMES.map(lambda x: f"{x:%Y-%m-%dT%H:%M:%S}.{x.day:03}Z"), "ms"),
    **{x: (DAYS.dt.strftime(x), "D") for x in ("%Y-%m-%d", "%d.%m.%Y", "%m/%d/%Y", "%d/%m/%y")},
    **{x: (DAYS.dt.strftime(x), "D") for x in ("%B %d, %Y", "%d-%b-%y", "%a, %d %b %Y")},
    **{x: (MONTHS.dt.strftime(x), "M") for x in ("%Y-%m", "%m/%Y", "%b %Y")},
    **{x: (TIMES.dt.strftime(x), "m") for x in ("%d.%m.%Y %H:%M", "%m/%d/%Y %I:%M %p", "%H:%M")},
    **{
        x: (TIMES.dt.strftime(x), "s") for x in ("%Y-%m-%dT%H:%M:%S+02:00", "%Y-%m-%d %H:%M:%S UTC")
    },
}


@pytest.mark.parametrize("name", SPELLINGS)
def test_dates_come_back_in_their_own_spelling(name):
    cells, step = SPELLINGS[name]
    full = table(cells)
    frame = full.assign(x=cells.mask(full.index % 3 == 1))
    encoder = fitted(frame)
    column = encoder.columns_[0]
    assert (column.type, column.width, column.calendar.step) == ("date", 1, step)
    assert encoder.visible_ == ["binned"] * 2 and not encoder.notes_
    for own in (encoder, stored(encoder), fitted(frame, **encoder.schema_)):
        units = own.transform(full)
        filled = own.fill(frame, units)
        assert filled["x"].tolist() == cells.tolist() and filled["x"].dtype == frame["x"].dtype
        assert own.inverse_transform(units, tidy=True)["x"].tolist() == cells.tolist()
        assert own.encode_given({"x": cells[5]})[0] == units[5, 0]


@pytest.mark.parametrize(
    ("cells", "cause"),
    [
        (MONTHS.dt.strftime("%d/%m/%Y"), "whether the day or the month comes first"),
        ([*DAYS.dt.strftime("%d.%m.%Y"), "soon"], "No one format fits 'soon'"),
        (DAYS - DAYS[0], "durations"),
    ],
)
def test_unreadable_dates_are_left_out_with_the_cause(cells, cause):
    encoder = fitted(table(cells))
    assert encoder.columns_[0].width == 0 and cause in encoder.notes_[0]


def test_a_later_table_may_spell_dates_otherwise_and_training_settles_a_doubt():
    encoder = fitted(table(DAYS.dt.strftime("%d/%m/%Y")))
    units = encoder.transform(table(["03/02/2024", "04/02/2024"]))
    assert units[1, 0] - units[0, 0] == 1
    for first, second in (
        ("3 Feb 2024", "4 Feb 2024"),
        pd.to_datetime(["2024-02-03", "2024-02-04"]),
    ):
        later = table([first, None])
        assert encoder.transform(later)[0, 0] == units[0, 0]
        assert encoder.fill(later, units)["x"][1] == second
    with pytest.raises(bt.InputError, match="row 2: 'soon' is not a date"):
        encoder.transform(table(["03/02/2024", "soon"]))


def test_the_same_moment_in_another_zone_is_the_same_number():
    frame = table(TIMES.dt.tz_localize("UTC"))
    encoder, later = fitted(frame), table(frame["x"].dt.tz_convert("Asia/Tokyo"))
    units = encoder.transform(frame)
    np.testing.assert_array_equal(encoder.transform(later), units)
    assert encoder.fill(later.assign(x=later["x"].mask(later.index < 3)), units).equals(later)


def test_a_date_far_from_all_others_is_a_stray():
    frame = table([*DAYS.dt.strftime("%Y-%m-%d"), "1900-01-01"])
    encoder = fitted(frame)
    assert encoder.encode(frame).strays[:, 0].nonzero()[0].tolist() == [60]
    assert "'1900-01-01' in 'x'" in encoder.notes_[0]
    for rows in (frame, frame[:60]):
        assert fitted(rows, not_missing=["1900-01-01"]).encode(frame).strays is None


def test_a_model_fills_draws_and_explains_dates():
    rng = np.random.default_rng(0)
    age = rng.uniform(0, 1000, 400)
    full = pd.DataFrame({"born": pd.Timestamp("2024-01-01") - pd.to_timedelta(age.round(), "D")})
    full["cm"] = 50 + age / 20 + rng.normal(size=400)
    frame = full.assign(born=full["born"].mask(full.index < 50))
    imputer = bt.Imputer(n_models=1, random_state=0).fit(frame)

    errors = (imputer.transform(frame)["born"] - full["born"]).dt.days[:50]
    assert errors.std() < age.std() / 4
    assert 0.5 < imputer.certainty(frame)["born"].mean() / errors.std() < 2
    drawn = imputer.model_.sample(50, given={"born": "1 Dec 2023"})
    assert set(drawn["born"]) == {pd.Timestamp("2023-12-01")} and drawn["cm"].mean() < 60
    with pytest.warns(bt.BoltztuneWarning, match="training had about 2021-04"):
        imputer.model_.sample(1, given={"born": "2030-01-01"})
    with pytest.raises(bt.InputError, match="is not a date"):
        imputer.model_.sample(1, given={"born": "soon"})
    explained = bt.score_rows(imputer, full, explain=True).query("column == 'born'")
    assert set(map(type, explained["expected"])) == {pd.Timestamp}


@pytest.mark.parametrize("damage", [{"step": "W"}, {"zone": "Mars"}, {"format": 3}, {"era": 1}])
def test_a_damaged_calendar_is_refused(damage):
    state = fitted(table(DAYS)).to_dict()
    state["columns"][0]["calendar"] |= damage
    with pytest.raises(bt.InputError, match="damaged"):
        bt.TableEncoder.from_dict(state)
