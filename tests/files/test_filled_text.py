"""Filling a text file changes its gaps and no other byte."""

import csv
import gzip
import io
import json
import random
import re
from decimal import Decimal
from functools import partial

import numpy as np
import openpyxl
import pandas as pd
import pyarrow.parquet as pq
import pytest

import boltztune as bt
from tests.cli.helpers import command
from tests.files.filling import fill, model_of
from tests.files.test_round_trips import rows
from tests.files.typed_forms import FRAME_WRITERS, PACKAGE_WRITERS

pytestmark = pytest.mark.filterwarnings("ignore::boltztune.BoltztuneWarning")
HOLE = "\ue000"
WORDS = ["+ve", "-ve", "@ann", "Zürich", "a,b", "x;y", 'say "hi"', "two\nlines", "'tis", "+44 20"]
COLUMNS = {
    "word": lambda rng, words: rng.choice(words),
    "code": lambda rng, _: rng.choice(["007", "012", "120"]),
    "phone": lambda rng, _: f"+47{rng.randrange(10**7, 10**8)}",
    "day": lambda rng, _: f"{2459000.62 + rng.gauss(0, 0.01):.5f}",
    "price": lambda rng, _: f"{rng.uniform(1, 30):.2f}",
    "lead": lambda rng, _: rng.choice(["<0.5", *(f"{rng.uniform(1, 9):.1f}" for _ in "abcdef")]),
    "flag": lambda rng, _: rng.choice(["yes", "no", "Yes"]),
    "count": lambda rng, _: str(rng.randrange(-50, 900)),
}


def random_cells(rng):
    """None is a gap. The first column has none, so that no row is empty or passes for a note."""
    names, words = rng.sample(list(COLUMNS), rng.randint(2, 6)), rng.sample(WORDS, 3)
    body = [
        [f"{rng.uniform(1, 9):.1f}", *(COLUMNS[x](rng, words) for x in names)] for _ in range(40)
    ]
    for row in body[3:]:
        for at, name in enumerate(names, 1):
            row[at] = None if name != "phone" and rng.random() < 0.15 else row[at]
    return ["x", *names], body


def random_file(rng):
    """Return a file's text, the same with a mark for each gap, and its encoding."""
    header, body = random_cells(rng)
    delimiter, end = rng.choice(",;\t| "), rng.choice(["\n", "\r\n", "\r"])
    gaps = rng.sample(["NA", "?", "#N/A", *[""] * (delimiter != " ")], 2)
    mark, quotes_all = rng.choice(".,") if delimiter == ";" else ".", rng.random() < 0.2
    between = delimiter + " " * (delimiter in ",;" and rng.random() < 0.2)

    def field(cell):
        cell = cell.replace(".", mark) if re.fullmatch(r"<?[\d.]+", cell) else cell
        is_quoted = quotes_all or re.search(f'["\n{delimiter}]', cell)
        return '"' + cell.replace('"', '""').replace("\n", end) + '"' if is_quoted else cell

    lines = [between.join(HOLE if x is None else field(x) for x in row) for row in [header, *body]]
    if rng.random() < 0.3:
        lines.insert(rng.randrange(5, 30), "")
    if rng.random() < 0.4:
        lines = ["Weights", "", *lines, "", "Source: the register of Zürich"]
    holed = rng.choice(["", "\ufeff"]) + end.join(lines) + rng.choice([end, ""])
    encodings = ["utf-8", "utf-16-le", "utf-16-be", *["cp1252"] * (holed[0] != "\ufeff")]
    return re.sub(HOLE, lambda _: field(rng.choice(gaps)), holed), holed, rng.choice(encodings)


@pytest.mark.parametrize("seed", range(120))
def test_only_the_gaps_change_and_a_second_filling_changes_nothing(tmp_path, seed):
    text, holed, encoding = random_file(random.Random(seed))
    (path := tmp_path / "a.csv").write_bytes(text.encode(encoding))
    model = model_of(path)
    filled = fill(path, model=model)
    any_cell = r'(?:"(?:[^"]|"")+"|[^\r\n"]+?)'
    assert re.fullmatch(
        re.escape(holed).replace(HOLE, any_cell), filled.read_bytes().decode(encoding)
    )
    before, after = (bt.read_table(x).values for x in (path, filled))
    assert rows(after.where(before.notna())) == rows(before)
    assert after.isna().sum().sum() == len(re.findall("<0[.,]5", text))
    assert fill(filled, model=model).read_bytes() == filled.read_bytes()


