"""Proper multiple imputation: each draw comes from a machine of its own.

That machine is trained on a bootstrap sample of the rows to fill, with their label as one more
column. So the draws differ by as much as the rows leave the model uncertain, and keep the relations
that an analysis of the label will look for.
"""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from joblib import Parallel, delayed

from boltztune._errors import InputError, warn
from boltztune._host import count_workers, one_blas_thread
from boltztune._limits import check_count, check_limit
from boltztune._seeds import as_seed, derive_seed
from boltztune._types import OnProgress, Seed
from boltztune.inference.imputation import Filling, Request, fill_by_cells
from boltztune.machine.direct import CellModel
from boltztune.machine.rows import Rows
from boltztune.machine.units import Units
from boltztune.models.answers.filling import fill_rows
from boltztune.models.answers.obeying import obeying
from boltztune.models.arguments.arrays import to_rows
from boltztune.models.fitted import Fitted
from boltztune.models.parameters.settings import check_values
from boltztune.models.parameters.table_settings import plan_for_draws
from boltztune.tables import Encoded, TableEncoder
from boltztune.training.direct.stage import train_on_sample

_ENOUGH_KNOWN, _MOST_STAND_INS = 30, 10_000
_EFFORT = 9  # triples a chain, for gaps on a curve; that is little beside the training
_LABEL = "the label"
_KNOWN_IF_UNRECORDED = 100  # cells of each column, in a model file of format 1 or 2


class Label(NamedTuple):
    """The columns that were set apart, typed as a table of their own."""

    columns: pd.DataFrame
    encoded: Encoded
    rows: Rows

    @classmethod
    def of(cls, columns: pd.DataFrame) -> "Label | None":
        """Return None if no row has a label."""
        if columns.isna().all(axis=None):
            return None
        # A label that looks like an identifier is an amount all the same.
        numbers = columns.select_dtypes(["integer", "floating"])
        amounts = [name for name, cells in numbers.items() if cells.dropna().is_unique]
        schema = {"rules": [], "min_count": 1, "columns": dict.fromkeys(map(str, amounts), "real")}
        try:
            encoder = TableEncoder(schema, binned=True).fit(columns)
        except InputError:
            raise InputError(
                "The label cannot inform the draws. Give numbers, or categories that repeat."
            ) from None
        encoded = encoder.encode(columns)
        rows = to_rows(encoded.units, encoder.visible_, "error", precise=True)
        return cls(columns, encoded, rows)


class Draw(NamedTuple):
    filling: Filling
    label: np.ndarray  # the label's units, with their gaps drawn


def draw_tables(
    fitted: Fitted,
    rows: Rows,
    n_draws: int,
    label: Label | None = None,
    *,
    n_sweeps: int = 200,
    fill_all: bool = False,
    n_jobs: int | None = -1,
    on_progress: OnProgress | None = None,
    random_state: Seed = 0,
) -> list[Draw]:
    """Images are drawn by the model as it is; without a label, so is any that goes by layers."""
    check_values(n_sweeps=n_sweeps)
    check_limit(
        "unpacked_bytes", 8 * check_count(n_draws, "n_draws") * math.prod(rows.shape), "n_draws"
    )
    seed, width, both = as_seed(random_state), rows.shape[1], _beside(rows, label)
    is_table = fitted.encoder is not None and fitted.encoder.image_shape_ is None
    may_train = is_table and (fitted.fills_by_cells or label) and np.isnan(both.values).any()
    is_trained = may_train and both.calibrated.state_numbers is not None
    n_extra = _count_stand_ins(fitted, both) if is_trained else 0

    def draw(number: int) -> Draw:
        own = derive_seed(seed, "draw", number)
        if not is_trained:
            settings: Any = {"n_sweeps": n_sweeps, "fill_all": fill_all, "random_state": own}
            return Draw(
                fill_rows(fitted, rows, draw=True, n_jobs=1, **settings), both.values[:, width:]
            )
        model = _bootstrap_model(fitted, rows, both, n_extra, own)

        def attempt(some: Rows, count: int) -> Filling:
            return fill_by_cells(
                [model], some, Request(_EFFORT * n_sweeps, derive_seed(own, count), draw=True)
            )

        values, deviations = obeying(fitted.encoder, both, attempt, draw=True, fill_all=fill_all)
        return Draw(Filling(values[:, :width], deviations[:, :width]), values[:, width:])

    draws = []
    with one_blas_thread():
        threads = Parallel(count_workers(n_jobs), backend="threading", return_as="generator")
        for made in threads(map(delayed(draw), range(n_draws))):
            draws.append(made)
            if on_progress is not None:
                on_progress(len(draws), n_draws)
    has_one_gapped_label = (
        label is not None and label.columns.shape[1] == 1 and label.encoded.n_gaps
    )
    if is_trained and has_one_gapped_label and not fill_all:
        assert fitted.encoder is not None and label is not None
        _leave_blanks(fitted.encoder, rows, label, draws)
    return draws


