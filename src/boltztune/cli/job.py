"""What the commands that use a model share: loading it, reading DATA, and handing over a table."""

import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from boltztune._errors import InputError
from boltztune._folder import MODEL_FILE
from boltztune._masking import MIN_COUNT
from boltztune._outputs import check_output, check_writable
from boltztune._text import printable
from boltztune._types import OnProgress
from boltztune.cli.console import notify, print_json
from boltztune.cli.reading import Reading
from boltztune.cli.searching import read_data
from boltztune.files import write_table
from boltztune.files.copies import Copy, goes_back
from boltztune.files.writing import TABLE_SUFFIXES, json_rows, suffix_of, table_suffix, write_text
from boltztune.inference.imputation import Filling
from boltztune.machine.rows import Rows
from boltztune.models import RBM, load
from boltztune.models.answers.filling import fill_rows
from boltztune.models.answers.multiple import Draw, Label, draw_tables
from boltztune.models.arguments.calls import read
from boltztune.models.for_files import machine_of, with_encoder
from boltztune.models.saving.model_file import is_a_model_file
from boltztune.running.progress import Display
from boltztune.tables import Dataset, Encoded, Table, TableEncoder, answers
from boltztune.tables.parsing.names import made_unique
from boltztune.tables.parsing.shapes import shape_text


def _is_model(path: Path) -> bool:
    return path.suffix == ".safetensors" or (path / MODEL_FILE).is_file() or is_a_model_file(path)


def fit_default(data: str, reading: Reading, n_models: int, seed: int) -> Any:
    """Train on all rows, with the first guess of the default search."""
    # The search is slow to import, and most commands are given a model.
    from boltztune.running.one_training import plan_training
    from boltztune.search.data.splitter import Splitter

    source = Splitter.of(Dataset(read_data(reading, data, {}).train), 0, 0)
    source = replace(source, seeks_relatives=False)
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


def _takes_bytes(stream: Any) -> bool:
    return hasattr(stream, "buffer") and not stream.isatty()


def is_bare_array(out: Path | None) -> bool:
    """Tell whether the file has no names for its columns, and so takes the result alone."""
    return out is not None and out.suffix.lower() == ".npy"


