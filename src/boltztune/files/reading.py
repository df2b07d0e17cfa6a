"""Reading a file or folder of any supported format as a table."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from boltztune._errors import InputError
from boltztune._files import StrPath
from boltztune._limits import check_limit
from boltztune._outputs import note_input
from boltztune.files.formats import FORMATS, find_format
from boltztune.files.options import ReadOptions
from boltztune.files.source import IMAGE_SUFFIXES, InputFile
from boltztune.tables.answers import whole_table
from boltztune.tables.columns import cleaned, holds_numbers
from boltztune.tables.layout import Layout
from boltztune.tables.matching import (
    as_frame,
    check_image_shape,
    check_units,
    names_of,
    with_gaps,
    with_width,
)
from boltztune.tables.parsing.cells import as_text, whole_if_possible
from boltztune.tables.parsing.names import find_names, nearest, quoted
from boltztune.tables.schema import GAP_KEYS, load_schema
from boltztune.tables.table import Table


def read_table(path: StrPath, label: str | int | None = None, **options: Any) -> Table:
    """Read a file, or a folder of images. The result's ``notes`` say how it was understood.

    Text, spreadsheets, web pages, JSON, ARFF, Arrow's and statistical packages' files, arrays and
    alignments are read, also if packed. What is not given is found out from the content.

    Parameters
    ----------
    path : str or path
        The file or the folder.
    label : str or int
        The label's column: a name, or a position from 0 (-1 is the last).
    schema : path or mapping
        Column types and other decisions, as ``boltztune inspect --write-schema`` writes them.
    format : str
        Overrules what the content and the ending suggest: text, xlsx, xls, ods, html, json, jsonl,
        arff, parquet, feather, stata, spss, sas, npy, npz, mat, idx, svmlight, libopf, fasta or
        stockholm.
    delimiter, decimal, encoding : str
        For text: the character between cells, "." or ",", and a name such as "cp1251".
    header : bool
        Whether the first row holds the columns' names.
    skip_rows, skip_footer : int
        The number of lines above the table, and of rows below it.
    missing : list of str
        Further spellings of a gap, such as "-999".
    not_missing : list of str
        Usual spellings of a gap that are values here, such as "NA" for Namibia.
    key : str
        The sheet of a workbook, the table of a web page or of JSON, or the array of NPZ or MAT.
    first_index : {0, 1}
        The number of an svmlight file's first column.
    image_shape : tuple or str
        Such as (28, 28) or "32x32x3". Image files are resized to it.
    threshold : float
        Have the encoder turn pixels into bits: on above this raw value.
    min_count : int
        Have the encoder pool the categories that fewer rows have. The default is 5.
    like : FileConventions
        ``file_conventions()`` of the training table or its encoder. They settle what this file
        leaves open.
    keep_cells : bool
        Also keep the cells as they stand, for ``Table.layout``.
    weights : bool, default True
        Weight an alignment's rows by sequence identity, and ARFF's as it says.

    Returns
    -------
    Table
        The rows with their raw values, the labels, and the reader's notes.

    Examples
    --------
    >>> from pathlib import Path
    >>> import boltztune as bt
    >>> _ = Path("people.csv").write_text("town;kg\\nOslo;70,5\\nRome;?\\nOslo;82\\n")
    >>> table = bt.read_table("people.csv", label="town")
    >>> table.values["kg"].tolist(), table.labels.tolist()
    ([70.5, nan, 82.0], ['Oslo', 'Rome', 'Oslo'])
    """
    path = Path(path)
    settings = resolved(ReadOptions(label=label, **options))
    note_input(path)
    with os_errors_explained(path):
        return finished(replace(_read(path, settings), path=path.absolute()), settings, str(path))


@contextmanager
def os_errors_explained(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{path}: no such file or folder. Check the path.") from None
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}. Check the path.") from None
    except MemoryError:
        raise InputError(f"{path} does not fit in memory. Use a part of it.") from None


def resolved(options: ReadOptions) -> ReadOptions:
    """Fill in from the schema what the keywords leave open."""
    schema = load_schema(options.schema)
    if options.min_count is not None:
        schema = load_schema(schema | {"min_count": options.min_count})
    shared = ("label", "image_shape", "threshold", "first_index", "decimal", *GAP_KEYS)
    in_schema = {key: schema.pop(key, None) for key in shared}
    left_open = {key: value for key, value in in_schema.items() if getattr(options, key) is None}
    options = replace(options, schema=schema, **left_open)
    for key in GAP_KEYS:
        texts = [*getattr(options.like, key), *(getattr(options, key) or ())]
        setattr(options, key, list(dict.fromkeys(texts)))
    return options


def _read(path: Path, options: ReadOptions) -> Table:
    if options.format not in (None, *FORMATS):
        raise InputError(f"--format is {options.format!r}. Choose from {', '.join(FORMATS)}.")
    if path.is_dir() or (path.suffix.lower() in IMAGE_SUFFIXES and path.exists()):
        from boltztune.files.binary.images import read_images  # Pillow is slow to import

        return replace(read_images(path, options), name=path.resolve().name)
    source = InputFile.open(path, options)
    return with_source(FORMATS[options.format or find_format(source)].read(source), source)


def with_source(table: Table, source: InputFile) -> Table:
    layout = table.layout if source.options.keep_cells else None  # it holds on to the file's bytes
    notes, path = list(dict.fromkeys(source.notes)), source.path
    return replace(table, name=path.name, path=path.absolute(), notes=notes, layout=layout)


def finished(table: Table, options: ReadOptions, place: str) -> Table:
    """Apply the options that every format shares to a reader's table."""
    if 0 in table.values.shape:
        raise InputError(f"{place} has no rows or no columns. Check the file.")
    check_limit("rows", len(table), place)
    check_limit("columns", table.values.shape[1], place)
    table = replace(table, values=with_gaps(table.values, options.missing or ()))
    if options.label is not None and options.label != table.label_name:
        table = _with_label(table, options.label, place, options)
    like = options.like
    widest = table
    if like.names:
        label = like.label if table.labels is None else None
        table = replace(table, values=with_width(table.values, len(like.names), label))
        widest = max(widest, table, key=lambda own: own.values.shape[1])
    if options.keep_cells and (table.layout is None or sparse.issparse(table.values)):
        cells = partial(whole_table, widest)
        layout = replace(table.layout, load_cells=cells) if table.layout else Layout(cells, None)
        table = replace(table, layout=layout)
    if table.image_shape:
        check_image_shape(like.image_shape, options.image_shape or table.image_shape, place)
    if table.labels is not None and table.labels.dtype.kind == "f":
        table = replace(table, labels=whole_if_possible(table.labels))
    given = load_schema(options.schema)
    check_units({**like.units, **given.get("units", {})}, table.schema.get("units", {}), place)
    schema = {**table.schema, **given}
    if "columns" in table.schema:
        declared = {x: kind for x, kind in table.schema["columns"].items() if x != table.label_name}
        schema["columns"] = {**declared, **given.get("columns", {})}
    if options.threshold is not None:
        schema["threshold"] = options.threshold
    if options.missing:
        schema["missing"] = options.missing
    if options.not_missing:
        schema["not_missing"] = options.not_missing
    return replace(table, schema=schema, image_shape=options.image_shape or table.image_shape)


