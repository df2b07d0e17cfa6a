"""Rows and columns that pass for something else."""

import numpy as np
import pandas as pd
import pytest

import boltztune as bt
from tests.cli.helpers import command, refusal
from tests.files.test_habits import BODY, HEADER, write_text, write_xlsx
from tests.files.test_round_trips import rows

RNG = np.random.default_rng(0)
MONTHS = pd.date_range("2024-01-01", periods=12, freq="MS")


def read(tmp_path, lines, **options):
    write_text(tmp_path / "a.csv", lines)
    return bt.read_table(tmp_path / "a.csv", **options)


@pytest.mark.parametrize(
    "units",
    [["", "-", "-"], ["-"] * 3, ["-", "cm", "-"], ["---", ":-:", "--:"], ["", "[-]", "[-]"]],
)
def test_a_row_of_units_is_no_case(tmp_path, units):
    assert rows(read(tmp_path, [HEADER, units, *BODY]).values) == BODY


def test_a_surveys_questions_name_its_columns(tmp_path):
    top = [
        ["ID", "Do you cycle?", "Rank these", "", "Why?"],
        ["", "Response", "Tea", "Milk", "Open-Ended Response"],
    ]
    table = read(tmp_path, [*top, *([at, "No", 1, 2, "so"] for at in range(9))])
    assert list(table.values) == [
        "ID",
        "Do you cycle?",
        "Rank these: Tea",
        "Rank these: Milk",
        "Why?",
    ]
    assert len(table) == 9
    items = [f"Drink {at}" for at in range(12)]
    top = [["ID", "Cycle?", "Rank", *[""] * 11], ["", "Response", *items]]
    table = read(tmp_path, [*top, *([at, "No", *range(12)] for at in range(9))])
    assert list(table.values) == ["ID", "Cycle?", *(f"Rank: {item}" for item in items)]


def test_a_survey_of_one_respondent_has_one_row(tmp_path):
    ids = [f'{{"ImportId":"QID{n}"}}' for n in range(2)]
    assert rows(
        read(tmp_path, [["Progress", "Q2"], ["Progress", "Cycle?"], ids, [52, 1]]).values
    ) == [[52, 1]]


@pytest.mark.parametrize(
    "form",
    ["%m/%Y", "%Y-%m", "%Y-%m-%d", "%b %Y", "%b-%y", "%Y%m", "%m.%Y", "%m/%y", "%YM%m", None],
)
def test_months_are_a_header_over_amounts(tmp_path, form):
    header = MONTHS.strftime(form) if form else MONTHS.to_pydatetime()
    path, write = (tmp_path / "a.csv", write_text) if form else (tmp_path / "a.xlsx", write_xlsx)
    write(path, [list(header), *RNG.integers(250, size=(40, 12)).tolist()])
    summary = bt.inspect(path)
    assert (summary["n_rows"], {x["type"] for x in summary["columns"]}) == (40, {"real"})


@pytest.mark.parametrize(
    ("name", "values"),
    [
        ("t", np.arange(1960, 2020)),
        ("Year", np.arange(2001, 2061)),
        ("revenue", RNG.integers(10**10, 10**11, 60)),
        ("x", RNG.integers(4 * 10**10, 6 * 10**10, 60)),
        ("x", RNG.normal(5e10, 1e6, 200).round()),
        ("x", RNG.normal(2e30, 1e28, 60)),
    ],
)
def test_years_and_large_numbers_are_quantities(name, values):
    frame = pd.DataFrame({name: values, "other": RNG.normal(size=len(values))})
    assert bt.TableEncoder(binned=True).fit(frame).schema_["columns"][name] == "real"


def test_genotypes_keep_their_case():
    frame = pd.DataFrame({"g": ["aabb", "AaBb", "AABB"] * 9, "town": ["rome", "Rome", "ROME"] * 9})
    assert [x.width for x in bt.TableEncoder().fit(frame).columns_] == [3, 1]


@pytest.mark.parametrize(
    ("codes", "last", "n_gaps"),
    [
        (("ZA", "BW"), 1.5, 0),
        (("EU", "AS"), 1.5, 0),
        (("ZA", "BW"), "NA", 9),
        (("AG", "GG"), 1.5, 9),
    ],
)
def test_na_is_a_place_among_places_unless_the_file_marks_gaps_so(tmp_path, codes, last, n_gaps):
    lines = [[code, 2.5] for code in (*codes, "NA") * 9] + [[codes[0], last]]
    table = read(tmp_path, [["where", "x"], *lines])
    assert table.encoder().fit(table.values).gap_counts_[0] == n_gaps


def test_a_narrow_range_is_shown_with_its_digits(tmp_path, capsys):
    write_text(tmp_path / "a.csv", [["day"], [2459000.60816], [2459000.63338]])
    assert "2459000.6082 to 2459000.6334" in command(capsys, "inspect", tmp_path / "a.csv").out


@pytest.mark.parametrize("huge", ["1e300", "-1e300", "inf"])
def test_a_huge_number_is_refused_with_its_row_and_advice_that_works(tmp_path, capsys, huge):
    write_text(tmp_path / "a.csv", [HEADER, *BODY[:6], ["Graz", huge, 1], *BODY])
    arguments = "train", tmp_path / "a.csv", "--n-iter", 1, "--out", tmp_path / "run"
    message = refusal(capsys, *arguments)
    assert "'height', data row 7" in message
    command(capsys, *arguments, *message[message.rindex("--missing") : -1].split())


def test_train_makes_a_model_for_pseudo_likelihood(tmp_path, capsys):
    write_text(tmp_path / "a.csv", [HEADER, *BODY])
    command(capsys, "train", tmp_path / "a.csv", "--algorithm", "pl", "--out", tmp_path / "run")
    assert "binned" in bt.load(tmp_path / "run").encoder_.visible_


def test_no_skipped_text_is_stored(tmp_path, capsys):
    lines = [["Data of Zoë Müller"], [], HEADER, *BODY, [], ["Note: Zoë Müller withdrew"]]
    write_text(tmp_path / "a.csv", lines)
    (tmp_path / "a.csv").write_bytes((tmp_path / "a.csv").read_text("utf-8").encode("cp1252"))
    command(capsys, "tune", tmp_path / "a.csv", "--trials", 1, "--out", tmp_path / "run")
    stored = b"".join(x.read_bytes() for x in (tmp_path / "run").rglob("*") if x.is_file())
    assert b"from line 35 on" in stored and b"withdrew" not in stored
    assert not any(word in stored for word in (b"Data of", b"Zo\\u00eb", "Müller".encode()))
