"""What the commands that use a model share: loading it, and handing over its answers."""

import sys
from collections.abc import Callable
from contextlib import AbstractContextManager
from dataclasses import asdict, replace
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd

from boltztune._errors import InputError
from boltztune._folder import MODEL_FILE
from boltztune._masking import MIN_COUNT
from boltztune._outputs import check_output, check_writable
from boltztune._text import printable
from boltztune.cli.console import notify, print_json
from boltztune.cli.reading import Reading
from boltztune.cli.searching import read_data
from boltztune.files.copies import Copy
from boltztune.files.pieces import parts_in
from boltztune.files.writing import TABLE_SUFFIXES, json_rows, suffix_of, table_suffix, write_text
from boltztune.models import RBM, load
from boltztune.models.for_files import with_encoder
from boltztune.models.saving.model_file import is_a_model_file
from boltztune.running.progress import Display
from boltztune.running.using.delivery import FileOutput, answer_file
from boltztune.running.using.task import Frame, Task
from boltztune.running.using.tasks import Sample
from boltztune.tables import Dataset, TableEncoder

_ROWS_FOR_A_DEFAULT = 100_000  # more hardly improve the first guess, and take memory


def _is_model(path: Path) -> bool:
    return path.suffix == ".safetensors" or (path / MODEL_FILE).is_file() or is_a_model_file(path)


def fit_default(data: str, reading: Reading, n_models: int, seed: int) -> Any:
    """Train with the first guess of the default search."""
    # The search is slow to import, and most commands are given a model.
    from boltztune.running.one_training import plan_training
    from boltztune.search.data.splitter import Splitter

    table = read_data(reading, data, {"most_rows": _ROWS_FOR_A_DEFAULT}).train
    source = replace(Splitter.of(Dataset(table), 0, 0), seeks_relatives=False)
    with Display(verbose=True, unit="epochs") as display:
        display.step("Preparing the rows")
        training = plan_training(RBM(), {"n_models": n_models}, source, None, seed, is_guessed=True)
        display.note(f"Fitting a model to {data}. To keep one, or for a better one, run tune.")
        return training.fit(display)


def data_and_fit(
    model: Path, data: str | None, reading: Reading, seed: int, n_models: int = 1
) -> tuple[str, Callable[[], Any] | None]:
    """A command that is given one argument takes it as the data, and fits a model to that."""
    has_no_model = data is not None and not (_is_model(model) or _is_model(Path(data)))
    if has_no_model and model.suffix.lower() in TABLE_SUFFIXES:
        raise InputError(f"{model} is a table, not a model. To fit one to it, write --out {data}.")
    if data is not None:
        return data, None
    if _is_model(model):
        raise InputError(f"{model} is a model. Name the data after it.")
    reading = replace(reading, min_count=reading.min_count or 1)  # this model is never shared
    return str(model), partial(fit_default, str(model), reading, n_models, seed)


class _Printer(AbstractContextManager["_Printer"]):
    """Writes to standard output, or keeps the rows for --json. A terminal gets printable text."""

    def __init__(self, as_json: bool, joins_parts: bool) -> None:
        self.kept: dict[str, Any] = {"columns": [], "rows": []} if as_json else {}
        self._is_first = True
        is_file = hasattr(sys.stdout, "buffer") and not sys.stdout.isatty()
        self._takes_bytes = is_file and not as_json and not joins_parts

    def __exit__(self, *_: object) -> None:
        pass

    def take(self, result: Copy | Frame) -> None:
        if isinstance(result, Copy) and self._takes_bytes and result.goes_back(".csv"):
            sys.stdout.flush()
            sys.stdout.buffer.write(result.own_file())
            return
        suffix = ".json" if self.kept else ".csv"
        frame, settings = result.as_table(suffix) if isinstance(result, Copy) else result
        if self.kept:
            self.kept["columns"] = list(frame)
            self.kept["rows"] += list(json_rows(frame))
        else:
            settings = settings | {"header": self._is_first and settings.get("header", True)}
            escape = printable if sys.stdout.isatty() else str
            write_text(frame, sys.stdout, **settings, escape=escape)
        self._is_first = False


