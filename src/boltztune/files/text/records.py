"""JSON and JSON Lines, in the shapes in which pandas, R and web services write a table."""

import json
import re
from collections.abc import Iterator
from typing import Any

import pandas as pd

from boltztune._limits import check_limit
from boltztune.files.frames import frame_table
from boltztune.files.grids.sheets import sheet_table
from boltztune.files.options import ReadOptions
from boltztune.files.source import InputFile, parsing
from boltztune.tables.names import quoted
from boltztune.tables.table import Table

_FENCE = re.compile("^```.*", re.M)  # of text that was copied from a web page


def read_json(source: InputFile, options: ReadOptions) -> Table:
    """Read one document, or one for each row."""
    with parsing(source.path, "JSON"):
        text = _FENCE.sub("", source.lines(options.encoding).read())
        documents = list(_documents(source, text))
        _check_nesting(source, documents)
        is_one = len(documents) == 1 and not _is_a_row(documents[0])
        content = _unwrapped(source, documents[0], options.key) if is_one else documents
        if isinstance(content, list) and not any(isinstance(row, dict) for row in content):
            rows = [row if isinstance(row, list) else [row] for row in content]
            source.check_cells(len(rows), max(map(len, rows), default=0))
            return sheet_table(
                source, [["NA" if x is None else x for x in row] for row in rows], options
            )
        return frame_table(_as_frame(source, content), options)


def _documents(source: InputFile, text: str) -> Iterator[Any]:
    decoder, at = json.JSONDecoder(), 0
    while (at := json.decoder.WHITESPACE.match(text, at).end()) < len(text):  # type: ignore[attr-defined]
        try:
            document, at = decoder.raw_decode(text, at)
        except json.JSONDecodeError as error:
            advice = "Correct it, or pass --format text if this is no JSON."
            raise source.error(f"not valid JSON ({error.msg}). {advice}", error.lineno) from None
        except RecursionError:  # whatever the limit of nesting is set to
            raise source.error(
                "its lists or records are nested too deeply to be read. Save a flat table."
            ) from None
        yield document


def _check_nesting(source: InputFile, level: list[Any]) -> None:
    depth = 0
    while level := [x for x in level if isinstance(x, list | dict)]:
        check_limit("nesting", depth := depth + 1, str(source.path))
        level = [x for own in level for x in (own.values() if isinstance(own, dict) else own)]


def _is_a_row(document: Any) -> bool:
    """A single line of JSON Lines has no lists of records, and some value of its own."""
    values = list(document.values()) if isinstance(document, dict) else []
    return not any(map(_holds_rows, values)) and not all(isinstance(x, list | dict) for x in values)


def _holds_rows(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and isinstance(value[0], list | dict)


def _unwrapped(source: InputFile, content: Any, key: str | None) -> Any:
    if not isinstance(content, dict) or (key is None and {"columns", "data"} <= content.keys()):
        return content
    if key is None and content.keys() == {"schema", "data"}:
        return content
    if key is not None:
        names = list(content)
        return _unwrapped(source, content[names[source.find_key(key, names, "entry")]], None)
    lists = [name for name, value in content.items() if _holds_rows(value)]
    if lists and not (len(lists) < len(content) and _are_columns(content)):
        key = max(lists, key=lambda name: len(content[name]))
        source.note_choice(quoted(key), content)
        return content[key]
    inner = [
        x for x in content.values() if isinstance(x, dict) and any(map(_holds_rows, x.values()))
    ]
    return _unwrapped(source, inner[0], None) if len(inner) == 1 else content


def _are_columns(content: dict[str, Any]) -> bool:
    values = content.values()
    return all(isinstance(x, list) for x in values) and len(set(map(len, values))) == 1


def _as_frame(source: InputFile, content: Any) -> pd.DataFrame:
    if isinstance(content, list):
        return _typed(_from_records(source, content))
    if content.keys() == {"schema", "data"}:
        frame, schema = _typed(_from_records(source, content["data"])), content["schema"]
        for field in schema["fields"]:
            if choices := field.get("constraints", {}).get("enum"):
                dtype = pd.CategoricalDtype(choices, bool(field.get("ordered")))
                frame[field["name"]] = frame[field["name"]].astype(dtype)
        return frame.set_index(schema["primaryKey"]) if "primaryKey" in schema else frame
    if {"columns", "data"} <= content.keys():
        if set(map(len, content["data"])) != {len(content["columns"])}:
            raise ValueError("its rows do not fit its columns")
        source.check_cells(len(content["data"]), len(content["columns"]))
        return _typed(pd.DataFrame(content["data"], columns=content["columns"], dtype=object))
    if not all(isinstance(value, dict) for value in content.values()):
        return _typed(pd.DataFrame(content, dtype=object))
    # Either the outer or the inner keys name the rows. The values of a column have one type.
    frame = _from_records(source, list(content.values())).set_axis(list(content))
    mixed, mixed_if_turned = _count_mixed(frame), _count_mixed(frame.T)
    if mixed_if_turned < mixed or (
        mixed_if_turned == mixed and not _name_rows(frame.index, frame.columns)
    ):
        frame = frame.T
    return _typed(frame.reset_index(drop=True) if frame.index.str.isdecimal().all() else frame)


def _count_mixed(frame: pd.DataFrame) -> int:
    is_text = frame.map(lambda cell: isinstance(cell, str))
    return int((is_text.any() & (~is_text & frame.notna()).any()).sum())


def _name_rows(outer: pd.Index, inner: pd.Index) -> bool:
    """Rows are numbered, or else there are more of them."""
    return (outer.str.isdecimal().all(), len(outer)) > (inner.str.isdecimal().all(), len(inner))


def _from_records(source: InputFile, records: list[Any]) -> pd.DataFrame:
    """A record within a record gives columns such as address.town."""
    flat = [dict(_flattened(record, "")) for record in records]
    names = dict.fromkeys(name for record in flat for name in record)
    source.check_cells(len(flat), len(names))
    return pd.DataFrame(flat, columns=list(names), dtype=object)


def _flattened(record: dict[str, Any], prefix: str) -> Iterator[tuple[str, Any]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, f"{prefix}{name}.")
        else:
            yield prefix + name, value


def _typed(frame: pd.DataFrame) -> pd.DataFrame:
    """Whole numbers with gaps stay objects, since a long key would not survive as a float."""
    typed = frame.infer_objects()
    for at, (_, cells) in enumerate(typed.items()):
        if cells.dtype.kind == "f" and (cells.abs() >= 2**53).any():
            typed.isetitem(at, frame.iloc[:, at])
    return typed
