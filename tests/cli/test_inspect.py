"""inspect, and the schema file that it writes."""

import pytest

from tests.cli.helpers import command, refusal, result, survey


@pytest.fixture
def table(tmp_path):
    survey(200)[1].to_csv(tmp_path / "survey.csv")
    return tmp_path / "survey.csv"


def test_counts(capsys, table):
    found = result(capsys, "inspect", table, "--label", "town")
    gaps = survey(200)[1].drop(columns="town").isna().sum().sum()
    keys = ("n_rows", "n_features", "n_missing", "label")
    assert [found[key] for key in keys] == [200, 7, gaps, "town"]


def test_digits(capsys):
    printed = command(capsys, "inspect", "digits")
    assert "0 to 63  pixel  0     0 to 16" in printed.out and "8x8" in printed.err


def test_an_edited_schema_is_obeyed(capsys, table, tmp_path):
    schema = tmp_path / "schema.toml"
    flags = ["--label", "-1", "--missing", "raw"]
    first = result(capsys, "inspect", table, *flags, "--write-schema", schema)
    again = result(capsys, "inspect", table, "--schema", schema)
    assert (again["label"], again["columns"]) == ("income", first["columns"])
    schema.write_text(schema.read_text().replace('rooms = "real"', 'rooms = "categorical"'))
    assert result(capsys, "inspect", table, "--schema", schema)["n_units"] == first["n_units"] + 3


def test_the_schema_never_replaces_the_data(capsys, table):
    before = table.read_bytes()
    assert "is an input" in refusal(capsys, "inspect", table, "--write-schema", table)
    assert table.read_bytes() == before


@pytest.mark.parametrize(
    "flags",
    [
        ["--delimiter", "ab"],
        ["--decimal", "x"],
        ["--encoding", "rot13"],
        ["--format", "npy"],
        ["--format", "doc"],
        ["--image-shape", "3x3"],
        ["--image-shape", "big"],
        ["--skip-rows", "999"],
        ["--threshold", "nan"],
        ["--schema", "absent.toml"],
    ],
)
def test_a_bad_flag_is_refused(capsys, table, flags):
    refusal(capsys, "inspect", table, *flags)


def test_names_reach_the_terminal_as_text(capsys, tmp_path):
    (tmp_path / "a.csv").write_text("[/red],:smile:,\x1b[2J\n1,2,3\n")
    printed = command(capsys, "inspect", tmp_path / "a.csv")
    assert all(name in printed.out for name in ("[/red]", ":smile:", r"\x1b[2J"))
    assert "\x1b" not in printed.out + printed.err


def test_ordered_categories_are_shown_and_keep_their_type(capsys, tmp_path):
    rows = [f"{age},{rooms}" for age in ("65+", "<18", "18-64") for rooms in (1, 2, 4)] * 5
    data, schema = tmp_path / "a.csv", tmp_path / "schema.toml"
    data.write_text("\n".join(["age,rooms", *rows]))
    age, rooms = result(capsys, "inspect", data, "--write-schema", schema)["columns"]
    assert (age["type"], age["ordinal"]) == ("ordinal", True)
    assert age["order"] == ["<18", "18-64", "65+"]
    assert [rooms[key] for key in ("type", "ordinal", "low", "high")] == ["real", False, 1, 4]
    assert result(capsys, "inspect", data, "--schema", schema)["columns"] == [age, rooms]
    assert "age     ordinal  0     '<18', '18-64', '65+'" in command(capsys, "inspect", data).out
