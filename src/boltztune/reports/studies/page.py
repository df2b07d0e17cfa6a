"""The report of ``compare`` and ``reproduce``."""

import math
from collections.abc import Iterator
from functools import cached_property

import pandas as pd

from boltztune.reports import plots, wording
from boltztune.reports.blocks import (
    Block,
    Exhibit,
    Export,
    Fold,
    Report,
    Section,
    TableBlock,
)
from boltztune.reports.studies.pictures import DatasetPlots
from boltztune.reports.studies.ranking import critical_differences
from boltztune.reports.studies.reproduction import Reproduction
from boltztune.reports.studies.tables import DatasetTables, ranks_table
from boltztune.reports.wording import listing, model_name, plural
from boltztune.results.reading import StoredStudy
from boltztune.running.progress import format_duration
from boltztune.studies import functions
from boltztune.studies.published import PUBLISHED_COLUMNS, with_published
from boltztune.studies.statistics import (
    LEVEL,
    MODEL_COLUMNS,
    Friedman,
    Results,
    friedman,
    runs_needed,
)

_TEST_COLUMNS = [
    *("dataset", "family", *MODEL_COLUMNS, "optimizer"),
    *(f"other_{name}" for name in (*MODEL_COLUMNS, "optimizer")),
    *("runs", "effect_size", "p_value", "p_holm"),
]


