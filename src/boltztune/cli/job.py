"""What the commands that use a model share: loading it, reading DATA, and handing over a table."""

import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from boltztune._errors import InputError
from boltztune._files import check_writable
from boltztune._folder import MODEL_FILE
from boltztune._text import printable
from boltztune._types import OnProgress
from boltztune.cli.console import notify, print_json
from boltztune.cli.reading import Reading
from boltztune.files import protect_inputs, write_table
from boltztune.files.writing import TEXT_SUFFIXES, table_suffix, write_text
from boltztune.models import load
from boltztune.models.classifiers import Classifier
from boltztune.running.progress import Display
from boltztune.tables import Encoded, Table, TableEncoder, answers
from boltztune.tables.shapes import shape_text


def _is_model(path: Path) -> bool:
    return path.suffix == ".safetensors" or (path / MODEL_FILE).is_file()


def is_bare_array(out: Path | None) -> bool:
    """Tell whether the file has no names for its columns, and so takes the result alone."""
    return out is not None and out.suffix.lower() == ".npy"


@contextmanager
def working(step: str) -> Iterator[OnProgress]:
    """Show that a long step goes on. It may tell the function yielded how many rows are done."""
    with Display(verbose=True, unit="rows") as display:
        display.step(step)
        yield display.counter()


def dialect_of(table: Table, out: Path | None) -> dict[str, Any]:
    """Return the delimiter and decimal mark of the user's file, as far as ``out`` takes them."""
    if table.layout is None or table.layout.delimiter is None:
        return {}
    is_csv = out is None or table_suffix(out) == ".csv"
    if is_csv and table.layout.delimiter.isspace():
        return {"decimal": table.layout.decimal}
    return {"decimal": table.layout.decimal, "delimiter": table.layout.delimiter}


class ModelJob:
    """One use of a model. Outputs are checked first, so that no work is done in vain."""

    def __init__(
        self,
        model: Path,
        out: Path | None,
        as_json: bool,
        *,
        inputs: Sequence[str | Path | None] = (),
        may_draw: bool = False,
    ) -> None:
        self.out, self._as_json = out, as_json
        self._inputs = [model / MODEL_FILE if model.is_dir() else model, *inputs]
        self.draws = may_draw and out is not None and out.suffix.lower() == ".png"
        if out is not None:
            self._check_output(out)
        self._suffix = ".csv" if out is None or self.draws else table_suffix(out)
        if inputs and _is_model(Path(str(inputs[0]))) and not _is_model(model):
            raise InputError(f"{inputs[0]} is a model. Name the model first, and then the data.")
        self.model = load(model)
        if self.model.encoder_ is None:
            names = getattr(self.model, "feature_names_in_", range(self.model.n_features_in_))
            self.model.encoder_ = TableEncoder.for_units(
                list(names),
                self.model.fitted_.units.visible,
                passes_through=self.model.out_of_range == "clip",
            )
        self.encoder: TableEncoder = self.model.encoder_

    @property
    def machine(self) -> Any:
        """The generative model; of a classifier, the stack as it was before fine-tuning."""
        return self.model.stack_ if isinstance(self.model, Classifier) else self.model

    def _check_output(self, path: Path) -> None:
        protect_inputs([path], self._inputs)
        check_writable(path.resolve().parent)

    def check_second_output(self, path: Path) -> None:
        self._check_output(path)
        table_suffix(path)
        if self.out is not None and path.resolve() == self.out.resolve():
            raise InputError(f"{path} is named for two outputs. Choose another name for one.")

    @contextmanager
    def rows(self, data: str, reading: Reading) -> Iterator[Table]:
        """Read DATA as the training file was read, and name it in errors about its rows."""
        if reading.threshold not in (None, self.encoder.schema_.get("threshold")):
            raise InputError("The model reads pixels as it did in training. Leave out --threshold.")
        self.encoder.not_missing_ += tuple(reading.not_missing or ())
        table = reading.load(data, like=self.encoder.file_conventions(), keep_cells=True).train
        try:
            yield table
        except InputError as error:
            raise InputError(f"{data}: {error}") from None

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
            cells = frame.astype(object).where(frame.notna(), None).to_numpy()
            summary = {**summary, "columns": list(frame), "rows": cells}
        else:
            write_text(
                frame, sys.stdout, **dialect, escape=printable if sys.stdout.isatty() else str
            )
        self._report(len(frame), summary)

    def deliver_copy(
        self, table: Table, encoded: Encoded, new: Any, summary: dict[str, Any], *, gaps_only: bool
    ) -> None:
        """Deliver the user's own table with new values, in its own delimiter and decimal mark."""
        frame, dialect = self.copy_of(table, encoded, new, gaps_only=gaps_only)
        self.deliver(frame, summary, **dialect)

    def copy_of(
        self, table: Table, encoded: Encoded, new: Any, *, gaps_only: bool
    ) -> tuple[pd.DataFrame, dict[str, Any]]:
        """Return what ``deliver_copy`` delivers, and how it is to be written."""
        to_text = self._suffix in TEXT_SUFFIXES and not (self._as_json and self.out is None)
        if (
            is_bare_array(self.out)
            and table.layout is None
            and not isinstance(table.label_name, int)
        ):
            table = Table(table.values)
        frame, header = answers.in_place(table, encoded, new, gaps_only=gaps_only, to_text=to_text)
        return frame, {"header": header} | dialect_of(table, self.out)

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
        if "real" in self.encoder.schema_["columns"].values():
            units = (units - units.min()) / max(float(np.ptp(units)), 1e-30)
        write_picture(units, shape, self.out)
        self._report(len(units), {})

    def _report(self, n_rows: int, summary: dict[str, Any]) -> None:
        if self.out is not None:
            notify(f"Wrote {n_rows:,} {'images' if self.draws else 'rows'} to {self.out}.")
        if self._as_json:
            print_json({"n_rows": n_rows, "out": self.out, **summary})
