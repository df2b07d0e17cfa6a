"""The commands that use a model: transform, reconstruct, impute, score, predict and sample."""

import itertools
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from boltztune._errors import InputError
from boltztune.cli.console import JsonFlag, SeedOption, flag, switch
from boltztune.cli.reading import DATA_HELP, Data, Reading
from boltztune.cli.searching import Scheduler

Model = Annotated[
    Path, typer.Argument(metavar="MODEL", help="A model file, or the folder that tune wrote.")
]
ModelOrData = Annotated[
    Path,
    typer.Argument(
        metavar="[MODEL]",
        help="A model file or tune's folder. Without one, a model is fitted first.",
    ),
]
LaterData = Annotated[
    str | None, typer.Argument(metavar="DATA", help=DATA_HELP, show_default=False)
]
_MODELS_FOR_FILLING = 3  # as in Imputer
_TABLE_FILE = "A .csv, .tsv, .xlsx, .parquet, .feather, .json or .npy file, or a folder for parts"


def out_file(help: str) -> Any:
    return flag("--out", "FILE", f"{help} Without it, CSV goes to standard output.")


Out = Annotated[Path | None, out_file(f"{_TABLE_FILE}.")]
OutOrPicture = Annotated[Path | None, out_file(f"{_TABLE_FILE}, or .png for images.")]


def transform(
    model: Model,
    data: Data,
    out: Out = None,
    scheduler: Scheduler = None,
    as_json: JsonFlag = False,
    *,
    reading: Reading,
) -> None:
    """Write each row's features: the top layer's probabilities."""
    from boltztune.cli.job import ModelJob
    from boltztune.running.using.tasks import Transform

    job = ModelJob(model, out, as_json, data, reading, scheduler=scheduler)
    job.run(Transform(**job.common), data)


def reconstruct(
    model: Model,
    data: Data,
    out: OutOrPicture = None,
    scheduler: Scheduler = None,
    as_json: JsonFlag = False,
    *,
    reading: Reading,
) -> None:
    """Write each row as the model sees it, after a pass up to the top layer and back."""
    from boltztune.cli.job import ModelJob
    from boltztune.running.using.tasks import Reconstruct

    job = ModelJob(model, out, as_json, data, reading, scheduler=scheduler, may_draw=True)
    job.run(Reconstruct(**job.common), data)


def impute(
    model: ModelOrData,
    data: LaterData = None,
    out: Annotated[
        Path | None,
        out_file("With DATA's ending, that file with its gaps filled; another ending converts it."),
    ] = None,
    certainty: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="Also write each filled category's probability, or number's standard deviation.",
        ),
    ] = None,
    draw: Annotated[bool, switch("--draw", "Fill with one random draw.")] = False,
    draws: Annotated[
        int | None,
        typer.Option(
            min=1,
            metavar="N",
            help="Multiple imputation: N drawn copies in one long table, with the column draw.",
        ),
    ] = None,
    rounded: Annotated[
        bool, typer.Option("--round/--no-round", help="Round numbers to their column's decimals.")
    ] = True,
    fill_all: Annotated[
        bool, switch("--fill-all", "Also fill the gaps that mean: does not apply.")
    ] = False,
    sweeps: Annotated[
        int, typer.Option(min=1, metavar="N", help="Gibbs sweeps to average over.")
    ] = 200,
    seed: SeedOption = 0,
    scheduler: Scheduler = None,
    as_json: JsonFlag = False,
    *,
    reading: Reading,
) -> None:
    """Fill the gaps, and leave every known cell as it is."""
    from boltztune.cli.job import ModelJob, data_and_fit
    from boltztune.files.writing import TABLE_SUFFIXES, suffix_of
    from boltztune.running.using.imputing import Impute

    if draws and out is not None and suffix_of(out) not in TABLE_SUFFIXES:
        raise InputError(f"--draws gives one long table, which {out} cannot be. Write .csv.")
    if certainty is not None and (draw or draws):
        extra = "--draws" if draws else "--draw"
        raise InputError(f"--certainty describes the likeliest values. Leave out {extra}.")
    outputs: Any = dict.fromkeys(("may_draw", "may_go_back"), draws is None)
    outputs |= {"second_out": certainty, "scheduler": scheduler}
    data, fit = data_and_fit(model, data, reading, seed, _MODELS_FOR_FILLING)
    job = ModelJob(model, out, as_json, data, reading, fit=fit, **outputs)
    task = Impute(
        **job.common,
        seed=seed,
        out=None if job.is_spread else out,
        draw=draw,
        n_draws=draws,
        n_sweeps=sweeps,
        rounded=rounded,
        fill_all=fill_all or job.fills_all,
    )
    job.run(task, data)


