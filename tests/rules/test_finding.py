"""Planted rules are found, and nothing else is."""

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import boltztune as bt
from tests.rules.helpers import (
    TABLES,
    breaks,
    fitted,
    planted,
    read,
    unseen_share,
    with_hidden_cells,
)

PLANTED = [
    "total = net + tax",
    "fahrenheit = 1.8 * celsius + 32 within 0.05",
    "start <= end",
    "if shop is A, D, G then district is north",
    "if shop is B, E, H then district is south",
    "if shop is C, F, I then district is west",
    "if group is retired then age >= 65",
    "if group is working then age < 65",
    "if car is no then km = 0",
    "if smoker is no then cigarettes is blank",
]


def rules_of(**columns):
    return fitted(pd.DataFrame(columns)).rules_


@pytest.fixture
def rng():
    return np.random.default_rng(0)


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize("has_gaps", [False, True])
def test_every_kind_is_found_in_a_few_hundred_rows(seed, has_gaps):
    table = planted(400, seed)
    assert fitted(with_hidden_cells(table, seed) if has_gaps else table).rules_ == PLANTED


@pytest.mark.parametrize("n_rows", [30, 300, 3000])
@pytest.mark.parametrize("seed", range(4))
def test_independent_columns_with_random_gaps_give_none(n_rows, seed):
    rng = np.random.default_rng(seed)
    shuffled = planted(n_rows, seed).apply(lambda cells: rng.permutation(cells.to_numpy()))
    assert fitted(with_hidden_cells(shuffled.infer_objects(), seed)).rules_ == []


def test_one_row_that_breaks_a_rule_costs_that_rule_only():
    table = planted(400, 0)
    table.loc[table.index[table.car == "no"][0], "km"] = 12
    table.loc[0, "total"] += 1
    assert set(PLANTED) - set(fitted(table).rules_) == {PLANTED[0], "if car is no then km = 0"}


def test_identities_with_factors_constants_and_many_terms(rng):
    a, b, c = rng.normal(50, 10, (3, 600)).round(1)
    items = {f"item{at}": rng.integers(1, 6, 600) for at in range(8)}
    table = pd.DataFrame({"a": a, "b": b, "c": c, **items, "score": sum(items.values())})
    table["d"] = (3 * a - 0.25 * b + 100).round(3)
    assert fitted(with_hidden_cells(table, 0)).rules_ == [
        "d = 3 * a - 0.25 * b + 100",
        f"score = {' + '.join(items)}",
    ]


def test_an_identity_holds_to_the_rounding_of_all_its_columns(rng):
    def table(n_rows):
        a, b = rng.gamma(5, 20, (2, n_rows))
        return pd.DataFrame({"a": a, "b": b, "total": a + b}).round()

    [rule] = fitted(table(300)).rules_
    assert rule.startswith("total = a + b within 1.")
    assert not breaks(rule, table(10_000)).any()


def test_an_identity_among_floats_of_any_digits(rng):
    a, b = rng.normal(size=(2, 200))
    assert rules_of(a=a, b=b, c=a + b) == ["c = a + b"]
    assert rules_of(a=a, b=b, c=a + b + rng.normal(0, 1e-3, 200)) == []


def test_what_other_rules_or_the_ranges_imply_is_dropped(rng):
    first, second, third = np.sort(rng.normal(size=(3, 400)), axis=0).round(2)
    far = 100 + rng.normal(size=400).round(2)
    assert rules_of(a=first, b=second, c=third, far=far) == ["a <= b", "b <= c"]

    shop = rng.integers(8, size=400)
    levels = {"shop": shop, "town": shop // 2, "land": shop // 4, "code": 7 - shop}
    found = rules_of(**{name: [f"{name}{x}" for x in own] for name, own in levels.items()})
    pairs = {(words[1], words[-3]) for words in map(str.split, found)}
    assert len(pairs) == 3
    assert ("town", "land") in pairs


def test_a_function_includes_its_rare_answers_but_not_the_pooled(rng):
    shop = np.append(rng.integers(1, 7, 300), [0] * 5 + [7, 8])
    found = rules_of(shop=[f"s{x}" for x in shop], side=np.where(shop % 2, "odd", "even"))
    assert "if shop is s0, s2, s4, s6 then side is even" in found


def test_a_number_can_be_the_answer(rng):
    children = rng.poisson(1, 300)
    eldest = np.where(children, rng.integers(20, 40, 300), np.nan)
    assert rules_of(children=children, eldest=eldest) == ["if children is 0 then eldest is blank"]


def test_a_long_table_is_checked_on_all_its_rows(rng):
    income, a = rng.gamma(4, 1000, 60_000).round(2), rng.normal(size=60_000).round(2)
    b = (a + rng.exponential(size=60_000)).round(2)
    table = pd.DataFrame({"income": income, "band": np.where(income < 4321, "x", "y"), "a": a})
    table["b"] = b
    *_, low, high = found = fitted(table).rules_
    assert found[0] == "a <= b"
    assert (low, high) == ("if band is x then income < 4321", "if band is y then income >= 4321")
    table.loc[41_234, "b"] = a[41_234] - 1
    assert fitted(table).rules_ == [low, high]


def test_rules_are_found_anywhere_in_a_wide_table(rng):
    table = pd.DataFrame(rng.normal(20, 3, (300, 600)).round(1)).add_prefix("v")
    table["v555"] = (table.v7 + table.v300).round(1)
    assert fitted(table).rules_ == ["v555 = v7 + v300"]


def test_only_the_table_model_looks_for_rules(rng):
    bits = np.repeat(rng.integers(2, size=(200, 3)), 2, axis=1)
    assert fitted(pd.DataFrame(bits).add_prefix("q")).rules_
    assert not bt.TableEncoder().fit(planted(300, 0)).rules_
    assert not fitted(sparse.csr_array(bits)).rules_
    assert not fitted(bits, image_shape=(2, 3)).rules_
    assert not fitted(pd.DataFrame(np.array(["A", "C"])[bits]).add_prefix("site_")).rules_


@pytest.mark.parametrize("name", TABLES)
@pytest.mark.parametrize("with_gaps", [False, True])
@pytest.mark.usefixtures("papers_data")
def test_unseen_real_rows_rarely_break_a_rule(name, with_gaps):
    assert unseen_share(read(name, 0), 0, with_gaps=with_gaps) < 0.005


@pytest.mark.usefixtures("papers_data")
def test_soybean_keeps_the_gaps_that_go_with_a_class():
    rules = fitted(read("soybean", 0)).rules_
    assert "if class is 2-4-d-injury then crop-hist is blank" in rules
    assert not any("phytophthora" in rule for rule in rules)  # whose gaps are in some rows only


def test_a_copy_of_a_column_does_not_split_its_factor(rng):
    a = rng.normal(size=300).round(1)
    found = rules_of(a=a, b=np.where(a > 0, np.nan, a), c=3 * a)
    assert found[:2] == ["c = 3 * a", "b = a"]
