"""Telling a file's format: by its content first, since names are often wrong."""

import re
import zipfile
from collections.abc import Callable
from dataclasses import replace

from boltztune.files.options import ReadOptions
from boltztune.files.readers import arrays, delimited, fasta, libopf, sheets, svmlight
from boltztune.files.readers.source import InputFile, parsing
from boltztune.tables.table import Table

READERS: dict[str, Callable[[InputFile, ReadOptions], Table]] = {
    "text": delimited.read_delimited,
    "xlsx": sheets.read_xlsx,
    "parquet": sheets.read_parquet,
    "npy": arrays.read_npy,
    "npz": arrays.read_npz,
    "mat": arrays.read_mat,
    "idx": arrays.read_idx,
    "svmlight": svmlight.read_svmlight,
    "libopf": libopf.read_libopf,
    "fasta": fasta.read_fasta,
}
_MAGIC = {rb"\x93NUMPY": "npy", rb"PAR1\x15": "parquet", rb"MATLAB \d\.\d MAT": "mat"}
_SUFFIXES = {f".{name}": name for name in READERS} | {
    ".csv": "text",
    ".tsv": "text",
    ".opf": "libopf",
    ".svm": "svmlight",
    ".libsvm": "svmlight",
    **dict.fromkeys(fasta.SUFFIXES, "fasta"),
}
_NOT_READ = {
    rb"\xd0\xcf\x11\xe0": "an old or password-protected Excel file",
    rb"\x89HDF": "an HDF5 file",
    rb"\x80[\x02-\x05]": "a pickle, which could run code",
    rb"SQLite format": "a database",
    rb"%PDF": "a PDF",
    rb"(?i)\s*<(!doctype|html>|html |\?xml)": "a web page or XML, perhaps from a failed download",
    rb"version https://git-lfs": "a Git LFS pointer, not the data",
    rb'\s*(\[\s*[\[{]|\{\s*")': "JSON",
    rb"(?i)(%[^\n]*\n|\r?\n)*@relation\s": "ARFF",
}


def find_format(source: InputFile, options: ReadOptions) -> str:
    data = source.data
    for magic, name in _MAGIC.items():
        if re.match(magic, data):
            return name
    if data.startswith(b"PK\x03\x04"):
        return _zipped_format(source)
    if libopf.is_binary_libopf(data):
        return "libopf"
    if len(data) > 3 and data[:2] == b"\0\0" and data[2] in arrays.IDX_TYPES:
        return "idx"
    for magic, what in _NOT_READ.items():
        if re.match(magic, data[:65536]):
            raise source.error(f"this is {what}. Save the table as CSV, xlsx, Parquet or NPY.")
    if source.suffix in _SUFFIXES:
        return _SUFFIXES[source.suffix]
    if source.suffix == ".dat" and data[6:8] == b"\0\0":  # The upper half of its count of classes.
        return "libopf"
    return _text_format(source, options)


def _zipped_format(source: InputFile) -> str:
    with parsing(source.path, "zip"):
        names = zipfile.ZipFile(source.stream()).namelist()
    if any(name.startswith("xl/") for name in names):
        return "xlsx"
    if any(name.endswith(".npy") for name in names):
        return "npz"
    raise source.error("a zip archive, but neither xlsx nor NPZ. Unpack it, or save it as CSV.")


def _text_format(source: InputFile, options: ReadOptions) -> str:
    if options.delimiter is not None or options.header is not None:
        return "text"
    # The reader makes its own notes on the encoding.
    text = source.lines(replace(source, notes=[]).find_encoding(options.encoding))
    lines = [line for line in text.readlines(2**20) if line.strip()]
    if fasta.is_fasta(lines):
        return "fasta"
    if svmlight.is_svmlight(lines[:50]):
        return "svmlight"
    return "libopf" if libopf.is_text_libopf(lines) else "text"
