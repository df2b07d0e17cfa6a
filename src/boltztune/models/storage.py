"""The model file: safetensors, with a JSON description in its metadata. Loading runs no code."""

import hashlib
import json
import os
from dataclasses import fields
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
import safetensors.numpy

from boltztune._errors import InputError
from boltztune._files import StrPath, atomic_path
from boltztune._folder import MODEL_FILE
from boltztune._limits import check_limit
from boltztune._version import __version__
from boltztune.engines.records import Parameters
from boltztune.engines.rows import Scaling
from boltztune.engines.units import Units
from boltztune.models.classifiers import Classifier, DBMClassifier, DBNClassifier
from boltztune.models.rbm import RBM
from boltztune.models.stacks import DBM, DBN

FORMAT = "boltztune-model"
FORMAT_VERSION = 1
KINDS = {kind.__name__: kind for kind in (RBM, DBN, DBM, DBNClassifier, DBMClassifier)}

Tensors = dict[str, np.ndarray]


def save(model: Any, path: StrPath) -> None:
    """Write a fitted estimator. An existing file is replaced only by a complete one."""
    tensors = {name: np.ascontiguousarray(array) for name, array in _tensors_of(model).items()}
    if not all(np.isfinite(array).all() for array in tensors.values()):
        raise InputError(f"{path}: the model holds NaN or infinity and was not saved. Refit it.")
    description = json.dumps(_describe(model), default=_as_json)
    metadata = {
        "format": FORMAT,
        "format_version": str(FORMAT_VERSION),
        "boltztune_version": __version__,
        "model": description,
        "sha256": _checksum(description, tensors),
    }
    with atomic_path(path) as scratch:
        scratch.write_bytes(safetensors.numpy.save(tensors, metadata))


def load(path: StrPath) -> Any:
    """Read a model that ``save`` wrote, or the winner of a ``tune`` folder."""
    file = Path(path) / MODEL_FILE if Path(path).is_dir() else Path(path)
    if not file.is_file():
        raise InputError(f"{file}: no such file. Pass a model that tune, train or save wrote.")
    check_limit("unpacked_bytes", file.stat().st_size, str(file))
    try:
        with safetensors.safe_open(os.fspath(file), "np") as opened:
            metadata = opened.metadata() or {}
            _check_format(file, metadata)
            tensors = {name: opened.get_tensor(name) for name in opened.keys()}  # noqa: SIM118
        if metadata["sha256"] != _checksum(metadata["model"], tensors):
            raise ValueError("its checksum does not match")
        return _restore(json.loads(metadata["model"]), tensors)
    except _WrongFormatError as error:
        raise InputError(str(error)) from None
    except MemoryError:
        raise
    except Exception as error:  # whatever a damaged file trips, the cause and the cure are the same
        cause = " ".join(f"{type(error).__name__}: {error}".split())[:200]
        raise InputError(
            f"{file}: not a whole boltztune model file ({cause}). Copy or save it again."
        ) from error


class _WrongFormatError(Exception):
    """The file is sound, but not ours or not for this version."""


def _check_format(file: Path, metadata: dict[str, str]) -> None:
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
    if isinstance(value, range):
        return list(value)
    if hasattr(value, "tolist"):
        return value.tolist()
    raise InputError(f"A model file cannot hold {value!r}. Use text or numbers for it.")


def _tensors_of(model: Any) -> Tensors:
    machine = model.stack_ if isinstance(model, Classifier) else model
    tensors = {"base": machine._network().base}
    for number, layer in enumerate(machine._parameters(), 1):
        tensors |= {f"layer{number}.{name}": array for name, array in layer._asdict().items()}
    if model._scaling is not None:
        tensors |= {f"scaling.{name}": array for name, array in model._scaling._asdict().items()}
    if isinstance(model, Classifier):
        for number, pair in enumerate(zip(model.coefs_, model.intercepts_, strict=True), 1):
            tensors[f"finetuned{number}.weights"], tensors[f"finetuned{number}.bias"] = pair
    return tensors