def _with_label(table: Table, label: str | int, place: str, options: ReadOptions) -> Table:
    """Move one column from the features to the labels."""
    if table.labels is not None:
        if options.like.names:  # the flag was for the training file
            return table
        raise InputError(f"{place} brings its own labels. Leave out --label.")
    names = names_of(table.values)
    is_name = isinstance(label, str) and label in map(str, names)
    [at] = find_names([label], names)
    is_position = not is_name and re.fullmatch(r"-?[0-9]{1,9}", as_text(label))
    if is_position and isinstance(options.like.label, str) and options.like.label in names:
        at = names.index(options.like.label)  # the position was that in the training file
    elif is_position:
        at = int(label)
        if not -len(names) <= at < len(names):
            raise InputError(
                f"{place} has no column at position {at}. Give --label 0 to {len(names) - 1}, "
                "or -1 for the last."
            )
        at %= len(names)
    if at is None:
        raise InputError(f"{place} has no column {quoted(label)}. {nearest(label, names)}")
    if len(names) == 1:
        raise InputError(f"{place} has no column but the label. Check --delimiter.")

    others = np.delete(np.arange(len(names)), at)
    if isinstance(table.values, pd.DataFrame):
        cells = cleaned(table.values.iloc[:, at], options.not_missing or ())
        values = table.values.iloc[:, others]
        labels = cells.to_numpy() if holds_numbers(cells) else cells.to_numpy(object, na_value=None)
    else:
        values = table.values[:, others]
        labels = as_frame(table.values[:, [at]])[0].to_numpy(copy=True)
    notes = [*table.notes, f"The label is column {quoted(names[at])}."]
    return replace(table, values=values, labels=labels, label_name=names[at], notes=notes)
