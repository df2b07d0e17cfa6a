"""Writers of a frame with words, numbers and gaps, for each format that has named columns."""

import h5py
import numpy as np
import pandas as pd
import pyarrow as pa
import pyreadstat
import xlwt


def write_xls(path, rows, merged=(), hidden=False):
    book = xlwt.Workbook()
    if hidden:
        lists = book.add_sheet("lists")
        lists.visibility = 1
        for row, column in np.ndindex(60, 5):
            lists.write(row, column, row)
    sheet = book.add_sheet("data", cell_overwrite_ok=True)
    for row, cells in enumerate(rows):
        for column, cell in enumerate(cells):
            if not pd.isna(cell):
                sheet.write(row, column, cell)
    for top, bottom, column in merged:
        sheet.write_merge(top, bottom, column, column, rows[top][column])
    book.save(path)


def write_mat73(path, **arrays):
    """HDF5 behind MATLAB's header, with every array transposed."""
    with h5py.File(path, "w", userblock_size=512) as file:
        for name, array in arrays.items():
            if hasattr(array, "indptr"):
                group = file.create_group(name)
                group.attrs["MATLAB_sparse"] = array.shape[0]
                group["data"], group["ir"], group["jc"] = array.data, array.indices, array.indptr
            else:
                file[name] = np.atleast_2d(array).T
    with path.open("r+b") as file:
        file.write(b"MATLAB 7.3 MAT-file".ljust(124) + b"\0\2IM")


def _arff(path, frame):
    def cell(value):
        if pd.isna(value):
            return "?"
        return "'" + value.replace("'", "\\'") + "'" if isinstance(value, str) else str(value)

    lines = ["% people", "@Relation some people", ""]
    for name, values in frame.items():
        kind = "NUMERIC" if values.dtype.kind in "if" else "string"
        lines.append(f"@attribute\t{cell(name)} {kind}")
    rows = [",".join(map(cell, row)) for row in frame.astype(object).to_numpy()]
    path.write_text("\n".join([*lines, "@DATA", *rows, ""]), encoding="utf-8")


def _stream(path, frame):
    table = pa.table(frame)
    with pa.ipc.new_stream(path, table.schema) as stream:
        stream.write(table)


def _json(orient):
    return lambda path, frame: frame.to_json(path, orient=orient)


def _without_nulls(frame):
    return frame.apply(lambda x: x if x.dtype.kind in "if" else x.fillna("").astype(object))


FRAME_WRITERS = {
    "a.xls": lambda path, x: write_xls(path, [list(x), *x.astype(object).to_numpy().tolist()]),
    "a.html": lambda path, x: path.write_text(
        "<html><h1>People</h1>" + x.fillna(np.nan).to_html(index=False, float_format=str), "utf-8"
    ),
    "a.arff": _arff,
    "a.feather": lambda path, frame: frame.to_feather(path),
    "a.arrows": _stream,
    "a.jsonl": lambda path, frame: frame.to_json(path, orient="records", lines=True),
    **{f"{x}.json": _json(x) for x in ("records", "columns", "index", "split", "table")},
}
# These take plain names only.
PACKAGE_WRITERS = {
    "a.dta": lambda path, x: _without_nulls(x).to_stata(path, write_index=False, version=118),
    "old.dta": lambda path, x: _without_nulls(x).to_stata(path, write_index=False),
    "a.sav": lambda path, frame: pyreadstat.write_sav(_without_nulls(frame), path),
    "a.zsav": lambda path, x: pyreadstat.write_sav(_without_nulls(x), path, compress=True),
    "a.xpt": lambda path, frame: pyreadstat.write_xport(_without_nulls(frame), path),
}
