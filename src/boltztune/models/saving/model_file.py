"""The model file: safetensors, with a JSON description in its metadata. Loading runs no code."""

import hashlib
import json
import os
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import fields
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np
import safetensors
import safetensors.numpy

from boltztune._errors import InputError
from boltztune._files import StrPath
from boltztune._limits import check_limit
from boltztune._outputs import note_input, replacing
from boltztune._version import __version__
from boltztune.inference.copula import Copula
from boltztune.inference.equilibrium import TemperedState
from boltztune.inference.sampling import USUAL_BURN_IN
from boltztune.inference.summary import Parts, Summary
from boltztune.machine.direct import CellModel, Field, Numbers, Products, Slips
from boltztune.machine.feedforward import FeedForward
from boltztune.machine.network import Network, Parameters
from boltztune.machine.units import Units, UnitType, is_unit_type
from boltztune.models.fitted import Fitted
from boltztune.models.saving.migrations import FORMAT_VERSION, Tensors, migrate
from boltztune.tables import TableEncoder

FORMAT = "boltztune-model"
_LONGEST_HISTORY = 100_000  # records in the header, which may not exceed 100 MB
_UNIT_TYPE = "boltztune.UnitType"  # the key of a name that stands for a class of the user's
_LABEL, _DIRECT = "label.", "direct."  # before the names of these parts' tensors

Model = TypeVar("Model")


class ModelFile(NamedTuple):
    """An estimator as its file has it. How the layers are wired follows from the class."""

    class_name: str
    parameters: dict[str, Any]
    fitted: Fitted


def write_model(model: ModelFile, path: StrPath) -> None:
    """An existing file is replaced only by a complete one."""
    content = model_bytes(model, str(path))
    with replacing(path, is_a_model_file) as scratch:
        scratch.write_bytes(content)


def model_bytes(model: ModelFile, place: str = "A search") -> bytes:
    tensors = {name: np.ascontiguousarray(x) for name, x in _tensors_of(model.fitted).items()}
    if not all(np.isfinite(array).all() for array in tensors.values()):
        raise InputError(f"{place}: the model holds NaN or infinity and was not saved. Refit it.")
    heading = {"class": model.class_name, "parameters": model.parameters}
    facts = heading | _describe(model.fitted)
    if len(facts["history"]) > _LONGEST_HISTORY:
        history = json.dumps(facts.pop("history"), default=_as_json)
        tensors["history"] = np.frombuffer(history.encode(), np.uint8)
    description = json.dumps(facts, default=_as_json)
    metadata = {
        "format": FORMAT,
        "format_version": str(FORMAT_VERSION),
        "boltztune_version": __version__,
        "model": description,
        "sha256": _checksum(description, tensors),
    }
    return _with_sorted_header(safetensors.numpy.save(tensors, metadata))


def is_a_model_file(path: Path) -> bool:
    with suppress(Exception), safetensors.safe_open(os.fspath(path), "np") as opened:
        return opened.metadata()["format"] == FORMAT
    return False


def _header(data: bytes) -> dict[str, Any]:
    return json.loads(data[8 : 8 + int.from_bytes(data[:8], "little")])


def _with_sorted_header(data: bytes) -> bytes:
    """The library writes the metadata in a random order, and a seed should give the same bytes."""
    end = 8 + int.from_bytes(data[:8], "little")
    header = json.dumps(_header(data), sort_keys=True, separators=(",", ":")).encode()
    header += b" " * (-len(header) % 8)
    return len(header).to_bytes(8, "little") + header + data[end:]