def score(
    model: ModelOrData,
    data: LaterData = None,
    out: Out = None,
    measure: Annotated[
        str, typer.Option(metavar="NAME", help="pseudo-likelihood, likelihood or reconstruction.")
    ] = "pseudo-likelihood",
    reference: Annotated[
        str | None,
        typer.Option(metavar="DATA", help="Rank among these rows, such as the training rows."),
    ] = None,
    explain: Annotated[
        bool, switch("--explain", "Add the column that fits least, and the value expected there.")
    ] = False,
    seed: SeedOption = 0,
    scheduler: Scheduler = None,
    as_json: JsonFlag = False,
    *,
    reading: Reading,
) -> None:
    """Give each row a score and a percentile. Low ones mark outliers."""
    from boltztune.cli.job import ModelJob, data_and_fit
    from boltztune.inference.likelihood import FLOOR_ROWS
    from boltztune.models.outliers import Scorer
    from boltztune.running.progress import Display
    from boltztune.running.using.scoring import Score

    source, fit = data_and_fit(model, data, reading, seed)
    job = ModelJob(model, out, as_json, source, reading, fit=fit, scheduler=scheduler)

    def some_rows() -> Any:
        options: Any = {"like": job.encoder.file_conventions(), "most_rows": FLOOR_ROWS}
        return reading.load(source, is_quiet=True, **options).train.values

    with Display(verbose=True) as display:
        display.step("Estimating log Z")
        scorer = Scorer.of(job.model, measure, explain, seed, some_rows)
    job.run(Score(**job.common, scorer=scorer, reference=reference), source)


def predict(
    model: Model,
    data: Data,
    out: Out = None,
    probabilities: Annotated[
        bool, switch("--probabilities", "Write the probability of every class.")
    ] = False,
    scheduler: Scheduler = None,
    as_json: JsonFlag = False,
    *,
    reading: Reading,
) -> None:
    """Write each row's likeliest label and its probability, or its number and deviation."""
    from boltztune.cli.job import ModelJob
    from boltztune.running.using.tasks import Predict

    job = ModelJob(model, out, as_json, data, reading, scheduler=scheduler)
    if not hasattr(job.model, "predict"):
        raise InputError(
            f"{model} is no classifier or regressor. Train one with: boltztune tune DATA --label "
            "COLUMN --objective prediction, or for images --objective accuracy"
        )
    if probabilities and not hasattr(job.model, "predict_proba"):
        raise InputError(f"{model} predicts a number, not classes. Leave out --probabilities.")
    job.run(Predict(**job.common, probabilities=probabilities), data)


def sample(
    model: Annotated[
        Path, typer.Argument(metavar="MODEL|DATA", help="A model, or data to fit one to first.")
    ],
    count: Annotated[int, typer.Option(min=1, metavar="N", help="How many rows to draw.")] = 64,
    out: Annotated[
        Path | None,
        typer.Option(
            metavar="FILE",
            help="A table's file, .fasta or .png. Default: samples.png for images, or stdout.",
        ),
    ] = None,
    given: Annotated[
        list[str] | None,
        typer.Option(metavar="COLUMN=VALUE", help="A value for every row. May be repeated."),
    ] = None,
    burn_in: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help="Draw from the model's equilibrium, by N sweeps."),
    ] = None,
    gaps: Annotated[
        bool, typer.Option("--gaps/--no-gaps", help="Leave cells empty as often as the real rows.")
    ] = True,
    seed: SeedOption = 0,
    scheduler: Scheduler = None,
    as_json: JsonFlag = False,
    *,
    reading: Reading,
) -> None:
    """Draw new rows from the model, as a table or a picture."""
    from boltztune.cli.job import ModelJob, fit_default
    from boltztune.running.using.tasks import Sample
    from boltztune.tables.parsing.shapes import parse_image_shape

    fit = partial(fit_default, str(model), reading, 1, seed)
    job = ModelJob(model, out, as_json, None, reading, may_draw=True, fit=fit, scheduler=scheduler)
    shape = parse_image_shape(reading.image_shape) or job.encoder.image_shape_
    if out is None and shape is not None:
        names = (Path(f"samples-{n}.png" if n > 1 else "samples.png") for n in itertools.count(1))
        job.out = next(x for x in names if not x.exists())
    held = _parse_given(given or [], [*job.encoder.names_, job.encoder.schema_.get("label")])
    task = Sample(**job.common, seed=seed, given=held, burn_in=burn_in, gaps=gaps, shape=shape)
    job.run(task, range(count))


def _parse_given(pairs: list[str], names: list[Any]) -> dict[Any, str]:
    """A name and a value may both hold "=", as in income=<=50K. The columns decide."""
    by_text = {str(name): name for name in names if name is not None}
    given = {}
    for pair in pairs:
        if "=" not in pair:
            raise InputError(f"--given {pair} lacks a value. Write COLUMN=VALUE, such as age=40.")
        known = [text for text in by_text if pair.startswith(f"{text}=")]
        text = max(known, key=len) if known else pair.partition("=")[0]
        name = by_text.get(text.strip(), text.strip())
        if name in given:
            raise InputError(f"--given names {name} twice. Give it one value.")
        given[name] = pair[len(text) + 1 :].strip()
    return given
