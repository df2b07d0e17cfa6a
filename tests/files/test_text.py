"""Text as people save it reads like a clean file, and what is ambiguous is refused."""

import bz2
import gzip
import lzma
import zipfile

import numpy as np
import pandas as pd
import pytest

from boltztune import InputError
from boltztune.files import read_table

CLEAN = "age,height,city\n34,1.75,Zürich\n51,,New York\n28,1.6,Zürich\n45,1.825,\n"
EXPECTED = {
    "age": [34, 51, 28, 45],
    "height": [1.75, None, 1.6, 1.825],
    "city": ["Zürich", "New York", "Zürich", None],
}
SEMICOLONS = CLEAN.replace(",", ";")


@pytest.fixture
def read(tmp_path):
    def read(content, name="table.csv", **options):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return read_table(path, **options)

    return read


def cells(table):
    frame = pd.DataFrame(table.values)
    return frame.astype(object).where(frame.notna(), None).to_dict("list")


def each_line(change):
    return "".join(change(line) + "\n" for line in CLEAN.splitlines())


SAME_AS_CLEAN = {
    "clean": CLEAN,
    "bom": CLEAN.encode("utf-8-sig"),
    "utf-16": CLEAN.encode("utf-16"),
    "utf-16 unmarked": CLEAN.encode("utf-16-le"),
    "utf-16 big-endian": CLEAN.encode("utf-16-be"),
    "windows-1252": CLEAN.encode("cp1252"),
    "crlf": CLEAN.replace("\n", "\r\n"),
    "cr": CLEAN.replace("\n", "\r"),
    "no last newline": CLEAN.rstrip(),
    "ctrl-z": CLEAN + "\x1a",
    "tabs": CLEAN.replace(",", "\t"),
    "double colons": CLEAN.replace(",", "::"),
    "bars": CLEAN.replace(",", "|"),
    "decimal commas": SEMICOLONS.replace(".", ","),
    "quoted decimal commas": each_line(
        lambda line: '"' + line.replace(",", '","').replace(".", ",") + '"'
    ),
    "spaces": 'age height city\n34  1.75 Zürich\n51 NA "New York"\n 28 1.6\tZürich \n45 1.825 ?\n',
    "space after comma": CLEAN.replace(",", ", "),
    "trailing separator": each_line(lambda line: line + ","),
    "trailing separator on data": each_line(lambda line: line + "," * line[0].isdigit()),
    "trailing separator on header": CLEAN.replace("city", "city,"),
    "sep line": "sep=;\n" + SEMICOLONS,
    "title": "Survey of 2024\n" + CLEAN,
    "padded title": "Survey,,\n,,\n" + CLEAN,
    "title with commas": "Survey, wave 2, 2024, final\n\n" + CLEAN,
    "export details": "Exported by,ann,\nDate,2024-01-01,\n\n" + CLEAN,
    "comments": "# made by a script\n# in May\n" + CLEAN,
    "numpy header": "# " + CLEAN,
    "units row": CLEAN.replace("city\n", "city\nyears,m,\n"),
    "group names": "body,body,home\n" + CLEAN,
    "empty rows": CLEAN.replace("\n51", "\n\n,,\n51") + ",,\n\n",
    "totals": CLEAN + "158,5.175,Total\n",
    "code fence": f"```csv\n{CLEAN}```\n",
    "joined files": CLEAN.replace("28,", "age,height,city\n28,"),
    "pandas index": pd.DataFrame(EXPECTED).to_csv(),
    "pandas index twice": pd.DataFrame(EXPECTED).reset_index(names="Unnamed: 0").to_csv(),
    "r row names": "age,height,city\n"
    + "".join(f"r{i},{x}\n" for i, x in enumerate(CLEAN.splitlines()[1:])),
    "other gaps": CLEAN.replace("51,,", "51,#N/A,").replace("825,", "825,?"),
    "dash among numbers": CLEAN.replace("51,,", "51,-,"),
    "unit in cells": CLEAN.replace("1.75", "1.75 m").replace("1.6", "1.6 m"),
    "gzip": gzip.compress(CLEAN.encode()),
    "bzip2": bz2.compress(CLEAN.encode()),
    "xz": lzma.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("form", SAME_AS_CLEAN)
def test_reads_like_the_clean_file(read, form):
    assert cells(read(SAME_AS_CLEAN[form])) == EXPECTED


def test_zip_of_one_table(tmp_path):
    with zipfile.ZipFile(tmp_path / "export.zip", "w") as archive:
        archive.writestr("table.csv", CLEAN)
    assert cells(read_table(tmp_path / "export.zip")) == EXPECTED


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("1,2,3\n4,5,6\n", {0: [1, 4], 1: [2, 5], 2: [3, 6]}),
        ("0,1\n1,0\n1,1\n", {0: [0, 1, 1], 1: [1, 0, 1]}),
        ("0,1,2\n.5,.25,1\n", {0: [0.5], 1: [0.25], 2: [1]}),
        (",0,1\n0,5,6\n1,7,8\n", {0: [5, 7], 1: [6, 8]}),
        ("y,n\nn,n\ny,y\n", {0: ["y", "n", "y"], 1: ["n", "n", "y"]}),
        ("ann,34\nbob,51\n", {0: ["ann", "bob"], 1: [34, 51]}),
        ("?,1\n2,3\n", {0: [None, 2], 1: [1, 3]}),
        ("a,b\nred,y\nblue,n\n", {"a": ["red", "blue"], "b": ["y", "n"]}),
        ("land,2019,2020\nfr,1.5,2.5\n", {"land": ["fr"], "2019": [1.5], "2020": [2.5]}),
        ("1,2,3,4\n0,1,1,0\n", {"1": [0], "2": [1], "3": [1], "4": [0]}),
        ("1,2\ny,n\nn,n\ny,y\n", {"1": ["y", "n", "y"], "2": ["n", "n", "y"]}),
        ('a,b\n"x" ,"y" \n', {"a": ["x"], "b": ["y"]}),
        ("0,1,2,y\n5,6,5,1\n", {"0": [5], "1": [6], "2": [5], "y": [1]}),
        ("0,1,y\n.5,1,a\n.2,2,b\n", {"0": [0.5, 0.2], "1": [1, 2], "y": ["a", "b"]}),
        ("0,1,a\n1,1,a\n", {0: [0, 1], 1: [1, 1], 2: ["a", "a"]}),
        (",0,1\n1,1,1\n1,0,0\n", {0: [None, 1, 1], 1: [0, 1, 0], 2: [1, 1, 0]}),
        ("0,1,a\n.5,1,a\n", {0: [0, 0.5], 1: [1, 1], 2: ["a", "a"]}),
        ("x\n1,5\n2,25\n", {"x": [1.5, 2.25]}),
        ("1,5 2,5\n3,5 4,5\n", {0: [1.5, 3.5], 1: [2.5, 4.5]}),
        ("city\nNew York\nLos Angeles\n", {"city": ["New York", "Los Angeles"]}),
        ("a,a,a.1\n1,2,3\n", {"a": [1], "a.2": [2], "a.1": [3]}),
        ("zip,n\n01234,1\n10115,2\n", {"zip": ["01234", "10115"], "n": [1, 2]}),
        ("key,n\n9007199254740993,1\n", {"key": ["9007199254740993"], "n": [1]}),
        ("a,b\n1_0,None\n2,some\n", {"a": ["1_0", "2"], "b": ["None", "some"]}),
        ('a,b\n"1,234.5",(3)\n7,−2\n', {"a": [1234.5, 7], "b": [-3, -2]}),
        ("a;b\n1.234;0,5\n950;1\n", {"a": [1234, 950], "b": [0.5, 1]}),
        ("a;b\n1,234;0,5\n950;1\n", {"a": [1.234, 950], "b": [0.5, 1]}),
        ('a,b\n"$1,234",1\n$950,2\n', {"a": [1234, 950], "b": [1, 2]}),
        ('a,b\n"two\nlines",1\n"say ""x""",2\n', {"a": ["two\nlines", 'say "x"'], "b": [1, 2]}),
    ],
)
def test_values(read, text, expected):
    assert cells(read(text)) == expected


