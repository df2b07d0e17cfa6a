"""The pictures of one data set in a study. However large it is, they show a bounded sample."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache, cached_property
from typing import Any

import numpy as np
import pandas as pd

from boltztune.reports import galleries, plots, wording
from boltztune.reports.blocks import Block, Cell, Fold, Gallery, Key, Picture, TableBlock
from boltztune.reports.studies.tables import entry_grid
from boltztune.reports.wording import model_name, plural
from boltztune.results.reading import StoredStudy
from boltztune.results.records import Trial
from boltztune.studies import curves
from boltztune.studies.curves import Trace
from boltztune.studies.statistics import Entry, Model, Results

_MOST_TRIALS = 1500  # in a plot of score against a hyperparameter
_MOST_OPTIMIZERS = 2  # whose algorithms are drawn side by side
_AXES = ("evaluations", "seconds")
_BANDS = "A line is the median of the runs, and its band their middle half."


class DatasetPlots:
    def __init__(
        self,
        study: StoredStudy,
        results: Results,
        keys: dict[str, Key],
        place: Callable[[str], str],
    ) -> None:
        self.study, self.results, self.keys, self._place = study, results, keys, place
        self.leader = results.main_contest.best
        sizes = study.datasets().set_index("name").loc[results.dataset]
        rows = "validation" if sizes["n_validation"] else "training"
        self.quantity = wording.quantity(rows, results.objective)
        self._traces = cache(self._read_traces)
        self.areas = pd.DataFrame(self._area_records())

    def blocks(self) -> Iterator[Block]:
        others = [model for model in self.results.within_models if model != self.leader.model]
        yield self._progress("Best so far", [self.leader.model, *others[:1]])
        if others[1:]:
            yield Fold("Best so far on the other models", [self._progress("", others[1:])])
        yield self.area_table
        yield self._training()
        yield from self._algorithms()
        yield self._effects()
        runs = self.results.cells[self.leader]
        if 1 in runs.index:
            note = f"From run 1 of {self.leader.optimizer} on {model_name(self.leader.model)}."
            yield from galleries.pictures(self.study.images(runs.loc[1, "id"]), note)

    def _read_traces(self, entry: Entry) -> list[Trace]:
        searches, sign = self.results.cells[entry]["id"], self.results.sign
        return [Trace(sign * self.study.scores(x), self.study.ends(x)) for x in searches]

    def _convergence(self, title: str, entries: Mapping[Key, Entry], axis: str) -> Picture:
        bands = {}
        for key, entry in entries.items():
            places, losses = curves.quartiles(self._traces(entry), axis)
            bands[key] = places, self.results.sign * losses
        baseline = self.results.cells[entry]["baseline_validation"].mean()
        return Picture(f"{title}, by {axis}", plots.lines(bands, axis, baseline))

    def _progress(self, title: str, models: list[Model]) -> Gallery:
        pictures, legend = [], dict[Key, Entry]()
        for model in models:
            entries = {self.keys[x.optimizer]: x for x in self.results.within_models[model].entries}
            pictures += [self._convergence(model_name(model), entries, axis) for axis in _AXES]
            legend |= entries
        note = (
            f"The best {self.quantity} that a search has seen. {_BANDS} "
            "The curves leave out the first few evaluations, which would flatten the rest."
        )
        return Gallery(title, pictures, note, list(legend), quantity=f"best {self.quantity}")

    def _area_records(self) -> Iterator[dict[str, Any]]:
        for contest in self.results.within_models.values():
            traces = {entry: self._traces(entry) for entry in contest.entries}
            by_axis = [curves.areas(traces, axis) for axis in _AXES]
            for entry in traces:
                key = {"dataset": self.results.dataset, **entry.names()}
                for at, run in enumerate(self.results.cells[entry].index):
                    areas = (self.results.sign * own[entry][at] for own in by_axis)
                    yield key | {"run": run} | dict(zip(_AXES, areas, strict=True))

    @cached_property
    def area_table(self) -> TableBlock:
        means = self.areas.groupby([*Model._fields, "optimizer"])[list(_AXES)].mean()
        show = wording.formatter(means.to_numpy().ravel())

        def cell(entry: Entry) -> Cell:
            by_evaluations, by_time = means.loc[(*entry.model, entry.optimizer)]
            return Cell(show(by_evaluations), (f"by time {show(by_time)}",))

        models = list(self.results.within_models)
        note = (
            f"The best {self.quantity} so far, averaged over the evaluations and then the runs. "
            "It rewards a search that is good early. The span is the same in a column: from when "
            "every search has a score, to the end of the longest."
        )
        return entry_grid(self.results, models, cell, "area under the curve", note)

    def _learning(self, title: str, entries: Mapping[Key, Entry], note: str) -> Gallery:
        histories = {
            key: pd.concat(map(self.study.history, self.results.cells[entry]["id"]))
            for key, entry in entries.items()
        }
        return galleries.learning_curves(title, histories, f"{note} {_BANDS}")

    def _training(self) -> Gallery:
        entries = self.results.within_models[self.leader.model].entries
        note = f"The winners on {model_name(self.leader.model)}, trained afresh."
        return self._learning(
            "Training of the winners" + self._place("training"),
            {self.keys[x.optimizer]: x for x in entries},
            note,
        )

    def _algorithms(self) -> Iterator[Gallery]:
        """Put cd, pcd and fpcd in one picture, on the leading kind and depth."""
        models = [x for x in self.results.within_models if x[:2] == self.leader.model[:2]]
        keys = plots.keys_for([model.algorithm for model in models])
        for leader in self.results.between_optimizers.ranked[:_MOST_OPTIMIZERS]:
            entries = {keys[x.algorithm]: Entry(x, leader.optimizer) for x in models}
            entries = {key: entry for key, entry in entries.items() if entry in self.results.cells}
            if len(entries) > 1:
                name = model_name(self.leader.model._replace(algorithm="searched"))
                gallery = self._learning(
                    f"The algorithms under {leader.optimizer}" + self._place("algorithms"),
                    entries,
                    f"On {name}.",
                )
                first = self._convergence(f"Best {self.quantity}", entries, _AXES[0])
                yield gallery._replace(pictures=[first, *gallery.pictures], legend=list(entries))

    def _effects(self) -> Gallery:
        entries = self.results.within_models[self.leader.model].entries
        searches = pd.concat(self.results.cells[entry] for entry in entries).sort_index(
            kind="stable"
        )
        trials: list[Trial] = []
        for count, search in enumerate(searches["id"]):
            if count >= len(entries) and len(trials) >= _MOST_TRIALS:
                break
            trials += self.study.trials(search)
        if len(trials) > _MOST_TRIALS:
            kept = np.random.default_rng(0).choice(len(trials), _MOST_TRIALS, replace=False)
            trials = [trials[index] for index in np.sort(kept)]
        total = searches["n_trials"].sum()
        sample = f"{len(trials):,} of " if len(trials) < total else ""
        note = (
            f"The {self.quantity} in {sample}the {plural(total, 'trial')} that the optimizers "
            f"made on {model_name(self.leader.model)}."
        )
        space = self.study.space(searches["id"].iloc[0])
        gallery = galleries.effects(trials, space, None, self.results.sign, note)
        return gallery._replace(quantity=self.quantity)
