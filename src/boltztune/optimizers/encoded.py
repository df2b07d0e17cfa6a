"""A user's optimizer in an encoding. It searches the components, and never sees the variables."""

from collections.abc import Callable, Sequence
from dataclasses import replace

import numpy as np

from boltztune.optimizers.encodings import make_box
from boltztune.optimizers.guard import Guarded
from boltztune.optimizers.protocol import Optimizer, Params, Problem
from boltztune.optimizers.space import Float

_FARTHEST = 3.0  # standard deviations, for components that have no walls


class Encoded:
    def __init__(
        self, build: Callable[[Problem], Optimizer], problem: Problem, encoding: str
    ) -> None:
        self._box = box = make_box(problem.space, encoding, "default")
        component = Float(max(box.low[0], -_FARTHEST), min(box.high[0], _FARTHEST))
        names = [f"{name}[{at}]" for name in problem.space for at in range(box.block)]
        inner = replace(problem, space=dict.fromkeys(names, component), starts=())
        self._optimizer = Guarded(build(inner), inner)

    def ask(self) -> list[Params]:
        return self._box.decode(np.array([list(x.values()) for x in self._optimizer.ask()]))

    def tell(self, values: Sequence[float]) -> None:
        self._optimizer.tell(values)
