"""From an estimator's parameters to the plans of its stages. This is where they are checked."""

import copy
from collections.abc import Sequence
from dataclasses import fields, replace
from itertools import compress
from typing import Any

import numpy as np

from boltztune._errors import InputError
from boltztune._limits import check_limit
from boltztune._seeds import as_seed, derive_seed
from boltztune.engines.rule import UpdateRule
from boltztune.machine.backends import check_device_name
from boltztune.machine.rows import Rows
from boltztune.machine.units import Units
from boltztune.models.parameters.settings import (
    LAYER_PARAMETERS,
    CommonParameters,
    check_shared,
    check_values,
    declared,
    depth_of,
    is_sequence,
)
from boltztune.tables.alignments import whole_clusters
from boltztune.training.direct.numbers import can_couple, per_rows
from boltztune.training.plans import Epoch, FineTuningPlan, JointPlan, LayerPlan, StackPlan
from boltztune.training.ptt.gradient import DEFAULT_CHAINS
from boltztune.training.ptt.ladder import RESERVOIR_PER_CHAIN

SCHEDULES = ("auto", "constant", "linear", "late")
ADAM_RATE = 0.005
PL_RATE, PL_BATCH_SIZE = 0.03, 64  # smaller batches are noisier, and get a lower rate
PL_MOMENTUM = 0.9
PTT_RATE = 0.5  # its gradient is whitened
PL_STEPS_PER_EPOCH = 100  # at least
_BEARABLE_VARIANCE, _LEAST_SLOWDOWN = 6.5, 4
_SHARING, _ROWS_TO_OUTWEIGH = 60, 36
_OF_PL = "l2_penalty", "likelihood_weight"
_OF_RULE = [x.name for x in fields(UpdateRule) if x.name in LAYER_PARAMETERS]


def check_parameters(model: Any, rows: Rows) -> StackPlan:
    """Raise what ``fit`` would raise about the parameters, without training."""
    if hasattr(model, "n_finetune_iter"):
        plan_fine_tuning(model)
    if hasattr(model, "machine_for"):
        check_shared(model)
        model = model.machine_for(rows)
    return plan_stack(without_empty_layers(model), rows.calibrated)


def without_empty_layers(model: Any) -> Any:
    """Return an autoencoder less its layers of width 0, and any other model as it is."""
    if not (hasattr(model, "may_skip_layers") and is_sequence(model.n_components)):
        return model
    is_kept = [width != 0 for width in model.n_components[:-1]] + [True]
    model = copy.copy(model)
    for name in (*LAYER_PARAMETERS, "random_state"):
        values = getattr(model, name)
        if is_sequence(values) and len(values) == len(is_kept):
            setattr(model, name, tuple(compress(values, is_kept)))
    return model


def plan_stack(model: Any, rows: Rows, *, streaming: bool = False) -> StackPlan:
    """Plan the generative stages. With ``streaming``, more rows will come than these."""
    check_shared(model)
    check_device_name(model.device)  # it is looked for by whoever trains
    depth = 1 if model.architecture == "rbm" else depth_of(model)
    if depth == 0:
        raise InputError("n_components is empty. Give the size of each layer, such as (100, 50).")
    columns = {name: _per_layer(model, name, depth) for name in (*LAYER_PARAMETERS, "random_state")}
    if hasattr(model, "n_finetune_iter"):  # whose dropout is not for pretraining
        columns["dropout"] = [0.0] * depth
    below = rows.units
    layers, n_visible, n_weights = [], rows.units.n_units, 0
    for level, factors in enumerate(_doubling(model, depth)):
        own = {name: values[level] for name, values in columns.items()}
        above = Units.named(
            declared(CommonParameters)["hidden"].checked("hidden", own["hidden"]), 1
        )
        slowdown = (
            slowdown_for_real_hidden(None if level else rows, n_visible)
            if above.has_unbounded
            else 1
        )
        _resolve_auto(own, model, below, slowdown, is_bottom=level == 0, doubled=factors != (1, 1))
        layer = _plan_layer(model, own, level, factors, None if streaming else rows.epoch_length)
        if (
            model.architecture == "dbm"
            and depth > 1
            and below.has_unbounded
            and above.has_unbounded
        ):
            raise InputError(
                "Between two layers of real numbers, a DBM's mean field may grow without end. Put "
                'bits between them, as hidden=("bernoulli", "relu") does, or use a DBN.'
            )
        if layer.rule.algorithm == "pl" and below.has_unbounded:
            raise InputError(
                'algorithm="pl" sums over all states of a column, and a Gaussian one has no end '
                'of them. Use visible="binned", or another algorithm.'
            )
        n_weights += n_visible * layer.n_hidden
        batch_size, widest = layer.rule.batch_size, max(n_visible, layer.n_hidden)
        check_limit("weights", n_weights, f"n_components={model.n_components}")
        check_limit("weights", batch_size * widest, f"batch_size={batch_size}")
        check_limit(
            "weights", RESERVOIR_PER_CHAIN * (layer.rule.n_chains or 0) * widest, "n_chains"
        )
        layers.append(layer)
        n_visible, below = layer.n_hidden, above
    if model.architecture != "dbm":
        if _is_pairwise(model, layers[0], rows):
            return StackPlan(tuple(layers), is_pairwise=True)
        if streaming or not _is_direct(model, layers[0], rows):
            return StackPlan(tuple(layers))
        return StackPlan(tuple(layers), is_direct=True, least_penalty=penalty_for_sharing(rows))
    joint = None
    if model.n_joint_iter:
        check_limit("epochs", model.n_joint_iter, "n_joint_iter")
        epochs = _epochs("linear", model.joint_learning_rate, 0.0, model.n_joint_iter)
        joint = JointPlan(epochs, model.joint_gibbs_steps, "ptt" in columns["algorithm"])
    source = getattr(model, "reconstruct_from", "top")
    return StackPlan(tuple(layers), True, source, joint, getattr(model, "merges_biases", True))


