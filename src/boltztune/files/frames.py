"""What the formats with typed columns share: row names, value labels and declared codes."""

from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from boltztune.files.source import InputFile
from boltztune.tables.column_counts import ColumnCounts
from boltztune.tables.layout import Change, Layout, Patch
from boltztune.tables.parsing.cells import as_text
from boltztune.tables.parsing.names import listing, made_unique, quoted
from boltztune.tables.parsing.withheld import withhold
from boltztune.tables.table import Table
from boltztune.tables.typing.rules import repeats_a_few_values, rule_for


def frame_table(
    frame: pd.DataFrame,
    amounts: Iterable[Any] = (),
    *,
    patch: Patch | None = None,
    suffixes: tuple[str, ...] = (),
) -> Table:
    """``amounts`` are the columns that the file declares to be quantities, and not codes."""
    few = [x for x in amounts if rule_for(ColumnCounts(frame[x])).applies is repeats_a_few_values]
    schema = {"columns": dict.fromkeys(few, "real")} if few else {}
    levels = _index_levels(frame.index)
    row_names = None if levels.columns.empty else levels.squeeze("columns")
    header = list(frame.columns)
    frame = frame.reset_index(drop=True).set_axis(made_unique(header), axis="columns")
    levels = levels.drop(columns=frame.columns, errors="ignore")
    layout = Layout(
        lambda: pd.concat([levels, frame], axis="columns"),
        [*levels, *header],
        patch=patch,
        suffixes=suffixes,
    )
    return Table(frame, row_names=row_names, schema=schema, layout=layout)


def _index_levels(index: pd.Index) -> pd.DataFrame:
    """Return an index as columns, of which a mere count of the rows has none."""
    if isinstance(index, pd.RangeIndex) and index.name is None:
        return pd.DataFrame(index=range(len(index)))
    names = made_unique(["index" if name is None else name for name in index.names])
    return index.to_frame(index=False, name=names if index.nlevels > 1 else names[0])


@dataclass(frozen=True)
class Codebook:
    """What a statistical package says of its columns.

    ``codes`` has a column's cells that are declared missing, such as 97 or .a, by their rows.
    """

    labels: Mapping[str, Mapping[Any, str]]
    codes: Mapping[str, pd.Series]
    ordered: Collection[str] = ()
    amounts: Collection[str] = ()


def labelled_table(
    source: InputFile,
    frame: pd.DataFrame,
    book: Codebook,
    patch: Patch | None = None,
    suffixes: tuple[str, ...] = (),
) -> Table:
    """Labels replace their codes, and declared codes are withheld. ``patch`` is handed codes."""
    missing, frame = source.options.missing or (), frame.copy()
    for name, codes in book.codes.items():
        frame[name] = frame[name].mask(frame.index.isin(codes.index))
    worded = [x for x in book.labels if _relabel(source, frame, x, book, missing)]
    kept = {name: x[~x.map(as_text).isin(missing)] for name, x in book.codes.items()}
    kept = {name: codes for name, codes in kept.items() if len(codes)}
    if kept:
        source.notes.append(
            f"The file's codes for missing values in {listing(kept)} are neither used nor "
            "filled. To have one filled, name it with --missing."
        )
    values = frame.assign(**{x: withhold(frame[x], kept[x].index.to_numpy()) for x in kept})

    def cells() -> pd.DataFrame:
        shown = frame.copy()
        for name, codes in kept.items():
            labels = book.labels[name] if name in worded else {}
            shown[name] = shown[name].astype(object)
            shown.loc[codes.index, name] = [labels.get(code, code) for code in codes]
        return shown

    def patch_with_codes(changes: Sequence[Change]) -> bytes:
        assert patch is not None
        coded = [_as_codes(change, book.labels.get(change.name, {})) for change in changes]
        return patch(coded) if coded else source.data

    layout = Layout(cells, list(frame), patch=patch and patch_with_codes, suffixes=suffixes)
    return replace(frame_table(values, book.amounts), layout=layout)


def _relabel(
    source: InputFile, frame: pd.DataFrame, name: str, book: Codebook, missing: Collection[str]
) -> bool:
    """Replace a column's codes by their labels, if every value has one."""
    own = book.labels[name]
    codes = sorted(x for x in frame[name].dropna().unique() if x != "")
    codes = [code for code in codes if as_text(code) not in missing]
    known = {code: own[code] for code in codes if code in own}
    if codes and len(known) == len(codes):
        dtype = pd.CategoricalDtype(dict.fromkeys(known.values()), name in book.ordered)
        frame[name] = frame[name].map(known).astype(dtype)
        return True
    if known:
        shown = listing((f"{as_text(code)} = {text}" for code, text in known.items()), 3)
        source.notes.append(
            f"Column {quoted(name)} keeps its values, as only some have labels: {shown}. "
            "If those mark gaps, name them with --missing."
        )
    return False


def _as_codes(change: Change, labels: Mapping[Any, str]) -> Change:
    codes = {label.strip(): code for code, label in reversed(list(labels.items()))}
    values = [codes.get(x.strip(), x) if isinstance(x, str) else x for x in change.values]
    return change._replace(values=np.array(values, dtype=object))
