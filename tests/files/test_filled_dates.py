"""A file's dates are filled as the file has them, and its flags and strays stay."""

import numpy as np
import pandas as pd
import pytest

import boltztune as bt
from tests.cli.helpers import command
from tests.files.filling import fill

DAYS = pd.Series(pd.date_range("2023-01-05", periods=60, freq="11D"))
FRAME = pd.DataFrame({"day": DAYS.mask(DAYS.index % 5 == 1), "kg": np.arange(60) % 23 + 60.5})


def write_spss(frame, path):
    pytest.importorskip("pyreadstat").write_sav(frame, path)


def read_spss(path):
    return pytest.importorskip("pyreadstat").read_sav(path)[0]


def stata(step):
    return lambda x, y: x.to_stata(y, convert_dates={"day": step}, write_index=False)


@pytest.mark.parametrize(
    ("suffix", "write", "read"),
    [
        (
            ".xlsx",
            lambda x, y: x.to_excel(y, index=False),
            lambda x: pd.read_excel(x, engine="openpyxl"),
        ),
        (".parquet", pd.DataFrame.to_parquet, pd.read_parquet),
        (".parquet", lambda x, y: x.assign(day=x["day"].dt.date).to_parquet(y), pd.read_parquet),
        (".dta", stata("td"), pd.read_stata),
        (".dta", stata("tc"), pd.read_stata),
        (".dta", stata("tm"), pd.read_stata),
        (".sav", write_spss, read_spss),
        (".sav", lambda x, y: write_spss(x.assign(day=x["day"].dt.date), y), read_spss),
    ],
)
def test_typed_dates_are_filled_in_their_type(tmp_path, suffix, write, read):
    write(FRAME, path := tmp_path / f"a{suffix}")
    before, after = read(path)["day"], read(fill(path))["day"]
    assert set(map(type, after)) == set(map(type, before.dropna()))
    assert after[before.notna()].tolist() == before.dropna().tolist()
    assert pd.to_datetime(after).between("2023", "2025").all()
    for other in ("b.csv", "b.xlsx", "b.parquet", "b.json"):
        assert bt.read_table(fill(path, other)).values["day"].notna().all()


@pytest.mark.parametrize("spelling", ["%d.%m.%Y", "%Y%m%d", "%d %b %Y"])
def test_text_changes_in_its_gaps_alone(tmp_path, spelling):
    frame = FRAME.assign(day=FRAME["day"].dt.strftime(spelling), died=["Y", None, None] * 20)
    frame.loc[[3, 4], "kg"] = -9
    frame.to_csv(path := tmp_path / "a.csv", index=False)
    before, after = (pd.read_csv(x, dtype=str) for x in (path, fill(path)))
    assert after.mask(before.isna()).equals(before) and after["died"].equals(before["died"])
    assert pd.to_datetime(after["day"], format=spelling).between("2023", "2025").all()


def test_every_command_takes_dates_flags_and_strays(tmp_path, capsys):
    frame = FRAME.assign(day=FRAME["day"].dt.strftime("%d.%m.%Y"), died=["Y", None, None] * 20)
    frame.loc[3, "kg"] = -999
    frame.to_csv(path := tmp_path / "a.csv", index=False)
    command(capsys, "tune", path, "--trials", 1, "--out", run := tmp_path / "run")
    assert "Taken for typos" in (run / "report.html").read_text()
    for name, *arguments in (
        ("sample", "--count", 60),
        ("reconstruct", path),
        ("score", path, "--explain"),
    ):
        command(capsys, name, run, *arguments, "--out", out := tmp_path / f"{name}.csv")
        result = pd.read_csv(out)
        assert pd.to_datetime(result["day"], format="%d.%m.%Y").count() >= 48
        assert name == "score" or set(result["died"].dropna()) <= {"Y"}