def _is_pairwise(model: Any, layer: LayerPlan, rows: Rows) -> bool:
    is_discrete = getattr(model, "direct", False) is True and not rows.units.recodes
    if not layer.n_hidden and not is_discrete:
        raise InputError(
            "n_components is 0. Use a whole number from 1 up, or direct=True on bits and "
            "categories."
        )
    if not is_discrete or layer.rule.algorithm != "pl" or rows.state_numbers is None:
        return False
    if layer.patience is not None or model.n_models != 1:
        raise InputError(
            "Couplings between bits and categories go with neither early_stopping nor n_models. "
            'Leave those out, or use direct="auto".'
        )
    check_limit("weights", 4 * rows.units.n_units**2, "direct=True")
    return True


def _is_direct(model: Any, layer: LayerPlan, rows: Rows) -> bool:
    asked = getattr(model, "direct", False)
    is_possible = bool(asked) and layer.rule.algorithm == "pl" and can_couple(rows)
    if asked is True and not is_possible:
        raise InputError(
            'direct=True needs algorithm="pl", and either only bits and categories, or a binned '
            'number with another column and five rows or more. Use direct="auto".'
        )
    is_a_table = isinstance(model.visible, str) and model.visible == "binned"
    is_by_cells = layer.rule.algorithm == "pl" and bool(asked) and is_a_table
    return is_possible or (is_by_cells and rows.state_numbers is not None)


def plan_fine_tuning(model: Any) -> FineTuningPlan:
    check_shared(model)
    check_limit("epochs", model.n_finetune_iter, "n_finetune_iter")
    if any(name != "bernoulli" for name in np.ravel(model.hidden)):
        raise InputError(
            f"hidden is {model.hidden!r}, but backpropagation goes through sigmoid units only. "
            "Leave it out, or put an RBM or a DBN with these units into a pipeline."
        )
    state = model.random_state[0] if is_sequence(model.random_state) else model.random_state
    return FineTuningPlan(
        _epochs("linear", model.finetune_learning_rate, 0.0, model.n_finetune_iter),
        model.finetune_batch_size,
        model.dropout,
        model.finetune_weight_decay,
        model.input_noise,
        getattr(model, "adversarial_noise", 0.0),
        model.engine,
        model.n_iter_no_change if model.early_stopping else None,
        derive_seed(as_seed(state), "fine-tuning"),
    )


def parameters_of(layer: LayerPlan) -> dict[str, Any]:
    """Return the parameters of the RBM that this layer was trained as."""
    names = [x for x in _OF_RULE if layer.rule.algorithm == "pl" or x not in _OF_PL]
    others = {
        "weight_decay": layer.weight_decay,
        "n_iter": len(layer.epochs),
        "init_scale": layer.init_scale,
    }
    return {name: getattr(layer.rule, name) for name in names} | others


