"""The study that ``compare`` runs."""

from collections.abc import Mapping
from itertools import product
from typing import Any

from boltztune._errors import InputError
from boltztune._limits import check_count, check_limit
from boltztune.models.parameters.settings import depth_of, is_sequence
from boltztune.optimizers import Dimension, OptimizerSpec
from boltztune.search.data.splitter import NO_VALIDATION, Splitter
from boltztune.search.kinds import (
    ALGORITHMS,
    KINDS,
    depth_in,
    make_model,
    needs_classifier,
    with_code,
)
from boltztune.search.objectives import name_of
from boltztune.search.spaces import describe_space
from boltztune.search.task import DEFAULT_TRIALS, Task
from boltztune.studies.grid import as_depths, as_names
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
    models = _models(kinds, layers, code, space or {}, classifier=needs_classifier(objective))
    shared = {} if device == "cpu" else {"device": device}
    grid = product(
        datasets, models.items(), _algorithms(algorithms, space or {}), optimizers.items()
    )
    cells = {}
    for dataset, ((kind, depth), model), (algorithm, chosen), (label, optimizer) in grid:
        own_space, chosen = space, shared | chosen
        if kind == "autoencoder":  # so that a folder refuses another code
            chosen["n_components"] = model.n_components
            own_space = space if space is None or code is None else with_code(space, model)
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
    settings["space"] = example["space"] if space is None else describe_space(space)
    settings["layerwise"] = example["layerwise"]
    name = name_of(objective) if callable(objective) else objective
    settings |= {"seed": random_state, "objective": name}
    return Study("compare", settings, sources, cells, objective, runs, random_state)


def _models(
    kinds: Any, layers: Any, code: int | None, space: Mapping[str, Any], *, classifier: bool
) -> dict[tuple[str, int], Any]:
    given = [None] if layers is None else as_depths(layers)
    depths = [depth_in(space, depth) for depth in given]
    if kinds is None and code is not None:
        kinds = "autoencoder"
    elif kinds is None:
        kinds = "rbm" if depths in ([None], [1]) else "dbn"
    names = as_names(kinds, "kinds", KINDS)
    models = {}
    for kind in names:
        own_code = code if kind == "autoencoder" or "autoencoder" not in names else None
        # Beside stacks of several depths, an RBM simply has its one.
        for depth in [1] if kind == "rbm" and len(names) > 1 else depths:
            model = make_model(kind, depth, classifier=classifier, code=own_code)
            models[kind, depth_of(model)] = model
    return models


def _algorithms(algorithms: Any, space: Mapping[str, Any]) -> list[tuple[str, dict[str, str]]]:
    """Return each algorithm's label, and the parameter that selects it."""
    in_space = [entry for name, entry in space.items() if name.endswith("algorithm")]
    if not in_space:
        names = as_names("cd" if algorithms is None else algorithms, "algorithms", ALGORITHMS)
        return [(name, {"algorithm": name}) for name in names]
    if algorithms is not None:
        raise InputError("The space sets the algorithm, and so do the algorithms. Leave out one.")
    entries = []
    for entry in in_space:
        entries += list(entry) if is_sequence(entry) else [entry]
    if any(isinstance(entry, Dimension) for entry in entries):
        return [("searched", {})]
    return [("+".join(dict.fromkeys(map(str, entries))), {})]
