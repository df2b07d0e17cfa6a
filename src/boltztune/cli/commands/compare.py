"""The commands ``compare`` and ``reproduce``."""

from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from boltztune._errors import InputError
from boltztune._folder import REPORT_FILE
from boltztune.cli import searching
from boltztune.cli.console import JsonFlag, SeedOption, flag, print_json, say
from boltztune.cli.reading import DATA_HELP, Reading

if TYPE_CHECKING:
    from boltztune.studies.outcome import StudyResult

_MOST_LINES = 40


def _list_flag(name: str, help: str) -> Any:
    return flag(f"--{name}s", "A,B", help, f"--{name}")


Optimizers = Annotated[str | None, _list_flag("optimizer", "Such as random,ihs,pso:quaternion.")]
Kinds = Annotated[str | None, _list_flag("kind", "Of rbm, dbn, dbm, autoencoder and more.")]
Layers = Annotated[str | None, flag("--layers", "A,B", "Numbers of hidden layers.")]
Algorithms = Annotated[str | None, _list_flag("algorithm", "Of cd, pcd, fpcd and pl.")]


def compare(
    data: Annotated[
        list[str] | None,
        typer.Argument(metavar="[DATA]...", help=f"{DATA_HELP} Or module:function."),
    ] = None,
    plan: Annotated[
        Path | None, flag("--plan", "FILE", "These settings in TOML. Flags override it.")
    ] = None,
    optimizers: Optimizers = None,
    kinds: Kinds = None,
    layers: Layers = None,
    code: searching.Code = None,
    algorithms: Algorithms = None,
    runs: Annotated[
        int | None, flag("--runs", "N", "Repeats of each search; 10 by default.")
    ] = None,
    n_trials: Annotated[
        int | None, flag("--trials", "N", "Each search's budget; 55 by default.")
    ] = None,
    timeout: searching.Timeout = None,
    validation: searching.Valid = None,
    test: searching.Test = None,
    space: searching.Space = None,
    objective: searching.Objective = None,
    layerwise: searching.Layerwise = False,
    prune: searching.Prune = None,
    device: Annotated[
        str | None,
        flag("--device", "DEVICE", "cpu (the default), or cuda for large models."),
    ] = None,
    n_jobs: searching.Jobs = -1,
    scheduler: searching.Scheduler = None,
    out: searching.Out = None,
    random_state: Annotated[
        int | None, flag("--seed", "N", "Seed of every random draw; 0 by default.")
    ] = None,
    json: JsonFlag = False,
    *,
    reading: Reading,
) -> None:
    """Compare optimizers on DATA, with equal budgets and on the same splits."""
    flags = dict(locals())  # they have the names that Python's compare takes
    from boltztune import _api
    from boltztune.studies.grid import function_named
    from boltztune.studies.plans import read_plan

    del flags["plan"], flags["json"], flags["reading"]
    flags |= {"data": data or None, "layerwise": layerwise or None}
    flags |= {"label": reading.label, "schema": reading.schema}
    settings = {} if plan is None else read_plan(plan)
    if optimizers is not None and "optimizers" in settings:
        flags["optimizers"] = _selected(optimizers, settings["optimizers"])
    settings |= {name: value for name, value in flags.items() if value is not None}
    if "optimizers" not in settings:
        raise InputError("There is nothing to compare. Add, say, --optimizers random,ihs,pso.")
    reading = replace(
        reading, label=settings.pop("label", None), schema=settings.pop("schema", None)
    )
    files, shares = searching.split_shares(settings.get("validation"), settings.get("test"))
    sources = settings.get("data", ["digits"])
    if files and len(sources) > 1:
        raise InputError("One file of rows cannot serve several data sets. Give a share instead.")
    sources = [function_named(source) or source for source in sources]
    settings["data"] = [
        x if callable(x) else searching.read_data(reading, x, files) for x in sources
    ]
    settings["validation"], settings["test"] = shares
    settings["out"] = out
    _print_study(searching.run_in_folder(_api.compare, "compare", **settings), json)


