"""The study that ``compare`` runs."""

from collections.abc import Mapping
from itertools import product
from typing import Any, NamedTuple

from boltztune._errors import InputError
from boltztune._limits import check_count, check_limit
from boltztune.models.parameters.settings import depth_of, is_sequence
from boltztune.optimizers import Dimension, OptimizerSpec
from boltztune.results.records import Params
from boltztune.search.data.splitter import NO_VALIDATION, Splitter
from boltztune.search.kinds import (
    ALGORITHMS,
    KINDS,
    chosen_parameters,
    depth_in,
    is_autoencoder,
    is_boltzmann,
    is_predictor,
    make_model,
    needs_classifier,
    with_code,
)
from boltztune.search.objectives import name_of
from boltztune.search.spaces import describe_space, read_space
from boltztune.search.task import DEFAULT_TRIALS, Task
from boltztune.studies.grid import as_depths, as_list, as_names
from boltztune.studies.study import Cell, Study
from boltztune.tables import Dataset


def comparison(
    datasets: Mapping[str, Dataset],
    optimizers: Mapping[str, OptimizerSpec],
    *,
    kinds: Any,
    layers: Any,
    code: int | None,
    algorithms: Any,
    runs: int,
    space: Mapping[str, Any] | None,
    objective: Any,
    n_trials: int | None,
    timeout: float | None,
    layerwise: bool,
    prune: bool | None,
    validation: Any,
    test: Any,
    device: str,
    random_state: int,
) -> Study:
    """Give every optimizer the same budget on every combination of data set and model."""
    rivals = _rivals(kinds, layers, code, space, classifier=needs_classifier(objective))
    cells = {}
    for dataset, ((kind, depth), rival) in product(datasets, rivals.items()):
        model, own_space = rival.model, rival.space
        grid = product(_algorithms(algorithms, rival), optimizers.items())
        for (algorithm, chosen), (label, optimizer) in grid:
            chosen = rival.chosen | chosen
            if device != "cpu" and is_boltzmann(model):
                chosen["device"] = device
            task = Task(model, optimizer, n_trials, own_space, timeout, layerwise, chosen, prune)
            cells[Cell(dataset, kind, depth, algorithm, label)] = task
    usual_trials = n_trials or DEFAULT_TRIALS
    check_limit("trials", len(cells) * check_count(runs, "runs") * usual_trials, "The study")
    sources = {name: Splitter.of(dataset, validation, test) for name, dataset in datasets.items()}
    if any(source.validation is None for source in sources.values()):
        raise InputError(NO_VALIDATION)
    example = next(iter(cells.values())).settings
    settings: dict[str, Any] = {"trials": usual_trials}
    settings["timeout"] = example["timeout"]
    settings["space"] = "the default" if space is None else describe_space(space)
    settings["layerwise"] = example["layerwise"]
    name = name_of(objective) if callable(objective) else objective
    settings |= {"seed": random_state, "objective": name}
    if objective is None and any(is_autoencoder(rival.model) for rival in rivals.values()):
        objective = "reconstruction"  # the others are scored as it is
    return Study("compare", settings, sources, cells, objective, runs, random_state)


class _Rival(NamedTuple):
    model: Any
    space: Mapping[str, Any] | None
    chosen: Params


def _rivals(
    kinds: Any, layers: Any, code: int | None, space: Mapping[str, Any] | None, *, classifier: bool
) -> dict[tuple[str, int], _Rival]:
    """Return each model by its label and its depth. An estimator has a depth of its own."""
    given = [None] if layers is None else as_depths(layers)
    depths = [depth_in(space or {}, depth) for depth in given]
    if kinds is None and code is not None:
        kinds = "autoencoder"
    elif kinds is None:
        kinds = "rbm" if depths in ([None], [1]) else "dbn"
    entries = list(kinds.items()) if isinstance(kinds, Mapping) and kinds else []
    entries = entries or [
        (None, x) for x in as_list([kinds] if _is_model(kinds) else kinds, "kinds")
    ]
    rivals, names = {}, [str(entry).lower() for _, entry in entries]
    for label, entry in entries:
        entry, own = (entry[0], read_space(entry[1])) if _is_pair(entry) else (entry, space)
        if _is_model(entry):
            key = str(label or _label_of(entry)), depth_of(entry) if is_boltzmann(entry) else 1
            if key in rivals:
                raise InputError(f"Two kinds are called {key[0]!r}. Pass a dict, which names them.")
            rivals[key] = _Rival(entry, own, chosen_parameters(entry))
            continue
        (kind,) = as_names([entry], "kinds", KINDS)
        own_code = code if kind == "autoencoder" or "autoencoder" not in names else None
        # Beside stacks of several depths, an RBM simply has its one.
        for depth in [1] if kind.startswith("rbm") and len(entries) > 1 else depths:
            model = make_model(kind, depth, classifier=classifier, code=own_code)
            rival = _Rival(model, own, {})
            if kind == "autoencoder":  # so that a folder refuses another code
                coded = own if own is None or code is None else with_code(own, model)
                rival = _Rival(model, coded, {"n_components": model.n_components})
            rivals[str(label or kind), depth_of(model)] = rival
    return rivals


def _is_model(entry: Any) -> bool:
    return hasattr(entry, "get_params") and not isinstance(entry, type)


def _is_pair(entry: Any) -> bool:
    return isinstance(entry, tuple) and len(entry) == 2


def _label_of(estimator: Any) -> str:
    chosen = chosen_parameters(estimator) if is_boltzmann(estimator) else {}
    values = ", ".join(f"{name}={getattr(x, '__name__', x)}" for name, x in chosen.items())
    return type(estimator).__name__ + (f"({values})" if values else "")


def _algorithms(algorithms: Any, rival: _Rival) -> list[tuple[str, dict[str, str]]]:
    """Return each algorithm's label, and the parameter that selects it."""
    if not is_boltzmann(rival.model) or is_predictor(rival.model):
        return [("pl" if is_predictor(rival.model) else "none", {})]
    stated = {name: x for name, x in rival.chosen.items() if algorithms is None} | dict(
        rival.space or {}
    )
    in_space = [entry for name, entry in stated.items() if name.endswith("algorithm")]
    if not in_space:
        usual = "pl" if rival.chosen.get("direct") is True else "cd"
        names = as_names(usual if algorithms is None else algorithms, "algorithms", ALGORITHMS)
        return [(name, {"algorithm": name}) for name in names]
    if algorithms is not None:
        raise InputError("The space sets the algorithm, and so do the algorithms. Leave out one.")
    entries = []
    for entry in in_space:
        entries += list(entry) if is_sequence(entry) else [entry]
    if any(isinstance(entry, Dimension) for entry in entries):
        return [("searched", {})]
    return [("+".join(dict.fromkeys(map(str, entries))), {})]
