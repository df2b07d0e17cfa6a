"""The command ``tune``."""

from time import perf_counter
from typing import Annotated

from boltztune._folder import MODEL_FILE, REPORT_FILE
from boltztune.cli import searching
from boltztune.cli.console import JsonFlag, SeedOption, flag, notify, print_json, say
from boltztune.cli.reading import Data, Reading


def tune(
    data: Data = "digits",
    validation: searching.Valid = None,
    test: searching.Test = None,
    space: searching.Space = None,
    objective: searching.Objective = None,
    kind: searching.Kind = None,
    layers: searching.Layers = None,
    code: searching.Code = None,
    algorithm: searching.Algorithm = None,
    optimizer: Annotated[
        str, flag("--optimizer", "NAME", "Such as ihs, pso:quaternion or module:Class.")
    ] = "auto",
    n_trials: Annotated[
        int | None,
        flag("--trials", "N", "How many models to try: 55, or fewer long ones, by default."),
    ] = None,
    timeout: searching.Timeout = None,
    layerwise: searching.Layerwise = False,
    prune: searching.Prune = None,
    device: searching.Device = "cpu",
    n_jobs: searching.Jobs = -1,
    scheduler: searching.Scheduler = None,
    out: searching.Out = None,
    random_state: SeedOption = 0,
    json: JsonFlag = False,
    *,
    reading: Reading,
) -> None:
    """Find a good model for DATA, and save it with a report."""
    flags = dict(locals())  # those that Python's tune takes have its names
    flags["started"] = perf_counter()
    from boltztune import _api
    from boltztune.running.progress import format_duration
    from boltztune.search.kinds import model_for_space, with_code
    from boltztune.search.spaces import read_space

    entries = None if space is None else read_space(space)
    files, (flags["validation"], flags["test"]) = searching.split_shares(validation, test)
    dataset = searching.read_data(reading, data, files)
    described = kind, layers, algorithm, objective, device, code
    model = model_for_space(entries or {}, *described, dataset.train.labels)
    if code is not None and entries is not None:
        entries = with_code(entries, model)
    if reading.label is not None and objective is None and not hasattr(model, "predict"):
        best = "accuracy" if dataset.train.image_shape else "prediction"
        notify(f"The label is left out of the model. To predict it, add --objective {best}.")

    for used in ("data", "kind", "layers", "code", "algorithm", "device", "json", "reading"):
        del flags[used]
    flags |= {"estimator": model, "X": dataset, "space": entries}
    result = searching.run_in_folder(_api.tune, data, **flags)
    if json:
        print_json({n: v for n, v in vars(result).items() if n not in ("best_model", "trials")})
        return
    failures = f", of which {result.n_failed} failed" if result.n_failed else ""
    say(
        f"Best {type(result.best_model).__name__} of {result.n_trials} trials{failures} "
        f"({format_duration(result.seconds)}):"
    )
    searching.print_params(result.best_params)
    searching.print_scores(
        result,
        {
            "validation": (result.validation_score, result.baseline_validation),
            "test": (result.test_score, result.baseline_test),
        },
    )
    assert result.out is not None
    say(f"Model:  {result.out / MODEL_FILE}")
    say(f"Report: {result.out / REPORT_FILE}")