def hold_out(
    rows: Rows, share: float, seed: int, labels: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Return the row numbers to train on, and those that early stopping watches."""
    n_rows, rng = len(rows), np.random.default_rng(derive_seed(seed, "hold out"))
    n_held = max(1, round(share * n_rows))
    if n_held >= n_rows:
        raise InputError(
            f"Early stopping cannot hold out {n_held} of {n_rows} rows. "
            "Pass X_valid, lower validation_fraction, or set early_stopping=False."
        )
    if rows.clusters is not None:
        is_held = whole_clusters(rows.clusters, n_held, rng, labels)
        return np.flatnonzero(~is_held), np.flatnonzero(is_held)
    order = rng.permutation(n_rows)
    return np.sort(order[n_held:]), np.sort(order[:n_held])


def _doubling(model: Any, depth: int) -> list[tuple[int, int]]:
    """Return each layer's upward and downward factor in pretraining."""
    if model.architecture != "dbm":
        return [(1, 1)] * depth
    if depth == 1 and getattr(model, "single_layer", "plain") == "doubled":
        return [(2, 1)]
    return [(2 if level < depth - 1 else 1, 2 if level > 0 else 1) for level in range(depth)]


def _plan_layer(
    model: Any, own: dict[str, Any], level: int, factors: tuple[int, int], n_rows: int | None
) -> LayerPlan:
    seed = derive_seed(as_seed(own.pop("random_state")), "layer", level)
    own = {name: declared(model.__class__)[name].checked(name, x) for name, x in own.items()}
    check_limit("epochs", own["n_iter"], "n_iter")
    rate, decay = own["learning_rate"], own["weight_decay"]
    rule, schedule = _rule(own, factors, n_rows, model.device), model.learning_rate_schedule
    rule = replace(rule, label_weight=getattr(model, "label_weight", 1.0))
    if isinstance(schedule, str) and schedule == "auto":
        # The noise of ptt's high rate shifts whole modes by several nats, until the rate falls.
        schedule = "late" if rule.algorithm == "ptt" and n_rows is not None else "constant"
    return LayerPlan(
        number=level + 1,
        n_hidden=own["n_components"],
        rule=rule,
        weight_decay=decay,
        epochs=_epochs(schedule, rate, decay, own["n_iter"]),
        init_scale=own["init_scale"],
        init_bias=model.init_bias,
        shuffle=model.shuffle,
        patience=model.n_iter_no_change if model.early_stopping else None,
        monitor=model.monitor,
        engine=model.engine,
        device=model.device,
        seed=seed,
    )


def _rule(
    own: dict[str, Any], factors: tuple[int, int], n_rows: int | None, device: str
) -> UpdateRule:
    rule = UpdateRule(**{name: own[name] for name in _OF_RULE}, up=factors[0], down=factors[1])
    rule = replace(rule, batch_size=min(rule.batch_size, n_rows or rule.batch_size))
    if rule.algorithm in ("fpcd", "pl") and _has_options_of_chains(own):
        raise InputError(
            f'n_chains, solver="adam" and l1_penalty do not go with algorithm="{rule.algorithm}". '
            'Leave them out, or use "cd", "pcd" or "ptt".'
        )
    if rule.algorithm in ("ptt", "pl") and rule.alters_hidden:
        raise InputError(
            f'dropout and temperature do not go with algorithm="{rule.algorithm}", which needs one '
            'energy. Leave them out, or use "cd", "pcd" or "fpcd".'
        )
    if rule.algorithm == "ptt" and rule.hidden != "bernoulli":
        raise InputError('ptt needs Bernoulli hidden units. Leave out hidden, or use "pcd".')
    if rule.algorithm == "ptt" and device != "cpu":
        raise InputError(f'ptt runs on the CPU, not on {device}. Use device="cpu".')
    if factors != (1, 1):  # a layer with a doubled input has no likelihood, and no energy to temper
        rule = replace(rule, likelihood_weight=0.0)
        if rule.algorithm == "ptt":
            rule = replace(rule, algorithm="pcd", n_chains=rule.n_chains or DEFAULT_CHAINS)
    if rule.algorithm == "pl":
        return replace(rule, min_steps=0 if n_rows is None else PL_STEPS_PER_EPOCH)
    return replace(rule, l2_penalty=0.0, likelihood_weight=0.0)


def _has_options_of_chains(own: dict[str, Any]) -> bool:
    return (own["n_chains"], own["solver"], own["l1_penalty"]) != (None, "sgd", 0)


def _epochs(schedule: Any, rate: float, decay: float, n_epochs: int) -> tuple[Epoch, ...]:
    if is_sequence(schedule):
        return tuple(Epoch(listed, decay) for listed in _listed_rates(schedule, rate, n_epochs))
    if schedule not in SCHEDULES:
        raise InputError(
            f"learning_rate_schedule is {schedule!r}. Use one of {', '.join(map(repr, SCHEDULES))}"
            ", or a list with the rate of each epoch."
        )
    n_falling = {"constant": 1, "linear": n_epochs, "late": max(1, n_epochs / 2)}[schedule]
    shares = (min(1.0, (n_epochs - epoch) / n_falling) for epoch in range(n_epochs))
    # Decay falls with the rate, or the last epochs would only wear the weights down.
    return tuple(Epoch(share * rate, share * decay) for share in shares)


def _listed_rates(schedule: Sequence[float | None], rate: float, n_epochs: int) -> list[float]:
    if len(schedule) < n_epochs:
        raise InputError(
            f"learning_rate_schedule has {len(schedule)} rates, but n_iter is {n_epochs}. "
            "Give one rate for each epoch."
        )
    rates = [rate if listed is None else listed for listed in schedule[:n_epochs]]
    for listed in rates:
        check_values(learning_rate=listed)
    return list(map(float, rates))


def _resolve_auto(
    own: dict[str, Any],
    model: Any,
    below: Units,
    slowdown: float,
    *,
    is_bottom: bool,
    doubled: bool,
) -> None:
    data, slow = below if is_bottom else None, below.has_unbounded
    automatic = {name for name, value in own.items() if isinstance(value, str) and value == "auto"}
    if "algorithm" in automatic:
        asks_for_bins = isinstance(model.visible, str) and model.visible == "binned"
        asks_for_bins |= getattr(model, "direct", False) is True
        suits_pl = data is not None and (asks_for_bins or data.has_ties) and not (slow or doubled)
        needs_chains = _has_options_of_chains(own) or (own["dropout"], own["temperature"]) != (0, 1)
        own["algorithm"] = "pl" if suits_pl and not needs_chains else "cd"
    is_pl = own["algorithm"] == "pl"
    usual = {"momentum": 0.5, "batch_size": 20, "l2_penalty": 12.0}
    # In a stack, the larger weights that these allow would saturate the layer above.
    if is_pl and data is not None and not slow and model.architecture == "rbm":
        usual = dict(zip(usual, (PL_MOMENTUM, PL_BATCH_SIZE, usual_penalty(data)), strict=True))
    own |= {name: usual[name] for name in automatic & usual.keys()}
    if "centering" in automatic:
        # Centred layers get biases so unlike that a DBM's average of them suits neither.
        own["centering"] = not doubled
    if "learning_rate" in automatic:
        rate = 0.2 if own["centering"] else 0.1
        own["learning_rate"] = rate / slowdown / (10 if slow else 1)
        if own["algorithm"] == "ptt" and not doubled:
            own["learning_rate"] = PTT_RATE / 2 if slow else PTT_RATE
        if own["solver"] == "adam":
            own["learning_rate"] = ADAM_RATE
        if is_pl:
            check_values(batch_size=own["batch_size"])
            own["learning_rate"] = PL_RATE * min(own["batch_size"] / PL_BATCH_SIZE, 1) ** 0.5


def slowdown_for_real_hidden(rows: Rows | None, n_visible: int) -> float:
    """Real hidden units pass on all the variance of their input, and diverge at the rates of bits.

    ``rows`` is None in an upper layer, whose input is not known yet.
    """
    variance = n_visible / 4
    if rows is not None:
        variance = float((rows.units.mean_square(rows.mean[None]) - rows.mean**2).sum())
    return max(variance / _BEARABLE_VARIANCE, _LEAST_SLOWDOWN)


def usual_penalty(units: Units) -> float:
    """The more columns, the stronger the relations that arise by chance."""
    n_variables = max(sum(len(variable.support) > 1 for variable in units.variables), 1)
    return round(min(0.8 * n_variables, 3.5 * n_variables**0.5), 1)


@per_rows
def penalty_for_sharing(rows: Rows) -> float:
    """Return the penalty with which drawn rows lie little nearer to training rows than to others.

    Fewer rows need more, and so do features that vary more, as a number's do beside a category's.
    But under 170 rows could not outweigh that, and no hidden unit would learn anything.
    The constants were fitted to the eight tables of the benchmarks.
    """
    units = rows.units
    variance = (rows.mean @ units.basis.power(2) - (rows.mean @ units.basis) ** 2).sum()
    spread = max(variance, 0) / units.n_variables
    assert rows.state_numbers is not None
    n_known = max(rows.epoch_length * np.mean(rows.state_numbers >= 0), 1)
    factor = min(_SHARING / n_known**0.5, n_known / _ROWS_TO_OUTWEIGH)
    return float(factor * usual_penalty(units) * spread**0.8)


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