class StudyReport:
    def __init__(self, study: StoredStudy, searches: pd.DataFrame) -> None:
        self.study, self.searches = study, searches
        self.paper = study.settings.get("paper") if study.mode == "reproduce" else None
        datasets = with_published(searches, self.paper).groupby("dataset", sort=False)
        results = (Results(rows) for _, rows in datasets)
        self.datasets = [DatasetTables(r, self.paper) for r in results if r.cells]
        self._reproduction = None
        if self.paper and self.datasets:
            self._reproduction = Reproduction(self.paper, study.settings["protocol"], searches)

    @cached_property
    def _ranks(self) -> list[tuple[str, Friedman]]:
        """Over all data sets if there are several, then on each."""
        results = [tables.results for tables in self.datasets]
        columns = [(f"All {self._noun}s", friedman(results))] if len(results) > 1 else []
        columns += [(r.dataset, friedman([r])) for r in results]
        return [(name, test) for name, test in columns if len(test.mean_ranks) > 1]

    def answer(self) -> str:
        """The first line is the verdict. A reproduction has more, for its matches and claims."""
        if not self.datasets:
            return f"No search has a result yet; {len(self.searches):,} are planned."
        first = _verdict(self.datasets[0]) if len(self.datasets) == 1 else self._overall_verdict()
        return "\n".join([first, *(self._reproduction.lines() if self._reproduction else ())])

    @property
    def _noun(self) -> str:
        return "function" if self.searches["kind"].iloc[0] == functions.KIND else "data set"

    def _overall_verdict(self) -> str:
        overall = friedman([tables.results for tables in self.datasets])
        if len(ranks := overall.mean_ranks) < 2 or overall.n_datasets < 2:
            return " ".join(map(_best_result, self.datasets))
        leaders = list(ranks.index[ranks == ranks.min()])
        text = (
            f"Over {overall.n_datasets} {self._noun}s, {listing(leaders)} "
            f"{'has' if len(leaders) == 1 else 'have'} the best mean rank, "
            f"{ranks.min():.1f} among {len(ranks)} optimizers"
        )
        if overall.p_value is not None:
            finds = "that they differ" if overall.p_value < LEVEL else "no difference"
            text += f"; Friedman's test finds {finds}"
        return f"{text}."

    def build(self) -> Report:
        title = f"Comparison on {listing(list(dict.fromkeys(self.searches['dataset'])))}"
        if self.paper:
            title = f"Reproduction of {self.paper}, {self.study.settings['protocol']} protocol"
        keys = plots.keys_for(list(dict.fromkeys(self.searches["optimizer"])))
        ranks = [ranks_table(self._ranks)] if self._ranks else []
        ranking: list[Block] = [*ranks, critical_differences(self._ranks)]
        overview = [self._overview(), *ranking] if len(self.datasets) > 1 else []
        of_paper = self._reproduction.exhibit() if self._reproduction else Exhibit([], {})
        sections = [*of_paper.sections, Section("Overview", overview)]
        scores, costs, tests, drawn = [], [], [], []
        for tables in self.datasets:
            scores.append(tables.scores())
            costs.append(tables.costs())
            shown, folded = _significance(tables)
            tests += shown + folded
            blocks: list[Block] = [scores[-1], *shown]
            blocks += [Fold("Significance on each model", folded)] if folded else []
            blocks += [] if overview else ranking
            drawn.append(DatasetPlots(self.study, tables.results, keys, tables.place))
            blocks += [costs[-1], *drawn[-1].blocks()]
            sections.append(
                Section(tables.results.dataset, blocks, _verdict(tables) if overview else "")
            )
        exports = self._exports(scores + costs, tests, ranks) if self.datasets else {}
        if drawn:
            areas = pd.concat(own.areas for own in drawn)
            exports["areas"] = Export([own.area_table for own in drawn], areas)
        lead = self.answer().partition("\n")[0]
        return Report(title, lead, list(self._cautions()), sections, exports | of_paper.exports)

    def _exports(
        self, scores: list[TableBlock], tests: list[TableBlock], ranks: list[TableBlock]
    ) -> dict[str, Export]:
        means = pd.DataFrame([row for tables in self.datasets for row in tables.score_records()])
        means = means if self.paper else means.drop(columns=[*PUBLISHED_COLUMNS, "difference"])
        pairs = [row for tables in self.datasets for row in tables.test_records()]
        mean_ranks = pd.DataFrame(
            [
                (name, optimizer, rank, test.n_blocks, test.p_value)
                for name, test in self._ranks
                for optimizer, rank in test.mean_ranks.items()
            ],
            columns=["dataset", "optimizer", "mean_rank", "blocks", "p_value"],
        )
        return {
            "scores": Export(scores, means),
            "significance": Export(tests, pd.DataFrame(pairs, columns=_TEST_COLUMNS)),
            "ranks": Export(ranks, mean_ranks),
        }

    def _overview(self) -> TableBlock:
        rows = []
        for tables in self.datasets:
            best = tables.results.main_contest.best
            names = [tables.results.dataset, best.optimizer, model_name(best.model)]
            numbers = [tables.show(tables.summary[best][name]) for name in ("mean", "baseline")]
            rows.append([*names, tables.quantity, *numbers])
        header = [self._noun.capitalize(), "Optimizer", "Model", "Measure", "Mean", "Baseline"]
        total = (
            f"{plural(len(self.searches), 'search')} with "
            f"{plural(self.searches['n_trials'].sum(), 'trial')} in all, which took "
            f"{format_duration(self.searches['seconds'].sum())} summed over the workers."
        )
        return TableBlock(f"The best on each {self._noun}", header, rows, total, n_labels=4)

    def _cautions(self) -> Iterator[str]:
        searches = self.searches
        of_all = f"of {plural(len(searches), 'search')}"
        if n_open := (searches["status"] == "unfinished").sum():
            yield (
                f"This study is unfinished: {n_open:,} {of_all} remain, and are left out here. "
                "Run the same command to go on."
            )
        if len(failed := searches.index[searches["status"] == "failed"]):
            causes = [trial.error for trial in self.study.trials(failed[0]) if trial.error]
            cause = f" The first cause: {causes[0]:.400}" if causes else ""
            yield f"{len(failed):,} {of_all} failed, and are left out here.{cause}"
        if self.paper and any(self.study.settings.get(name) for name in ("trials", "timeout")):
            yield "The budgets are not the paper's, so its values are only a rough guide here."
        if n_failed := (finished := searches.query("status == 'finished'"))["n_failed"].sum():
            yield (
                f"{n_failed:,} of the finished searches' "
                f"{plural(finished['n_trials'].sum(), 'trial')} failed, which the budgets include."
            )
        yield from self._unequal_terms(finished)
        yield from self._too_few_runs()

    def _unequal_terms(self, finished: pd.DataFrame) -> Iterator[str]:
        made = finished["n_trials"]  # fewer than planned, after a timeout
        if (finished.groupby(["dataset", *MODEL_COLUMNS])["n_trials"].nunique() > 1).any():
            yield (
                f"The searches have unequal budgets, from {made.min():,} to {made.max():,} "
                "evaluations, so a better score may just reflect more work."
            )
        blocks = self.searches.groupby(["dataset", *MODEL_COLUMNS, "run"]).size()
        runs = self.searches.groupby(["dataset", *MODEL_COLUMNS])["run"].nunique()
        if blocks.min() < self.searches["optimizer"].nunique() or runs.nunique() > 1:
            yield (
                "The grid has holes: not every optimizer has every data set, model and run. Means "
                "may then be over different splits; tests and ranks use only what is shared."
            )

    def _too_few_runs(self) -> Iterator[str]:
        results = [tables.results for tables in self.datasets if len(tables.summary) > 1]
        fewest = {r.dataset: max(map(len, r.cells.values())) for r in results}
        if not fewest:
            return
        runs = min(fewest.values())
        where = "" if runs == max(fewest.values()) else f" on {min(fewest, key=fewest.__getitem__)}"
        n_pairs = max(math.comb(len(r.optimizers), 2) for r in results)
        if runs < runs_needed():
            yield (
                f"With {plural(runs, 'run')}{where}, no difference can reach significance: "
                f"Wilcoxon's test needs at least {runs_needed()} runs to give p < {LEVEL}."
            )
        elif runs < runs_needed(n_pairs):
            yield (
                f"With {runs} runs{where}, no difference can stay significant after Holm's "
                f"correction for {n_pairs} pairs. That takes at least {runs_needed(n_pairs)} runs."
            )