def read_back(path):
    if path.suffix == ".xlsx":
        cells = openpyxl.load_workbook(path).active.iter_rows(min_row=2)
        return [[_as_shown(cell) for cell in row] for row in cells]
    if path.suffix == ".parquet":
        return [list(row.values()) for row in pq.read_table(path).to_pylist()]
    if path.suffix == ".json":
        return [list(row.values()) for row in json.loads(path.read_text(), parse_float=str)]
    return list(csv.reader(io.StringIO(path.read_text()), delimiter="\t"))[1:]


def _as_shown(cell):
    if cell.number_format.startswith("0."):
        return f"{cell.value:.{len(cell.number_format) - 2}f}"
    return cell.value


@pytest.mark.parametrize("ending", [".xlsx", ".parquet", ".json", ".tsv"])
@pytest.mark.parametrize("seed", range(8))
def test_in_another_format_every_known_cell_keeps_its_text(tmp_path, seed, ending):
    header, body = random_cells(random.Random(seed))
    pd.DataFrame(body, columns=header).to_csv(path := tmp_path / "a.csv", index=False)
    written = read_back(fill(path, f"b{ending}"))
    for old, new in zip(np.ravel(body), np.array(written, dtype=object).ravel(), strict=True):
        assert new not in (None, "")
        assert old is None or str(new) in (old, old.removesuffix(".0"))


@pytest.mark.parametrize(
    "name",
    [x for x in FRAME_WRITERS | PACKAGE_WRITERS if x[2:] not in ("xls", "html", "xpt", "arrows")],
)
@pytest.mark.parametrize("seed", range(2))
def test_typed_formats_go_back_with_only_their_gaps_changed(tmp_path, name, seed):
    rng = random.Random(seed)
    frame = pd.DataFrame(
        {
            "word": rng.choices([*rng.sample(WORDS[:7], 3), None], k=40),
            "day": [None if at % 7 == 3 else 2459000 + at / 1000 for at in range(40)],
            "n": [None if at % 9 == 4 else rng.randrange(900) for at in range(40)],
            "x": [rng.randrange(900) / 8 for _ in range(40)],
        }
    )
    (FRAME_WRITERS | PACKAGE_WRITERS)[name](path := tmp_path / name, frame)
    model = model_of(path)
    filled = fill(path, model=model)
    before, after = (bt.read_table(x).values.replace("", None) for x in (path, filled))
    assert after.notna().all(axis=None)
    assert rows(after.where(before.notna())) == rows(before)
    assert after["day"].between(2459000, 2459000.04).all()
    if "json" in name or "arff" in name:
        pattern = re.sub(r"null|\\\?", ".+?", re.escape(path.read_text()))
        assert re.fullmatch(pattern, filled.read_text())
        assert fill(filled, model=model).read_bytes() == filled.read_bytes()


def test_the_same_table_in_any_dialect_gets_the_same_answers(tmp_path):
    header, body = random_cells(random.Random(3))
    frame, answers = pd.DataFrame(body, columns=header), []
    for at, (sep, encoding, end, title) in enumerate(
        [
            (",", "utf-8", "\n", ""),
            (";", "cp1252", "\r\n", "Weights\r\n\r\n"),
            ("\t", "utf-16", "\r", "Gewichte in Zürich\r"),
            ("|", "utf-8-sig", "\r\n", ""),
        ]
    ):
        text = title + frame.to_csv(sep=sep, index=False, lineterminator=end)
        (path := tmp_path / f"{at}.csv").write_bytes(text.encode(encoding))
        answers.append((bt.inspect(path)["columns"], rows(bt.read_table(fill(path)).values)))
    assert answers[1:] == answers[:1] * 3