def _beside(rows: Rows, label: Label | None) -> Rows:
    """Return the rows with the label's columns last, not yet calibrated."""
    both = rows if label is None else rows.beside(label.rows)
    own = np.broadcast_to(both.units.visible, both.shape[1]).tolist()
    units = Units.named(["binned" if name == "gaussian" else name for name in own], len(own))
    return Rows(both.dense().astype(np.float64), units, has_gaps=True, dtype=np.float64)


def _count_stand_ins(fitted: Fitted, rows: Rows) -> int:
    """Rows from the fitted model make up for a column that the given rows hardly know."""
    n_trained = _KNOWN_IF_UNRECORDED if fitted.n_known is None else fitted.n_known
    n_known = (~np.isnan(rows.values[:, fitted.units.first_columns])).sum(0)
    count = int(min(((n_trained - n_known) * (n_known < _ENOUGH_KNOWN)).max(), _MOST_STAND_INS))
    if count <= 0:
        return 0
    if count > len(rows) >= _ENOUGH_KNOWN:
        warn(
            f"Some column is known in under {_ENOUGH_KNOWN} of these rows, so the draws take most "
            "of their relations from the training rows. If the two differ, fit on these rows."
        )
    return count


def _leave_blanks(encoder: TableEncoder, rows: Rows, label: Label, draws: list[Draw]) -> None:
    """Empty the drawn labels that do not apply, by rules between the answers and the label."""
    is_answer = [bool(span.column.values) for span in encoder.spans]

    def with_label(units: np.ndarray) -> pd.DataFrame:
        table = pd.DataFrame(encoder.inverse_transform(units)).loc[:, is_answer].rename(columns=str)
        return table.assign(**{_LABEL: label.columns.iloc[:, 0].to_numpy()})

    types = {_LABEL: label.encoded.spans[0].column.type}
    joint = TableEncoder({"min_count": 1, "columns": types}, binned=True)
    book = joint.fit(with_label(rows.dense())).rulebook
    for rule in (x for x in book.blanks if book.spans[x.target].name == _LABEL):
        warn(f'Some gaps stay, by the rule "{rule.text}". --fill-all and fill_all=True fill them.')
        for draw in draws:
            cells = book.cells(np.asarray(joint.encode(with_label(draw.filling.values)).units))
            draw.label[rule.applies(cells) & np.isnan(cells[:, rule.target])] = np.nan


def _bootstrap_model(fitted: Fitted, rows: Rows, both: Rows, n_extra: int, seed: int) -> CellModel:
    rng = np.random.default_rng(seed)
    chosen = np.append(rng.integers(len(rows), size=len(rows)), len(rows) + np.arange(n_extra))
    if n_extra:
        extra = np.full((n_extra, both.shape[1]), np.nan)
        empty = Rows(extra[:, : rows.shape[1]], fitted.units, has_gaps=True, dtype=np.float64)
        drawn = fill_rows(fitted, empty, draw=True, fill_all=True, n_jobs=1, random_state=seed)
        extra[:, : rows.shape[1]] = drawn.values
        both = replace(both, values=np.vstack([both.values, extra]))
    return train_on_sample(plan_for_draws(both.calibrated, seed), both.calibrated, chosen)
