"""``tune``, ``compare`` and ``reproduce``: each runs its searches, then writes the report."""

import tempfile
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from pathlib import Path
from time import perf_counter
from typing import TYPE_CHECKING, Any, TypeAlias

import pandas as pd
from sklearn.base import BaseEstimator

from boltztune._errors import InputError
from boltztune._files import StrPath
from boltztune._host import count_workers
from boltztune._outputs import InTheWay, guarded
from boltztune._seeds import as_seed
from boltztune._types import Labels, Seed, TableLike
from boltztune.files import with_parts
from boltztune.optimizers import OptimizerLike, OptimizerSpec
from boltztune.results.folders import writing_to
from boltztune.results.records import to_json
from boltztune.running.progress import Display
from boltztune.running.tuning import TuneResult, Tuning, run_tuning
from boltztune.search.data.given_rows import as_held_out, as_table
from boltztune.search.data.splitter import Splitter
from boltztune.search.kinds import chosen_parameters, is_boltzmann, types_columns
from boltztune.search.recipes.basic import warn_of_overruled
from boltztune.search.spaces import describe_space, read_space
from boltztune.search.task import DEFAULT_TRIALS, Task
from boltztune.studies import papers
from boltztune.studies.comparison import comparison
from boltztune.studies.functions import FunctionStudy, read_functions
from boltztune.studies.grid import read_datasets, read_held_out, read_optimizers
from boltztune.studies.outcome import StudyResult, run_study
from boltztune.studies.study import Study
from boltztune.tables import Dataset, Table, TableEncoder
from boltztune.tables.matching import from_arrow

if TYPE_CHECKING:
    from distributed import Client

Rows: TypeAlias = TableLike | Table | tuple[TableLike, Labels]
Data: TypeAlias = StrPath | Dataset | Rows | Callable[..., float]
Scorer: TypeAlias = Callable[..., float]
Names: TypeAlias = str | Sequence[str]
Depths: TypeAlias = int | str | Sequence[int]
Optimizers: TypeAlias = OptimizerLike | Sequence[OptimizerLike] | Mapping[str, OptimizerLike]

_RUNNING = ("out", "n_jobs", "scheduler", "verbose", "force")
_started: ContextVar[float | None] = ContextVar("started", default=None)
_command: ContextVar[str] = ContextVar("command", default="")