@contextmanager
def working(step: str, unit: str = "rows") -> Iterator[OnProgress]:
    """Show that a long step goes on. It may tell the function yielded how many rows are done."""
    with Display(verbose=True, unit=unit) as display:
        display.step(step)
        yield display.counter()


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
        may_draw: bool = False,
        may_go_back: bool = False,
        fit: Callable[[], Any] | None = None,
    ) -> None:
        """``fit`` gives the model if ``model`` turns out to name data."""
        self.out, self._as_json, self._reading = out, as_json, reading or Reading()
        self.draws = may_draw and out is not None and out.suffix.lower() == ".png"
        if out is not None:
            self._check_output(out)
        self.suffix = (".json" if as_json else ".csv") if out is None else suffix_of(out)
        if not (out is None or self.draws or may_go_back):
            table_suffix(out)
        if data and _is_model(Path(data)) and not _is_model(model):
            raise InputError(f"{data} is a model. Name the model first, and then the data.")
        self.has_fitted = fit is not None and not _is_model(model)
        found = fit() if fit and self.has_fitted else load(model)
        self.fills_all = getattr(found, "fill_all", False)  # as an Imputer may have been told
        self.model = with_encoder(found, self._reading.not_missing or ())
        self.machine = machine_of(self.model)
        self.encoder: TableEncoder = self.model.encoder_
        if self._reading.min_count not in (None, self.encoder.schema_.get("min_count", MIN_COUNT)):
            raise InputError("A model pools its categories in training. Give --min-count there.")

    def _check_output(self, path: Path) -> None:
        check_output(path)
        check_writable(path.resolve().parent)

    def check_second_output(self, path: Path) -> None:
        self._check_output(path)
        table_suffix(path)
        if self.out is not None and path.resolve() == self.out.resolve():
            raise InputError(f"{path} is named for two outputs. Choose another name for one.")

    @contextmanager
    def rows(self, data: str) -> Iterator[Table]:
        """Read DATA as the training file was read, and name it in errors about its rows."""
        if self._reading.threshold not in (None, self.encoder.schema_.get("threshold")):
            raise InputError("The model reads pixels as it did in training. Leave out --threshold.")
        like, is_quiet = self.encoder.file_conventions(), self.has_fitted  # which has read it
        table = self._reading.load(data, is_quiet=is_quiet, like=like, keep_cells=True).train
        try:
            yield table
        except InputError as error:
            raise InputError(f"{data}: {error}") from None

    def encoded(self, data: str) -> tuple[Table, Rows, Encoded]:
        """Read DATA as units, with what it takes to write them back as cells."""
        with self.rows(data) as table:
            rows, _, encoded = read(self.machine, self.machine.fitted_, table.values)
        assert encoded is not None
        return table, rows, encoded

    def fill(self, rows: Rows, **settings: Any) -> Filling:
        with working("Filling the gaps") as on_progress:
            return fill_rows(self.machine.fitted_, rows, on_progress=on_progress, **settings)

    def label_of(self, table: Table) -> Label | None:
        """Return the label that this table, or the model's training, has set apart."""
        labels = answers.labels_in(table, self.encoder)
        if labels is None or labels.ndim != 1 or self.encoder.image_shape_ is not None:
            return None
        name = self.encoder.schema_.get("label") if table.labels is None else table.label_name
        return Label.of(pd.DataFrame({"label" if name is None else name: labels}))

    def draws_of(self, rows: Rows, count: int, label: Label | None, **settings: Any) -> list[Draw]:
        with working("Drawing the gaps", "draws") as on_progress:
            return draw_tables(
                self.machine.fitted_, rows, count, label, on_progress=on_progress, **settings
            )

    def identified(self, result: pd.DataFrame, table: Table, out: Path | None) -> pd.DataFrame:
        """Add the rows' identifiers, unless the result is to be a bare array."""
        if is_bare_array(out):
            return result
        return answers.with_identifiers(result, table, self.encoder)

    def deliver(self, frame: pd.DataFrame, summary: dict[str, Any], **dialect: Any) -> None:
        """Write the table to --out or else standard output, where --json includes it."""
        if self.out is not None:
            write_table(frame, self.out, **dialect)
        elif self._as_json:
            summary = {**summary, "columns": list(frame), "rows": json_rows(frame)}
        else:
            write_text(
                frame, sys.stdout, **dialect, escape=printable if sys.stdout.isatty() else str
            )
        self._report(len(frame), summary)

    def deliver_copy(self, table: Table, copy: Copy, summary: dict[str, Any]) -> None:
        """Deliver the user's own file, or else its cells. A terminal gets printable text."""
        if self.out is not None:
            copy.write(self.out)
            if table.layout and table.layout.patch and not goes_back(table, self.suffix):
                notify("Only the table is converted. With its own ending, the whole file is kept.")
        elif goes_back(table, ".csv") and not self._as_json and _takes_bytes(sys.stdout):
            sys.stdout.flush()
            sys.stdout.buffer.write(copy.own_file())
        else:
            frame, settings = copy.as_table(self.suffix)
            self.deliver(frame, summary, **settings)
            return
        self._report(len(table), summary)

    def deliver_draws(self, copies: Sequence[Copy], summary: dict[str, Any]) -> None:
        """Deliver the copies as one table, one below the other."""
        tables, settings = zip(*(copy.as_table(self.suffix) for copy in copies), strict=True)
        frame = pd.concat(tables, ignore_index=True)
        name = made_unique([*frame.columns, "draw"])[-1]  # the user's own column keeps its name
        frame.insert(0, name, np.repeat(np.arange(1, len(copies) + 1), len(tables[0])))
        self.deliver(frame, summary | {"n_draws": len(copies)}, **settings[0])

    def draw(self, units: np.ndarray, shape: tuple[int, ...] | None) -> None:
        """Write rows of units as a picture."""
        from boltztune.files.pictures import write_picture  # Pillow is slow to import

        assert self.out is not None
        if shape is None or np.prod(shape) != units.shape[1]:
            of = "" if shape is None else f" of {shape_text(shape)}"
            raise InputError(
                f"{self.out}: the model's {units.shape[1]:,} columns are not known to be "
                f"images{of}. Pass the right --image-shape, or write a .csv file."
            )
        if any(column.is_number for column in self.encoder.columns_):
            units = (units - units.min()) / max(float(np.ptp(units)), 1e-30)
        write_picture(units, shape, self.out)
        self._report(len(units), {})

    def _report(self, n_rows: int, summary: dict[str, Any]) -> None:
        if self.out is not None:
            notify(f"Wrote {n_rows:,} {'images' if self.draws else 'rows'} to {self.out}.")
        if self._as_json:
            print_json({"n_rows": n_rows, "out": self.out, **summary})
