"""The choices that settle how a file is read."""

import codecs
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from boltztune._errors import InputError
from boltztune._files import StrPath
from boltztune._limits import check_limit

_DELIMITER_NAMES = {"comma": ",", "semicolon": ";", "tab": "\t", "\\t": "\t", "space": " "}
_DECIMAL_NAMES = {"point": ".", "comma": ",", ".": ".", ",": ","}


@dataclass(frozen=True)
class Precedent:
    """What an earlier file showed. It decides only what a later file leaves open."""

    names: tuple[Any, ...] = ()
    image_shape: tuple[int, ...] | None = None
    label: str | int | None = None
    first_index: int | None = None
    image_bits: int | None = None
    missing: Sequence[str] = ()
    not_missing: Sequence[str] = ()
    decimal: str | None = None
    units: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, names: Iterable[Any], shape: Any, schema: Mapping[str, Any]) -> "Precedent":
        keys = ("label", "first_index", "image_bits", "missing", "not_missing", "decimal", "units")
        return cls(tuple(names), shape, **{key: schema[key] for key in keys if key in schema})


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
    missing: Any = None
    not_missing: Any = None
    key: str | None = None
    first_index: int | None = None
    image_shape: Any = None
    threshold: float | None = None
    like: Precedent = field(default_factory=Precedent)
    keep_cells: bool = False

    def __post_init__(self) -> None:
        if self.delimiter is not None:
            self.delimiter = _DELIMITER_NAMES.get(self.delimiter.lower(), self.delimiter)
            if len(self.delimiter) != 1 or self.delimiter in '"\r\n':
                raise InputError(
                    f"--delimiter is {self.delimiter!r}. Give one character, or tab or space."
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
        if self.skip_rows is not None and self.skip_rows < 0:
            raise InputError(f"--skip-rows is {self.skip_rows}. Give 0 or more.")
        if self.first_index not in (None, 0, 1):
            raise InputError(f"--first-index is {self.first_index}. Give 0 or 1.")
        self.missing, self.not_missing = _as_texts(self.missing), _as_texts(self.not_missing)
        self.image_shape = parse_image_shape(self.image_shape)


def _as_texts(given: Any) -> list[str] | None:
    if given is None:
        return None
    return [str(text) for text in ([given] if isinstance(given, str | int | float) else given)]


def parse_image_shape(shape: Any) -> tuple[int, ...] | None:
    """Return (height, width) or (height, width, channels) from a sequence or from "28x28"."""
    if shape is None:
        return None
    try:
        parts = re.split("[x×,]", shape.lower()) if isinstance(shape, str) else shape
        sides = tuple(int(str(part)) for part in parts)
    except (TypeError, ValueError):
        sides = ()
    if len(sides) not in (2, 3) or min(sides) < 1 or sides[2:] not in ((), (1,), (3,), (4,)):
        raise InputError(
            f"The image shape is {shape!r}. Give height and width, such as 28x28, "
            "or 32x32x3 for colour."
        )
    check_limit("columns", math.prod(sides), "The image shape")
    return sides[:2] if sides[2:] == (1,) else sides


def shape_text(shape: Sequence[int]) -> str:
    """Return a shape as the user would type it."""
    return "x".join(map(str, shape))
