"""The commands that use a model: transform, reconstruct, impute, score, predict and sample."""

import itertools
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer

from boltztune._errors import InputError
from boltztune.cli.console import JsonFlag, SeedOption, flag, notify, switch
from boltztune.cli.reading import DATA_HELP, Data, Reading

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
_TABLE_FILE = "A .csv, .tsv, .xlsx, .parquet, .json or .npy file"


def out_file(help: str) -> Any:
    return flag("--out", "FILE", f"{help} Without it, CSV goes to standard output.")


Out = Annotated[Path | None, out_file(f"{_TABLE_FILE}.")]
OutOrPicture = Annotated[Path | None, out_file(f"{_TABLE_FILE}, or .png for images.")]


def transform(
    model: Model, data: Data, out: Out = None, as_json: JsonFlag = False, *, reading: Reading
) -> None:
    """Write each row's features: the top layer's probabilities."""
    import pandas as pd

    from boltztune.cli.job import ModelJob, is_bare_array, working

    job = ModelJob(model, out, as_json, data, reading)
    with job.rows(data) as table, working("Finding the features"):
        features = pd.DataFrame(
            job.machine.transform(job.machine.prepare(table.values)), dtype="float32"
        )
    features = features.add_prefix("feature_")
    if reading.label is not None and not is_bare_array(out):
        features.insert(0, table.label_name, table.labels, allow_duplicates=True)
    job.deliver(job.identified(features, table, out), {})


def reconstruct(
    model: Model,
    data: Data,
    out: OutOrPicture = None,
    as_json: JsonFlag = False,
    *,
    reading: Reading,
) -> None:
    """Write each row as the model sees it, after a pass up to the top layer and back."""
    from boltztune.cli.job import ModelJob, working
    from boltztune.files.copies import Copy

    job = ModelJob(model, out, as_json, data, reading, may_draw=True)
    table, rows, encoded = job.encoded(data)
    with working("Reconstructing the rows"):
        units = job.machine.reconstruct(rows)
    if job.draws:
        job.draw(units, table.image_shape or job.encoder.image_shape_)
        return
    summary = {"reconstruction_error": job.machine.reconstruction_error(rows)}
    copy = Copy(table, encoded, encoded.replacements(units), bare_numbers=True)
    frame, settings = copy.as_table(job.suffix)
    job.deliver(frame, summary, **settings)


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
    as_json: JsonFlag = False,
    *,
    reading: Reading,
) -> None:
    """Fill the gaps, and leave every known cell as it is."""
    from boltztune.cli.job import ModelJob, data_and_fit
    from boltztune.files.copies import Copy, check_copy, dialect_of
    from boltztune.files.writing import TABLE_SUFFIXES, suffix_of, write_table
    from boltztune.models.answers.obeying import note_on_blanks
    from boltztune.tables.parsing.names import listing

    if draws and out is not None and suffix_of(out) not in TABLE_SUFFIXES:
        raise InputError(f"--draws gives one long table, which {out} cannot be. Write .csv.")
    if certainty is not None and (draw or draws):
        extra = "--draws" if draws else "--draw"
        raise InputError(f"--certainty describes the likeliest values. Leave out {extra}.")
    is_one: Any = dict.fromkeys(("may_draw", "may_go_back"), draws is None)
    data, fit = data_and_fit(model, data, reading, seed, _MODELS_FOR_FILLING)
    job = ModelJob(model, out, as_json, data, reading, fit=fit, **is_one)
    if certainty is not None:
        job.check_second_output(certainty)
    table, rows, encoded = job.encoded(data)
    if out is not None and not job.draws:
        check_copy(table, out)
    settings: Any = {
        "n_sweeps": sweeps,
        "fill_all": fill_all or job.fills_all,
        "random_state": seed,
    }
    label = job.label_of(table) if draw or draws else None
    if draws or label:
        fillings, labels = zip(*job.draws_of(rows, draws or 1, label, **settings), strict=True)
    else:
        fillings = (job.fill(rows, draw=draw, return_std=certainty is not None, **settings),)
    if job.draws:
        job.draw(fillings[0].values, table.image_shape or job.encoder.image_shape_)
    else:
        copies = [Copy(table, encoded, encoded.fills(x.values, tidy=rounded)) for x in fillings]
        if label is not None:
            for copy, units in zip(copies, labels, strict=True):
                copy.add(label.columns, label.encoded, label.encoded.fills(units, tidy=rounded))
        n_filled, n_used = copies[0].n_changed, len(encoded.names)
        notify(f"Filled {n_filled:,} gaps in the {n_used:,} columns that the model uses.")
        if unfilled := [name for name in encoded.unused_with_gaps() if name != table.label_name]:
            notify(f"The gaps of {listing(unfilled)} stay: the model does not use these columns.")
        if note := note_on_blanks(job.encoder, fillings[0], "--fill-all"):
            notify(note)
        if draws is None:
            job.deliver_copy(table, copies[0], {"n_filled": n_filled})
        else:
            job.deliver_draws(copies, {"n_filled": n_filled})
    if certainty is not None:
        sure = job.identified(encoded.certainty(*fillings[0]).astype("float32"), table, certainty)
        write_table(sure, certainty, **dialect_of(table, suffix_of(certainty)))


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
    as_json: JsonFlag = False,
    *,
    reading: Reading,
) -> None:
    """Give each row a score and a percentile. Low ones mark outliers."""
    from boltztune.cli.job import ModelJob, data_and_fit, working
    from boltztune.models.outliers import score_rows

    data, fit = data_and_fit(model, data, reading, seed)
    job = ModelJob(model, out, as_json, data, reading, fit=fit)
    encoded = {}
    for source in filter(None, (reference, data)):
        with job.rows(source) as table:
            encoded[source] = job.encoder.encode(table.values)
            job.machine.prepare(encoded[source])  # so that an error names its file
    others = encoded[reference] if reference else None
    with working("Scoring the rows") as on_progress:
        settings: Any = {"measure": measure, "explain": explain, "on_progress": on_progress}
        scores = score_rows(
            job.machine, encoded[data], reference=others, random_state=seed, **settings
        )
    summary = {"measure": measure, "mean_score": scores["score"].mean(), **scores.attrs}
    error = " ± {stderr:.2g} from log Z ({method})".format(**summary) if scores.attrs else ""
    error += "" if summary.get("is_trusted", True) else ", which is not trusted"
    scores = scores.astype({"score": "float32", "percentile": "float32"})
    notify(f"Mean score ({measure}): {summary['mean_score']:.5g}{error}. Low rows are unusual.")
    job.deliver(job.identified(scores, table, out), summary)


