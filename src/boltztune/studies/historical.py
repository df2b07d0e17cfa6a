"""The protocol ``historical``: what the authors' code did when each table was made.

It is inferred from the history of their libraries LibDEEP and LibOPT. docs/papers.md has the
evidence. Each function turns a task of ``matched`` into the one that stands behind its label.
"""

from collections.abc import Collection
from dataclasses import replace
from typing import Any

import numpy as np
from scipy import special

from boltztune._seeds import derive_seed
from boltztune.machine.backends import NumpyBackend
from boltztune.machine.network import Network
from boltztune.models import DBM
from boltztune.optimizers import OptimizerSpec
from boltztune.search.data.splits import Subset
from boltztune.search.objectives import Reconstruction
from boltztune.search.task import Task

TRAINERS = ("2015", "later")
VARIANTS = {"quaternion-dbn": TRAINERS, "metaheuristic-dbm": ("full",)}  # as in hs/later
# The optimizers that the authors' code treated otherwise than their rivals, and the controls that
# put both sides on equal terms.
_TREATED_APART = {"quaternion-dbn": {"qhs", "qihs"}, "metaheuristic-dbm": {"cs", "fa"}}
_CONTROLS = {
    "quaternion-dbn": ("hs/later", "ihs/later", "qhs/2015", "qihs/2015"),
    "metaheuristic-dbm": ("cs/full", "fa/full"),
}
BEHIND_THE_LABELS = {
    "quaternion-dbn": [
        (
            "Real-valued optimizers, and NAME/2015",
            "The trainer of January 2015, which divides a batch's gradient by the number of all "
            "training rows. Its rates are smaller by that number over 20.",
        ),
        ("qhs, qihs, and NAME/later", "The later trainer, which divides by the batch's size."),
        ("qhs, qihs", "The encoding quaternion-sine."),
        ("random", "A single draw."),
        ("All", "First weights with a deviation of 0.01."),
    ],
    "metaheuristic-dbm": [
        (
            "DBM, 2 and 3 layers",
            "The search minimises the sum of the layers' own errors. The test error is that of a "
            "pass up without doubling, and down with a bias counted twice.",
        ),
        ("DBM, pcd", "Trained with cd."),
        ("cs", "The best of its first five nests. This is less sure."),
        ("fa", "Only the brightest firefly moves, by up to 0.1 at random. This is a guess."),
        ("cs/full, fa/full", "The control: both as their sources define them."),
    ],
}


def controls_for(paper: str, labels: Collection[str]) -> list[str]:
    """Return the controls that a comparison of these optimizers needs."""
    if len({label in _TREATED_APART[paper] for label in labels if "/" not in label}) < 2:
        return []
    return [control for control in _CONTROLS[paper] if control.partition("/")[0] in labels]


def of_first_paper(task: Task, trainer: str | None, n_train: int, is_usual_budget: bool) -> Task:
    """``trainer`` is None for the one that made the optimizer's published row."""
    chosen: dict[str, Any] = task.chosen | {"init_scale": 0.01}
    spec = task.optimizer
    if _is_the_papers(spec, "random") and is_usual_budget:
        task = replace(task, n_trials=1)
    if (trainer or TRAINERS[spec.encoding != "real"]) == "later":
        return replace(task, chosen=chosen)
    scale = chosen["batch_size"] / n_train
    rates = tuple(rate and scale * rate for rate in chosen["learning_rate_schedule"])
    chosen["learning_rate_schedule"] = rates
    return replace(task, chosen=chosen, scales={"learning_rate": scale})


def of_second_paper(
    task: Task, variant: str | None, iterations: int, is_usual_budget: bool
) -> Task:
    if variant is None and _is_the_papers(task.optimizer, "fa"):
        spec = OptimizerSpec.parse(task.optimizer, variant="brightest")
        n_trials = spec.trials_for(iterations) if is_usual_budget else task.n_trials
        task = replace(task, optimizer=spec, n_trials=n_trials)
    if variant is None and _is_the_papers(task.optimizer, "cs") and is_usual_budget:
        task = replace(task, n_trials=5)
    if not isinstance(task.estimator, DBM):
        return task
    if task.chosen["algorithm"] == "pcd":
        task = replace(task, chosen=task.chosen | {"algorithm": "cd"})
    if np.size(task.estimator.n_components) == 1:
        return task
    return replace(task, estimator=UnjoinedDBM(**task.estimator.get_params()), measure=LayerErrors)


def _is_the_papers(spec: OptimizerSpec, name: str) -> bool:
    """Another encoding, or a parameter of the user's, stands for no published row."""
    return spec == OptimizerSpec(name, preset="paper")


class UnjoinedDBM(DBM):
    """Each pretrained RBM keeps both its biases."""

    merges_biases = False


class LayerErrors(Reconstruction):
    """One measure steered the search, and another was reported."""

    def score(self, model: Any, part: Subset, *, thorough: bool = False) -> float:
        network, visible = model.fitted_.network, part.rows.states(slice(None))
        if len(network.layers) == 1:  # the baseline
            return super().score(model, part)
        if part is self.split.test:
            return float(np.mean((_test_pass(network, visible) - visible) ** 2))
        backend, total = NumpyBackend(derive_seed(self.split.seed, model.random_state)), 0.0
        below, top = visible, len(network.layers) - 1
        for level in range(top + 1):
            rbm = network.pair(level, up=2 if level < top else 1, down=2 if level else 1)
            states = [below, None]
            means = rbm.sweep(states, backend, order=[1])[1]
            total += float(np.mean((rbm.conditional(states, 0) - below) ** 2))
            below = means
        return total


def _test_pass(network: Network, visible: np.ndarray) -> np.ndarray:
    means = [visible]
    for level in range(len(network.layers)):
        means.append(network.pair(level).conditional(means[-1:], 1))
    for level in range(len(network.layers) - 1, 0, -1):
        lower, upper = network.layers[level - 1 : level + 1]
        heard = means[level + 1] @ upper.weights.T + means[level - 1] @ lower.weights
        means[level] = special.expit(heard + 2 * upper.visible_bias)
    return network.conditional(means, 0)