@pytest.mark.parametrize(
    ("content", "message", "options", "expected"),
    [
        (
            "a;b\n1,234;2\n",
            "line 2.*1,234.*--decimal",
            {"decimal": "comma"},
            {"a": [1.234], "b": [2]},
        ),
        (
            "a;b\n1.234;2\n",
            "line 2.*1.234.*--decimal",
            {"decimal": "comma"},
            {"a": [1234], "b": [2]},
        ),
        ("a,b\n", "no data rows.*--no-header", {"header": False}, {0: ["a"], 1: ["b"]}),
        (
            "x,2.5,1.5\n1,2,3\n",
            "line 1.*--header",
            {"header": True},
            {"x": [1], "2.5": [2], "1.5": [3]},
        ),
        ("7\n1,2\n3,4\n", "line 1", {"skip_rows": 1}, {0: [1, 3], 1: [2, 4]}),
    ],
)
def test_a_flag_settles_what_is_ambiguous(read, content, message, options, expected):
    with pytest.raises(InputError, match=message):
        read(content)
    assert cells(read(content, **options)) == expected


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "1,2,a,b\n", "line 6: 4 values, but the header has 3 columns. Put quotes"),
        (CLEAN + "1,2", "line 6: 2 values.*cut off"),
        (CLEAN + '1,2,"open\n3,4,x\n', "line 6: the quotes"),
        ("a,b\n1,2,3,4\n5,6,7,8\n", "line 1: the header has 2 names"),
        (CLEAN * 9 + "1,\0,a\n", "line 46: a zero byte"),
        ("", "empty"),
        ("\n,,\n", "no rows"),
        ('[{"a": 1},\n{"a" 2}]', "line 2: not valid JSON"),
        ("<!DOCTYPE html><html>", "web page"),
        (bytes(range(256)), "neither text nor"),
    ],
)
def test_refusal_names_the_place_and_the_cause(read, content, message):
    with pytest.raises(InputError, match=f"table.csv.*{message}"):
        read(content)


