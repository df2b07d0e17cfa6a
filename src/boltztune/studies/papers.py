"""The two papers as studies.

``matched`` is the reading of the papers and their authors' code that gives the second paper's DBNs.
``printed`` follows the text where the two differ, and ``historical`` the code as it was then.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product
from typing import Any, NamedTuple

from boltztune._errors import InputError
from boltztune._limits import check_count, check_limit
from boltztune.files import load_dataset
from boltztune.optimizers import Float, Int, OptimizerSpec
from boltztune.search.data.splitter import Splitter
from boltztune.search.kinds import ALGORITHMS, make_model
from boltztune.search.task import Task
from boltztune.studies import historical
from boltztune.studies.grid import as_depths, as_names, read_optimizers, with_labels
from boltztune.studies.study import Cell, Study
from boltztune.tables import Table


class Paper(NamedTuple):
    optimizers: str
    kinds: str
    algorithms: str
    # Neither paper prints the budget of a search that has no population.
    plain_budget: int


PAPERS = {
    "quaternion-dbn": Paper(
        "hs,ihs,ghs,nghs,sghs,psf-hs,pso,random,hyperopt-rs,hyperopt-tpe,qhs,qihs",
        kinds="dbn",
        algorithms="cd,pcd,fpcd",
        plain_budget=55,
    ),
    "metaheuristic-dbm": Paper(
        "ihs,aiwpso,cs,fa,bsa,jade,cobide,random",
        kinds="dbn,dbm",
        algorithms="cd,pcd",
        plain_budget=255,
    ),
}
PROTOCOLS = ("historical", "matched", "printed")
DATASETS = ("semeion", "caltech101-silhouettes", "mnist")
RUNS, ITERATIONS = 20, 50
SPACE = {
    "n_components": Int(5, 100),
    "learning_rate": Float(0.1, 0.9),
    "weight_decay": Float(0.1, 0.9),
    "momentum": Float(0.00001, 0.01),
}
_WITHOUT_POPULATION = ("random", "hyperopt-rs", "hyperopt-tpe", "optuna-tpe", "cma-es", "auto")
_QUATERNIONS = {
    "matched": "quaternion",
    "printed": "quaternion-norm",
    "historical": "quaternion-sine",
}
_TRAINING = {
    "n_iter": 10,
    "batch_size": 20,
    "gibbs_steps": 1,
    "init_scale": 0.1,
    "init_bias": "zero",
    "centering": False,
    "shuffle": False,
    "early_stopping": False,
}
# The authors' code uses the searched rate in the first epoch only, then a line between its bounds.
_MATCHED_RATES = (None, *(round(0.9 - 0.08 * epoch, 2) for epoch in range(1, 10)))


def reproduction(
    paper: str,
    *,
    protocol: str,
    datasets: Any,
    optimizers: Any,
    kinds: Any,
    layers: Any,
    algorithms: Any,
    runs: int,
    n_trials: int | None,
    timeout: float | None,
    device: str,
    random_state: int,
) -> Study:
    """Return a paper's grid. An axis that is None is the paper's own."""
    paper, protocol = _one_of(paper, "paper", PAPERS), _one_of(protocol, "protocol", PROTOCOLS)
    own, is_printed = PAPERS[paper], protocol == "printed"
    names = as_names(DATASETS if datasets is None else datasets, "datasets", DATASETS)
    chosen_optimizers = own.optimizers if optimizers is None else optimizers
    contestants = dict(_optimizers(chosen_optimizers, paper, protocol))
    if protocol == "historical" and (controls := historical.controls_for(paper, contestants)):
        contestants = dict(contestants, **dict(_optimizers(controls, paper, protocol)))
    grid = product(
        names,
        as_names(own.kinds if kinds is None else kinds, "kinds", ("dbn", "dbm")),
        as_depths((1, 2, 3) if layers is None else layers),
        as_names(own.algorithms if algorithms is None else algorithms, "algorithms", ALGORITHMS),
        contestants.items(),
    )
    cells, sources = {}, {name: _source(name, is_printed) for name in names}
    for dataset, kind, depth, algorithm, (label, (optimizer, variant)) in grid:
        model = make_model(kind, depth)
        chosen = _training(kind, is_printed) | {"algorithm": algorithm}
        if device != "cpu":
            chosen["device"] = device
        budget = n_trials
        if budget is None:
            has_population = optimizer.is_built_in and optimizer.name not in _WITHOUT_POPULATION
            budget = optimizer.trials_for(ITERATIONS) if has_population else own.plain_budget
            budget *= depth if is_printed else 1
        task = Task(model, optimizer, budget, SPACE, timeout, layerwise=is_printed, chosen=chosen)
        if protocol == "historical" and paper == "quaternion-dbn":
            n_train = sources[dataset].n_train
            task = historical.of_first_paper(task, variant, n_train, n_trials is None)
        elif protocol == "historical":
            task = historical.of_second_paper(task, variant, ITERATIONS, n_trials is None)
        cells[Cell(dataset, kind, depth, algorithm, label)] = task
    total = check_count(runs, "runs") * sum(task.n_trials or 0 for task in cells.values())
    check_limit("trials", total, "The study")
    settings = {"paper": paper, "protocol": protocol, "seed": random_state}
    settings |= {"trials": n_trials, "timeout": timeout}
    return Study("reproduce", settings, sources, cells, "reconstruction", runs, random_state)


def _one_of(value: Any, name: str, valid: Any) -> str:
    if value not in list(valid):
        raise InputError(f"Unknown {name} {value!r}. Valid are: {', '.join(valid)}.")
    return value


def _optimizers(
    optimizers: Any, paper: str, protocol: str
) -> Iterator[tuple[str, tuple[OptimizerSpec, Any]]]:
    """Give the built-in optimizers the papers' values, unless a preset is named.

    Each comes with its variant, if the name has one, as hs/later has.
    """
    for label, entry in with_labels(optimizers):
        variant = None
        if isinstance(entry, str) and "/" in entry:
            if protocol != "historical":
                raise InputError(f"{entry}: only the protocol historical has variants.")
            entry, _, variant = entry.rpartition("/")
            _one_of(variant, "variant", historical.VARIANTS[paper])
        ((own_label, spec),) = read_optimizers([entry]).items()
        if spec.is_built_in and isinstance(entry, str) and "@default" in entry.lower():
            own_label += "@default"
        elif spec.is_built_in:
            own_label = replace(spec, preset="default").label
            encoding = _QUATERNIONS[protocol] if own_label in ("qhs", "qihs") else spec.encoding
            spec = replace(spec, encoding=encoding, preset="paper")
        yield label or own_label + (f"/{variant}" if variant else ""), (spec, variant)


def _training(kind: str, is_printed: bool) -> dict[str, Any]:
    chosen = _TRAINING | {"learning_rate_schedule": "constant" if is_printed else _MATCHED_RATES}
    if kind == "dbm":
        single_layer = "plain" if is_printed else "doubled"
        chosen |= {"n_joint_iter": 0, "reconstruct_from": "first", "single_layer": single_layer}
    return chosen


def _source(name: str, is_printed: bool) -> Splitter:
    """The search is scored on the training rows, so there are no validation rows."""
    data = load_dataset(name)
    train, test = data.train, data.test
    if test is None:  # Semeion: 30% for training is inferred from the tables
        return Splitter(train, None, 0.98 if is_printed else 0.7, encode=False)
    if name == "mnist":
        train, test = (_as_bits(part, step=1 if is_printed else 2) for part in (train, test))
    n_train = round(0.02 * len(train)) if is_printed or name == "mnist" else None
    return Splitter(train, None, test, encode=False, max_train=n_train)


def _as_bits(images: Table, step: int) -> Table:
    bits = images.values.reshape(-1, 28, 28)[:, ::step, ::step] > 127
    values = bits.reshape(len(images), -1).view("uint8")
    return replace(images, values=values, image_shape=bits.shape[1:])
