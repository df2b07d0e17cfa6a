"""Setting values in JSON text, which keeps its layout and its other values to the character."""

import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from boltztune.files.text.splicing import Splice

Path = tuple[str | int, ...]  # the document's number, and then keys and positions

_DECODER = json.JSONDecoder()
_BETWEEN = re.compile(r"[\s,:]*")


class _Inner(dict[Any, Any]):
    """The values to set within a list or a record."""


def with_values(
    text: str, starts: list[int], values: Iterable[tuple[Path, Any]], *, is_ascii: bool
) -> Iterator[Splice]:
    """``starts`` are where the documents begin."""
    documents = _Inner()
    for path, value in values:
        level = documents
        for step in path[:-1]:
            level = level.setdefault(step, _Inner())
        level[path[-1]] = value
    for number, new in documents.items():
        yield from _set(text, starts[number], new, is_ascii)


def _set(text: str, start: int, new: Any, is_ascii: bool) -> Iterator[Splice]:
    def dumped(value: Any) -> str:
        return json.dumps(value, ensure_ascii=is_ascii)

    # A key may hold a record in one row and a plain value in another. Neither is the other's gap.
    opening = (
        "" if not isinstance(new, _Inner) else "{" if isinstance(next(iter(new)), str) else "["
    )
    if text.startswith("null", start) or not (opening or text[start] in "[{"):
        yield Splice(start, _DECODER.raw_decode(text, start)[1], dumped(new))
    if text[start] != opening:
        return
    is_record, end, keys = text[start] == "{", start + 1, set[Any]()
    while text[at := _next(text, end)] not in "]}":
        key, at = _DECODER.raw_decode(text, at) if is_record else (len(keys), at)
        at = _next(text, at)
        if key in new:
            yield from _set(text, at, new[key], is_ascii)
        end = _DECODER.raw_decode(text, at)[1]
        keys.add(key)
    if is_record:
        absent = [f"{dumped(key)}: {dumped(x)}" for key, x in new.items() if key not in keys]
    else:
        absent = [dumped(new.get(at)) for at in range(len(keys), max(new) + 1)]
    if absent:
        yield Splice(end, end, ", " * bool(keys) + ", ".join(absent))


def _next(text: str, at: int) -> int:
    return _BETWEEN.match(text, at).end()  # type: ignore[union-attr]
