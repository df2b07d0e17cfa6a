"""Typos and codes are kept from the model and left in the table. Heavy tails are neither."""

import numpy as np
import pandas as pd
import pytest

import boltztune as bt
from tests.tables.test_binned import stored

N = 300


def heights(n=N):
    return np.random.default_rng(0).normal(175, 9, n).round()


def table(values):
    return pd.DataFrame({"x": values, "other": np.random.default_rng(1).normal(size=len(values))})


def fitted(frame, **schema):
    return bt.TableEncoder(schema, binned=True).fit(frame)


def strays_in(encoder, frame):
    found = encoder.encode(frame).strays
    return [] if found is None else frame["x"][found[:, 0]].tolist()


@pytest.mark.parametrize(
    ("sound", "strays"),
    [
        (heights(), [1820]),
        (heights(40), [1820]),
        (heights(), [1820, 1750]),
        (heights(), [1.82, 17000]),
        (heights() / 1e6, [0.00182]),
        (-heights(), [-1820]),
        (heights(), list(10 * heights(9))),
        (heights(), [-999] * 8 + [9999] * 40),
        (heights(), [-9]),
        (heights().astype("float32"), [np.float32(-99.9)] * 50),
        (np.arange(N) % 17, [99] * 30),
        (np.arange(N) % 2, [-9] * 200),
        (np.arange(N) % 5 + 1, [-9] * 60 + [-8] * 20),
        (np.arange(N) % 5 + 1, [55]),
        (np.arange(N) % 5 + 1, [9] * 12),
        (np.arange(N) % 5 + 1, [-1] * 30 + [9] * 12),
        (np.arange(N) % 5 + 1, [99] * 3),
        (np.minimum(np.arange(N) % 12 + 1, 5), [55]),
        (np.repeat(np.arange(3, 10), [3, 10, 90, 140, 50, 6, 1]), [60, 600]),
        (np.geomspace(2, 5000, N).round(), [9999] * 80),
    ],
)
def test_strays_change_neither_type_nor_range_and_stay_where_they_are(sound, strays):
    frame = table(np.concatenate([sound, np.array([*strays, np.nan], np.result_type(sound, "f4"))]))
    encoder, clean = fitted(frame), fitted(table(sound)).columns_[0]
    for own in (encoder, stored(encoder), fitted(frame, **encoder.schema_)):
        assert own.columns_ == encoder.columns_
        assert strays_in(own, frame) == pytest.approx(strays)
    for part in ("type", "low", "high", "decimals"):
        assert getattr(encoder.columns_[0], part) == getattr(clean, part)

    encoded = encoder.encode(frame)
    assert np.isnan(encoded.units[len(sound) :, 0]).all()
    assert encoded.n_gaps == 1 and encoded.unseen is None
    filled = encoded.filled(np.ones_like(encoded.units))
    assert filled[:-1].equals(frame[:-1]) and filled["x"].notna().all()
    [note] = encoder.warnings_
    assert f": {len(strays)} of the cells" in note and "'x'" in note and note in encoder.notes_


TAILS = {
    "log-normal": lambda rng, n: rng.lognormal(0, 2, n),
    "pareto": lambda rng, n: 1 + rng.pareto(1.2, n),
    "student": lambda rng, n: rng.standard_t(3, n),
    "counts": lambda rng, n: rng.negative_binomial(0.1, 0.1, n),
    "mostly zero": lambda rng, n: rng.lognormal(3, 1.5, n) * (rng.random(n) < 0.1),
    "seldom zero": lambda rng, n: rng.normal(100, 5, n) * (np.arange(n) > 1),
    "two groups": lambda rng, n: rng.normal(size=n) + 100 * (np.arange(n) % 12 == 0),
    "ages to 99": lambda rng, n: np.append(rng.integers(18, 90, n - 5), [99] * 5),
    "scale from -9": lambda rng, n: rng.integers(-9, 10, n),
    "prices": lambda rng, n: rng.choice([199, 249, 299, 999], n),
}


