"""Workbooks and the files of statistical packages go back with all that they held."""

import zipfile
from datetime import date

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
import xlsxwriter

import boltztune as bt
from tests.files.filling import fill, model_of
from tests.files.typed_forms import write_mat73

pytestmark = pytest.mark.filterwarnings("ignore::boltztune.BoltztuneWarning")


def members(path):
    with zipfile.ZipFile(path) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def workbook(path, *, is_calculated=True):
    with xlsxwriter.Workbook(path) as book:
        sheet, percent = book.add_worksheet("data"), book.add_format({"num_format": "0%"})
        sheet.write("B1", "Shares by town")
        sheet.write_row("B3", ["town", "share", "twice"])
        for row in range(3, 23):
            sheet.write(row, 1, None if row == 5 else "Rome")
            if row != 7:
                sheet.write(row, 2, row / 100, percent)
            stored = ("#N/A" if row == 9 else row / 50) if is_calculated else 0
            sheet.write_formula(row, 3, f"=2*C{row + 1}", None, stored)
        sheet.insert_textbox("G2", "Mind the gaps")
        sheet.add_sparkline("G1", {"range": "data!C4:C23"})
        book.add_worksheet("notes").write("A1", "mine")
    return path


def test_a_workbook_changes_in_its_gaps_alone(tmp_path):
    filled = fill(path := workbook(tmp_path / "a.xlsx"))
    before, after = members(path), members(filled)
    changed = {name for name in before if before[name] != after[name]}
    assert changed == {"xl/worksheets/sheet1.xml", "xl/workbook.xml"} and list(after) == list(
        before
    )
    assert b"sparkline" in after["xl/worksheets/sheet1.xml"]
    assert b'fullCalcOnLoad="1"' in after["xl/workbook.xml"]
    for data_only in (False, True):
        old, new = (openpyxl.load_workbook(x, data_only=data_only)["data"] for x in (path, filled))
        cells = (cell for row in new.iter_rows() for cell in row)
        assert [x.coordinate for x in cells if x.value != old[x.coordinate].value] == ["B6", "C8"]
    assert (new["B6"].value, new["C8"].number_format) == ("Rome", "0%")
    assert 0.03 <= new["C8"].value <= 0.22
    assert fill(filled).read_bytes() == filled.read_bytes()


def test_formulas_that_are_stored_as_zero_are_no_zeros(tmp_path):
    table = bt.read_table(path := workbook(tmp_path / "a.xlsx", is_calculated=False))
    assert table.values["twice"].isna().all()
    assert any("never calculated" in note and "save it again" in note for note in table.notes)
    filled = fill(path, model=model_of(workbook(tmp_path / "t.xlsx")))
    assert openpyxl.load_workbook(filled)["data"]["D4"].value == "=2*C4"


def write_ods(path, rows):
    spaces = "".join(
        f' xmlns:{x}="urn:oasis:names:tc:opendocument:xmlns:{x}:1.0"'
        for x in ("office", "table", "text")
    )
    table = f'<table:table table:name="data">{rows}</table:table>'
    body = f"<office:body><office:spreadsheet>{table}</office:spreadsheet></office:body>"
    with zipfile.ZipFile(path, "w") as archive:
        archive.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        archive.writestr("META-INF/manifest.xml", "<manifest/>")
        archive.writestr(
            "content.xml", f"<office:document-content{spaces}>{body}</office:document-content>"
        )
    return path


def ods_row(*cells, repeats=1):
    def element(cell):
        if isinstance(cell, str):
            text = f"<text:p>{cell}</text:p>"
            return f'<table:table-cell office:value-type="string">{text}</table:table-cell>'
        if isinstance(cell, tuple):
            return f'<table:table-cell table:number-columns-repeated="{cell[0]}"/>'
        return f'<table:table-cell office:value-type="percentage" office:value="{cell}"/>'

    inner = "".join(map(element, cells))
    return f'<table:table-row table:number-rows-repeated="{repeats}">{inner}</table:table-row>'