@pytest.mark.parametrize(
    ("cell", "is_risky"),
    [
        *((x, True) for x in ("=1+1", "+SUM(A1)", "@cmd|x", "-Sheet!A1", " =A1", '=T("a,b")')),
        *((x, False) for x in ("+ve", "-ve", "@ann", "+44 (0)20 7946", "-5 (est)", "a=b", "Hi!")),
    ],
)
def test_only_a_cell_that_could_call_gets_an_apostrophe_and_only_once(tmp_path, cell, is_risky):
    def text(cell, gap):
        frame = pd.DataFrame({"a": [cell] * 8 + [gap], "b": np.arange(9) / 2})
        return frame.to_csv(index=False, lineterminator="\n")

    (path := tmp_path / "a.csv").write_text(text(cell, None))
    safe = "'" * is_risky + cell
    assert fill(path).read_text() == fill(fill(path)).read_text() == text(safe, safe)
    assert read_back(fill(fill(path), "b.xlsx"))[0][0] == cell


def test_a_filled_cell_is_spelt_and_quoted_as_the_others(tmp_path):
    (training := tmp_path / "t.csv").write_text("town,kg\n" + "rome,70.1\nrome,70.1\n" * 5)
    (path := tmp_path / "a.csv").write_text('"town","kg"\n"ROME",NA\nNA,61.25\n"ROME",82.50\n')
    filled = fill(path, model=model_of(training)).read_text()
    assert filled == '"town","kg"\n"ROME",70.10\n"ROME",61.25\n"ROME",82.50\n'


def test_spaces_and_versions_survive_a_conversion(tmp_path):
    lines = "town,version,price\n Rome,1.10,2.50\nOslo ,1.9,3.25\n Rome,1.1,\n"
    (path := tmp_path / "a.csv").write_text(lines)
    stored = pq.read_table(fill(path, "b.parquet")).to_pydict()
    assert stored["town"] == [" Rome", "Oslo ", " Rome"]
    assert stored["version"] == ["1.10", "1.9", "1.1"]
    assert stored["price"][:2] == [Decimal("2.50"), Decimal("3.25")]


@pytest.mark.parametrize(
    "content",
    [
        "Łódź,1.5\nGdańsk,2.5\n".encode("cp1250"),
        "Zürich,1.5\nGenève,2.5\n".encode() * 2 + b"\xff,3\n",
    ],
)
def test_any_encoding_goes_back_also_packed_and_on_standard_output(tmp_path, capsysbinary, content):
    data = b"town,kg\n" + content * 5 + b"Oslo,"
    (path := tmp_path / "a.csv.gz").write_bytes(gzip.compress(data))
    filled = gzip.decompress(fill(path).read_bytes())
    assert filled.startswith(data) and 1.5 <= float(filled[len(data) :]) <= 3
    model_of(path).save(tmp_path / "m")
    assert command(capsysbinary, "impute", tmp_path / "m", path, "--sweeps", 2).out == filled


def test_a_letter_that_the_encoding_lacks_is_refused(tmp_path):
    (training := tmp_path / "t.csv").write_text("town,kg\n" + "Łódź,1.5\n" * 9, "utf-8")
    (path := tmp_path / "a.csv").write_text("town,kg\nZürich,1.5\n,2.5\n", "cp1252")
    with pytest.raises(bt.InputError, match=r"cp1252 lacks the letter 'Ł'.*UTF-8"):
        fill(path, model=model_of(training))


def test_a_firm_called_total_is_a_row_like_the_others(tmp_path):
    lines = [
        f"{name},{at * 7 % 50 + 10}.5,{at + 20}.25" for at, name in enumerate("abcdefghijklmnop")
    ]
    (path := tmp_path / "a.csv").write_text("\n".join(["firm,x,y", *lines, "Total,71.5,"]))
    assert re.search(r"\nTotal,71.5,[\d.]+$", fill(path).read_text())


def test_codes_are_filled_with_their_zeros_where_the_whole_column_is_empty(tmp_path):
    (training := tmp_path / "t.csv").write_text("code,x\n" + "007,1.5\n007,2.5\n" * 9)
    (path := tmp_path / "a.csv").write_text("code,x\n,1.5\n,2.5\n")
    model = model_of(training)
    assert fill(path, model=model).read_text() == "code,x\n007,1.5\n007,2.5\n"
    assert read_back(fill(path, "b.xlsx", model))[0][0] == "007"
    assert model.impute(pd.read_csv(path))["code"].tolist() == ["007"] * 2


