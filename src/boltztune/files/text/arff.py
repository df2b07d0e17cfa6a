"""Weka's ARFF, dense or sparse."""

import re
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from boltztune.files.frames import frame_table
from boltztune.files.source import InputFile, parsing
from boltztune.files.text.splicing import Splice, spliced
from boltztune.tables.layout import Change
from boltztune.tables.parsing.cells import as_text, is_number
from boltztune.tables.table import Table

_NAME = r"""(?:"[^"]*"|'[^']*'|[^\s{]+)"""
_DECLARATION = re.compile(rf"^[ \t]*(@attribute|@relation)[ \t]+({_NAME})[ \t]*(.*)", re.I | re.M)
_PADDING = re.compile(r"""("[^"]*"|'[^']*')|\s+(?=[,}])|(?<=[,{])\s+""")
_DATA = re.compile(r"(?:^|[\r\n])[ \t]*@data\b[^\r\n]*", re.I)
_ROW = re.compile(r"(?<=[\r\n])[ \t]*([^%\s][^\r\n]*)")
_WEIGHT = re.compile(r",[ \t]*\{[ \t]*(\d+\.?\d*(?:[eE][+-]?\d+)?|\.\d+)[ \t]*\}[ \t]*$", re.M)
_QUOTED = r""""(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*(?:')"""
_VALUE = rf"({_QUOTED}|[^,\s}}%]*)"
_TAB = r"(?<=[^,\s])\t+(?=[^,\s%])"
_UNUSUAL = re.compile(rf"({_QUOTED})|({_TAB})|[ \t]*%.*")
_DENSE = re.compile(rf"(?:(?<=[,\r\n])[ \t]*|{_TAB}){_VALUE}")
_SPARSE = re.compile(rf"[{{,]\s*(\d+)\s+{_VALUE}")


def read_arff(source: InputFile) -> Table:
    import arff

    text, weights = _with_plain_rows(source.lines().read())
    text, n_declared = _DECLARATION.subn(_as_the_library_takes_it, text)
    source.check_cells(text.count("\n") - n_declared, n_declared - 1)  # sparse rows are filled in
    with parsing(source.path, "ARFF"):
        stored = arff.loads(text)
        kinds = dict(stored["attributes"])
        frame = pd.DataFrame(stored["data"], columns=list(kinds))
        dtypes: dict[str, Any] = {
            name: pd.CategoricalDtype(dict.fromkeys(kind)) if isinstance(kind, list) else float
            for name, kind in kinds.items()
            if kind != "STRING"
        }
        frame = frame.astype(dtypes)
    amounts = [name for name, kind in dtypes.items() if kind is float]
    patch, suffixes = partial(_patched, source, kinds), (".arff", ".txt")
    table = frame_table(frame, amounts, patch=patch, suffixes=suffixes)
    if not (weights != 1).any() or not source.options.weights:
        return table
    source.notes.append("The rows count as their weights in braces say (--no-weights).")
    return replace(table, weights=weights)


def _data_start(text: str) -> int:
    return heading.end() if (heading := _DATA.search(text)) else len(text)


def _with_plain_rows(text: str) -> tuple[str, np.ndarray]:
    """The library takes no tabs between values, and no comment or weight in braces behind them."""
    start = _data_start(text)
    rows = _UNUSUAL.sub(lambda found: found[1] or "," * bool(found[2]), text[start:])
    found = [_WEIGHT.search(line) for line in _ROW.findall(rows)]
    weights = np.array([float(own[1]) if own else 1.0 for own in found])
    return text[:start] + (_WEIGHT.sub("", rows) if any(found) else rows), weights


def _patched(source: InputFile, kinds: dict[str, Any], changes: Sequence[Change]) -> bytes:
    import arff

    text, splices = source.plain_text, []
    lines = list(_ROW.finditer(text, _data_start(text)))
    places = {name: at for at, name in enumerate(kinds)}
    for name, rows, values in changes:
        for row, value in zip(rows.tolist(), map(as_text, values), strict=True):
            if not _can_hold(kinds[name], value):
                raise source.no_room_for(name, value)
            start, end = _span_of(text, lines[row], places[name])
            splices.append(Splice(start, end, arff.encode_string(value)))
    return spliced(source, splices)


def _can_hold(kind: str | list[str], value: str) -> bool:
    return value in kind if isinstance(kind, list) else kind == "STRING" or is_number(value)


def _span_of(text: str, line: re.Match[str], place: int) -> tuple[int, int]:
    if not line[1].startswith("{"):
        return list(_DENSE.finditer(text, line.start(), line.end()))[place].span(1)
    pairs = _SPARSE.finditer(text, *line.span(1))
    return next(pair.span(2) for pair in pairs if int(pair[1]) == place)


def _as_the_library_takes_it(found: re.Match[str]) -> str:
    """It knows no dates, tabs, ranges or padding, and would cut the decimals off an "integer"."""
    keyword, name, kind = found.groups()
    if keyword.lower() == "@relation":
        return "@relation table"
    kind = _PADDING.sub(r"\1", kind)
    kind = re.sub(r"(?i)^date\b.*", "string", kind)
    return f"{keyword} {name} {re.sub(r'(?i)^(integer|real|numeric).*', 'numeric', kind)}"
