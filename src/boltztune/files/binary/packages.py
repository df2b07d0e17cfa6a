"""The files of Stata, SPSS and SAS, with their value labels and their codes for gaps."""

import warnings
from collections.abc import Collection, Mapping
from contextlib import suppress
from typing import Any

import pandas as pd

from boltztune.files.binary.apart import read_apart
from boltztune.files.frames import frame_table
from boltztune.files.options import ReadOptions
from boltztune.files.source import InputFile, parsing
from boltztune.tables.cells import as_text
from boltztune.tables.names import listing, quoted
from boltztune.tables.table import Table


def read_stata(source: InputFile, options: ReadOptions) -> Table:
    with parsing(source.path, "Stata"), warnings.catch_warnings(action="ignore"):
        frame, labels = pd.read_stata(source.stream(), convert_categoricals=False), {}
        source.check_cells(*frame.shape)
        with suppress(ValueError):  # pandas refuses two values with one label
            for name, cells in pd.read_stata(source.stream()).select_dtypes("category").items():
                pairs = zip(frame[name], cells, strict=True)
                labels[name] = {code: text for code, text in pairs if isinstance(text, str)}
        return frame_table(_labelled(source, frame, labels, (), options), options)


def read_spss(source: InputFile, options: ReadOptions) -> Table:
    function = "read_sav" if source.data.startswith(b"$FL") else "read_por"
    frame, labels, measures, with_codes = read_apart(source, "SPSS", "pyreadstat", function)
    if with_codes:
        source.notes.append(f"The file's missing values are gaps in {listing(with_codes)}.")
    ordered = [name for name, measure in measures.items() if measure == "ordinal"]
    frame = _labelled(source, frame, labels, ordered, options)
    return frame_table(frame, options, [x for x, measure in measures.items() if measure == "scale"])


def read_sas(source: InputFile, options: ReadOptions) -> Table:
    function = "read_xport" if source.data.startswith(b"HEADER RECORD") else "read_sas7bdat"
    if function == "read_xport" and len(source.data) % 80:
        raise source.error("this SAS transport file is cut off within a record. Copy it again.")
    frame, *_ = read_apart(source, "SAS", "pyreadstat", function)
    source.check_cells(*frame.shape)  # a transport file does not announce its rows
    return frame_table(frame, options)


def _labelled(
    source: InputFile,
    frame: pd.DataFrame,
    labels: Mapping[str, Mapping[Any, str]],
    ordered: Collection[str],
    options: ReadOptions,
) -> pd.DataFrame:
    """Replace codes by their labels, in the columns in which every value has one."""
    for name, own in labels.items():
        codes = sorted(x for x in frame[name].dropna().unique() if x != "")
        codes = [code for code in codes if as_text(code) not in (options.missing or ())]
        known = {code: own[code] for code in codes if code in own}
        if len(known) == len(codes):
            dtype = pd.CategoricalDtype(dict.fromkeys(known.values()), name in ordered)
            frame[name] = frame[name].map(known).astype(dtype)
        elif known:
            shown = listing((f"{as_text(code)} = {text}" for code, text in known.items()), 3)
            source.notes.append(
                f"Column {quoted(name)} keeps its values, as only some have labels: {shown}. "
                "If those mark gaps, name them with --missing."
            )
    return frame