def test_ods_is_read_and_goes_back_with_its_runs_of_cells_cut_apart(tmp_path):
    rows = ods_row("x", "town", "y") + ods_row(1.5, "Rome", 0.25, (1000,), repeats=3)
    rows += ods_row(2.5, (1002,), repeats=2) + ods_row(3.5) + ods_row((1003,), repeats=10**6)
    path = write_ods(tmp_path / "a.ods", rows)
    assert bt.read_table(path).values["x"].tolist() == [1.5] * 3 + [2.5] * 2 + [3.5]
    filled = bt.read_table(fill(path)).values
    assert filled.to_dict("list") == {
        "x": [1.5] * 3 + [2.5] * 2 + [3.5],
        "town": ["Rome"] * 6,
        "y": [0.25] * 6,
    }
    assert b'"float"' not in members(tmp_path / "filled-a.ods")["content.xml"]


def test_a_small_ods_that_stands_for_a_huge_table_is_refused(tmp_path):
    path = write_ods(tmp_path / "a.ods", ods_row(1.5, repeats=10**9))
    with pytest.raises(bt.InputError, match="BOLTZTUNE_MAX_ROWS"):
        bt.read_table(path)


SURVEY = pd.DataFrame(
    {
        "sex": [1.0, 2] * 15,
        "births": [1.0, 97, 2, 97, np.nan, 97] * 5,
        "mood": [1.0, 2, 3, 9, np.nan] * 6,
        "day": [date(2024, 1 + at % 12, 1) for at in range(30)],
    }
)
LABELS = {
    "sex": {1: "female", 2: "male"},
    "births": {97: "Not applicable"},
    "mood": {1: "glum", 2: "N/A", 3: "merry", 9: "Refused"},
}


@pytest.fixture
def survey(tmp_path):
    pyreadstat.write_sav(
        SURVEY,
        tmp_path / "a.sav",
        file_label="Wave 1",
        column_labels={"mood": "Mood today"},
        variable_value_labels=LABELS,
        missing_ranges={"births": [{"lo": 90, "hi": 99}], "mood": [9]},
        variable_measure={"mood": "ordinal"},
        variable_format={"day": "MOYR8"},
    )
    return tmp_path / "a.sav"


def test_spss_keeps_its_labels_and_its_declared_codes(survey):
    columns = {x["name"]: x for x in bt.inspect(survey)["columns"]}
    assert (columns["births"]["high"], columns["day"]["type"]) == (2, "date")
    assert columns["mood"]["order"] == ["glum", "N/A", "merry"]
    (old, was), (new, now) = (
        pyreadstat.read_sav(x, user_missing=True) for x in (survey, fill(survey))
    )
    assert new.where(old.notna()).equals(old)
    assert set(new["births"]) == {1, 2, 97} and set(new["mood"][4::5]) <= {1, 2, 3}
    for part in ("variable_value_labels", "missing_ranges", "variable_measure", "file_label"):
        assert getattr(now, part) == getattr(was, part)
    assert (now.column_labels, now.original_variable_types) == (
        was.column_labels,
        was.original_variable_types,
    )
    lines = fill(survey, "b.csv").read_text().splitlines()
    assert lines[1:5:3] == ["female,1,glum,2024-01-01", "male,97,Refused,2024-04-01"]


def test_imputer_leaves_declared_codes_too_unless_they_are_named_as_gaps(survey):
    filled = bt.Imputer(n_models=1).fit_transform(bt.read_table(survey).values)
    assert filled["births"].isna().tolist() == (SURVEY["births"] == 97).tolist()
    assert (filled["mood"] == "<withheld>").tolist() == (SURVEY["mood"] == 9).tolist()
    assert set(pyreadstat.read_sav(fill(survey, missing=["97"]))[0]["births"]) == {1, 2}


