"""The tables of a study, and the unrounded numbers behind them."""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import partial
from typing import Any

import pandas as pd

from boltztune.reports import wording
from boltztune.reports.blocks import Cell, TableBlock
from boltztune.reports.wording import MISSING, model_name, p_text, plural
from boltztune.running.progress import format_duration
from boltztune.studies import functions
from boltztune.studies.published import PUBLISHED_COLUMNS, place_in
from boltztune.studies.statistics import (
    LEVEL,
    Contest,
    Entry,
    Friedman,
    Model,
    PairTest,
    Results,
    runs_needed,
)


def entry_grid(
    results: Results, models: Sequence[Model], cell: Callable[[Entry], Cell], title: str, note: str
) -> TableBlock:
    """Return a table with a column for each model, and a row for each optimizer."""
    header = [Cell(kind, tuple(rest)) for kind, *rest in map(wording.model_lines, models)]
    rows = []
    for optimizer in results.optimizers:
        entries = (Entry(model, optimizer) for model in models)
        cells = (cell(entry) if entry in results.cells else Cell(MISSING) for entry in entries)
        rows.append([Cell(optimizer), *cells])
    return TableBlock(f"{results.dataset}: {title}", ["Optimizer", *header], rows, note)


class DatasetTables:
    def __init__(self, results: Results, paper: str | None = None) -> None:
        self.results, self.place = results, partial(place_in, paper, results.dataset)
        self.quantity = wording.quantity(results.rows, results.objective)
        self.summary = {entry: self._summarise(entry) for entry in results.cells}
        self.published = {e: runs[PUBLISHED_COLUMNS].iloc[0] for e, runs in results.cells.items()}
        # A further digit where the runs differ too little to show, up to five decimals.
        close = [row["std"] < 0.002 * abs(row["mean"]) for row in self.summary.values()]
        is_close = 2 * sum(close) > len(close) and results.finished["score"].abs().median() >= 0.1
        self.show = wording.formatter(results.finished["score"], 4 + int(is_close))

    def _summarise(self, entry: Entry) -> dict[str, Any]:
        runs = self.results.cells[entry]
        return {
            "runs": len(runs),
            "mean": runs["score"].mean(),
            "std": runs["score"].std(),
            **{name: runs[name].mean() for name in ("baseline", "n_trials", "n_failed", "seconds")},
        }

    def scores(self) -> TableBlock:
        results = self.results

        def cell(entry: Entry) -> Cell:
            mean = self._mean_cell(entry, results.within_models[entry.model])
            score, std, _ = self.published[entry]
            printed = f"[{score:g}]" if math.isnan(std) else f"[{score:g} ± {std:.2g}]"
            details = *mean.details, printed, f"{self.summary[entry]['mean'] - score:+.4f}"
            return mean if math.isnan(score) else mean._replace(details=details)

        baselines = (results.baselines(model).mean() for model in results.models)
        footer = [Cell(text, tone="baseline") for text in ("baseline", *map(self.show, baselines))]
        note = (
            f"Mean ± standard deviation over {plural(results.n_runs, 'run')}. "
            f"{wording.reading_aid(results.objective, results.sign)} In each column, {self._bold}"
        )
        if results.finished["published"].notna().any():
            note += " In brackets is the value that the paper prints, and below it ours less that."
        table = entry_grid(
            results, results.models, cell, self.quantity + self.place("scores"), note
        )
        has_baseline = results.objective != functions.OBJECTIVE
        return table._replace(rows=[*table.rows, footer]) if has_baseline else table

    def costs(self) -> TableBlock:
        def cell(entry: Entry) -> Cell:
            row, hours = self.summary[entry], self.published[entry]["published_hours"]
            details = [plural(round(row["n_trials"]), "trial")]
            details += [f"{row['n_failed']:.3g} failed"] if row["n_failed"] else []
            details += [] if math.isnan(hours) else [f"[{hours:g} h]"]
            return Cell(format_duration(row["seconds"]), tuple(details))

        note = "The mean per search."
        if self.results.finished["published_hours"].notna().any():
            note += " In brackets is the paper's time, whose unit we infer to be hours."
        title = "time and evaluations" + self.place("costs")
        return entry_grid(self.results, self.results.models, cell, title, note)

    def standings(self, title: str, contest: Contest) -> TableBlock:
        order = -1 if contest is self.results.between_models else 1
        rows: list[list[Cell | str]] = []
        for entry in contest.ranked:
            test = contest.against_best.get(entry)
            verdict = _test_texts(test) if test else [MISSING] * 3
            names = [entry.optimizer, model_name(entry.model)][::order]
            rows.append([*names, self._mean_cell(entry, contest), *verdict])
        note = (
            f"Chosen on the rows that steered the searches, and shown with the {self.quantity}. "
            f"The tests are of the first row against each other one. Here {self._bold}"
        )
        header = [*["Optimizer", "Model"][::order], "Score", "p", "Holm's p", "Effect size"]
        return TableBlock(self._titled(title), header, rows, note, n_labels=2)

    def matrix(self, title: str, contest: Contest) -> TableBlock:
        def cell(test: PairTest | None) -> Cell:
            if test is None:
                return Cell(MISSING)
            plain, holm, effect = _test_texts(test)
            details = (f"Holm {holm}", f"r {effect}")
            if test.p_value >= LEVEL:
                return Cell(plain, details)
            arrow, tone = ("▲", "better") if test.effect_size > 0 else ("▼", "worse")
            holds = test.p_holm < LEVEL
            return Cell(f"{arrow} {plain}", details, holds, tone + " firmly" * holds)

        entries = contest.ranked
        rows = [
            [
                Cell(first.optimizer),
                *(cell(contest.tests.get((first, second))) for second in entries),
            ]
            for first in entries
        ]
        note = (
            "Wilcoxon's signed-rank test on paired runs: its p-value, that after Holm's correction "
            f"for all pairs, and the effect size r. ▲ means that the row is better at the {LEVEL} "
            "level and ▼ that it is worse; bold, that this holds after the correction. r is +1 if "
            "the row won every run, and -1 if it lost them all."
        )
        return TableBlock(self._titled(title), ["", *(e.optimizer for e in entries)], rows, note)

    def _mean_cell(self, entry: Entry, contest: Contest) -> Cell:
        row = self.summary[entry]
        details = [f"± {self.show(row['std'])}"] if row["runs"] > 1 else []
        details += [plural(row["runs"], "run")] if row["runs"] < self.results.n_runs else []
        leads = len(contest.entries) > 1 and entry in contest.leaders
        return Cell(self.show(row["mean"]), tuple(details), leads, "leader" * leads)

    @property
    def _bold(self) -> str:
        if max(row["runs"] for row in self.summary.values()) < runs_needed():
            return "bold marks the best mean only, since so few runs cannot be tested."
        return f"bold marks the best, and those tied with it (Wilcoxon's p is {LEVEL} or more)."

    def _titled(self, title: str) -> str:
        return f"{self.results.dataset}: {title}"

    def score_records(self) -> Iterator[dict[str, Any]]:
        results = self.results
        for entry, row in self.summary.items():
            key = {"dataset": results.dataset, **entry.names()}
            measured = {"objective": results.objective, "rows": results.rows, **row}
            leads = entry in results.within_models[entry.model].leaders
            printed = self.published[entry].to_dict()
            printed["difference"] = row["mean"] - printed["published"]
            yield key | measured | {"best_or_tied": leads} | printed

    def test_records(self) -> Iterator[dict[str, Any]]:
        results = self.results
        families = [("within model", contest) for contest in results.within_models.values()]
        if len(results.models) > 1:
            families += [("between optimizers", results.between_optimizers)]
            families += [("between models", results.between_models)]
        for family, contest in families:
            for (first, second), test in contest.tests.items():
                if contest.ranked.index(first) < contest.ranked.index(second):
                    key = {"dataset": results.dataset, "family": family}
                    yield key | first.names() | second.names("other_") | test._asdict()


def ranks_table(columns: Sequence[tuple[str, Friedman]]) -> TableBlock:
    """``columns`` are named; the first sets the order of the rows."""
    names = dict.fromkeys(name for _, test in columns for name in test.mean_ranks.index)

    def cell(ranks: pd.Series, name: str) -> Cell:
        if name not in ranks:
            return Cell(MISSING)
        return Cell(f"{ranks[name]:.2f}", bold=bool(ranks[name] == ranks.min()))

    rows = [[Cell(name), *(cell(test.mean_ranks, name) for _, test in columns)] for name in names]
    footer = ["Friedman's p"] + [
        MISSING if t.p_value is None else p_text(t.p_value) for _, t in columns
    ]
    rows.append([Cell(text, tone="baseline") for text in footer])
    header = [Cell(name, (plural(test.n_blocks, "block"),)) for name, test in columns]
    note = (
        "The optimizers are ranked, 1 being best, in each block: one run of one model on one data "
        "set. Friedman's test asks whether they differ at all, and needs three optimizers."
    )
    return TableBlock("Mean ranks", ["Optimizer", *header], rows, note)


def _test_texts(test: PairTest) -> list[str]:
    return [p_text(test.p_value), p_text(test.p_holm), f"{test.effect_size:+.2f}"]
