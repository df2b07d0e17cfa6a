"""What a search gives an optimizer, and what it expects back."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Protocol, runtime_checkable

from boltztune._errors import InputError
from boltztune._limits import check_count
from boltztune.optimizers.space import Choice, Dimension, is_number

Params = dict[str, Any]


@dataclass(frozen=True)
class Problem:
    """The task that an optimizer is built for: ``MyOptimizer(problem, **params)``.

    Parameters
    ----------
    space : dict
        Maps names to ``Float``, ``Int`` or ``Choice``.
    n_trials : int
        The budget in evaluations.
    seed : int
        The source of every random draw.
    starts : sequence of dict
        Points known to be good. They may be ignored, and may leave out variables.

    Examples
    --------
    >>> import boltztune as bt
    >>> problem = bt.Problem({"x": bt.Float(0, 1)}, n_trials=20, seed=0)
    >>> optimizer = bt.OptimizerSpec.parse("pso").build(problem)
    """

    space: Mapping[str, Dimension]
    n_trials: int
    seed: int
    starts: Sequence[Params] = ()

    def __post_init__(self) -> None:
        valid = "Valid are Float(low, high), Int(low, high) and Choice([...])."
        if not isinstance(self.space, Mapping) or not self.space:
            raise InputError(f"The space must map at least one name to a variable. {valid}")
        for name, dimension in self.space.items():
            if not isinstance(dimension, Dimension):
                raise InputError(f"Space, {name!r}: {dimension!r} is not a variable. {valid}")
        check_count(self.n_trials, "n_trials")
        check_count(self.seed, "seed", least=0)

    def valid_starts(self) -> list[Params]:
        """Bring the starts into the space.

        Returns
        -------
        list of dict
            The distinct starts, with numbers clamped and other misfits left out.
        """
        found: list[Params] = []
        for start in self.starts:
            valid = {}
            for name, dimension in self.space.items():
                if isinstance(dimension, Choice):
                    if name in start and start[name] in dimension.choices:
                        valid[name] = dimension.nearest(dimension.choices.index(start[name]))
                elif is_number(start.get(name)):
                    valid[name] = dimension.nearest(start[name])
            if valid and valid not in found:
                found.append(valid)
        return found


@runtime_checkable
class Optimizer(Protocol):
    """Anything with the methods ``ask`` and ``tell`` can drive a search. It minimises.

    A class is called with a ``Problem``, and with any parameters of its own as keywords.

    Examples
    --------
    >>> import boltztune as bt
    >>> class Grid:
    ...     def __init__(self, problem):
    ...         self.space, self.size = problem.space, problem.n_trials
    ...
    ...     def ask(self):
    ...         return [
    ...             {name: x.from_unit(i / (self.size - 1)) for name, x in self.space.items()}
    ...             for i in range(self.size)
    ...         ]
    ...
    ...     def tell(self, values):
    ...         pass
    >>> space = {"x": bt.Float(0, 4)}
    >>> bt.minimize(lambda p: abs(p["x"] - 3), space, optimizer=Grid, n_trials=5).best_params
    {'x': 3.0}
    """

    def ask(self) -> list[Params]:
        """Propose the next candidates.

        Returns
        -------
        list of dict
            As many points as can be evaluated without each other's results.
        """
        ...

    def tell(self, values: Sequence[float]) -> None:
        """Learn from the candidates that were last asked for.

        Parameters
        ----------
        values : sequence of float
            One per candidate, in the order asked. Lower is better, and a failure is ``inf``.
        """
        ...


class BatchOptimizer:
    """The bookkeeping of ask and tell, shared by the built-in optimizers."""

    def __init__(self, problem: Problem) -> None:
        self.problem = problem
        self.n_told = 0
        self.best_params: Params | None = None
        self.best_value = math.inf
        self._pending: list[Params] = []

    def ask(self) -> list[Params]:
        """Return the next batch; the same one until it has been told."""
        if not self._pending:
            self._pending = self._next_batch()
        return [dict(params) for params in self._pending]

    def tell(self, values: Sequence[float]) -> None:
        """Take the values of the whole batch. NaN counts as a failure, like ``inf``."""
        if not self._pending or len(values) != len(self._pending):
            raise InputError(
                f"tell() got {len(values)} values, but {len(self._pending)} candidates are "
                "waiting. Call ask(), then tell one value per candidate, inf for a failure."
            )
        values = [math.inf if math.isnan(value) else float(value) for value in values]
        for params, value in zip(self._pending, values, strict=True):
            if value < self.best_value:
                self.best_params, self.best_value = params, value
        self.n_told += len(values)
        self._learn(values)
        self._pending = []

    def _next_batch(self) -> list[Params]:
        raise NotImplementedError

    def _learn(self, values: list[float]) -> None:
        """Take in the values of the pending batch. A random search has no use for them."""