def _significance(tables: DatasetTables) -> tuple[list[TableBlock], list[TableBlock]]:
    """Return the tables to show, and those to fold away."""
    results = tables.results
    between, shown = results.between_optimizers, []
    within = [
        tables.matrix(f"significance on {model_name(model)}", contest)
        for model, contest in results.within_models.items()
        if len(contest.entries) > 1
    ]
    if len(results.within_models) == 1:
        return within, []
    if len(between.entries) > 1:
        shown.append(tables.standings("each optimizer on its best model", between))
        title = "significance, each optimizer on its best model" + tables.place("significance")
        shown.append(tables.matrix(title, between))
    shown.append(tables.standings("each model with its best optimizer", results.between_models))
    return shown, within


def _best_result(tables: DatasetTables) -> str:
    results = tables.results
    best = results.main_contest.best
    mean, baseline = tables.summary[best]["mean"], tables.summary[best]["baseline"]
    leads = any(row["mean"] != mean for row in tables.summary.values())
    with_model = "" if best.model.kind == functions.KIND else f" with {model_name(best.model)}"
    return (
        f"On {results.dataset}, {best.optimizer}{with_model} "
        f"{'leads, with' if leads else 'has'} a mean {tables.quantity} of "
        f"{wording.formatter([mean, baseline])(mean)}"
        f"{wording.against_baseline(mean, baseline, results.objective, results.sign)}."
    )


def _verdict(tables: DatasetTables) -> str:
    """Say who leads on one data set, and whether the lead is more than chance."""
    contest = tables.results.main_contest
    noun = "optimizer" if contest is tables.results.between_optimizers else "model"
    names = {
        e: e.optimizer if noun == "optimizer" else model_name(e.model) for e in contest.entries
    }
    tests, beaten = contest.against_best, contest.beaten
    rest = [names[entry] for entry in contest.ranked[1:] if entry not in beaten]
    if len(names) == 1:
        return _best_result(tables)
    if len({tables.summary[entry]["mean"] for entry in names}) == 1:
        return f"{_best_result(tables)} All {noun}s have the same mean."
    if all(test.runs < runs_needed() for test in tests.values()):
        return f"{_best_result(tables)} There are too few runs to tell that lead from chance."
    if not beaten:
        return f"{_best_result(tables)} It is not significantly better than any other {noun}."
    text = f"It is significantly better than {listing([names[entry] for entry in beaten])}"
    n_firm = sum(tests[entry].p_holm < LEVEL for entry in beaten)
    if len(names) > 2:
        share = "also" if n_firm == len(beaten) else f"{n_firm} of them" if n_firm else "no longer"
        text += f" ({share} after Holm's correction)"
    if rest:
        text += f", but not than {listing(rest)}"
    return f"{_best_result(tables)} {text}."
