"""The schema: the decisions on a table, as a TOML file that the user can edit."""

import math
from collections.abc import Callable, Mapping, Sequence
from numbers import Integral
from typing import Any

import numpy as np
import tomli_w

from boltztune._errors import InputError
from boltztune._files import StrPath, read_toml
from boltztune._outputs import note_input, replacing
from boltztune.tables.columns import TYPES
from boltztune.tables.parsing.names import find_names, nearest, quoted
from boltztune.tables.parsing.shapes import parse_image_shape

SCHEMA_VERSION = 1
GAP_KEYS = ("missing", "not_missing")
_VALUE = str | int | float
_SPELLINGS = (lambda x: _is_list_of(x, str), 'a list of texts, such as ["NA", "-999"]')
_RULES = (lambda x: _is_list_of(x, str), 'a list of texts, such as ["start <= end"]')
# What each setting must be, as a test and in words.
_VALID: dict[str, tuple[Callable[[Any], bool], str]] = {
    "label": (lambda x: type(x) in (str, int), "a column's name or position"),
    "columns": (lambda x: isinstance(x, Mapping), 'a table, with lines such as age = "real"'),
    "missing": _SPELLINGS,
    "not_missing": _SPELLINGS,
    "order": (
        lambda x: isinstance(x, Mapping) and all(_is_list_of(y, _VALUE) for y in x.values()),
        'a table, with lines such as size = ["S", "M", "L"]',
    ),
    "units": (
        lambda x: isinstance(x, Mapping) and all(isinstance(y, str) for y in x.values()),
        'a table, with lines such as weight = "kg"',
    ),
    "min_count": (lambda x: isinstance(x, Integral) and int(x) >= 1, "a whole number from 1 up"),
    "rules": _RULES,
    "gap_rates": (lambda x: _is_list_of(x, float), "a list of shares"),  # as in ``Rulebook``
    "found_rules": _RULES,  # as a model stores those that the user did not give
    "decimal": (lambda x: x in (".", ","), '"." or ","'),
    "image_bits": (lambda x: x in (8, 16), "8 or 16"),
    "first_index": (lambda x: x in (0, 1), "0 or 1"),
}
_KEYS = ("version", "image_shape", "threshold", *_VALID)
_GUIDE = f"""\
# How boltztune reads this table. Edit it and pass it back with --schema.
# Types: {", ".join(TYPES)}.
# A column that is not listed has its type worked out from the data.
# Fills and draws obey the listed rules and no others, such as "total = a + b", "start <= end" or
# "if smoker is no then packs is blank". Without a list they are found; rules = [] has none.

"""


def load_schema(source: StrPath | Mapping[str, Any] | None) -> dict[str, Any]:
    """Return a checked schema from a file or a mapping with the same keys."""
    if source is None or isinstance(source, Mapping):
        return _checked(dict(source or {}), "The schema")
    note_input(source)
    return _checked(read_toml(source), str(source))


def _checked(schema: dict[str, Any], place: str) -> dict[str, Any]:
    if schema.pop("version", SCHEMA_VERSION) != SCHEMA_VERSION:
        raise InputError(f"{place} has a version other than {SCHEMA_VERSION}. Update boltztune.")
    for key in schema:
        if key not in _KEYS:
            raise InputError(
                f"{place}: {quoted(key)} is no setting. {nearest(key, _KEYS)} "
                "Column types go below [columns]."
            )
    for key, (accepts, valid) in _VALID.items():
        if key in schema and not accepts(schema[key]):
            raise InputError(f"{place}: {key} must be {valid}.")
    if "rules" in schema.get("columns", {}) and isinstance(schema["columns"]["rules"], list):
        raise InputError(f"{place}: rules stands below [columns]. Move it above that line.")
    for name, kind in schema.get("columns", {}).items():
        if kind not in TYPES:
            raise InputError(
                f"{place}: column {quoted(name)} has the unknown type {quoted(kind)}. "
                f"Choose from {', '.join(TYPES)}."
            )
    threshold = schema.get("threshold", 0)
    if isinstance(threshold, np.number):  # which neither JSON nor TOML can hold
        threshold = schema["threshold"] = threshold.item()
    if not isinstance(threshold, int | float) or not 0 <= threshold < math.inf:
        raise InputError(f"The threshold is {quoted(threshold)}. Give a number such as 127.")
    if "min_count" in schema:
        schema["min_count"] = int(schema["min_count"])
    if "image_shape" in schema:
        schema["image_shape"] = parse_image_shape(schema["image_shape"])
    return schema


def _is_list_of(values: Any, kind: Any) -> bool:
    return isinstance(values, list | tuple) and all(isinstance(x, kind) for x in values)


def write_schema(schema: Mapping[str, Any], path: StrPath) -> None:
    """Write a schema, such as a fitted encoder's ``schema_``, for the user to edit."""
    text = _GUIDE + tomli_w.dumps({"version": SCHEMA_VERSION, **schema})
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def chosen_types(settings: Mapping[str, Any], names: Sequence[Any]) -> dict[int, str]:
    """Return the schema's types by position. Its label is left out, if the table still has it."""
    chosen = dict.fromkeys(by_position(settings, "order", names), "ordinal")
    chosen |= by_position(settings, "columns", names)
    label = settings.get("label")
    if isinstance(label, str) and label in names:
        chosen[names.index(label)] = "ignore"
    return chosen


def by_position(settings: Mapping[str, Any], key: str, names: Sequence[Any]) -> dict[int, Any]:
    """Return the entries of one of the schema's tables by their columns' positions."""
    entries = settings.get(key, {})
    found = {}
    for (name, entry), at in zip(entries.items(), find_names(list(entries), names), strict=True):
        if at is not None:
            found[at] = entry
        elif str(name) != str(settings.get("label")):
            raise InputError(
                f"The schema lists the column {quoted(name)}, which the table lacks. "
                f"{nearest(name, names)}"
            )
    return found
