"""Random search (Bergstra and Bengio, 2012), the baseline."""

from collections.abc import Mapping
from typing import Any

from boltztune.optimizers.encodings import make_box
from boltztune.optimizers.protocol import Params
from boltztune.optimizers.settings import BuiltIn, count


class RandomSearch(BuiltIn):
    """Draws every candidate afresh. ``population`` only says how many make an iteration."""

    takes_encoding = True
    population: int = count(5)
    # No draw depends on a result, so this only bounds memory. It does not change the sequence.
    largest_batch = 256

    def _set_up(self) -> None:
        self.box = make_box(self.problem.space, self.encoding, self.preset)

    @classmethod
    def trials_for(cls, settings: Mapping[str, Any], iterations: int) -> int:
        return settings["population"] * (1 + iterations)

    def _next_batch(self) -> list[Params]:
        left = self.problem.n_trials - self.n_told
        size = left if 0 < left < self.largest_batch else self.largest_batch
        return self.box.decode(self.box.sample(self.rng, size))
