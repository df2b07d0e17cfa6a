"""The command ``tune``."""

from pathlib import Path
from typing import Annotated, Any

import typer

from boltztune._folder import MODEL_FILE, REPORT_FILE
from boltztune.cli import searching as shared
from boltztune.cli.console import JsonFlag, SeedOption, notify, print_json, say
from boltztune.cli.reading import DATA_HELP, Reading, with_reading_flags


@with_reading_flags
def tune(
    data: Annotated[str, typer.Argument(metavar="DATA", help=DATA_HELP)] = "digits",
    valid: shared.Valid = None,
    test: shared.Test = None,
    space: shared.Space = None,
    objective: shared.Objective = None,
    kind: shared.Kind = None,
    layers: shared.Layers = None,
    algorithm: shared.Algorithm = None,
    optimizer: Annotated[
        str, shared.flag("--optimizer", "NAME", "Such as ihs, pso:quaternion or module:Class.")
    ] = "auto",
    trials: Annotated[int, shared.flag("--trials", "N", "How many models to try.")] = 55,
    timeout: shared.Timeout = None,
    layerwise: shared.Layerwise = False,
    device: shared.Device = "cpu",
    jobs: shared.Jobs = -1,
    scheduler: shared.Scheduler = None,
    out: shared.Out = None,
    seed: SeedOption = 0,
    json: JsonFlag = False,
    *,
    reading: Reading,
) -> None:
    """Find a good model for DATA, and save it with a report."""
    from boltztune import _api
    from boltztune.optimizers import OptimizerSpec
    from boltztune.running.progress import format_duration
    from boltztune.running.tuning import Tuning
    from boltztune.search.kinds import chosen_parameters, model_for_space
    from boltztune.search.spaces import read_space
    from boltztune.search.splits import Source
    from boltztune.search.task import Task

    entries = None if space is None else read_space(space)
    model = model_for_space(entries or {}, kind, layers, algorithm, objective, device)
    # --algorithm cd is a choice too, although it equals the model's default.
    chosen = chosen_parameters(model) | ({} if algorithm is None else {"algorithm": algorithm})
    task = Task(model, OptimizerSpec.parse(optimizer), trials, entries, timeout, layerwise, chosen)
    files, shares = shared.split_shares(valid, test)
    source = Source.of(reading.load(data, **files), *shares)
    if reading.label is not None and objective is None:
        notify("The label is left out of the model. To predict it, add --objective accuracy.")

    def run(folder: Path) -> Any:
        tuning = Tuning(task, source, objective, seed)
        return _api.run_tuning(tuning, folder, n_jobs=jobs, scheduler=scheduler, verbose=True)

    result = shared.run_in_folder(run, out, data, [data, space, reading.schema, *files.values()])
    if json:
        print_json({n: v for n, v in vars(result).items() if n not in ("best_model", "trials")})
        return
    failures = f", of which {result.n_failed} failed" if result.n_failed else ""
    say(
        f"Best {type(result.best_model).__name__} of {result.n_trials} trials{failures} "
        f"({format_duration(result.seconds)}):"
    )
    shared.print_params(result.best_params)
    shared.print_scores(
        result,
        {
            "validation": (result.validation_score, result.baseline_validation),
            "test": (result.test_score, result.baseline_test),
        },
    )
    say(f"Model:  {result.out / MODEL_FILE}")
    say(f"Report: {result.out / REPORT_FILE}")
