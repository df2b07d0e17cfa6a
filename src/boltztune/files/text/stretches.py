"""Cutting a long delimited text into stretches of whole rows."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from typing import IO

from boltztune.files.decoding import find_encoding
from boltztune.files.source import InputFile
from boltztune.files.text.dialect import Dialect, sniff

_LEAST_LINES = 256  # more than show a dialect, or stand below a table as its notes
_LONGEST_CELL = 2**20  # beyond which the reader will report the open quote


def read_block(stream: IO[bytes], size: int, n_more_lines: int = 0) -> tuple[bytes, bool]:
    """Return whole lines, and whether the text has ended."""
    parts = [stream.read(size), *(stream.readline() for _ in range(_LEAST_LINES + n_more_lines))]
    return b"".join(parts), not parts[-1]


def encoding_of(head: InputFile, stream: IO[bytes]) -> str | None:
    """The first letters beyond ASCII tell it, however late they come."""
    if head.options.encoding is not None or not head.data.isascii() or b"\0" in head.data[:1000]:
        return head.encoding
    for block in iter(partial(stream.read, 2**22), b""):
        if not block.isascii():
            return find_encoding(b" " * 1000 + block + stream.readline(), None)
    return head.encoding


def stretches(head: InputFile, stream: IO[bytes], size: int) -> Iterator[tuple[InputFile, Dialect]]:
    """``stream`` goes on after the head. A short or blank end joins the stretch before it."""
    dialect, source, is_over = sniff(head), head, False
    mark, data = dialect.delimiter.encode(head.encoding), head.data
    n_footer = head.options.skip_footer or 0
    while not is_over:
        following, is_over = read_block(stream, size, n_footer)
        end = _end_of_whole_rows(data, mark)
        is_blank = not following.strip(b' \t\r\n"' + mark)
        is_short = is_over and following.count(b"\n") < _LEAST_LINES + n_footer
        if is_short or is_blank or (not end and len(data) < size + _LONGEST_CELL):
            data += following
            continue
        end = end or len(data)
        yield replace(source, data=data[:end], has_end=False), dialect
        n_lines = data.count(b"\n", 0, end) + data.count(b"\r", 0, end)
        line = source.first_line + n_lines - data.count(b"\r\n", 0, end)
        source, data = replace(source, first_line=line, notes=[]), data[end:] + following
        dialect = replace(dialect, outline=replace(dialect.outline, first_line=line))
    yield replace(source, data=data), dialect


def _end_of_whole_rows(data: bytes, mark: bytes) -> int:
    """A line end between quotes ends no row. A quote within a bare cell opens nothing."""
    if b'"' not in data:
        return len(data)
    ends = re.escape(mark) + (b"\t" if mark == b" " else b"")
    field = rb'(?: *"[^"]*+(?:""[^"]*+)*+"|(?! *"))[^%b\r\n]*+' % ends
    found = re.match(rb"(?:%b(?:[%b\r]%b)*+\n)*+" % (field, ends, field), data)
    return found.end() if found else 0