def tune(
    estimator: BaseEstimator,
    X: TableLike | Table | Dataset,
    y: Labels | None = None,
    *,
    space: Mapping[str, Any] | StrPath | None = None,
    objective: str | Scorer | None = None,
    optimizer: OptimizerLike = "auto",
    n_trials: int | None = None,
    timeout: float | None = None,
    validation: float | Rows | None = 0.2,
    test: float | Rows | None = None,
    layerwise: bool = False,
    prune: bool | None = None,
    out: StrPath | None = None,
    n_jobs: int | None = -1,
    scheduler: "str | Client | None" = None,
    random_state: Seed = 0,
    verbose: bool = False,
    force: bool = False,
    clock: Callable[[], float] = perf_counter,
) -> TuneResult:
    """Find a model's hyperparameters, and train it with the best.

    Parameters
    ----------
    estimator : estimator
        One of this package's models, or any scikit-learn estimator or pipeline.
    X : array, sparse matrix, DataFrame, Table or Dataset, of shape (n_rows, n_features)
        For this package's models, a ``Table``, a ``Dataset``, and a DataFrame that is not all
        numbers from 0 to 1 go through a ``TableEncoder``, unless the model states its units.
    y : array of shape (n_rows,), optional
        Labels, for a classifier or a scorer.
    space : dict or path, optional
        Maps parameters to ``Float``, ``Int``, ``Choice`` or a fixed value; the others keep the
        estimator's values. In a stack, ``learning_rate`` is searched for each layer and
        ``layer2__learning_rate`` for one. The default suits the data and the objective.
    objective : str or callable, optional
        "reconstruction", "pseudo-likelihood", "likelihood", "imputation", "accuracy",
        "prediction" (the Brier score or the squared error), or a scikit-learn scorer or its name,
        for which greater is better. The default is "reconstruction", but "imputation" for a table
        that holds no images (unless the model is an autoencoder), "prediction" for RBMClassifier
        and RBMRegressor, "accuracy" for other classifiers, and another estimator's ``score``.
    optimizer : str, class or object
        ``NAME[:ENCODING][@PRESET]``, an ``OptimizerSpec``, or your own ``Optimizer``.
    n_trials : int, optional
        The number of trainings that are scored. The default is 55; without a space, 6 for an
        autoencoder and 16 for an RBM on a large table. A trial that is stopped early counts.
    timeout : float, optional
        End the trials with the first that finishes after this many seconds. Given alone, it is
        the budget of "auto", which ends sooner if there is nothing left to gain. With the default
        space and a joint search, it also sizes the models, and fits the final trainings within it.
    validation, test : float, rows or (rows, labels)
        A share of ``X`` to hold out, or other rows. Trials are scored on the validation rows;
        the test rows steer nothing. With a ``Dataset``, None means what it does on the command
        line: the set's own rows, or else a share of 0.2.
    layerwise : bool
        Search one layer, fix it and move up, with the trials shared equally among the layers.
    prune : bool, optional
        Stop poor trials of this package's models early. The default is True for "auto" alone.
    out : path, optional
        A folder for the model, the trials and the report. The same call resumes from it.
    n_jobs : int
        Threads that share the trials of a batch; -1 for all cores. Without a timeout, results do
        not depend on it.
    scheduler : str or distributed.Client, optional
        Spread the trainings over a Dask cluster instead.
    random_state : int or None
        The seed of the split, the optimizer and every training.
    verbose : bool
        Show notes and progress on standard error.
    force : bool
        Also replace files in ``out`` that are read-only, edited or not a search's. Never an input.
    clock : callable
        What the timeout counts. On a busy machine, ``time.process_time`` with one job is fairer.

    Returns
    -------
    TuneResult
        The final model, its parameters and scores, and all trials.

    Examples
    --------
    >>> import numpy as np
    >>> import boltztune as bt
    >>> X = np.repeat(np.eye(3), 4, axis=1)[np.arange(90) % 3]
    >>> result = bt.tune(bt.RBM(), X, n_trials=8, test=0.2)
    >>> result.test_score < result.baseline_test
    True
    >>> features = result.best_model.transform(X)
    """
    started = _started.get() or clock()
    if isinstance(estimator, type) or not hasattr(estimator, "get_params"):
        raise InputError(f"tune needs an estimator first, such as RBM(), not {estimator!r:.60}.")
    space = None if space is None else read_space(space)
    spec, seed = OptimizerSpec.parse(optimizer), as_seed(random_state)
    chosen = chosen_parameters(estimator)
    task = Task(
        estimator,
        spec,
        n_trials,
        space,
        timeout,
        layerwise,
        chosen,
        prune,
        keeps_model=True,
        clock=clock,
    )
    if space is None and is_boltzmann(estimator):
        warn_of_overruled(estimator, task.chosen)
    source = _source(estimator, X, y, validation, test)
    command = _describe_call(
        "tune", estimator, "X", space=space, objective=objective, optimizer=spec.label,
        n_trials=n_trials, timeout=timeout, layerwise=layerwise or None, prune=prune,
        random_state=seed,
    )  # fmt: skip
    with _reported(source.paths, out, n_jobs, verbose, force) as display:
        tuning = Tuning(task, source, objective, seed, out)
        return run_tuning(
            tuning,
            out,
            n_jobs=n_jobs,
            scheduler=scheduler,
            command=command,
            display=display,
            started=started,
        )


