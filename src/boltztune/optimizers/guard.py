"""Holding a user's optimizer to the protocol, so that a slip in it cannot bend a comparison."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from numbers import Real
from typing import Any

from boltztune._errors import InputError
from boltztune.optimizers.protocol import Optimizer, Params, Problem
from boltztune.optimizers.space import Choice

_ROUNDING = 1e-9


class Guarded:
    def __init__(self, optimizer: Optimizer, problem: Problem) -> None:
        self._optimizer, self._space = optimizer, problem.space

    def ask(self) -> list[Params]:
        with self._blame("ask"):
            asked = self._optimizer.ask()
        if not isinstance(asked, list | tuple) or not asked:
            raise self._refusal(asked, "a list of one or more dicts")
        for params in asked:
            if not isinstance(params, dict) or params.keys() != self._space.keys():
                raise self._refusal(params, f"dicts with the keys {', '.join(self._space)}")
        return [{name: self._plain(name, params[name]) for name in self._space} for params in asked]

    def tell(self, values: Sequence[float]) -> None:
        with self._blame("tell"):
            self._optimizer.tell(values)

    @contextmanager
    def _blame(self, method: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            error.add_note(f"It was raised in {type(self._optimizer).__name__}.{method}().")
            raise

    def _plain(self, name: str, value: Any) -> Any:
        """Return the value in the variable's own type, such as 2 for NumPy's 2.0."""
        variable = self._space[name]
        if isinstance(variable, Choice):
            with suppress(ValueError):
                return variable.choices[variable.index(value)]
        elif isinstance(value, Real) and abs(float(value)) < 1e300:
            nearest = variable.nearest(float(value))
            if abs(nearest - float(value)) <= _ROUNDING * max(abs(nearest), _ROUNDING):
                return nearest
        raise self._refusal({name: value}, f"a value of {variable}")

    def _refusal(self, asked: Any, wanted: str) -> InputError:
        name = type(self._optimizer).__name__
        return InputError(f"{name}.ask() returned {asked!r:.100}. It must return {wanted}.")
