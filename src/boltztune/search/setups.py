"""What the defaults decide for a search that was given no space."""

from collections.abc import Mapping
from typing import Any, NamedTuple

from boltztune._errors import InputError
from boltztune.models import DBM, DBN, RBM
from boltztune.models.settings import is_sequence
from boltztune.search import density_space, table_space
from boltztune.search.defaults import PAPERS_FOUR, default_space
from boltztune.search.first_release import released_space
from boltztune.search.kinds import is_boltzmann
from boltztune.search.objectives import Objective
from boltztune.search.spaces import describe_space, read_space
from boltztune.search.task import Task

# More rows than these make a table's trials slower, and hardly change which of them wins.
_MOST_TRAINING_ROWS, _MOST_VALIDATION_ROWS = 8_000, 2_000
_MOST_ROWS_FOR_A_DBN = 400  # it fills gaps one hidden unit at a time


class Setup(NamedTuple):
    """A folder keeps this with a search's trials, so that it can go on when the defaults change."""

    visible: str = "auto"  # the rule by which an encoder chooses the units
    subset: tuple[int, int] | None = None  # how many training and validation rows trials use
    space: Mapping[str, Any] = {}

    @property
    def is_of_table_space(self) -> bool:
        """No other default space fixes the momentum, an entry that the user cannot displace."""
        return isinstance(self.space.get("momentum"), float)

    def to_dict(self) -> dict[str, Any]:
        return self._asdict() | {"space": describe_space(self.space)}

    @classmethod
    def from_dict(cls, fields: Mapping[str, Any]) -> "Setup":
        subset = fields["subset"] and tuple(fields["subset"])
        return cls(fields["visible"], subset, read_space(fields["space"]))


def choose_visible(task: Task, objective: Objective) -> str:
    """Decide on the rule for the units. ``objective`` has the rows by the model's own rule."""
    split = objective.split
    if split.encoder is None or not split.is_table or task.is_of_first_release:
        return split.visible
    if objective.name in table_space.OBJECTIVES and table_space.suits(task):
        return "binned"
    has_bells = split.train.rows.units.has_unbounded  # which no skewed or sharp column fits
    is_generative = isinstance(task.estimator, RBM | DBN | DBM)
    if has_bells and is_generative and objective.name in (*table_space.OBJECTIVES, "likelihood"):
        return "binned"
    return split.visible


def choose_subset(task: Task, objective: Objective) -> tuple[int, int] | None:
    """Decide whether the trials use only some of the rows."""
    if not task.uses_auto or objective.name != "imputation":
        return None
    sizes = len(objective.split.train.rows), len(objective.split.valid.rows)
    n_scored = _MOST_ROWS_FOR_A_DBN if isinstance(task.estimator, DBN) else _MOST_VALIDATION_ROWS
    subset = min(sizes[0], _MOST_TRAINING_ROWS), min(sizes[1], n_scored)
    return None if subset == sizes else subset


def choose_space(task: Task, objective: Objective) -> dict[str, Any]:
    """Return the default space for the trials' rows, less what the user has set."""
    if not is_boltzmann(task.estimator):
        raise InputError(
            f"There is no default space for a {type(task.estimator).__name__}. "
            "Pass space={name: Float(low, high), ...}."
        )
    make_space = released_space if task.is_of_first_release else default_space
    space = make_space(task.estimator, objective.name, objective.split.train.rows)
    if density_space.suits(task, objective.name):
        space = density_space.density_space(task, objective.split.train.rows)
    if _suits_table_space(task, objective):
        space = table_space.table_space(objective.split.train.rows)
    if task.grows and not is_sequence(task.estimator.learning_rate_schedule):
        space.setdefault("n_iter", task.estimator.n_iter)
        if objective.name == "likelihood":
            space.setdefault("gibbs_steps", task.estimator.gibbs_steps)
    kept = task.chosen.keys() - set(PAPERS_FOUR)
    space = {name: entry for name, entry in space.items() if name not in kept}
    if objective.split.visible != "auto":  # so that the best parameters name the units
        space["visible"] = objective.split.visible
    return space


def _suits_table_space(task: Task, objective: Objective) -> bool:
    split = objective.split
    is_for_pl = split.visible == "binned" or task.chosen.get("algorithm") == "pl"
    is_countable = not split.train.rows.units.has_unbounded
    return is_for_pl and is_countable and table_space.suits(task) and objective.name != "likelihood"