def _describe(model: Any) -> dict[str, Any]:
    kind = next(base for base in type(model).__mro__ if base in KINDS.values())
    machine = model.stack_ if isinstance(model, Classifier) else model
    description = {
        "class": kind.__name__,
        "parameters": {field.name: getattr(model, field.name) for field in fields(kind)},
        "visible": machine._network().units.visible,
        "feature_names": None if model.encoder_ else getattr(model, "feature_names_in_", None),
        "history": list(model._history),
        "encoder": None if model.encoder_ is None else model.encoder_.to_dict(),
    }
    if isinstance(model, Classifier):
        classes = model.classes_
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
    if not (fits and array.size and array.dtype.kind == "f" and np.isfinite(array).all()):
        raise ValueError(f"{name} has a wrong shape, type or value")
    return array


def _restore(description: dict[str, Any], tensors: Tensors) -> Any:
    parameters: dict[str, Any] = {
        name: tuple(value) if isinstance(value, list) and name != "visible" else value
        for name, value in description["parameters"].items()
    }
    model = KINDS[description["class"]](**parameters)
    machine = model._unfitted_stack() if isinstance(model, Classifier) else model
    base = _take(tensors, "base", None)
    layers = _restore_layers(tensors, len(base))
    units, scaling = Units(description["visible"], len(base)), None
    if units.has_gaussian:
        scaling = Scaling(*(_take(tensors, f"scaling.{x}", len(base)) for x in Scaling._fields))
        if scaling.deviation.min() <= 0:
            raise ValueError("a standard deviation is not positive")
    history = [{"layer": int(record["layer"])} | record for record in description["history"]]
    for part in (machine, model):
        part.n_features_in_, part._units, part._scaling = len(base), units, scaling
        part._history = history if part is model else [x for x in history if x["layer"] >= 0]
    machine._base = base
    if isinstance(machine, RBM):
        (only,) = layers
        machine._set_parameters(only)
    else:
        machine._set_layers(layers)
    if isinstance(model, Classifier):
        model.stack_ = machine
        _restore_classes(model, description["classes"], tensors, layers)
    if (names := description["feature_names"]) is not None:
        names = np.array(list(map(str, names)), dtype=object).reshape(len(base))
        model.feature_names_in_ = machine.feature_names_in_ = names
    if description["encoder"] is not None:
        from boltztune.tables import TableEncoder

        model._use_encoder(TableEncoder.from_dict(description["encoder"]))
    return model


def _restore_layers(tensors: Tensors, n_visible: int) -> list[Parameters]:
    layers: list[Parameters] = []
    while not layers or f"layer{len(layers) + 1}.weights" in tensors:
        name = f"layer{len(layers) + 1}"
        weights = _take(tensors, f"{name}.weights", n_visible, None)
        visible_bias = _take(tensors, f"{name}.visible_bias", n_visible)
        hidden_bias = _take(tensors, f"{name}.hidden_bias", n_visible := weights.shape[1])
        layers.append(Parameters(weights, visible_bias, hidden_bias))
    return layers


def _restore_classes(
    model: Classifier, classes: dict[str, Any], tensors: Tensors, layers: list[Parameters]
) -> None:
    dtype = np.dtype(classes["dtype"])
    if dtype.itemsize > 2**16:
        raise ValueError("its class labels are too long")
    model.classes_ = np.array(classes["values"], dtype).reshape(len(classes["values"]))
    shapes = [layer.weights.shape for layer in layers]
    shapes.append((shapes[-1][1], len(model.classes_)))
    named = [(f"finetuned{number}", shape) for number, shape in enumerate(shapes, 1)]
    model.coefs_ = [_take(tensors, f"{name}.weights", *shape) for name, shape in named]
    model.intercepts_ = [_take(tensors, f"{name}.bias", shape[1]) for name, shape in named]