@pytest.mark.parametrize("version", [10, 13, 15])
def test_stata_changes_in_the_bytes_of_its_gaps_alone(tmp_path, version):
    frame = pd.DataFrame(
        {
            "answer": [1, 2, 3, None, "b"] * 6,
            "births": [1.5, "a", 2.5, "a", None, "a"] * 5,
            "town": ["Rome", "Rome", ""] * 10,
        }
    )
    labels = {"answer": {1: "Yes", 2: "Other", 3: "Other", "b": "Refused"}}
    letters = {"births": ["a"], "answer": ["b"]}
    path = tmp_path / "a.dta"
    pyreadstat.write_dta(
        frame, path, version=version, variable_value_labels=labels, missing_user_values=letters
    )
    assert bt.inspect(path)["columns"][0]["values"] == ["Other", "Yes"]
    filled = fill(path)
    (old, was), (new, now) = (pyreadstat.read_dta(x, user_missing=True) for x in (path, filled))
    assert new.notna().all(axis=None) and set(new["town"]) == {"Rome"}
    assert new.iloc[:, :2].where(old.notna()).equals(old.iloc[:, :2])
    assert (now.variable_value_labels, filled.stat().st_size) == (
        was.variable_value_labels,
        path.stat().st_size,
    )
    as_text = pd.read_csv(fill(path, "b.csv"))
    assert (as_text["births"][1], as_text["answer"][4]) == (".a", "Refused")


def test_a_value_that_a_column_cannot_hold_is_refused(tmp_path):
    (training := tmp_path / "t.csv").write_text("town,x\n" + "Copenhagen,1.5\n" * 9)
    pd.DataFrame({"town": ["Rome", ""], "x": 1.5}).to_stata(tmp_path / "a.dta", write_index=False)
    with pytest.raises(bt.InputError, match=r"'town' cannot hold.*another format"):
        fill(tmp_path / "a.dta", model=model_of(training))
    with pytest.raises(bt.InputError, match=r"no format for this table. Use \.dta, \.csv"):
        fill(tmp_path / "a.dta", "b.sav", model_of(training))


@pytest.mark.parametrize("ending", [".dta", ".sav", ".xpt"])
def test_a_packages_encoding_can_be_named(tmp_path, ending):
    frame, path = pd.DataFrame({"town": ["QQQQQQ"] * 2, "x": [1.5, 2.5]}), tmp_path / f"a{ending}"
    writers = {".sav": pyreadstat.write_sav, ".xpt": pyreadstat.write_xport}
    writers.get(ending, lambda x, to: x.to_stata(to, write_index=False))(frame, path)
    path.write_bytes(path.read_bytes().replace(b"QQQQQQ", "Москва".encode("cp1251")))
    assert bt.read_table(path, encoding="cp1251").values["town"][0] == "Москва"
    if ending != ".dta":  # whose older formats are Latin-1 unless told
        with pytest.raises(bt.InputError, match="--encoding"):
            bt.read_table(path)


@pytest.mark.parametrize(("ending", "form"), [(".sav", "QYR8"), (".xpt", "MONYY7.")])
def test_months_and_quarters_are_dates(tmp_path, ending, form):
    write = pyreadstat.write_sav if ending == ".sav" else pyreadstat.write_xport
    write(SURVEY, tmp_path / f"a{ending}", variable_format={"day": form})
    assert bt.read_table(tmp_path / f"a{ending}").values["day"].tolist() == SURVEY["day"].tolist()


def test_parquet_keeps_its_types_and_metadata(tmp_path):
    columns = {
        "n": pa.array([1, 20, None, 7], pa.int16()),
        "town": pa.array(["Rome", None, "Oslo", "Rome"]).dictionary_encode(),
        "ok": pa.array([True, None, False, True]),
    }
    pq.write_table(pa.table(columns, metadata={"by": "Ann"}), path := tmp_path / "a.parquet")
    filled = pq.read_table(fill(path))
    assert (
        filled.schema.equals(pq.read_table(path).schema) and filled.schema.metadata[b"by"] == b"Ann"
    )
    assert not any(column.null_count for column in filled.columns)


def test_a_table_of_matlab_is_refused(tmp_path):
    write_mat73(path := tmp_path / "a.mat", T=np.arange(6, dtype=np.uint32), X=np.eye(2))
    with h5py.File(path, "r+") as file:
        file["T"].attrs.update({"MATLAB_class": np.bytes_("table"), "MATLAB_object_decode": 3})
    with pytest.raises(bt.InputError, match=r"'T' is a table object.*writetable"):
        bt.read_table(path)
    assert bt.read_table(path, key="X").values.shape == (2, 2)
