"""The command ``train``."""

import tomllib
from pathlib import Path
from typing import Annotated, Any

from boltztune._errors import InputError
from boltztune._folder import MODEL_FILE
from boltztune.cli import searching
from boltztune.cli.console import JsonFlag, SeedOption, flag, notify, print_json, say
from boltztune.cli.reading import Data, Reading


def _value(name: str, help: str, *aliases: str) -> Any:
    panel = "Hyperparameters: one value, or one per layer, like 100,50"
    return flag(name, "VALUE", help, *aliases, rich_help_panel=panel)


def train(
    data: Data,
    test: searching.Test = None,
    objective: searching.Objective = None,
    kind: searching.Kind = None,
    layers: searching.Layers = None,
    code: searching.Code = None,
    algorithm: searching.Algorithm = None,
    space: Annotated[
        Path | None, flag("--space", "FILE", "Plain values in TOML. Flags override them.")
    ] = None,
    n_components: Annotated[str | None, _value("--n-components", "Hidden units.")] = None,
    learning_rate: Annotated[str | None, _value("--learning-rate", "The step size.")] = None,
    weight_decay: Annotated[str | None, _value("--weight-decay", "Shrinkage per step.")] = None,
    momentum: Annotated[str | None, _value("--momentum", "From 0 to below 1.")] = None,
    batch_size: Annotated[str | None, _value("--batch-size", "Rows per step.")] = None,
    n_iter: Annotated[str | None, _value("--n-iter", "Epochs.")] = None,
    others: Annotated[
        list[str] | None, _value("--set", "NAME=VALUE, for any other parameter. Repeatable.")
    ] = None,
    device: searching.Device = "cpu",
    out: Annotated[Path | None, flag("--out", "DIR", "The folder for the model.")] = None,
    seed: SeedOption = 0,
    json: JsonFlag = False,
    *,
    reading: Reading,
) -> None:
    """Train one model on DATA with given hyperparameters, and save it."""
    from boltztune.running.one_training import holds_a_training, train_once
    from boltztune.running.progress import format_duration
    from boltztune.search.kinds import model_for_space, with_code
    from boltztune.search.spaces import read_space

    texts = {
        "n_components": n_components,
        "learning_rate": learning_rate,
        "weight_decay": weight_decay,
        "momentum": momentum,
        "batch_size": batch_size,
        "n_iter": n_iter,
        "algorithm": algorithm,
    } | dict(map(_assignment, others or ()))
    values = {} if space is None else read_space(space)
    values |= {name: _parse(text) for name, text in texts.items() if text is not None}

    folder = out or next(path for path in searching.default_folders(data) if not path.exists())
    if holds_a_training(folder):
        notify(f"The new model will replace the one in {folder}.")
    files, (_, test_share) = searching.split_shares(None, test)
    dataset = searching.read_data(reading, data, files)
    labels = dataset.train.labels
    model = model_for_space(values, kind, layers, None, objective, device, code, labels)
    if code is not None:
        values = with_code(values, model)
    result = train_once(
        model, values, dataset, test=test_share, objective=objective, seed=seed, out=folder
    )

    if json:
        print_json(result._asdict() | {"out": folder})
        return
    say(f"Trained one {type(model).__name__} ({format_duration(result.seconds)}).")
    searching.print_params(result.params)
    searching.print_scores(result, {"test": (result.test_score, result.baseline_test)})
    say(f"Model: {folder / MODEL_FILE}")


def _assignment(text: str) -> tuple[str, str]:
    name, has_value, value = text.partition("=")
    if not has_value:
        raise InputError(f"--set {text}: there is no value. Write it like --set gibbs_steps=5.")
    return name.strip().replace("-", "_"), value


def _parse(text: str) -> Any:
    """Read a number, true or false, a word, or several of them with commas between."""
    if "," in text:
        return tuple(_parse(item) for item in text.strip("[]() ").split(",") if item.strip())
    for convert in (int, float, lambda word: tomllib.loads(f"x = {word.lower()}")["x"]):
        try:
            return convert(text)  # type: ignore[operator]
        except ValueError:
            continue
    return text.strip()
