"""Telling a file's format: by its content first, since names are often wrong."""

import re
import zipfile
from collections.abc import Callable
from typing import NamedTuple

from boltztune.files.binary import arrays, arrow, excel, matlab, ods, packages, stata
from boltztune.files.source import InputFile, parsing
from boltztune.files.text import alignments, arff, delimited, libopf, records, svmlight, web
from boltztune.tables.table import Table


class Format(NamedTuple):
    """``magic`` matches the first bytes of such a file, and ``opening`` the first of its text."""

    read: Callable[[InputFile], Table]
    suffixes: str = ""
    magic: bytes = b""
    opening: bytes = b""


FORMATS = {
    "text": Format(delimited.read_delimited, ".csv .tsv"),
    "xlsx": Format(excel.read_xlsx),
    "xls": Format(excel.read_xls, magic=rb"\xd0\xcf\x11\xe0|\x09[\x00\x02\x04\x08][\x04-\x10]\x00"),
    "ods": Format(ods.read_ods),
    "html": Format(
        web.read_html,
        ".html .htm",
        opening=rb"<(!doctype|!--|\?xml|(html|head|body|meta|style|table|div|h\d|p)[\s>])",
    ),
    "json": Format(records.read_json, opening=rb'\[\s*[\[{]|\{\s*"|\[[-\d.,\s]*\]\s*(\[|$)'),
    "jsonl": Format(records.read_json, ".jsonl .ndjson"),
    "arff": Format(arff.read_arff, opening=rb"(%[^\r\n]*[\r\n]\s*)*+@relation\s"),
    "parquet": Format(arrow.read_parquet, magic=rb"PAR1\x15"),
    "feather": Format(arrow.read_feather, ".arrow .arrows", rb"ARROW1\0\0|FEA1\0|\xff{4}..\0\0"),
    "stata": Format(stata.read_stata, ".dta", rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01"),
    "spss": Format(packages.read_spss, ".sav .zsav .por", rb"\$FL[23]"),
    "sas": Format(
        packages.read_sas, ".sas7bdat .xpt", rb"HEADER RECORD\*{7}LIB|\0{12}\xc2\xea\x81\x60"
    ),
    "npy": Format(arrays.read_npy, magic=rb"\x93NUMPY"),
    "npz": Format(arrays.read_npz),
    "mat": Format(arrays.read_mat, magic=rb"MATLAB \d\.\d MAT|# Created by Octave"),
    "idx": Format(arrays.read_idx, magic=rb"\0\0[\x08\x09\x0b-\x0e]."),
    "svmlight": Format(svmlight.read_svmlight, ".svm .libsvm"),
    "libopf": Format(libopf.read_libopf, ".opf"),
    "fasta": Format(alignments.read_fasta, " ".join(alignments.FASTA_SUFFIXES)),
    "stockholm": Format(
        alignments.read_stockholm, " ".join(alignments.STOCKHOLM_SUFFIXES), opening=rb"# STOCKHOLM"
    ),
}
_SUFFIXES = {x: name for name, own in FORMATS.items() for x in (f".{name}", *own.suffixes.split())}
_NOT_READ = {
    rb"\x89HDF": "an HDF5 file",
    rb"\x80[\x02-\x05]": "a pickle, which could run code",
    rb"SQLite format": "a database",
    rb"%PDF": "a PDF",
    rb"RD[XA][23]\n|X\n\0\0\0[\x02\x03]": "a file of R's own",
    rb"version https://git-lfs": "a Git LFS pointer, not the data",
}
_OPENING_BYTES = 2**16


def find_format(source: InputFile) -> str:
    data = source.data
    if libopf.is_binary_libopf(data):
        return "libopf"
    for name, own in FORMATS.items():
        if own.magic and re.match(own.magic, data, re.S):
            return name
    if data.startswith(b"PK\x03\x04"):
        return _zipped_format(source)
    for magic, what in _NOT_READ.items():
        if re.match(magic, data):
            raise source.error(f"this is {what}. Save the table as CSV, xlsx, Parquet or NPY.")
    if source.suffix == ".dat" and data[6:8] == b"\0\0":  # The upper half of its count of classes.
        return "libopf"
    named = _SUFFIXES.get(source.suffix)
    # Programs write text under the endings of spreadsheets, and MATLAB does with -ascii.
    if named in ("xls", "xlsx") or (named == "mat" and not matlab.is_binary(data)):
        return _text_format(source, None) if _may_be_text(data) else named
    is_binary = named is not None and (FORMATS[named].magic or named in ("npz", "ods", "libopf"))
    return named if named and is_binary else _text_format(source, named)


def _may_be_text(data: bytes) -> bool:
    return b"\n" in data[:_OPENING_BYTES] or data.lstrip()[:1] == b"<"


def _zipped_format(source: InputFile) -> str:
    with parsing(source.path, "zip"):
        names = zipfile.ZipFile(source.stream()).namelist()
    if any(name.startswith("xl/") for name in names):
        return "xlsx"
    if "content.xml" in names:
        return "ods"
    if any(name.endswith(".npy") for name in names):
        return "npz"
    raise source.error("a zip archive, but no xlsx, ODS or NPZ. Unpack it, or save it as CSV.")


def _text_format(source: InputFile, named: str | None) -> str:
    if source.options.delimiter is not None and named in (None, "text"):
        return "text"
    opening = source.utf8[:_OPENING_BYTES].lstrip()
    for name, own in FORMATS.items():
        if own.opening and re.match(own.opening, opening, re.I):
            return name
    if named is not None or source.options.header is not None:
        return named or "text"
    lines = [line for line in source.lines().readlines(2**20) if line.strip()]
    if alignments.is_fasta(lines):
        return "fasta"
    if svmlight.is_svmlight(lines[:50]):
        return "svmlight"
    return "libopf" if libopf.is_text_libopf(lines) else "text"