def read_model(
    file: Path, build: Callable[[ModelFile], Model], unit_types: Sequence[type[UnitType]]
) -> Model:
    """Check a file and ``build`` its estimator. A failure of that, too, means a damaged file."""
    if not file.is_file():
        raise InputError(f"{file}: no such file. Pass a model that tune, train or save wrote.")
    note_input(file)
    check_limit("unpacked_bytes", file.stat().st_size, str(file))
    try:
        return from_bytes(file.read_bytes(), build, unit_types, file)
    except _WrongFormatError as error:
        raise InputError(str(error)) from None
    except MemoryError:
        raise
    except Exception as error:  # whatever a damaged file trips, the cause and the cure are the same
        cause = " ".join(f"{type(error).__name__}: {error}".split())[:200]
        raise InputError(
            f"{file}: not a whole boltztune model file ({cause}). Copy or save it again."
        ) from error


def from_bytes(
    content: bytes,
    build: Callable[[ModelFile], Model],
    unit_types: Sequence[type[UnitType]] = (),
    place: object = "",
) -> Model:
    tensors = {name: x.copy() for name, x in safetensors.numpy.load(content).items()}
    metadata = _header(content).get("__metadata__", {})
    _check_format(place, metadata)
    if metadata["sha256"] != _checksum(metadata["model"], tensors):
        raise ValueError("its checksum does not match")
    description = json.loads(metadata["model"], object_hook=partial(_supplied, unit_types, place))
    if "history" in tensors:
        description["history"] = json.loads(tensors["history"].tobytes())
    migrate(int(metadata["format_version"]), description, tensors)
    return build(_restore(description, tensors))


class _WrongFormatError(Exception):
    """The file is sound, but not ours or not for this version."""


def _supplied(unit_types: Sequence[type[UnitType]], place: object, entry: dict[str, Any]) -> Any:
    """A class that the file names must come from the caller. Nothing is imported."""
    if list(entry) != [_UNIT_TYPE]:
        return entry
    for kind in unit_types:
        if kind.__name__ == entry[_UNIT_TYPE]:
            return kind
    raise _WrongFormatError(
        f"{place}: the model has units of its author's own type {entry[_UNIT_TYPE]!r:.60}. "
        "Load it in Python, with that class in load(path, unit_types=[...])."
    )


def _check_format(file: object, metadata: dict[str, str]) -> None:
    if metadata.get("format") != FORMAT:
        raise _WrongFormatError(
            f"{file}: a safetensors file, but not a boltztune model. "
            "Pass a model that tune, train or save wrote."
        )
    if (version := int(metadata["format_version"])) > FORMAT_VERSION:
        raise _WrongFormatError(
            f"{file}: model format {version} is newer than this boltztune reads "
            f"({FORMAT_VERSION}). Upgrade boltztune."
        )


def _checksum(description: str, tensors: Tensors) -> str:
    digest = hashlib.sha256(description.encode())
    for name, array in sorted(tensors.items()):
        digest.update(f"{name} {array.dtype} {array.shape}".encode())
        digest.update(array.tobytes())
    return digest.hexdigest()