def _selected(names: str, planned: dict[str, Any]) -> dict[str, Any]:
    """Return the named optimizers by label. A name may be one of a plan's own labels."""
    from boltztune.studies.grid import as_list, read_optimizers

    selected: dict[str, Any] = {}
    for name in as_list(names, "optimizers"):
        selected |= {name: planned[name]} if name in planned else read_optimizers([name])
    return selected


def reproduce(
    paper: Annotated[
        str, typer.Argument(metavar="PAPER", help="quaternion-dbn or metaheuristic-dbm.")
    ],
    protocol: Annotated[
        str,
        flag("--protocol", "NAME", "historical: as the tables were made; matched, or printed."),
    ] = "historical",
    datasets: Annotated[
        str | None, _list_flag("dataset", "Of semeion, caltech101-silhouettes and mnist.")
    ] = None,
    optimizers: Optimizers = None,
    kinds: Annotated[str | None, _list_flag("kind", "Of dbn and dbm.")] = None,
    layers: Layers = None,
    algorithms: Algorithms = None,
    runs: Annotated[int, flag("--runs", "N", "Repeats of each search.")] = 20,
    n_trials: Annotated[
        int | None, flag("--trials", "N", "One budget for all, in place of 50 iterations.")
    ] = None,
    timeout: searching.Timeout = None,
    device: searching.Device = "cpu",
    n_jobs: searching.Jobs = -1,
    scheduler: searching.Scheduler = None,
    out: searching.Out = None,
    random_state: SeedOption = 0,
    json: JsonFlag = False,
) -> None:
    """Rerun a paper's experiments. The lists select a part of its grid."""
    flags = dict(locals())  # they have the names that Python's reproduce takes
    from boltztune import _api

    del flags["json"]
    name = paper if protocol == "matched" else f"{paper}-{protocol}"
    _print_study(searching.run_in_folder(_api.reproduce, name, **flags), json, paper)


def _print_study(study: "StudyResult", json: bool, paper: str | None = None) -> None:
    from boltztune.reports import answer
    from boltztune.results.reading import StoredStudy
    from boltztune.running.progress import format_duration
    from boltztune.studies import functions
    from boltztune.studies.published import with_published
    from boltztune.studies.study import Cell

    if json:
        print_json({name: x for name, x in vars(study).items() if name != "results"})
        return
    failures = f", of which {study.n_failed:,} failed" if study.n_failed else ""
    say(
        f"{study.n_searches:,} searches with {study.n_trials:,} trials{failures} "
        f"({format_duration(study.seconds)})."
    )
    key, results, folder = list(Cell._fields), study.results, Path(study.out or "")
    score = "test" if results["test_score"].notna().any() else "validation"
    cells = results.groupby(key, as_index=False).agg(
        mean=(f"{score}_score", "mean"),
        sd=(f"{score}_score", "std"),
        baseline=("baseline_test", "mean"),
    )
    cells = with_published(cells, paper).rename(columns={"published_std": "its sd"})
    cells["difference"] = (cells["mean"] - cells["published"]).round(4)
    if len(cells) <= _MOST_LINES or paper:
        with StoredStudy(folder) as stored:
            objectives = stored.searches().drop_duplicates("objective").itertuples()
        measures = "; ".join(searching.measure_name(search) for search in objectives)
        is_plain = (results["kind"] == functions.KIND).all()
        say(f"The {'least value' if is_plain else f'{score} {measures}'} over the runs:")
        same = [name for name in key[:-1] if cells[name].nunique() == 1]
        cells = cells.drop(columns=[*same, "published_hours"]).dropna(axis="columns", how="all")
        searching.print_columns([list(cells), *cells.itertuples(index=False)])
    for line in answer(folder).splitlines():
        say(line)
    say(f"Figures and tables: {folder / 'figures'}, {folder / 'tables'}")
    say(f"Report: {folder / REPORT_FILE}")