def compare(
    data: Data | Sequence[Data] | Mapping[str, Data] = "digits",
    *,
    optimizers: Optimizers = ("auto", "random"),
    kinds: Names | Sequence[Any] | Mapping[str, Any] | None = None,
    layers: Depths | None = None,
    code: int | None = None,
    algorithms: Names | None = None,
    runs: int = 10,
    space: Mapping[str, Any] | StrPath | None = None,
    objective: str | Scorer | None = None,
    n_trials: int | None = None,
    timeout: float | None = None,
    validation: float | StrPath | Rows | None = None,
    test: float | StrPath | Rows | None = None,
    label: str | int | None = None,
    schema: Mapping[str, Any] | StrPath | None = None,
    layerwise: bool = False,
    prune: bool | None = None,
    device: str = "cpu",
    out: StrPath | None = None,
    n_jobs: int | None = -1,
    scheduler: "str | Client | None" = None,
    random_state: Seed = 0,
    verbose: bool = False,
    force: bool = False,
) -> StudyResult:
    """Compare optimizers, with equal budgets and on the same splits.

    There is one search for each data set, kind, depth, algorithm, optimizer and run.

    Parameters
    ----------
    data : name, path, table, (X, y), a list of names and paths, or a dict of any of these
        The data sets. A dict gives them names. Or functions to minimise, as in ``minimize``, each
        alone or as ``(function, its space)``.
    optimizers : list or dict
        Names, classes or ``OptimizerSpec`` objects. A dict gives them labels.
    kinds : list or dict, optional
        Of "rbm", "dbn", "dbm", "autoencoder", "rbm-classifier", "rbm-regressor", and estimators of
        your own, each alone or as ``(kind, its space)``. A dict gives them labels.
    layers, algorithms : list, optional
        Of depths; of "cd", "pcd", "fpcd", "ptt", "pl". The default is an RBM with cd.
    code : int, optional
        The width of the autoencoders' code, 30 by default. Alone, it implies that kind.
    runs : int
        How often each search is repeated, each time with another split.
    validation, test : float, path or rows, optional
        The default is a named data set's own rows, and otherwise a share of 0.2.
    label : str or int, optional
        The label's column.
    schema : dict or path, optional
        Column types and other decisions, as in ``read_table``.
    device : {"cpu", "cuda"}
        Where the models train.
    out : path, optional
        A folder for the results and the report. The same call resumes from it, and more runs,
        optimizers or data sets extend it.
    n_jobs : int
        Worker processes; -1 for all cores. Without a timeout, results do not depend on it.
    scheduler : str or distributed.Client, optional
        Run the searches on a Dask cluster instead.
    n_trials : int, optional
        The trials of each search; 55 by default.
    timeout : float, optional
        End a search's trials with the first that finishes after this many seconds; its final
        trainings come on top. Given alone, it is the only limit of "auto" on data sets.
    force, space, objective, layerwise, prune, random_state, verbose
        As in ``tune``, for each search. The objective "accuracy", like any scorer of
        scikit-learn's, turns the kinds into classifiers.

    Returns
    -------
    StudyResult
        A row of scores for each search.

    Examples
    --------
    >>> import boltztune as bt
    >>> study = bt.compare("digits", optimizers=["random", "pso"], runs=2, n_trials=3, n_jobs=1)
    >>> study.results["optimizer"].tolist()
    ['pso', 'pso', 'random', 'random']
    """
    settings, running = _split_arguments(locals())
    specs = read_optimizers(optimizers)
    if functions := read_functions(data, space):
        of_models = kinds, layers, code, algorithms, objective, validation, test, label, schema
        if any(value is not None for value in of_models) or layerwise or prune or device != "cpu":
            raise InputError("Functions take no settings of models or data. Leave those out.")
        budget = {name: settings[name] for name in ("runs", "n_trials", "timeout")}
        trials = DEFAULT_TRIALS if n_trials is None else n_trials
        plain = FunctionStudy(functions, specs, runs, trials, timeout, settings["random_state"])
        command = _describe_call("compare", list(functions), optimizers=list(specs), **budget)
        return _run(plain, command, **running)
    reading: dict[str, Any] = {"label": label, "schema": schema}
    datasets = read_datasets(data, **reading)
    held_out = {"valid": validation, "test": test}
    files = {part: held for part, held in held_out.items() if isinstance(held, str | Path)}
    datasets = {name: with_parts(x, **files, **reading) for name, x in datasets.items()}
    validation, test = (
        None if part in files else read_held_out(held, part, **reading)
        for part, held in held_out.items()
    )
    for used in ("data", "optimizers", "validation", "test", *reading):
        del settings[used]
    settings["space"] = None if space is None else read_space(space)
    study = comparison(datasets, specs, validation=validation, test=test, **settings)
    command = _describe_call("compare", list(datasets), optimizers=list(specs), **settings)
    return _run(study, command, **running)


