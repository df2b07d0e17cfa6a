"""What a later file may be assumed to share with the training file."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Self

_SCHEMA_KEYS = ("label", "first_index", "image_bits", "missing", "not_missing", "decimal", "units")


@dataclass(frozen=True)
class FileConventions:
    """How the training file was written. They decide only what a later file leaves open."""

    names: tuple[Any, ...] = ()
    image_shape: tuple[int, ...] | None = None
    label: str | int | None = None
    first_index: int | None = None
    image_bits: int | None = None
    missing: Sequence[str] = ()
    not_missing: Sequence[str] = ()
    decimal: str | None = None
    units: Mapping[str, str] = field(default_factory=dict)
    sizes: Mapping[Any, float] = field(default_factory=dict)  # of a model's real columns
    answers: Mapping[Any, Sequence[str]] = field(default_factory=dict)  # as in ``Column``

    @classmethod
    def of(
        cls, names: Iterable[Any], image_shape: tuple[int, ...] | None, schema: Mapping[str, Any]
    ) -> Self:
        """Collect the conventions from a table's columns and its schema."""
        known = {key: schema[key] for key in _SCHEMA_KEYS if key in schema}
        return cls(tuple(names), image_shape, **known)