class ModelJob:
    """One use of a model. Outputs are checked first, so that no work is done in vain."""

    def __init__(
        self,
        model: Path,
        out: Path | None,
        as_json: bool,
        data: str | None = None,
        reading: Reading | None = None,
        *,
        second_out: Path | None = None,
        scheduler: str | None = None,
        may_draw: bool = False,
        may_go_back: bool = False,
        fit: Callable[[], Any] | None = None,
    ) -> None:
        """``fit`` gives the model if ``model`` turns out to name data."""
        self.out, self._second_out, self._as_json = out, second_out, as_json
        self._reading, self._scheduler = reading or Reading(), scheduler
        self._parts = parts_in(Path(data)) if data else []
        may_spread = bool(self._parts) or (data is None and scheduler is not None)
        self.is_spread = may_spread and out is not None and suffix_of(out) not in TABLE_SUFFIXES
        if scheduler is not None and not self.is_spread:
            raise InputError(
                "--scheduler works on parts. Give a folder of Parquet or CSV files as the data, "
                "and a folder as --out."
            )
        self._check_outputs(may_go_back or (may_draw and suffix_of(out or "") == ".png"))
        if data and _is_model(Path(data)) and not _is_model(model):
            raise InputError(f"{data} is a model. Name the model first, and then the data.")
        self._has_fitted = fit is not None and not _is_model(model)
        found = fit() if fit and self._has_fitted else load(model)
        self.fills_all = getattr(found, "fill_all", False)  # as an Imputer may have been told
        self.model = with_encoder(found, self._reading.not_missing or ())
        self.encoder: TableEncoder = self.model.encoder_
        if self._reading.min_count not in (None, self.encoder.schema_.get("min_count", MIN_COUNT)):
            raise InputError("A model pools its categories in training. Give --min-count there.")
        if self._reading.threshold not in (None, self.encoder.schema_.get("threshold")):
            raise InputError("The model reads pixels as it did in training. Leave out --threshold.")

    @property
    def common(self) -> dict[str, Any]:
        """The fields that every task has."""
        first = (".json" if self._as_json else ".csv") if self.out is None else suffix_of(self.out)
        suffixes = [first, *map(suffix_of, filter(None, [self._second_out]))]
        return {"model": self.model, "suffixes": suffixes, "reading": asdict(self._reading)}

    def run(self, task: Task, data: str | range) -> None:
        outs, printer = list(filter(None, (self.out, self._second_out))), None
        with Display(verbose=True, unit="rows") as display:
            note = (lambda _: None) if self._has_fitted else display.note  # fitting has read it
            if self.is_spread:
                from boltztune.running.using.folders import answer_folder

                parts = self._named_parts(task, data)
                tally = answer_folder(task, parts, outs, self._scheduler, display, note)
            else:
                outputs: list[Any] = [FileOutput(x, joins_parts=bool(self._parts)) for x in outs]
                if self.out is None:
                    outputs.insert(0, printer := _Printer(self._as_json, bool(self._parts)))
                tally = answer_file(task, data, outputs, display, note)
        facts, notes = task.summary(tally)
        if self.out and not self.is_spread and outputs[0].has_converted:
            notes.append(
                "Only the table is converted. With its own ending, the whole file is kept."
            )
        for text in notes:
            notify(text)
        self._report(tally["rows"] * facts.get("n_draws", 1), facts | getattr(printer, "kept", {}))

    def deliver(self, rows: pd.DataFrame) -> None:
        """Hand over a table that needs no data."""
        with FileOutput(self.out) if self.out else _Printer(self._as_json, False) as output:
            output.take(Frame(rows, {}))
        self._report(len(rows), getattr(output, "kept", {}))

    def _report(self, n_rows: int, facts: dict[str, Any]) -> None:
        if self.out is not None:
            kind = "images" if suffix_of(self.out) == ".png" else "rows"
            notify(f"Wrote {n_rows:,} {kind} to {self.out}.")
        if self._as_json:
            print_json({"n_rows": n_rows, "out": self.out, **facts})

    def _named_parts(self, task: Task, data: Any) -> dict[str, Any]:
        if isinstance(task, Sample):
            return {f"part.{at:05}.parquet": x for at, x in enumerate(task.blocks(data))}
        if task.needs_all_rows:
            raise InputError(f"{data} is a folder of parts, and this needs all rows in one file.")
        return {x.relative_to(data).as_posix(): x.absolute() for x in self._parts}

    def _check_outputs(self, has_own_ending: bool) -> None:
        out, second = self.out, self._second_out
        for path in filter(None, (out, second)):
            check_writable(path.resolve().parent)
            if not self.is_spread:
                check_output(path)
            if not (self.is_spread or (has_own_ending and path is out)):
                table_suffix(path)
        if out and second and out.resolve() == second.resolve():
            raise InputError(f"{second} is named for two outputs. Choose another name for one.")