def reproduce(
    paper: str,
    *,
    protocol: str = "historical",
    datasets: Names | None = None,
    optimizers: Optimizers | None = None,
    kinds: Names | None = None,
    layers: Depths | None = None,
    algorithms: Names | None = None,
    runs: int = papers.RUNS,
    n_trials: int | None = None,
    timeout: float | None = None,
    device: str = "cpu",
    out: StrPath | None = None,
    n_jobs: int | None = -1,
    scheduler: "str | Client | None" = None,
    random_state: Seed = 0,
    verbose: bool = False,
    force: bool = False,
) -> StudyResult:
    """Rerun a paper's experiments, or a part of them.

    Parameters
    ----------
    paper : {"quaternion-dbn", "metaheuristic-dbm"}
        Papa and others (2017), or Passos and Papa.
    protocol : {"historical", "matched", "printed"}
        The authors' code as it was when each table was made; one reading of that code for all
        cells; or the paper's text. Where the first treats optimizers unequally, it also runs a
        control that does not.
    datasets, optimizers, kinds, layers, algorithms : list, optional
        Each defaults to all of the paper's. Built-in optimizers get their "paper" preset.
    n_trials : int, optional
        One budget for all optimizers, in place of the paper's 50 iterations.
    runs, timeout, device, out, n_jobs, scheduler, random_state, verbose, force
        As in ``compare``.

    Returns
    -------
    StudyResult
        A row of scores for each search.

    Examples
    --------
    The first call downloads the data.

    >>> import boltztune as bt
    >>> cell = {"datasets": "semeion", "layers": 1, "algorithms": "cd", "optimizers": "qhs"}
    >>> bt.reproduce("quaternion-dbn", **cell, runs=2).n_trials  # doctest: +SKIP
    110
    """
    settings, running = _split_arguments(locals())
    del settings["paper"]
    study = papers.reproduction(paper, **settings)
    command = _describe_call("reproduce", repr(paper), **settings)
    return _run(study, command, **running)


@contextmanager
def invoked_as(command: str, started: float | None = None) -> Iterator[None]:
    """Have the store record this command line in place of the Python call.

    A timeout then counts from when the command ``started``, by ``perf_counter``.
    """
    tokens = _command.set(command), _started.set(started)
    try:
        yield
    finally:
        _command.reset(tokens[0])
        _started.reset(tokens[1])


def _split_arguments(arguments: Mapping[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Part a study's arguments into what is run, and how."""
    settings = {**arguments, "random_state": as_seed(arguments["random_state"])}
    return settings, {name: settings.pop(name) for name in _RUNNING}


def _run(
    study: Study | FunctionStudy, command: str, out: StrPath | None, scheduler: Any, **how: Any
) -> StudyResult:
    sources = study.sources.values() if isinstance(study, Study) else ()
    with _reported([path for source in sources for path in source.paths], out, **how) as display:
        if out is not None:
            return run_study(study, out, how["n_jobs"], scheduler, command, display)
        with tempfile.TemporaryDirectory(prefix="boltztune-") as folder:
            result = run_study(study, folder, how["n_jobs"], scheduler, command, display)
    return replace(result, out=None)


@contextmanager
def _reported(
    inputs: Sequence[Any], out: StrPath | None, n_jobs: int | None, verbose: bool, force: bool
) -> Iterator[Display]:
    """Guard the inputs while the searches run, and then write the report."""
    count_workers(n_jobs)  # refuse a bad value before anything is written
    with guarded("search", inputs, force=force), Display(verbose) as display:
        display.step("Preparing the rows")
        yield display
        if out is not None:
            display.step("Writing the report")
            _write_report(out)


def _write_report(folder: StrPath) -> None:
    from boltztune.reports import write_report  # Matplotlib takes a while to load

    try:
        with writing_to(folder):
            write_report(folder)
    except InTheWay as error:
        raise InTheWay(
            f"{error} The search is stored, and lacks only its report, which "
            f"boltztune report {folder} --out DIR writes elsewhere."
        ) from None


def _source(estimator: Any, X: Any, y: Any, validation: Any, test: Any) -> Splitter:
    if isinstance(X, Dataset):
        data = replace(X, train=as_table(X.train, y))
        return Splitter.of(data, validation, test, encode=_needs_encoder(estimator, X.train))
    held_out = as_held_out(validation, "validation"), as_held_out(test, "test")
    X = from_arrow(X)
    return Splitter(as_table(X, y), *held_out, encode=_needs_encoder(estimator, X))


def _needs_encoder(estimator: Any, X: Any) -> bool:
    """An array, or a model that was told its unit types, is taken as it is."""
    if types_columns(estimator):
        return True
    if not is_boltzmann(estimator):
        return False
    if chosen_parameters(estimator).keys() & {"visible", "out_of_range"}:
        return False
    if isinstance(X, pd.DataFrame):
        return TableEncoder.is_needed(X)
    return isinstance(X, Table)


def _describe_call(function: str, *arguments: Any, **keywords: Any) -> str:
    def show(name: str, value: Any) -> str:
        return to_json(describe_space(value)) if name == "space" else repr(value)

    parts = [" ".join(str(argument).split()) for argument in arguments]
    parts += [f"{name}={show(name, x)}" for name, x in keywords.items() if x is not None]
    return _command.get() or f"boltztune.{function}({', '.join(parts)})"
