"""Checks of the arguments that every kind of search shares."""

import math
from collections.abc import Mapping
from numbers import Real
from typing import Any

from boltztune._errors import InputError
from boltztune._limits import check_count, check_limit
from boltztune.optimizers import Dimension
from boltztune.results.records import Params


def check_budget(n_trials: Any, timeout: Any) -> None:
    """Refuse a number of trials or of seconds that no search can keep."""
    check_limit("trials", check_count(n_trials, "n_trials (--trials)"), "n_trials (--trials)")
    if timeout is not None and not (isinstance(timeout, Real) and 0 < float(timeout) < math.inf):
        raise InputError(f"timeout is {timeout!r}. Give a number of seconds above 0.")


def split_space(space: Mapping[str, Any]) -> tuple[dict[str, Dimension], Params]:
    """Separate the variables of a space from its plain values."""
    if not isinstance(space, Mapping) or not all(isinstance(name, str) for name in space):
        raise InputError(f"The space is {space!r:.60}. Give a dict from names to variables.")
    variables = {name: entry for name, entry in space.items() if isinstance(entry, Dimension)}
    return variables, {name: entry for name, entry in space.items() if name not in variables}