@pytest.mark.parametrize("n_rows", [60, 2000])
@pytest.mark.parametrize("name", TAILS)
def test_a_heavy_tail_is_no_stray_in_training_or_later(name, n_rows):
    rng = np.random.default_rng(0)
    first, later = (
        pd.DataFrame({f"c{at}": TAILS[name](rng, n_rows) for at in range(50)}) for _ in "ab"
    )
    encoder = fitted(first, columns=dict.fromkeys(first, "real"))
    for frame in (first, later):
        found = encoder.encode(frame).strays
        # At a rate of 1%, four or more of 50 columns have a chance of 0.2%.
        assert found is None or found.any(axis=0).sum() <= 3


def test_a_later_table_may_follow_a_trend_but_not_hold_a_known_code_or_a_gross_typo():
    encoder = fitted(table(np.append(np.linspace(0, 50, N), [-9] * 20)))
    later = table([-9, -20, 99, 150, 5000, -999, 25])
    assert strays_in(encoder, later) == [-9, 5000, -999]
    assert encoder.encode(later.to_numpy()).strays[:, 0].nonzero()[0].tolist() == [0, 4, 5]
    assert strays_in(fitted(table(heights())), table([1820, 1.82, 500, 60])) == [1820, 1.82]


@pytest.mark.parametrize("as_text", [False, True])
def test_the_schema_overrules(as_text):
    frame = table(np.append(heights(), [1820, -9]))
    frame = frame.astype({"x": int}).astype({"x": str}) if as_text else frame
    raw = fitted(frame, columns={"x": "raw"})
    assert not strays_in(raw, frame) and not raw.notes_ and raw.visible_[0] == "binned"
    assert fitted(frame, **raw.schema_).columns_ == raw.columns_
    for kept, left in (("1820", -9), ("-9", 1820)):
        assert list(map(float, strays_in(fitted(frame, not_missing=[kept]), frame))) == [left]
    assert fitted(frame, missing=["-9"]).encode(frame).n_gaps == 1


def test_pixels_have_no_strays():
    pixels = np.random.default_rng(0).integers(0, 256, (N, 64))
    pixels[:, 5] = [99, *np.arange(N - 1) % 3]
    frame = pd.DataFrame(pixels).add_prefix("pixel")
    encoder = fitted(frame)
    assert encoder.encode(frame).strays is None and not encoder.warnings_


def test_strays_move_no_fill():
    frame = table(heights()).assign(other=lambda x: x["other"] + x["x"] / 3)
    frame.loc[:49, "x"] = np.nan
    without = frame.assign(x=frame["x"].mask(frame.index >= N - 4))
    frame.loc[N - 4 :, "x"] = [1820, 1.7, -999, -999]
    imputer = bt.Imputer(n_models=1, random_state=0)
    with pytest.warns(bt.BoltztuneWarning, match="-999, 1.7, 1820 in 'x'"):
        filled = imputer.fit_transform(frame)
    assert filled[:50].equals(imputer.fit_transform(without)[:50])
    assert filled[50:].equals(frame[50:])


@pytest.mark.parametrize(("count", "is_a_code"), [(1, False), (8, True)])
def test_nines_within_a_tail_are_a_code_if_they_are_heaped(count, is_a_code):
    sizes = np.random.default_rng(0).lognormal(7.5, 0.8, 1500).round()
    sizes[:count] = 9999
    table = pd.DataFrame({"rooms": sizes})
    assert sizes.max() > 20_000
    assert np.isnan(bt.TableEncoder(binned=True).fit_transform(table)).sum() == count * is_a_code


@pytest.mark.parametrize("typo", range(800, 1900, 50))
def test_a_round_fence_lets_no_typo_of_training_through(typo):
    frame = table(np.append(heights(), typo))
    assert strays_in(fitted(frame), frame) == [typo]
