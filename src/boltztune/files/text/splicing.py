"""Changing places in a text file, and no other byte."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from boltztune.files.source import InputFile

_LINE_END = re.compile(r"\r\n?|\n")


class Splice(NamedTuple):
    start: int
    end: int
    text: str


def line_starts(text: str) -> list[int]:
    """Return where line 1, line 2 and so on begin."""
    return [0, *(found.end() for found in _LINE_END.finditer(text))]


def spliced(source: InputFile, splices: Iterable[Splice]) -> bytes:
    """Return the file's bytes with these stretches of ``source.text`` replaced."""
    parts, at = list[str](), 0
    for start, end, new in sorted(splices, key=lambda splice: splice[:2]):
        parts += source.text[at:start], new
        at = end
    return source.encoded("".join([*parts, source.text[at:]])) if parts else source.data
