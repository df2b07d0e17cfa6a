"""The sparse text format of SVMlight and LIBSVM."""

import io
import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np
from scipy import sparse

from boltztune.files.source import InputFile, parsing
from boltztune.files.text.splicing import Splice, spliced
from boltztune.tables.answers import whole_table
from boltztune.tables.layout import Change, Layout
from boltztune.tables.parsing.cells import as_text
from boltztune.tables.table import Table

_NUMBER = r"[-+]?(?:[\d.]+(?:e[-+]?\d+)?|nan)"
_START = re.compile(
    rf"\s*{_NUMBER}(?:,{_NUMBER})*(?:\s+qid:\d+)?(?:\s+\d+:{_NUMBER}(?:\s|$)|\s*$)", re.I
)


def is_svmlight(lines: Sequence[str]) -> bool:
    """Recognise lines of a label followed by index:value pairs."""
    uncommented = (line.partition("#")[0].strip() for line in lines)
    rows = [row for row in uncommented if row]
    # Where rows have several labels, one may also have none.
    if any("," in row.split()[0] for row in rows):
        rows = [f"0 {row}" if ":" in row.split()[0] else row for row in rows]
    pairs_only = all(":" in field for row in rows for field in row.split()[1:])
    return any(":" in row for row in rows) and pairs_only and all(map(_START.match, rows))


def read_svmlight(source: InputFile) -> Table:
    """Read labels and a CSR matrix, which is never made dense."""
    from sklearn.datasets import load_svmlight_file

    text, options = source.lines().read(), source.options
    has_several = re.search(r"^[^\s#:]*,|^[ \t]*\d+:", text, re.M) is not None
    with parsing(source.path, "svmlight"):
        matrix, labels = load_svmlight_file(
            io.BytesIO(text.encode()), zero_based=True, multilabel=has_several
        )
    if has_several:
        labels = np.array([",".join(map(as_text, own)) or None for own in labels], dtype=object)
        source.notes.append("Rows have several labels. Each combination counts as one class.")
    has_zero = bool((matrix.indices == 0).any())
    is_declared = re.search(r"^#.*indices are zero-based", text[:4096], re.M) is not None
    # A file need not use index 0, so a later one has to count as the training file did.
    choices = (options.first_index, options.like.first_index, 0 if has_zero or is_declared else 1)
    first = next(choice for choice in choices if choice is not None)
    if first == 1 and has_zero:
        raise source.error(
            "has the index 0, but columns were to count from 1. "
            "Pass --first-index 0, in training too."
        )
    shape = (matrix.shape[0], max(1, matrix.shape[1] - first))
    source.check_shape(*shape)
    source.notes.append(f"svmlight with columns counted from {first} (--first-index, --format).")
    values = sparse.csr_matrix(
        (matrix.data, matrix.indices - np.int32(first), matrix.indptr), shape
    )
    table = Table(values, labels, label_name="label", schema={"first_index": first})
    suffixes = (".svm", ".libsvm", ".svmlight", ".txt")
    layout = Layout(
        partial(whole_table, table), None, patch=partial(_patched, source, first), suffixes=suffixes
    )
    return replace(table, layout=layout)


def _patched(source: InputFile, first: int, changes: Sequence[Change]) -> bytes:
    text, splices = source.plain_text, []
    lines = list(re.finditer(r"(?:^|(?<=[\r\n]))[ \t]*[^#\s][^#\r\n]*", text))
    for column, rows, values in changes:
        pair = re.compile(rf"(?<!\S){column + first}:(\S+)")
        for row, value in zip(rows.tolist(), values, strict=True):
            found = next(pair.finditer(text, *lines[row].span()))
            splices.append(Splice(*found.span(1), as_text(value)))
    return spliced(source, splices)
