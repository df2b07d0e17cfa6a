"""The valid values of the estimators' parameters and arguments."""

import math
from numbers import Integral, Real
from typing import Any

import numpy as np

from boltztune._errors import InputError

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
    "n_chains",
    "solver",
    "l1_penalty",
    "l2_penalty",
    "likelihood_weight",
)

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
    "l1_penalty": math.inf,
    "l2_penalty": math.inf,
    "likelihood_weight": math.inf,
    "init_scale": math.inf,
    "validation_fraction": 1,
    "joint_learning_rate": math.inf,
    "finetune_learning_rate": math.inf,
    "finetune_weight_decay": math.inf,
    "dropout": 1,
    "input_noise": 1,
    "adversarial_noise": math.inf,
}
_CHOICES: dict[str, tuple[Any, ...]] = {
    "algorithm": ("auto", "cd", "pcd", "fpcd", "ptt", "pl"),
    "solver": ("sgd", "adam"),
    "centering": ("auto", True, False),
    "shuffle": (True, False),
    "early_stopping": (True, False),
    "monitor": (True, False),
    "init_bias": ("log-odds", "zero"),
    "out_of_range": ("error", "clip"),
    "engine": ("auto", "fused", "dense"),
    "reconstruct_from": ("top", "first"),
    "single_layer": ("plain", "doubled"),
    "method": ("auto", "exact", "ladder", "ais"),
}
SHARED_PARAMETERS = tuple(
    name for name in (*_WHOLE_FROM, *_REAL_BELOW, *_CHOICES) if name not in LAYER_PARAMETERS
)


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
