"""The task of impute."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from boltztune.files.copies import Copy, check_copy, dialect_of
from boltztune.files.pieces import Piece
from boltztune.models.answers.filling import fill_rows
from boltztune.models.answers.multiple import Label, draw_tables
from boltztune.models.answers.obeying import blanks_in, describe_blanks
from boltztune.models.arguments.calls import read
from boltztune.running.using.task import Answer, Frame, Task
from boltztune.tables import Table, answers
from boltztune.tables.parsing.names import listing, made_unique


@dataclass(kw_only=True)
class Impute(Task):
    """A second output takes the certainty. ``out`` is the first one's name, for its refusal."""

    out: Any = None
    draw: bool = False
    n_draws: int | None = None
    uses_label: bool = True
    n_sweeps: int = 200
    rounded: bool = True
    fill_all: bool = False

    step = "Filling the gaps"

    @property
    def needs_all_rows(self) -> bool:
        """Proper draws come from machines that are trained on the rows to fill."""
        labels = self.reading.get("label"), self.encoder.schema_.get("label")
        may_have_label = self.uses_label and labels != (None, None)
        is_trained = self.draw and may_have_label and self.encoder.image_shape_ is None
        return super().needs_all_rows or bool(self.n_draws) or is_trained

    def answer(self, piece: Piece, first_place: int) -> Answer:
        table, fitted, is_picture = piece.table, self.machine.fitted_, self.suffixes[0] == ".png"
        rows, _, encoded = read(self.machine, fitted, table.values)
        assert encoded is not None
        if self.out is not None and not is_picture:
            check_copy(table, self.out)
        settings: Any = {"n_sweeps": self.n_sweeps, "fill_all": self.fill_all}
        settings |= {"random_state": self.seed, "n_jobs": self.n_jobs}
        settings["on_progress"] = self.counter_for(piece)
        label = self._label_of(table) if self.uses_label and (self.draw or self.n_draws) else None
        if self.n_draws or label:
            draws = draw_tables(fitted, rows, self.n_draws or 1, label, **settings)
            fillings, labels = zip(*draws, strict=True)
        else:
            settings |= {"return_std": len(self.suffixes) > 1, "first_place": first_place}
            fillings = (fill_rows(fitted, rows, draw=self.draw, **settings),)
        results: list[Any] = []
        if is_picture:
            shape, tally = table.image_shape or self.encoder.image_shape_, Counter[Any]()
            results.append(self.picture(fillings[0].values, shape))
        else:
            fills = (encoded.fills(x.values, tidy=self.rounded) for x in fillings)
            copies = [Copy(table, encoded, own) for own in fills]
            for copy, units in zip(copies, labels, strict=True) if label else ():
                assert label is not None
                copy.add(label.columns, label.encoded, label.encoded.fills(units, self.rounded))
            results.append(self._below_each_other(copies) if self.n_draws else copies[0])
            tally = blanks_in(self.encoder, fillings[0])
            tally["filled"] = copies[0].n_changed
            unused = (x for x in encoded.unused_with_gaps() if x != table.label_name)
            tally.update(("unused", name) for name in unused)
        if len(self.suffixes) > 1:
            sure = self.identified(encoded.certainty(*fillings[0]).astype("float32"), table, 1)
            results.append(Frame(sure, dialect_of(table, self.suffixes[1])))
        return Answer(results, tally)

    def summary(self, tally: Counter[Any]) -> tuple[dict[str, Any], list[str]]:
        if self.suffixes[0] == ".png":
            return {}, []
        n_filled, n_used = tally["filled"], len(self.encoder.spans)
        notes = [f"Filled {n_filled:,} gaps in the {n_used:,} columns that the model uses."]
        if unfilled := [key[1] for key in tally if key[0] == "unused"]:
            notes.append(
                f"The gaps of {listing(unfilled)} stay: the model does not use these columns."
            )
        notes += filter(None, [describe_blanks(tally, "--fill-all")])
        return {"n_filled": n_filled} | ({"n_draws": self.n_draws} if self.n_draws else {}), notes

    def _label_of(self, table: Table) -> Label | None:
        """Return the label that this table, or the model's training, has set apart."""
        labels = answers.labels_in(table, self.encoder)
        if labels is None or labels.ndim != 1 or self.encoder.image_shape_ is not None:
            return None
        name = self.encoder.schema_.get("label") if table.labels is None else table.label_name
        return Label.of(pd.DataFrame({"label" if name is None else name: labels}))

    def _below_each_other(self, copies: Sequence[Copy]) -> Frame:
        tables, settings = zip(*(copy.as_table(self.suffixes[0]) for copy in copies), strict=True)
        frame = pd.concat(tables, ignore_index=True)
        name = made_unique([*frame.columns, "draw"])[-1]  # the user's own column keeps its name
        frame.insert(0, name, np.repeat(np.arange(1, len(copies) + 1), len(tables[0])))
        return Frame(frame, settings[0])
