"""Reading the axes of a study, as Python, flags or a plan give them."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import replace
from numbers import Real
from os import PathLike
from pathlib import Path
from typing import Any

from boltztune._errors import InputError
from boltztune.files import load_data
from boltztune.files.options import ReadOptions
from boltztune.files.reading import finished, resolved
from boltztune.optimizers import OptimizerSpec
from boltztune.optimizers.custom import import_class
from boltztune.results.records import storable
from boltztune.search.data.given_rows import as_table, rows_and_labels
from boltztune.tables import Dataset, Table
from boltztune.tables.matching import names_of


def as_list(values: Any, name: str) -> list[Any]:
    """Accept one value, several, or text with commas. Repeats count once."""
    if isinstance(values, str):
        values = [item.strip() for item in values.split(",") if item.strip()]
    elif not isinstance(values, Iterable):
        values = [values]
    items = list(values)
    if not items:
        raise InputError(f"The list of {name} is empty. Name at least one.")
    return [item for index, item in enumerate(items) if item not in items[:index]]


def as_names(values: Any, name: str, valid: Iterable[str]) -> list[str]:
    names = as_list([str(item).lower() for item in as_list(values, name)], name)
    for item in names:
        if item not in valid:
            raise InputError(f"{name}: {item!r} is unknown. Valid are: {', '.join(valid)}.")
    return names


def as_depths(values: Any) -> list[Any]:
    depths = []
    for item in as_list(values, "layers"):
        is_digits = re.fullmatch("[0-9]{1,9}", str(item))
        depths.append(int(item) if is_digits else item)
    return as_list(depths, "layers")


def with_labels(optimizers: Any) -> list[tuple[Any, Any]]:
    """Pair each optimizer with the label that a dict gives it, or else with None."""
    if isinstance(optimizers, Mapping) and optimizers:
        return list(optimizers.items())
    return [(None, entry) for entry in as_list(optimizers, "optimizers")]


def read_optimizers(optimizers: Any) -> dict[str, OptimizerSpec]:
    """Return the optimizers by label. A dict gives the labels itself."""
    specs = [(label, OptimizerSpec.parse(entry)) for label, entry in with_labels(optimizers)]
    pairs = [(spec.label if label is None else str(label), spec) for label, spec in specs]
    labelled: dict[str, OptimizerSpec] = {}
    for label, spec in as_list(pairs, "optimizers"):
        if spec.is_ready_made:
            raise InputError(
                f"Optimizer {label!r}: a study needs a new optimizer for each search. Pass its "
                "class, or OptimizerSpec.parse(its_class, **parameters)."
            )
        if labelled.setdefault(label, spec) is not spec:
            raise InputError(f"Two optimizers are called {label!r}. Give them labels of their own.")
    return labelled


def read_datasets(data: Any, **reading: Any) -> dict[str, Dataset]:
    """Return data sets by name, from names, paths, arrays, (X, y) pairs, or a list or dict."""
    if isinstance(data, Mapping):
        entries = [(str(name), entry) for name, entry in data.items()]
    elif isinstance(data, list | tuple) and all(map(_is_a_source, data)):
        entries = [("", entry) for entry in data]
    else:
        entries = [("", data)]
    datasets: dict[str, Dataset] = {}
    for name, entry in entries:
        if isinstance(entry, str | PathLike):
            entry = load_data(entry, **reading)
        elif not isinstance(entry, Dataset):
            entry = Dataset(_as_if_read(entry, "data", reading))
        name = storable(name or entry.train.name)
        if name in datasets:
            raise InputError(
                f"Two data sets are called {name!r}. Rename a file, or in Python pass a dict."
            )
        datasets[name] = replace(entry, train=replace(entry.train, name=name))
    if not datasets:
        raise InputError("The list of data sets is empty. Name at least one.")
    return datasets


def read_held_out(held: Any, name: str, **reading: Any) -> Any:
    """Return validation or test rows as a table, and a share or None as it is."""
    return held if held is None or isinstance(held, Real) else _as_if_read(held, name, reading)


def _as_if_read(entry: Any, name: str, reading: dict[str, Any]) -> Table:
    """Apply a label and a schema to rows in memory, as to those of a file."""
    table = as_table(*rows_and_labels(entry), name)
    if all(option is None for option in reading.values()):
        return table
    # No longer a PlainTable, which might go without the encoder that applies the schema.
    options = resolved(ReadOptions(**reading))
    is_column = isinstance(options.label, str) and options.label in names_of(table.values)
    if table.labels is not None and not is_column:
        options.label = None  # it was meant for the files beside these rows
    return finished(Table(**vars(table)), options, name)


def function_named(source: Any) -> Any:
    """Return the function that ``module:name`` stands for, or None for anything else."""
    is_one = isinstance(source, str) and re.fullmatch(r"[\w.]{2,}:\w+", source)
    return import_class(source) if is_one and not Path(source).exists() else None


def _is_a_source(entry: Any) -> bool:
    return isinstance(entry, str | PathLike | Table | Dataset)