@pytest.mark.parametrize("visible", ["auto", "binned", "gaussian"])
def test_the_command_and_python_fill_alike_to_the_last_digit(tmp_path, capsys, visible):
    x = np.random.default_rng(0).normal(size=200)
    whole = pd.DataFrame({"x": x.round(3), "day": (2459000.62 + 0.01 * x).round(5)})
    gapped = whole.assign(day=whole["day"].mask(np.arange(200) % 5 == 0))
    gapped.to_csv(tmp_path / "a.csv", index=False)
    model = bt.RBM(8, visible=visible, n_iter=60, random_state=0).fit(gapped)
    model.save(tmp_path / "m")
    printed = command(capsys, "impute", tmp_path / "m", tmp_path / "a.csv").out
    filled = pd.read_csv(io.StringIO(printed), float_precision="round_trip")
    assert filled["day"].tolist() == model.impute(gapped)["day"].tolist()
    assert np.corrcoef(filled["day"][::5], whole["day"][::5])[0, 1] > 0.9


@pytest.mark.parametrize("as_read", [lambda x: pd.read_csv(x), lambda x: bt.read_table(x).values])
def test_imputer_leaves_a_bound(tmp_path, as_read):
    cells = [*(f"{at}.5" for at in range(1, 30)), "<0.5", ""]
    pd.DataFrame({"lead": cells, "x": np.arange(31) / 4}).to_csv(tmp_path / "a.csv", index=False)
    with pytest.warns(bt.BoltztuneWarning, match="1 cells stay"):
        *_, bound, gap = bt.Imputer(n_models=1).fit_transform(as_read(tmp_path / "a.csv"))["lead"]
    assert (bound == "<0.5" or np.isnan(bound)) and float(gap) > 1


def test_json_keeps_its_wrapper_index_and_nesting(tmp_path):
    people = [{"kg": 1.10, "home": {"town": "Rome"}}] * 6 + [
        {"home": None},
        {"kg": 2.5, "home": {}},
    ]
    (path := tmp_path / "a.json").write_text(json.dumps({"n": 8, "rows": people}, indent=2))
    filled = json.loads(fill(path).read_text())
    assert filled["n"] == 8 and filled["rows"][:6] == people[:6]
    assert [row["home"] for row in filled["rows"]] == [{"town": "Rome"}] * 8
    assert 1.1 <= filled["rows"][6]["kg"] <= 2.5
    frame = pd.DataFrame({"a": [1.5, None, 2.5], "b": [1.5, 2, 3]}, index=["x", "y", "z"])
    frame.to_json(path, orient="split")
    assert json.loads(fill(path, "c.json").read_text())["index"] == ["x", "y", "z"]
    assert pd.read_csv(fill(path, "c.csv"))["index"].tolist() == ["x", "y", "z"]
    path.write_text("[[1.5, 2.5], [3.5, null], [0.5, 2.5], [4.5]]")
    assert fill(path, "d.json").read_text() == "[[1.5, 2.5], [3.5, 2.5], [0.5, 2.5], [4.5, 2.5]]"


def test_arff_keeps_its_comments_weights_and_declared_answers(tmp_path):
    head = "% by Ann\n@relation r\n@attribute a {'N/A',yes}\n@attribute n numeric\n@data\n"
    body = "'N/A',13,{2.5}\n" * 9 + "% more\n?, 13\n{0 'N/A', 1 ?}, {3}\n"
    (path := tmp_path / "a.arff").write_text(head + body)
    assert bt.read_table(path).weights.tolist() == [2.5] * 9 + [1, 3]
    assert fill(path).read_text() == head + body.replace("?,", "N/A,").replace("?", "13")
    as_text = fill(path, "b.csv")
    assert as_text.read_text() == "a,n\n" + "N/A,13\n" * 11
    assert bt.impute_file(model_of(path), as_text, tmp_path / "c.csv") == 0


