"""Checking an estimator's parameters and resolving them for each layer."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any, NamedTuple

import numpy as np

from boltztune._errors import InputError
from boltztune._limits import check_limit
from boltztune._seeds import as_seed, derive_seed
from boltztune.engines.backends import check_device
from boltztune.engines.records import Settings
from boltztune.engines.rows import Rows

LAYER_PARAMETERS = (
    "n_components",
    "learning_rate",
    "weight_decay",
    "momentum",
    "algorithm",
    "gibbs_steps",
    "batch_size",
    "n_iter",
    "centering",
    "init_scale",
)
SCHEDULES = ("constant", "linear", "late")

_WHOLE_FROM = {
    "n_components": 1,
    "gibbs_steps": 1,
    "batch_size": 1,
    "n_iter": 0,
    "n_iter_no_change": 1,
    "n_joint_iter": 0,
    "joint_gibbs_steps": 1,
    "n_finetune_iter": 1,
    "finetune_batch_size": 1,
    "n_samples": 1,
    "burn_in": 1,
    "n_sweeps": 1,
    "n_temperatures": 2,
    "n_chains": 2,
}
_REAL_BELOW = {
    "learning_rate": math.inf,
    "weight_decay": math.inf,
    "momentum": 1,
    "init_scale": math.inf,
    "validation_fraction": 1,
    "joint_learning_rate": math.inf,
    "finetune_learning_rate": math.inf,
    "dropout": 1,
}
_CHOICES: dict[str, tuple[Any, ...]] = {
    "algorithm": ("cd", "pcd", "fpcd"),
    "centering": ("auto", True, False),
    "shuffle": (True, False),
    "early_stopping": (True, False),
    "monitor": (True, False),
    "init_bias": ("log-odds", "zero"),
    "out_of_range": ("error", "clip"),
    "engine": ("auto", "fused", "dense"),
    "reconstruct_from": ("top", "first"),
    "single_layer": ("plain", "doubled"),
    "method": ("auto", "exact", "ais"),
}
_SHARED = tuple(
    name for name in (*_WHOLE_FROM, *_REAL_BELOW, *_CHOICES) if name not in LAYER_PARAMETERS
)


class Epoch(NamedTuple):
    learning_rate: float
    weight_decay: float


@dataclass(frozen=True)
class LayerPlan:
    """Everything that decides how one layer comes out, given its input."""

    number: int  # from 1
    n_hidden: int
    rule: Settings
    weight_decay: float
    epochs: tuple[Epoch, ...]
    init_scale: float
    init_bias: str
    shuffle: bool
    patience: int | None  # None: no early stopping
    monitor: bool
    records_error: bool
    engine: str
    device: str
    seed: int


def check_values(**values: Any) -> None:
    """Refuse a parameter or argument that is not of its kind and range."""
    for name, value in values.items():
        is_flag = isinstance(value, bool | np.bool_)
        if name in _WHOLE_FROM:
            valid = isinstance(value, Integral) and not is_flag and int(value) >= _WHOLE_FROM[name]
            wanted = f"a whole number from {_WHOLE_FROM[name]} up"
        elif name in _REAL_BELOW:
            end = _REAL_BELOW[name]
            valid = isinstance(value, Real) and not is_flag and 0 <= float(value) < end
            wanted = "a number from 0 " + ("up" if end == math.inf else f"to below {end}")
        else:
            valid = np.isscalar(value) and value in _CHOICES[name]
            wanted = "one of " + ", ".join(map(repr, _CHOICES[name]))
        if not valid:
            raise InputError(f"{name} is {value!r}. Use {wanted}.")


def is_sequence(value: Any) -> bool:
    return isinstance(value, list | tuple | range) or getattr(value, "ndim", 0) > 0


def depth_of(model: Any) -> int:
    return len(model.n_components) if is_sequence(model.n_components) else 1


def plan_layers(
    model: Any, rows: Rows, doubling: Sequence[tuple[int, int]], *, streaming: bool = False
) -> list[LayerPlan]:
    """Validate ``model``'s parameters. ``doubling`` has each layer's upward and downward factor."""
    check_values(**{name: vars(model)[name] for name in _SHARED if name in vars(model)})
    check_device(model.device)
    depth = len(doubling)
    if depth == 0:
        raise InputError("n_components is empty. Give the size of each layer, such as (100, 50).")
    columns = {name: _per_layer(model, name, depth) for name in (*LAYER_PARAMETERS, "random_state")}
    plans, n_visible, n_weights = [], rows.shape[1], 0
    for layer, (up, down) in enumerate(doubling):
        own = {name: values[layer] for name, values in columns.items()}
        seed = derive_seed(as_seed(own.pop("random_state")), "layer", layer)
        _resolve_auto(own, doubled=up * down > 1, gaussian=layer == 0 and rows.units.has_gaussian)
        check_values(**own)
        n_hidden, rate = int(own["n_components"]), float(own["learning_rate"])
        decay = float(own["weight_decay"])
        batch_size = int(own["batch_size"] if streaming else min(own["batch_size"], len(rows)))
        n_weights += n_visible * n_hidden
        check_limit("weights", n_weights, f"n_components={model.n_components}")
        check_limit("weights", batch_size * max(n_visible, n_hidden), f"batch_size={batch_size}")
        check_limit("epochs", int(own["n_iter"]), "n_iter")
        rule = Settings(
            str(own["algorithm"]),
            int(own["gibbs_steps"]),
            batch_size,
            float(own["momentum"]),
            bool(own["centering"]),
            rate,
            up,
            down,
        )
        plans.append(
            LayerPlan(
                layer + 1,
                n_hidden,
                rule,
                decay,
                _epochs(model.learning_rate_schedule, rate, decay, int(own["n_iter"])),
                float(own["init_scale"]),
                model.init_bias,
                model.shuffle,
                model.n_iter_no_change if model.early_stopping else None,
                model.monitor,
                model._records_error,
                model.engine,
                model.device,
                seed,
            )
        )
        n_visible = n_hidden
    return plans


def epoch_rates(schedule: Any, rate: float, n_epochs: int) -> tuple[float, ...]:
    """Return the learning rate of each epoch."""
    if is_sequence(schedule):
        if len(schedule) < n_epochs:
            raise InputError(
                f"learning_rate_schedule has {len(schedule)} rates, but n_iter is {n_epochs}. "
                "Give one rate for each epoch."
            )
        rates = [rate if given is None else given for given in schedule[:n_epochs]]
        for given in rates:
            check_values(learning_rate=given)
        return tuple(map(float, rates))
    if schedule not in SCHEDULES:
        raise InputError(
            f"learning_rate_schedule is {schedule!r}. Use one of {', '.join(map(repr, SCHEDULES))}"
            ", or a list with the rate of each epoch."
        )
    falling = {"constant": 1, "linear": n_epochs, "late": max(1, n_epochs / 2)}[schedule]
    return tuple(rate * min(1, (n_epochs - epoch) / falling) for epoch in range(n_epochs))


def _epochs(schedule: Any, rate: float, decay: float, n_epochs: int) -> tuple[Epoch, ...]:
    if is_sequence(schedule):
        return tuple(Epoch(given, decay) for given in epoch_rates(schedule, rate, n_epochs))
    # Decay falls with the rate, or the last epochs would only wear the weights down.
    shares = epoch_rates(schedule, 1.0, n_epochs)
    return tuple(Epoch(share * rate, share * decay) for share in shares)


def _resolve_auto(own: dict[str, Any], *, doubled: bool, gaussian: bool) -> None:
    automatic = {name for name, value in own.items() if isinstance(value, str) and value == "auto"}
    if "centering" in automatic:
        # Centred layers get biases so unlike that a DBM's average of them suits neither.
        own["centering"] = not doubled
    if "learning_rate" in automatic:
        own["learning_rate"] = (0.2 if own["centering"] else 0.1) / (10 if gaussian else 1)


def _per_layer(model: Any, name: str, depth: int) -> Sequence[Any]:
    value = getattr(model, name)
    if not is_sequence(value):
        return [value] * depth
    if len(value) != depth:
        raise InputError(
            f"{name} has {len(value)} values, but this {type(model).__name__} has {depth} "
            "layer(s). Give one value, or one for each layer of a DBN or DBM. "
            "A rate for each epoch belongs in learning_rate_schedule."
        )
    return list(value)
