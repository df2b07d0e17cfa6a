"""Changing places in a text file, and no other byte."""

import re
from collections.abc import Iterable
from typing import NamedTuple

import numpy as np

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
    starts, ends, texts = list(zip(*splices, strict=True)) or ((), (), ())
    return spliced_at(source, np.array(starts, int), np.array(ends, int), np.array(texts, object))


def spliced_at(source: InputFile, starts: np.ndarray, ends: np.ndarray, texts: np.ndarray) -> bytes:
    if not len(starts):
        return source.data
    order, text, parts = np.lexsort((ends, starts)), source.text, [""] * (2 * len(starts) + 1)
    kept = zip([0, *ends[order].tolist()], [*starts[order].tolist(), len(text)], strict=True)
    parts[::2], parts[1::2] = [text[start:end] for start, end in kept], texts[order].tolist()
    return source.encoded("".join(parts))