def test_a_sparse_file_keeps_its_surplus_columns(tmp_path):
    (training := tmp_path / "t.svm").write_text("1 1:2.5 2:2.5\n" * 9)
    (path := tmp_path / "a.svm").write_text("# mine\n1 1:nan 2:2.5 9:7 # too\n")
    model = model_of(training)
    assert fill(path, model=model).read_text() == "# mine\n1 1:2.5 2:2.5 9:7 # too\n"
    assert pd.read_csv(fill(path, "b.csv", model))["8"].tolist() == [7]
    assert model.impute(bt.read_table(path).values)[0, [0, 8]].tolist() == [2.5, 7]


def test_old_dates_and_bare_returns_are_written_as_text(tmp_path):
    frame = pd.DataFrame({"born": pd.to_datetime(["1850-03-01", "1950-03-01"]), "note": "a\rb"})
    frame.assign(x=[1.5, None]).to_parquet(path := tmp_path / "a.parquet")
    born = [row[0] for row in read_back(fill(path, "b.xlsx"))[:1]]
    assert born == ["1850-03-01 00:00:00"]
    assert pd.read_csv(fill(path, "b.csv"))["note"].tolist() == ["a\rb"] * 2


@pytest.mark.parametrize("other", ['"moved abroad"', "0", '["x"]'])
def test_a_key_that_holds_a_record_or_a_plain_value_keeps_both(tmp_path, other):
    rows = [f'{{"home": {{"town": "Rome"}}, "kg": {at}.5}}\n' for at in range(20)]
    text = "".join([*rows, f'{{"home": {other}, "kg": 3.5}}\n'])
    (path := tmp_path / "a.jsonl").write_text(text)
    assert fill(path).read_text() == text


def test_a_fill_takes_the_thousands_mark_and_a_short_cell_spoils_no_column(tmp_path):
    lines = [f'"$8,{at}10.00",{at}.{at}0\n' for at in range(1, 10)]
    (path := tmp_path / "a.csv").write_text(
        "".join(["pay,x\n", *lines, ",3.5\n", '"$8,210.00",\n'])
    )
    assert re.search(r'\n"\$8,\d{3}\.00",3.5\n', fill(path).read_text())
    bt.impute_file(model_of(path), path, tmp_path / "b.xlsx", rounded=False)
    assert pd.read_excel(tmp_path / "b.xlsx", dtype=object)["x"].map(type).eq(float).all()


@pytest.mark.parametrize("marks", [",.", ".,", "\xa0,", "'."])
@pytest.mark.parametrize("decimals", [0, 2])
@pytest.mark.parametrize("name", ["b.parquet", "b.xlsx"])
def test_amounts_with_thousands_marks_are_converted_to_numbers(tmp_path, marks, decimals, name):
    pay = np.random.default_rng(0).uniform(500, 2e6, 40).round(decimals)
    spelling = str.maketrans(",.", marks)
    lines = [f"{x:,.{decimals}f};{at / 4}".translate(spelling) for at, x in enumerate(pay)]
    (path := tmp_path / "a.csv").write_text("\n".join(["pay;x", *lines, ";3"]), "utf-8")
    read = pd.read_parquet if name == "b.parquet" else partial(pd.read_excel, dtype=object)
    *known, filled = read(fill(path, name))["pay"]
    assert not any(isinstance(x, str) for x in (*known, filled))
    assert list(map(float, known)) == pay.tolist()
    assert pay.min() < filled < pay.max()


def test_marks_that_are_no_amounts_thousands_survive_a_conversion(tmp_path):
    rows = [[f"12.345.{600 + at}", f"1.2{at}", f"{at},5"] for at in range(10, 50)]
    rows[0][1] = "1,234,567.25"
    (path := tmp_path / "a.csv").write_text("\n".join(map(";".join, [["id", "a", "b"], *rows])))
    assert [row[:2] for row in read_back(fill(path, "b.parquet"))] == [row[:2] for row in rows]


def test_arff_may_have_tabs_and_comments_among_its_rows(tmp_path):
    head = "@relation r\n@attribute a {'5%',b}\n@attribute n numeric\n@data\n"
    (path := tmp_path / "a.arff").write_text(head + "'5%'\t13 % so\n" * 9 + "'5%'\t?\n")
    assert fill(path).read_text() == path.read_text().replace("?", "13")
