"""A model's results as tables that stand beside the user's own: same rows, same identifiers."""

from typing import Any

import numpy as np
import pandas as pd

from boltztune.tables.cells import as_text, is_bound, whole_if_possible
from boltztune.tables.columns import cleaned, truth
from boltztune.tables.encoded import Encoded
from boltztune.tables.encoder import TableEncoder
from boltztune.tables.labels import respelled
from boltztune.tables.matching import as_frame, as_table
from boltztune.tables.names import find_names, made_unique, suggests_identifier
from boltztune.tables.table import Table
from boltztune.tables.writeback import with_gaps_filled


def with_identifiers(result: pd.DataFrame, table: Table, encoder: TableEncoder) -> pd.DataFrame:
    """Put the columns that tell the rows apart in front of a result with one row for each."""
    kept = _row_names(table)
    if isinstance(table.values, pd.DataFrame):
        frame = as_table(table.values)
        used = set(encoder.used_columns(frame))
        pairs = zip(encoder.names_, encoder.columns_, strict=True)
        known = [name for name, column in pairs if column.type in ("identifier", "date")]
        found = set(find_names(known, list(frame)))
        for at, name in enumerate(frame):
            if name not in used and (at in found or suggests_identifier(name)):
                source = table.values if table.layout is None else table.layout.cells
                kept[name] = source[table.values.columns[at]].to_numpy()
    joined = pd.concat([pd.DataFrame(kept), result.reset_index(drop=True)], axis="columns")
    return joined.set_axis(made_unique(list(joined)), axis="columns")


def labels_in(table: Table, encoder: TableEncoder) -> np.ndarray | None:
    """Return a later table's labels, also where only the training rows said which column it is."""
    label = encoder.schema_.get("label")
    if table.labels is not None or label is None:
        return table.labels
    if not isinstance(table.values, pd.DataFrame):
        has_more = isinstance(label, int) and table.values.shape[1] == encoder.n_features_in_ + 1
        return as_frame(table.values[:, [label]])[0].to_numpy() if has_more else None
    [at] = find_names([label], list(table.values))
    if at is None or table.values.columns[at] in encoder.used_columns(table.values):
        return None
    return cleaned(table.values.iloc[:, at], encoder.not_missing_).to_numpy()


def accuracy(predicted: np.ndarray, labels: np.ndarray | None, classes: np.ndarray) -> float | None:
    """Return the share of the labelled rows that are right."""
    if labels is None or pd.isna(labels).all():
        return None
    known = ~pd.isna(labels)
    return float(np.mean(predicted[known] == respelled(labels[known], classes)))


def in_place(
    table: Table, encoded: Encoded, new: Any, *, gaps_only: bool, to_text: bool
) -> tuple[pd.DataFrame, bool]:
    """Return the user's whole table with new values, and whether it has a header.

    ``encoded`` is that of ``table.values``. ``new`` is what its ``filled`` gave with ``gaps_only``,
    and else what its ``decoded`` gave.
    ``to_text`` says that text will be written, so that known cells can keep their spelling.
    """
    old, fresh = as_frame(table.values), as_frame(new)
    used = encoded.names
    fresh = fresh.set_axis(old.columns if gaps_only else used, axis="columns")
    layout = table.layout
    verbatim = layout is not None and (to_text or layout.delimiter is None)
    whole = layout.cells.copy() if layout and verbatim else _typed(table, old)
    for name, (_, column, _), gaps in zip(used, encoded.spans, encoded.gaps.T, strict=True):
        if gaps_only and verbatim and whole[name].dtype == object:
            if gaps.any():
                gaps = gaps.copy()  # a bound says more than a guess that may contradict it
                gaps[gaps] = [not is_bound(as_text(cell)) for cell in whole[name][gaps]]
                decimal = layout.decimal if layout else None
                cells = with_gaps_filled(
                    whole[name].array, gaps, fresh[name].to_numpy()[gaps], decimal
                )
                whole[name] = pd.Series(cells, index=whole.index, dtype=object)
        elif pd.api.types.infer_dtype(whole[name]) == "boolean" and (
            gaps_only or column.type == "bit"
        ):
            whole[name] = [bool(truth(value)) for value in fresh[name]]
        elif not gaps_only and fresh[name].dtype == np.float64 and column.decimals == 0:
            whole[name] = whole_if_possible(fresh[name].to_numpy())
        else:
            whole[name] = fresh[name].array
    if layout is not None and layout.header is not None:
        return whole.set_axis(layout.header, axis="columns"), True
    return whole, any(isinstance(name, str) for name in whole)


def _typed(table: Table, values: pd.DataFrame) -> pd.DataFrame:
    """Put the label and the row names back among the values."""
    if table.layout is not None:
        parts = {**table.layout.cells, **values}
        if table.label_name in parts:
            parts[table.label_name] = table.labels
        return pd.DataFrame(parts)
    whole = values.copy()
    if isinstance(table.label_name, int):
        # The position is taken by another column's name, which the values still go by.
        whole.insert(table.label_name, -1, table.labels)
    elif table.labels is not None:
        whole[table.label_name] = table.labels
    for at, (name, cells) in enumerate(_row_names(table).items()):
        whole.insert(at, name, cells)
    return whole


def _row_names(table: Table) -> dict[Any, np.ndarray]:
    return {name: cells.to_numpy() for name, cells in pd.DataFrame(table.row_names).items()}
