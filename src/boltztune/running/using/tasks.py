"""The tasks of transform, reconstruct, predict and sample."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from boltztune._errors import InputError
from boltztune._limits import check_limit
from boltztune._seeds import derive_seed
from boltztune.files.copies import Copy
from boltztune.files.pieces import Piece
from boltztune.machine.backends import NumpyBackend
from boltztune.models.answers.drawing import Order, draw_units
from boltztune.models.arguments.calls import read
from boltztune.models.arguments.labels import amounts_in
from boltztune.running.using.task import Answer, Frame, Task
from boltztune.tables.answers import accuracy, labels_in
from boltztune.tables.matching import are_positions

_CELLS_PER_BLOCK = 2**21


class Transform(Task):
    step = "Finding the features"

    def answer(self, piece: Piece, first_place: int) -> Answer:
        table, machine = piece.table, self.machine
        features = pd.DataFrame(machine.transform(machine.prepare(table.values)), dtype="float32")
        if features.columns.empty:
            raise InputError("the model has no hidden units, and so no features. Train with some.")
        features = features.add_prefix("feature_")
        if self.reading.get("label") is not None and self.suffixes[0] != ".npy":
            features.insert(0, table.label_name, table.labels, allow_duplicates=True)
        return Answer([Frame(self.identified(features, table), {})], Counter())


class Reconstruct(Task):
    step = "Reconstructing the rows"

    def answer(self, piece: Piece, first_place: int) -> Answer:
        table, machine = piece.table, self.machine
        rows, _, encoded = read(machine, machine.fitted_, table.values)
        assert encoded is not None
        units = machine.reconstruct(rows)
        if self.needs_all_rows:
            shape = table.image_shape or self.encoder.image_shape_
            return Answer([self.picture(units, shape)], Counter())
        copy = Copy(table, encoded, encoded.replacements(units), bare_numbers=True)
        n_known = sum(int((~np.isnan(rows.dense(x))).sum()) for x in rows.pieces())
        tally = Counter(
            known=n_known, errors=n_known and n_known * machine.reconstruction_error(rows)
        )
        return Answer([Frame(*copy.as_table(self.suffixes[0]))], tally)

    def summary(self, tally: Counter[Any]) -> tuple[dict[str, Any], list[str]]:
        error = {"reconstruction_error": tally["errors"] / (tally["known"] or np.nan)}
        return {} if self.needs_all_rows else error, []


@dataclass(kw_only=True)
class Predict(Task):
    probabilities: bool

    step = "Predicting"

    def answer(self, piece: Piece, first_place: int) -> Answer:
        table, predict = piece.table, self._classes if self._has_classes else self._amounts
        result, tally = predict(table.values, labels_in(table, self.encoder))
        return Answer([Frame(self.identified(pd.DataFrame(result), table), {})], tally)

    def summary(self, tally: Counter[Any]) -> tuple[dict[str, Any], list[str]]:
        mean = tally["sum"] / tally["labelled"] if tally["labelled"] else None
        if self._has_classes:
            facts, note = {"accuracy": mean}, "Accuracy on the rows that have a label: {:.1%}."
        else:
            facts = {"rmse": (mean := mean and mean**0.5)}
            note = "Root mean squared error on the rows that have a label: {:.4g}."
        return facts, [] if mean is None else [note.format(mean)]

    @property
    def _has_classes(self) -> bool:
        return hasattr(self.model, "predict_proba")

    def _classes(self, X: Any, labels: Any) -> tuple[dict[str, Any], Counter[Any]]:
        chances, classes = self.model.predict_proba(X).astype("float32"), self.model.classes_
        result = {"prediction": classes[chances.argmax(1)], "probability": chances.max(1)}
        if self.probabilities:
            result |= {f"probability_{x}": y for x, y in zip(classes, chances.T, strict=True)}
        if (share := accuracy(result["prediction"], labels, classes)) is None:
            return result, Counter()
        count = int(pd.notna(labels).sum())
        return result, Counter(labelled=count, sum=round(share * count))

    def _amounts(self, X: Any, labels: Any) -> tuple[dict[str, Any], Counter[Any]]:
        values, deviations = self.model.predict(X, return_std=True)
        result = {"prediction": values, "deviation": deviations.astype("float32")}
        if labels is None or pd.isna(labels).all():
            return result, Counter()
        squares = (values - amounts_in(self.model, labels, len(values))) ** 2
        return result, Counter(labelled=int(np.isfinite(squares).sum()), sum=np.nansum(squares))


@dataclass(kw_only=True)
class Sample(Task):
    """Its data are a range of row numbers. Each of ``blocks`` has a seed of its own."""

    given: dict[Any, str]
    burn_in: int | None
    gaps: bool
    shape: tuple[int, ...] | None

    step = "Drawing rows"

    def blocks(self, rows: range) -> list[range]:
        check_limit("rows", len(rows), "--count")
        size = max(_CELLS_PER_BLOCK // self.machine.fitted_.units.n_columns, 1)
        return [rows[start : start + size] for start in range(0, len(rows), size)]

    def answers(self, data: range, part: str = "") -> Iterator[Answer]:
        if self.needs_all_rows:  # it shows probabilities, which the user's values would round
            order = Order(len(data), self.burn_in, True, self.given, self.on_progress)
            units, _ = draw_units(self.machine.fitted_, order, NumpyBackend(self.seed))
            yield Answer([self.picture(units, self.shape)], Counter(rows=len(data)))
            return
        for block in self.blocks(data):
            frame = self._drawn(block, is_alone=block == data)
            yield Answer([frame], Counter(rows=len(block)), share=block.stop / data.stop)

    def _drawn(self, block: range, is_alone: bool) -> Frame:
        encoder = self.encoder
        rows = self.machine.sample(
            len(block),
            given=self.given,
            gaps=self.gaps,
            burn_in=self.burn_in,
            on_progress=self.on_progress if is_alone else None,
            random_state=derive_seed(self.seed, block.start) if block.start else self.seed,
        )
        frame, names = pd.DataFrame(rows), encoder.names_
        for name, column, _ in encoder.spans if isinstance(rows, pd.DataFrame) else ():
            is_whole = column.decimals == 0 or set(map(type, column.values)) - {str} == {int}
            cells = frame[name]
            if is_whole and cells.dtype.kind == "f" and not (cells.abs() >= 2**53).any():
                frame[name] = cells.convert_dtypes()  # or one gap would turn 3 into 3.0
        for name, column in zip(names, encoder.columns_, strict=True):
            if column.type == "identifier" and block.start and name in frame:
                frame[name] = column.new_identifiers(len(block), block.start)
        is_unnamed = are_positions(names) and 0 in (*names, encoder.schema_.get("label"))
        return Frame(frame, {"header": not is_unnamed})
