"""Bringing what an older model file holds up to the present format, a format at a time."""

from typing import Any

import numpy as np

from boltztune.inference.summary import Parts

Tensors = dict[str, np.ndarray]


def _from_format_1(description: dict[str, Any], tensors: Tensors) -> None:
    """It has an offset and a deviation for every column, if any is Gaussian."""
    n_columns = description.setdefault("n_columns", len(tensors["base"]))
    gaussian = np.flatnonzero(np.broadcast_to(description["visible"], n_columns) == "gaussian")
    for name in ("offset", "deviation") if len(gaussian) else ():
        own = tensors.pop(f"scaling.{name}").reshape(n_columns)
        tensors[f"column{gaussian[0] + 1}.{name}"] = own[gaussian]


def _from_format_2(description: dict[str, Any], tensors: Tensors) -> None:
    """It states neither how gaps are filled, nor that an RBM is an ensemble.

    After pl it has hidden states of single rows, where there are now clusters.
    """
    parameters = description["parameters"]
    is_binned = (description["encoder"] or {}).get("binned", False)
    description["by_cells"] = is_binned or "pl" in np.atleast_1d(parameters["algorithm"])
    if description["class"] == "RBM":
        others = [x for x in tensors if x.startswith("companion") and x.endswith(".weights")]
        parameters["n_models"] = 1 + len(others)
    if "starts" in description:
        n_hidden = len(tensors["layer1.hidden_bias"])
        hidden = np.unpackbits(tensors.pop("starts.hidden"), axis=1, count=n_hidden)
        tensors["clusters.centres"], tensors["clusters.sizes"], count, _ = Parts.of(
            hidden * np.float32(1)
        )
        description["summary"] = description.pop("starts") | {"by_cells": True, "n_sweeps": count}


_MIGRATIONS = {1: _from_format_1, 2: _from_format_2}
FORMAT_VERSION = max(_MIGRATIONS) + 1


def migrate(version: int, description: dict[str, Any], tensors: Tensors) -> None:
    for older in range(version, FORMAT_VERSION):
        _MIGRATIONS[older](description, tensors)