@pytest.mark.parametrize(
    ("encoding", "words"),
    [
        ("cp1251", ["Москва", "Казань"]),
        ("cp1251", ["да", "нет"]),
        ("cp1250", ["Łódź", "Kraków", "Gdańsk"]),
        ("cp1250", ["muž", "žena"]),
        ("cp1250", ["Győr", "Pécs"]),
        ("cp1252", ["Málaga", "España"]),
        ("cp1252", ["Città", "Forlì"]),
        ("cp1252", ["Genève", "Tromsø"]),
        ("cp1252", ["£5", "m²"]),
    ],
)
def test_a_windows_encoding_is_found_and_named(read, encoding, words):
    lines = [f"{word},{at}.5\n" for at, word in enumerate(words * 20)]
    table = read("".join(["word,n\n", *lines]).encode(encoding))
    assert cells(table)["word"] == words * 20
    assert f"Read as {encoding}" in table.notes[0]


def test_a_guessed_encoding_can_be_overruled_and_a_bad_byte_spoils_one_cell(read):
    assert cells(read("a\n東京\n".encode("shift-jis"), encoding="shift-jis")) == {"a": ["東京"]}
    stray = CLEAN.encode() + b"1,2,\xe9\n"
    assert "Zürich" in cells(read(stray))["city"] and "Line 6" in read(stray).notes[0]
    with pytest.raises(InputError, match="line 6: a byte that is not utf-8"):
        read(stray, encoding="utf-8")


@pytest.mark.parametrize("cell", ["€", "−2", "→★", "😀", "Ã", "Москва", "東京"])
def test_sound_utf8_is_never_taken_for_another_encoding(read, cell):
    assert cells(read(f"a,b\n1,x{cell}\n"))["b"] == [f"x{cell}"]


@pytest.mark.parametrize("label", ["city", " CITY", 2, "2", -1, "-1"])
def test_label_by_name_or_position(read, label):
    table = read(CLEAN, label=label)
    assert (table.label_name, table.labels.tolist()) == ("city", EXPECTED["city"])
    assert list(table.values) == ["age", "height"]


def test_a_named_label_settles_the_header(read):
    assert cells(read("a,b\nb,b\na,b\na,a\n", label="b")) == {"a": ["b", "a", "a"]}


def test_unknown_label(read):
    with pytest.raises(InputError, match="Did you mean 'city'"):
        read(CLEAN, label="citty")
    with pytest.raises(InputError, match="0 to 2"):
        read(CLEAN, label=3)


def test_further_spellings_of_a_gap(read):
    table = read("a,b\n-999.0,refused\n3,4\n", missing=["-999", "refused"])
    np.testing.assert_array_equal(table.values, [[np.nan, np.nan], [3, 4]])


def test_a_later_file_follows_the_first_where_it_is_silent(read):
    first = read("red,y,1\nred,n,2\n")
    later = read("blue,y,\n", like=first.file_conventions())
    assert cells(later) == {0: ["blue"], 1: ["y"], 2: [None]}


@pytest.mark.parametrize(
    ("text", "n_notes"),
    [("town,kg\nOslo,70\nRome,82\n", 0), ("town,diet\nOslo,any\nRome,raw\n", 1)],
)
def test_only_a_header_that_could_be_data_gets_a_note(tmp_path, text, n_notes):
    (tmp_path / "a.csv").write_text(text)
    assert len(read_table(tmp_path / "a.csv").notes) == n_notes
