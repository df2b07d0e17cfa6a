"""Weka's ARFF, dense or sparse."""

import re
from typing import Any

import pandas as pd

from boltztune.files.frames import frame_table
from boltztune.files.options import ReadOptions
from boltztune.files.source import InputFile, parsing
from boltztune.tables.table import Table

_NAME = r"""(?:"[^"]*"|'[^']*'|[^\s{]+)"""
_DECLARATION = re.compile(rf"^[ \t]*(@attribute|@relation)[ \t]+({_NAME})[ \t]*(.*)", re.I | re.M)
_PADDING = re.compile(r"""("[^"]*"|'[^']*')|\s+(?=[,}])|(?<=[,{])\s+""")


def read_arff(source: InputFile, options: ReadOptions) -> Table:
    import arff

    text = source.lines(options.encoding).read()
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
    return frame_table(frame, options, [name for name, kind in dtypes.items() if kind is float])


def _as_the_library_takes_it(found: re.Match[str]) -> str:
    """It knows no dates, tabs, ranges or padding, and would cut the decimals off an "integer"."""
    keyword, name, kind = found.groups()
    if keyword.lower() == "@relation":
        return "@relation table"
    kind = _PADDING.sub(r"\1", kind)
    kind = re.sub(r"(?i)^date\b.*", "string", kind)
    return f"{keyword} {name} {re.sub(r'(?i)^(integer|real|numeric).*', 'numeric', kind)}"
