"""The schema: the decisions on a table, as a TOML file that the user can edit."""

import math
from collections.abc import Mapping, Sequence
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
_KEYS = (
    "version",
    "label",
    "image_shape",
    "image_bits",
    "threshold",
    "first_index",
    *GAP_KEYS,
    "decimal",
    "units",
    "order",
    "columns",
)
_GUIDE = f"""\
# How boltztune reads this table. Edit it and pass it back with --schema.
# Types: {", ".join(TYPES)}.
# A column that is not listed has its type worked out from the data.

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
    if not isinstance(schema.get("columns", {}), Mapping):
        raise InputError(f'{place}: columns must be a table, with lines such as age = "real".')
    for name, kind in schema.get("columns", {}).items():
        if kind not in TYPES:
            raise InputError(
                f"{place}: column {quoted(name)} has the unknown type {quoted(kind)}. "
                f"Choose from {', '.join(TYPES)}."
            )
    if type(schema.get("label", "")) not in (str, int):
        raise InputError(f"{place}: label must be a column's name or position.")
    if schema.get("first_index", 0) not in (0, 1):
        raise InputError(f"{place}: first_index must be 0 or 1.")
    if schema.get("image_bits", 8) not in (8, 16):
        raise InputError(f"{place}: image_bits must be 8 or 16.")
    if schema.get("decimal", ".") not in (".", ","):
        raise InputError(f'{place}: decimal must be "." or ",".')
    units = schema.get("units", {})
    if not isinstance(units, Mapping) or not all(isinstance(x, str) for x in units.values()):
        raise InputError(f'{place}: units must be a table, with lines such as weight = "kg".')
    order = schema.get("order", {})
    if not isinstance(order, Mapping) or not all(map(_is_a_list_of_values, order.values())):
        raise InputError(
            f'{place}: order must be a table, with lines such as size = ["S", "M", "L"].'
        )
    for key in GAP_KEYS:
        texts = schema.get(key, [])
        if not isinstance(texts, list | tuple) or not all(isinstance(x, str) for x in texts):
            raise InputError(f'{place}: {key} must be a list of texts, such as ["NA", "-999"].')
    threshold = schema.get("threshold", 0)
    if isinstance(threshold, np.number):  # which neither JSON nor TOML can hold
        threshold = schema["threshold"] = threshold.item()
    if not isinstance(threshold, int | float) or not 0 <= threshold < math.inf:
        raise InputError(f"The threshold is {quoted(threshold)}. Give a number such as 127.")
    if "image_shape" in schema:
        schema["image_shape"] = parse_image_shape(schema["image_shape"])
    return schema


def _is_a_list_of_values(values: Any) -> bool:
    return isinstance(values, list | tuple) and all(
        isinstance(x, str | int | float) for x in values
    )


def write_schema(schema: Mapping[str, Any], path: StrPath) -> None:
    """Write a schema, such as a fitted encoder's ``schema_``, for the user to edit."""
    text = _GUIDE + tomli_w.dumps({"version": SCHEMA_VERSION, **schema})
    with replacing(path) as scratch:
        scratch.write_text(text, encoding="utf-8")


def chosen_types(settings: Mapping[str, Any], names: Sequence[Any]) -> dict[int, str]:
    """Return the schema's types by position. Its label is left out, if the table still has it."""
    chosen = dict.fromkeys(chosen_orders(settings, names), "ordinal")
    chosen |= _by_position(settings, "columns", names)
    label = settings.get("label")
    if isinstance(label, str) and label in names:
        chosen[names.index(label)] = "ignore"
    return chosen


def chosen_orders(settings: Mapping[str, Any], names: Sequence[Any]) -> dict[int, Sequence[Any]]:
    """Return the schema's orders of categories by position."""
    return _by_position(settings, "order", names)


def _by_position(settings: Mapping[str, Any], key: str, names: Sequence[Any]) -> dict[int, Any]:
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
