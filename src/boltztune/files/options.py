"""The choices that settle how a file is read."""

import codecs
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from boltztune._errors import InputError
from boltztune._files import StrPath
from boltztune.tables.conventions import FileConventions
from boltztune.tables.parsing.shapes import parse_image_shape

_DELIMITER_NAMES = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "space": " "}
_DECIMAL_NAMES = {"point": ".", "comma": ",", ".": ".", ",": ","}


@dataclass
class ReadOptions:
    """The keywords of ``read_table``, which describes them. None means: find out."""

    label: str | int | None = None
    schema: StrPath | Mapping[str, Any] | None = None
    format: str | None = None
    delimiter: str | None = None
    decimal: str | None = None
    encoding: str | None = None
    header: bool | None = None
    skip_rows: int | None = None
    skip_footer: int | None = None
    missing: Sequence[str] | None = None
    not_missing: Sequence[str] | None = None
    key: str | None = None
    first_index: int | None = None
    image_shape: Any = None
    threshold: float | None = None
    min_count: int | None = None
    like: FileConventions = field(default_factory=FileConventions)
    keep_cells: bool = False
    weights: bool = True

    def __post_init__(self) -> None:
        if self.delimiter is not None:
            self.delimiter = _DELIMITER_NAMES.get(self.delimiter.lower(), self.delimiter)
            if not re.fullmatch(r'[^"\r\n]|[^"\\\w\s]{2,3}', self.delimiter):
                raise InputError(
                    f"--delimiter is {self.delimiter!r}. Give a character, ::, tab or space."
                )
        if self.decimal is not None:
            if self.decimal not in _DECIMAL_NAMES:
                raise InputError(f"--decimal is {self.decimal!r}. Give point or comma.")
            self.decimal = _DECIMAL_NAMES[self.decimal]
        if self.encoding is not None:
            try:
                "".encode(codecs.lookup(self.encoding).name)
            except (LookupError, ValueError):
                raise InputError(
                    f"--encoding {self.encoding!r} is unknown. Try utf-8, utf-16 or cp1252."
                ) from None
        for flag, count in ("--skip-rows", self.skip_rows), ("--skip-footer", self.skip_footer):
            if count is not None and count < 0:
                raise InputError(f"{flag} is {count}. Give 0 or more.")
        if self.first_index not in (None, 0, 1):
            raise InputError(f"--first-index is {self.first_index}. Give 0 or 1.")
        self.missing, self.not_missing = _as_texts(self.missing), _as_texts(self.not_missing)
        self.image_shape = parse_image_shape(self.image_shape)


def _as_texts(given: Any) -> list[str] | None:
    if given is None:
        return None
    if isinstance(given, str | int | float):
        return [str(given)]
    return [str(text) for text in given]