def _as_json(value: Any) -> Any:
    if isinstance(value, np.random.RandomState | np.random.Generator):
        return None
    if is_unit_type(value):
        return {_UNIT_TYPE: value.__name__}
    if isinstance(value, range):
        return list(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise InputError(f"A model file cannot hold {value!r}. Use text or numbers for it.")


def _tensors_of(fitted: Fitted) -> Tensors:
    tensors = {"base": fitted.network.base}
    for kind, layers in ("layer", fitted.network.layers), ("companion", fitted.members):
        for number, layer in enumerate(layers, 1):
            tensors |= {f"{kind}{number}.{name}": x for name, x in layer._asdict().items()}
    tensors |= _calibrations(fitted.units) | _direct_tensors(fitted.direct)
    if fitted.couplings is not None:
        tensors["couplings"] = fitted.couplings
    if fitted.n_known is not None:
        tensors["n_known"] = fitted.n_known
    if fitted.equilibrium is not None:
        tensors["equilibrium.hidden"] = fitted.equilibrium.hidden
    if fitted.summary is not None:
        tensors["clusters.centres"], tensors["clusters.sizes"], _, copula = fitted.summary.parts
        for name, array in (vars(copula) if copula else {}).items():
            tensors[f"copula.{name}"] = np.array(array, float, ndmin=1)
    if fitted.label is not None:
        tensors |= {_LABEL + name: array for name, array in _tensors_of(fitted.label).items()}
    if fitted.fine_tuned is not None:
        pairs = zip(fitted.fine_tuned.weights, fitted.fine_tuned.biases, strict=True)
        for number, pair in enumerate(pairs, 1):
            tensors[f"finetuned{number}.weights"], tensors[f"finetuned{number}.bias"] = pair
    return tensors


def _calibrations(units: Units) -> Tensors:
    pairs = zip(_prefixes(units), units.blocks, strict=True)
    return {
        prefix + name: x for prefix, block in pairs for name, x in block.type.calibration().items()
    }


def _direct_tensors(models: Sequence[CellModel]) -> Tensors:
    """The machines share their units and their numbers."""
    tensors: Tensors = {}
    for at, (rbm, field, shrinkage, slips) in enumerate(models, 1):
        own = rbm.layers[0]._asdict() | {"shrinkage": shrinkage}
        tensors |= {"base": rbm.base} | _calibrations(rbm.units)
        if field is not None and slips is not None:
            own["lines"] = field.lines
            tensors |= field.numbers.as_vectors() | {"slip_rate": np.array([slips.rate])}
            tensors |= {"gaussian": slips.gaussian.lines, "means": slips.means}
        tensors |= {f"machine{at}.{name}": x for name, x in own.items()}
    return {_DIRECT + name: x for name, x in tensors.items()}


def _prefixes(units: Units) -> list[str]:
    """Name each block of units by its first column, counted from 1."""
    return [f"column{units.first_columns[block.variables][0] + 1}." for block in units.blocks]


def _describe(fitted: Fitted) -> dict[str, Any]:
    description: dict[str, Any] = {
        "visible": fitted.units.visible,
        "hidden": [units.visible for units in fitted.network.layer_units[1:]],
        "n_columns": fitted.units.n_columns,
        "feature_names": fitted.feature_names,
        "by_cells": fitted.by_cells,
        "history": list(fitted.history),
        "encoder": None if fitted.encoder is None else fitted.encoder.to_dict(),
    }
    if fitted.equilibrium is not None:
        names = "log_z", "stderr", "checksum"
        description["equilibrium"] = {name: getattr(fitted.equilibrium, name) for name in names}
    if fitted.summary is not None:
        description["summary"] = {x: getattr(fitted.summary, x) for x in ("checksum", "by_cells")}
        description["summary"]["n_sweeps"] = fitted.summary.parts.n_sweeps
    if fitted.label is not None:
        description["label"] = _describe(fitted.label)
    if (classes := fitted.classes) is not None:
        values = {"M": np.int64, "m": np.int64, "S": str}.get(classes.dtype.kind, classes.dtype)
        dtype = "U" if classes.dtype.kind == "U" else classes.dtype.str
        description["classes"] = {"dtype": dtype, "values": classes.astype(values)}
    return description


def _take(tensors: Tensors, name: str, *shape: int | None) -> np.ndarray:
    """Return a tensor, if it is finite and has this shape; None stands for any length."""
    array = tensors[name]
    fits = array.ndim == len(shape) and all(
        wanted in (None, length) for wanted, length in zip(shape, array.shape, strict=True)
    )
    may_be_empty = "couplings" in tensors and name.startswith("layer1.")  # has no hidden unit
    if not (
        fits
        and (array.size or may_be_empty)
        and array.dtype.kind == "f"
        and np.isfinite(array).all()
    ):
        raise ValueError(f"{name} has a wrong shape, type or value")
    return array


def _restore(description: dict[str, Any], tensors: Tensors) -> ModelFile:
    parameters = {
        name: tuple(value) if isinstance(value, list) and name != "visible" else value
        for name, value in description["parameters"].items()
    }
    return ModelFile(description["class"], parameters, _restore_fitted(description, tensors))


def _restore_fitted(description: dict[str, Any], tensors: Tensors) -> Fitted:
    units = _restore_units(description, tensors)
    layers = _restore_layers(tensors, units.n_units)
    kinds = description.get("hidden", ["bernoulli"] * len(layers))
    hidden = [Units.named(x, len(y.hidden_bias)) for x, y in zip(kinds, layers, strict=True)]
    names, encoder = description["feature_names"], description["encoder"]
    if names is not None:
        names = np.array(list(map(str, names)), dtype=object).reshape(units.n_columns)
    classes = fine_tuned = label = None
    square = units.n_units, units.n_units
    if "classes" in description:
        classes = _restore_classes(description["classes"])
    if "finetuned1.weights" in tensors:
        fine_tuned = _restore_fine_tuned(tensors, layers, classes)
    if "label" in description:
        label = _restore_fitted(description["label"], _part(tensors, _LABEL))
    return Fitted(
        Network(units, layers, _take(tensors, "base", units.n_units), hidden=hidden),
        history=[{"layer": int(record["layer"])} | record for record in description["history"]],
        feature_names=names,
        encoder=None if encoder is None else TableEncoder.from_dict(encoder),
        fine_tuned=fine_tuned,
        classes=classes,
        equilibrium=_restore_equilibrium(description.get("equilibrium"), tensors),
        summary=_restore_summary(description.get("summary"), tensors, units),
        by_cells=bool(description.get("by_cells")),
        members=_restore_members(tensors, units.n_units),
        direct=_restore_direct(units, kinds[0], _part(tensors, _DIRECT)),
        n_known=_take(tensors, "n_known", units.n_variables) if "n_known" in tensors else None,
        couplings=_take(tensors, "couplings", *square) if "couplings" in tensors else None,
        label=label,
    )


def _part(tensors: Tensors, prefix: str) -> Tensors:
    return {name[len(prefix) :]: x for name, x in tensors.items() if name.startswith(prefix)}


def _restore_direct(plain: Units, kind: Any, tensors: Tensors) -> list[CellModel]:
    if not tensors:
        return []
    units, models = _calibrated(plain.with_open_ends(), tensors), list[CellModel]()
    numbers = slips = None

    def field(name: str) -> Any:
        if numbers is None:
            return None
        lines = _take(tensors, name, units.n_units + len(numbers) + 1, len(numbers))
        return Field(numbers, Products.none(units), lines)

    if "variables" in tensors:
        numbers = Numbers.from_vectors(units, partial(_take, tensors))
        means, (rate,) = _take(tensors, "means", units.n_units), _take(tensors, "slip_rate", 1)
        slips = Slips(field("gaussian"), means, float(rate.clip(0, 1)))
    while not models or f"machine{len(models) + 1}.weights" in tensors:
        name, base = f"machine{len(models) + 1}", _take(tensors, "base", units.n_units)
        layer = _take_layer(tensors, name, units.n_units)
        rbm = Network(units, [layer], base, hidden=[Units.named(kind, len(layer.hidden_bias))])
        shrinkage = _take(tensors, f"{name}.shrinkage", units.n_columns)
        models.append(CellModel(rbm, field(f"{name}.lines"), shrinkage, slips))
    return models


def _restore_units(description: dict[str, Any], tensors: Tensors) -> Units:
    n_units = len(_take(tensors, "base", None))
    n_columns = description["n_columns"]
    if not 0 < n_columns <= n_units:
        raise ValueError("its count of columns is wrong")
    return _calibrated(Units.named(description["visible"], n_columns), tensors)


def _calibrated(units: Units, tensors: Tensors) -> Units:
    types = []
    for prefix, block in zip(_prefixes(units), units.blocks, strict=True):
        arrays = {name: _take(tensors, prefix + name, None) for name in block.type.calibration()}
        types.append(block.type.with_calibration(arrays))
    return units.with_types(types)


def _restore_layers(tensors: Tensors, n_visible: int) -> list[Parameters]:
    layers: list[Parameters] = []
    while not layers or f"layer{len(layers) + 1}.weights" in tensors:
        layers.append(_take_layer(tensors, f"layer{len(layers) + 1}", n_visible))
        n_visible = len(layers[-1].hidden_bias)
    return layers


def _restore_members(tensors: Tensors, n_visible: int) -> list[Parameters]:
    layers: list[Parameters] = []
    while f"companion{len(layers) + 1}.weights" in tensors:
        layers.append(_take_layer(tensors, f"companion{len(layers) + 1}", n_visible))
    return layers


def _take_layer(tensors: Tensors, name: str, n_visible: int) -> Parameters:
    weights = _take(tensors, f"{name}.weights", n_visible, None)
    visible_bias = _take(tensors, f"{name}.visible_bias", n_visible)
    return Parameters(
        weights, visible_bias, _take(tensors, f"{name}.hidden_bias", weights.shape[1])
    )


def _restore_equilibrium(fields: dict[str, Any] | None, tensors: Tensors) -> TemperedState | None:
    if fields is None:
        return None
    log_z, stderr = np.asarray_chkfinite([fields["log_z"], fields["stderr"]], float).tolist()
    return TemperedState(
        _take_bits(tensors, "equilibrium.hidden"), fields["checksum"], log_z, stderr
    )


def _restore_summary(facts: Any, tensors: Tensors, units: Units) -> Summary | None:
    if facts is None:
        return None
    sizes, copula = _take(tensors, "clusters.sizes", None), None
    if "copula.columns" in tensors:
        columns = np.arange(units.n_columns)[_take(tensors, "copula.columns", None).astype(int)]
        covariance = _take(tensors, "copula.covariance", len(columns), len(columns))
        shares = _take(tensors, "copula.shares", units.n_units)
        copula = Copula(columns, covariance, shares, int(_take(tensors, "copula.n_rows", 1)[0]))
    centres, n_sweeps = _take(tensors, "clusters.centres", len(sizes), None), facts["n_sweeps"]
    parts = Parts(centres, sizes, min(max(int(n_sweeps), 0), USUAL_BURN_IN), copula)
    return Summary(facts["checksum"], bool(facts["by_cells"]), parts)


def _take_bits(tensors: Tensors, name: str) -> np.ndarray:
    packed = tensors[name]
    if packed.dtype != np.uint8 or packed.ndim != 2 or not packed.size:
        raise ValueError(f"{name} has a wrong shape or type")
    return packed


def _restore_classes(classes: dict[str, Any]) -> np.ndarray:
    dtype = np.dtype(classes["dtype"])
    if dtype.itemsize > 2**16:
        raise ValueError("its class labels are too long")
    return np.array(classes["values"], dtype).reshape(len(classes["values"]))


def _restore_fine_tuned(
    tensors: Tensors, layers: list[Parameters], classes: np.ndarray | None
) -> FeedForward:
    shapes = [layer.weights.shape for layer in layers]
    if classes is None:  # an autoencoder
        shapes += [shape[::-1] for shape in reversed(shapes)]
    else:
        shapes.append((shapes[-1][1], len(classes)))
    named = [(f"finetuned{number}", shape) for number, shape in enumerate(shapes, 1)]
    weights = [_take(tensors, f"{name}.weights", *shape) for name, shape in named]
    biases = [_take(tensors, f"{name}.bias", shape[1]) for name, shape in named]
    return FeedForward(weights, biases, updates=())


def file_of(model: Any) -> ModelFile:
    """Describe an estimator as the class of ours that it is, or that it derives from."""
    ours = next(x for x in type(model).__mro__ if x.__module__.startswith("boltztune."))
    # The encoder holds the schema.
    names = [field.name for field in fields(ours) if field.name != "schema"]
    return ModelFile(ours.__name__, {name: getattr(model, name) for name in names}, model.fitted_)
