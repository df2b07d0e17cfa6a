"""JSON and JSON Lines, in the shapes in which pandas, R and web services write a table."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

import pandas as pd

from boltztune._limits import check_limit
from boltztune.files.frames import frame_table
from boltztune.files.grids.sheets import NewCells, Sheet, sheet_table
from boltztune.files.source import InputFile, parsing
from boltztune.files.text.json_values import Path, with_values
from boltztune.files.text.splicing import spliced
from boltztune.tables.layout import Change
from boltztune.tables.parsing.names import made_unique, quoted
from boltztune.tables.table import Table

_FENCE = re.compile("^```[^\r\n]*", re.M)  # of text that was copied from a web page


# Where the cell of a row and a column stands, within some part of the file.
Locate = Callable[[int, Any], Path]


def read_json(source: InputFile) -> Table:
    """Read one document, or one for each row."""
    with parsing(source.path, "JSON"):
        text = _FENCE.sub(lambda fence: " " * len(fence[0]), source.plain_text)
        starts, documents = map(list, zip(*_documents(source, text), strict=True))
        _check_nesting(source, documents)
        is_one = len(documents) == 1 and not _is_a_row(documents[0])
        key = source.options.key
        outer, content = _unwrapped(source, documents[0], key, (0,)) if is_one else ((), documents)
        suffixes = (".json", ".txt") if is_one else (".jsonl", ".ndjson", ".json", ".txt")

        def with_cells(cells: Iterable[tuple[Path, Any]]) -> bytes:
            placed = (((*outer, *path), value) for path, value in cells)
            return spliced(
                source, with_values(text, starts, placed, is_ascii=source.data.isascii())
            )

        if isinstance(content, list) and not any(isinstance(row, dict) for row in content):
            return sheet_table(source, _as_sheet(source, content, with_cells, suffixes))
        frame, locate = _as_frame(source, content)

        def patch(changes: Sequence[Change]) -> bytes:
            return with_cells(
                (locate(row, name), value)
                for name, rows, values in changes
                for row, value in zip(rows.tolist(), values, strict=True)
            )

        return frame_table(frame, patch=patch, suffixes=suffixes)


def _as_sheet(source: InputFile, content: list[Any], with_cells: Any, suffixes: Any) -> Sheet:
    rows = [row if isinstance(row, list) else [row] for row in content]
    source.check_cells(len(rows), max(map(len, rows), default=0))

    def patch(new: NewCells) -> bytes:
        return with_cells(
            ((row, column) if isinstance(content[row], list) else (row,), cell.value)
            for row, own in new.items()
            for column, cell in own.items()
        )

    cells = [["NA" if cell is None else cell for cell in row] for row in rows]
    return Sheet("", True, lambda: cells, patch=patch, suffixes=suffixes)


def _documents(source: InputFile, text: str) -> Iterator[tuple[int, Any]]:
    decoder, at = json.JSONDecoder(), 0
    while (at := json.decoder.WHITESPACE.match(text, at).end()) < len(text):  # type: ignore[attr-defined]
        try:
            document, end = decoder.raw_decode(text, at)
        except json.JSONDecodeError as error:
            advice = "Correct it, or pass --format text if this is no JSON."
            raise source.error(f"not valid JSON ({error.msg}). {advice}", error.lineno) from None
        except RecursionError:  # whatever the limit of nesting is set to
            raise source.error(
                "its lists or records are nested too deeply to be read. Save a flat table."
            ) from None
        yield at, document
        at = end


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


def _unwrapped(source: InputFile, content: Any, key: str | None, path: Path) -> tuple[Path, Any]:
    """Return where the table is, and the table."""
    if not isinstance(content, dict) or (key is None and {"columns", "data"} <= content.keys()):
        return path, content
    if key is None and content.keys() == {"schema", "data"}:
        return path, content
    if key is not None:
        key = list(content)[source.find_key(key, list(content), "entry")]
        return _unwrapped(source, content[key], None, (*path, key))
    lists = [name for name, value in content.items() if _holds_rows(value)]
    if lists and not (len(lists) < len(content) and _are_columns(content)):
        key = max(lists, key=lambda name: len(content[name]))
        source.note_choice(quoted(key), len(content))
        return (*path, key), content[key]
    inner = [
        name
        for name, x in content.items()
        if isinstance(x, dict) and any(map(_holds_rows, x.values()))
    ]
    if len(inner) == 1:
        return _unwrapped(source, content[inner[0]], None, (*path, inner[0]))
    return path, content


def _are_columns(content: dict[str, Any]) -> bool:
    values = content.values()
    return all(isinstance(x, list) for x in values) and len(set(map(len, values))) == 1


def _as_frame(source: InputFile, content: Any) -> tuple[pd.DataFrame, Locate]:
    if isinstance(content, list):
        frame, paths = _from_records(source, content)
        return _typed(frame), lambda row, name: (row, *paths[name])
    if content.keys() == {"schema", "data"}:
        frame, paths = _from_records(source, content["data"])
        return _declared(frame, content["schema"]), lambda row, name: ("data", row, *paths[name])
    if {"columns", "data"} <= content.keys():
        places = made_unique(content["columns"])
        return _from_split(source, content), lambda row, name: ("data", row, places.index(name))
    if not all(isinstance(value, dict) for value in content.values()):
        return _typed(pd.DataFrame(content, dtype=object)), lambda row, name: (name, row)
    # Either the outer or the inner keys name the rows. The values of a column have one type.
    frame, paths = _from_records(source, list(content.values()))
    frame = frame.set_axis(list(content))
    mixed, mixed_if_turned = _count_mixed(frame), _count_mixed(frame.T)
    is_turned = mixed_if_turned < mixed or (
        mixed_if_turned == mixed and not _name_rows(frame.index, frame.columns)
    )
    frame = frame.T if is_turned else frame
    rows = frame.index.tolist()
    frame = _typed(frame if _has_own_index(frame.index) else frame.reset_index(drop=True))
    if is_turned:
        return frame, lambda row, name: (name, *paths[rows[row]])
    return frame, lambda row, name: (rows[row], *paths[name])


def _declared(frame: pd.DataFrame, schema: dict[str, Any]) -> pd.DataFrame:
    frame = _typed(frame)
    for field in schema["fields"]:
        if choices := field.get("constraints", {}).get("enum"):
            dtype = pd.CategoricalDtype(choices, bool(field.get("ordered")))
            frame[field["name"]] = frame[field["name"]].astype(dtype)
    return frame.set_index(schema["primaryKey"]) if "primaryKey" in schema else frame


def _from_split(source: InputFile, content: dict[str, Any]) -> pd.DataFrame:
    if set(map(len, content["data"])) != {len(content["columns"])}:
        raise ValueError("its rows do not fit its columns")
    source.check_cells(len(content["data"]), len(content["columns"]))
    frame = _typed(pd.DataFrame(content["data"], columns=content["columns"], dtype=object))
    index = pd.Index([tuple(x) if isinstance(x, list) else x for x in content.get("index", ())])
    return frame.set_axis(index) if _has_own_index(index) else frame


def _has_own_index(index: pd.Index) -> bool:
    return list(map(str, index)) != list(map(str, range(len(index))))


def _count_mixed(frame: pd.DataFrame) -> int:
    is_text = frame.map(lambda cell: isinstance(cell, str))
    return int((is_text.any() & (~is_text & frame.notna()).any()).sum())


def _name_rows(outer: pd.Index, inner: pd.Index) -> bool:
    """Rows are numbered, or else there are more of them."""
    return (outer.str.isdecimal().all(), len(outer)) > (inner.str.isdecimal().all(), len(inner))


def _from_records(source: InputFile, records: list[Any]) -> tuple[pd.DataFrame, dict[str, Path]]:
    """A record within a record gives columns such as address.town. Also return their keys."""
    flat = [dict(_flattened(record, ())) for record in records]
    paths = {".".join(keys): keys for keys in dict.fromkeys(x for record in flat for x in record)}
    source.check_cells(len(flat), len(paths))
    named = [{".".join(keys): value for keys, value in record.items()} for record in flat]
    return pd.DataFrame(named, columns=list(paths), dtype=object), dict(paths)


def _flattened(record: dict[str, Any], outer: tuple[str, ...]) -> Iterator[tuple[Any, Any]]:
    for name, value in record.items():
        if isinstance(value, dict):
            yield from _flattened(value, (*outer, name))
        else:
            yield (*outer, name), value


def _typed(frame: pd.DataFrame) -> pd.DataFrame:
    """Whole numbers with gaps stay objects, since a long key would not survive as a float."""
    typed = frame.infer_objects()
    for at, (_, cells) in enumerate(typed.items()):
        if cells.dtype.kind == "f" and (cells.abs() >= 2**53).any():
            typed.isetitem(at, frame.iloc[:, at])
    return typed
