"""The pictures of one data set in a study. However large it is, they show a bounded sample."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from boltztune.reports import galleries, plots, wording
from boltztune.reports.blocks import Block, Fold, Gallery, Key, Picture
from boltztune.reports.wording import model_name, plural
from boltztune.results.reading import StoredStudy
from boltztune.results.records import Trial
from boltztune.studies.statistics import Entry, Model, Results

_MOST_TRIALS = 1500  # in a plot of score against a hyperparameter
_MOST_STEPS = 500  # in a curve


class DatasetPlots:
    def __init__(self, study: StoredStudy, results: Results, keys: dict[str, Key]) -> None:
        self.study, self.results, self.keys = study, results, keys
        self.leader = results.main_contest.best
        sizes = study.datasets().set_index("name").loc[results.dataset]
        rows = "validation" if sizes["n_validation"] else "training"
        self.quantity = f"{rows} {wording.measure(results.objective)}"

    def blocks(self) -> Iterator[Block]:
        others = [model for model in self.results.within_models if model != self.leader.model]
        yield self._progress("Best so far", [self.leader.model, *others[:1]])
        if others[1:]:
            yield Fold("Best so far on the other models", [self._progress("", others[1:])])
        yield self._training()
        yield self._effects()
        runs = self.results.cells[self.leader]
        if 1 in runs.index:
            note = f"From run 1 of {self.leader.optimizer} on {model_name(self.leader.model)}."
            yield from galleries.pictures(self.study.images(runs.loc[1, "id"]), note)

    def _progress(self, title: str, models: list[Model]) -> Gallery:
        pictures = []
        legend: dict[Key, object] = {}
        for model in models:
            entries = self.results.within_models[model].entries
            curves = {self.keys[entry.optimizer]: self._median_best(entry) for entry in entries}
            baseline = self.results.cells[entries[0]]["baseline_validation"].mean()
            pictures.append(
                Picture(model_name(model), plots.lines(curves, "evaluations", baseline))
            )
            legend |= curves
        note = (
            f"The best {self.quantity} that a search has seen, as the median of the runs. "
            "The curves leave out the first few evaluations, which would flatten the rest."
        )
        return Gallery(title, pictures, note, list(legend))

    def _median_best(self, entry: Entry) -> tuple[np.ndarray, np.ndarray]:
        sign = self.results.sign
        runs = [self.study.scores(search) for search in self.results.cells[entry]["id"]]
        longest = max(map(len, runs))
        first = min(longest // 10, 4)
        steps = np.unique(np.linspace(first, longest - 1, _MOST_STEPS).round().astype(int))
        # A run that timed out stays at its last value. One without a score yet is the worst.
        bests = [galleries.best_so_far(scores, sign).take(steps, mode="clip") for scores in runs]
        median = np.median(np.nan_to_num(bests, nan=sign * np.inf), axis=0)
        return steps + 1, np.where(np.isfinite(median), median, np.nan)

    def _best_run(self, entry: Entry) -> pd.Series:
        runs = self.results.cells[entry]
        return runs.loc[(self.results.sign * runs["validation_score"]).idxmin()]

    def _training(self) -> Gallery:
        histories, keys = {}, {}
        for entry in self.results.between_optimizers.entries:
            name = label = entry.optimizer
            if len(self.results.models) > 1:
                label += f" on {model_name(entry.model)}"
            histories[name] = self.study.history(self._best_run(entry)["id"])
            keys[name] = self.keys[name]._replace(label=label)
        note = f"Each optimizer's run with the best {self.quantity}."
        return galleries.learning_curves("Training of the winners", histories, keys, note)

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
        return galleries.effects(trials, space, None, self.results.sign, note)