def predict(
    model: Model,
    data: Data,
    out: Out = None,
    probabilities: Annotated[
        bool, switch("--probabilities", "Write the probability of every class.")
    ] = False,
    as_json: JsonFlag = False,
    *,
    reading: Reading,
) -> None:
    """Write each row's likeliest label and its probability."""
    import pandas as pd

    from boltztune.cli.job import ModelJob, working
    from boltztune.tables.answers import accuracy, labels_in

    job = ModelJob(model, out, as_json, data, reading)
    if not hasattr(job.model, "predict_proba"):
        raise InputError(
            f"{model} is no classifier. Train one with: "
            "boltztune tune DATA --label COLUMN --objective accuracy"
        )
    with job.rows(data) as table, working("Predicting"):
        chances = job.model.predict_proba(table.values).astype("float32")
    predicted = job.model.classes_[chances.argmax(axis=1)]
    result: dict[str, Any] = {"prediction": predicted, "probability": chances.max(axis=1)}
    if probabilities:
        pairs = zip(job.model.classes_, chances.T, strict=True)
        result |= {f"probability_{name}": column for name, column in pairs}
    share = accuracy(predicted, labels_in(table, job.encoder), job.model.classes_)
    if share is not None:
        notify(f"Accuracy on the rows that have a label: {share:.1%}.")
    job.deliver(job.identified(pd.DataFrame(result), table, out), {"accuracy": share})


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
    as_json: JsonFlag = False,
    *,
    reading: Reading,
) -> None:
    """Draw new rows from the model, as a table or a picture."""
    import pandas as pd

    from boltztune.cli.job import ModelJob, fit_default, working
    from boltztune.machine.backends import NumpyBackend
    from boltztune.models.answers.drawing import Order, draw_units
    from boltztune.tables.matching import are_positions
    from boltztune.tables.parsing.shapes import parse_image_shape

    fit = partial(fit_default, str(model), reading, 1, seed)
    job = ModelJob(model, out, as_json, None, reading, may_draw=True, fit=fit)
    shape = parse_image_shape(reading.image_shape) or job.encoder.image_shape_
    if out is None and shape is not None:
        names = (Path(f"samples-{n}.png" if n > 1 else "samples.png") for n in itertools.count(1))
        job.out, job.draws = next(x for x in names if not x.exists()), True
    columns, label = job.encoder.names_, job.encoder.schema_.get("label")
    held = _parse_given(given or [], [*columns, label])
    if job.draws:  # a picture shows the units' probabilities, which the user's values would round
        with working("Drawing images") as on_progress:
            order = Order(count, burn_in, True, held, on_progress)
            units, _ = draw_units(job.machine.fitted_, order, NumpyBackend(seed))
        job.draw(units, shape)
        return
    with working("Drawing rows") as on_progress:
        settings = {"burn_in": burn_in, "on_progress": on_progress, "random_state": seed}
        rows = job.machine.sample(count, given=held, gaps=gaps, **settings)
    is_unnamed = are_positions(columns) and 0 in (*columns, label)
    frame = pd.DataFrame(rows)
    for name, column, _ in job.encoder.spans if isinstance(rows, pd.DataFrame) else ():
        is_whole = column.decimals == 0 or set(map(type, column.values)) - {str} == {int}
        if is_whole and frame[name].dtype.kind == "f" and not (frame[name].abs() >= 2**53).any():
            frame[name] = frame[name].convert_dtypes()  # or one gap would turn 3 into 3.0
    job.deliver(frame, {}, header=not is_unnamed)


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
