"""The default search, made for few trials of a noisy objective with outliers and failures."""

import numpy as np

from boltztune.optimizers.encodings import Array, Box
from boltztune.optimizers.protocol import Params
from boltztune.optimizers.settings import BuiltIn, count, number
from boltztune.optimizers.space import Choice, Float
from boltztune.optimizers.surrogate import GaussianProcess

_OPENING_TRIALS = 8
_OPENING_STEP = 0.2  # around the starts
_MEMORY, _ELITE = 48, 20  # trials that the model sees: the best ones and the latest others
_CANDIDATES = 192
_LAST_PESSIMISM = 4.0
_CENTRES = 3  # the best points, from which candidates set out
_STEPS = (0.03, 1.0)  # the range of a candidate's distance from its centre, in kernel lengths
_CHANGED = 10  # variables per candidate, on average


class Auto(BuiltIn):
    """A local search guided by a Gaussian process.

    It opens with the problem's starts and points around them, or else with a Latin hypercube.
    After that, each batch is what the model likes best among random moves from the best points.
    It ranges widely at first, and closes in as the budget runs out.
    Scores are squashed, so a huge value or a failure is merely the worst. Its memory is
    bounded, so the cost of a trial is too.
    """

    batch_size: int = count(4)
    optimism: float = number(2.2)

    def _set_up(self) -> None:
        self.box = Box(self.problem.space, block=1)
        self._dimensions = list(self.problem.space.values())
        self._free = np.array([not d.is_fixed for d in self._dimensions])
        self.points, self.values = np.empty((0, len(self._dimensions))), np.empty(0)

        # The model's features: a column per number or pair of choices, else one per choice.
        sizes = np.array([len(d.choices) if isinstance(d, Choice) else 0 for d in self._dimensions])
        widths = np.where(sizes > 2, sizes, 1)
        self._n_choices = sizes
        self._owner = np.repeat(np.arange(len(sizes)), widths)
        self._level = np.concatenate([np.arange(width) for width in widths])
        self.model = GaussianProcess(len(self._owner))
        self._queue, self._n_seen = self._opening(), 0

    def _opening(self) -> list[Params]:
        middle = self.box.decode(np.full((1, len(self._dimensions)), 0.5))[0]
        starts = [middle | start for start in self.problem.valid_starts()]
        n_more = max(_OPENING_TRIALS - len(starts), 0)
        n_more += -(len(starts) + n_more) % self.batch_size
        points = self._latin_hypercube(n_more)
        if starts and n_more:
            centres = np.resize(self._encode(starts), points.shape)
            nearby = centres + (points - 0.5) * _OPENING_STEP * np.sqrt(12)
            points = np.where(self._n_choices > 2, points, nearby)
        return starts + self.box.decode(points)

    def take_first(self) -> Params:
        """Return the point that would have been proposed first, which the caller will try."""
        return self._queue.pop(0)

    def _latin_hypercube(self, size: int) -> Array:
        strata, offsets = self.rng.random((2, size, len(self._dimensions)))
        return (strata.argsort(axis=0) + offsets) / max(size, 1)

    def propose(self) -> list[Params]:
        """Return a new batch. Unlike ``ask``, this need not wait for the values of the last."""
        if self._queue:
            batch, self._queue = self._queue[: self.batch_size], self._queue[self.batch_size :]
            return batch
        if len(set(self.values)) < 2:  # a plateau, or only failures
            return self.box.decode(self._latin_hypercube(self.batch_size))
        return self.box.decode(self._guided())

    def observe(self, batch: list[Params], values: list[float]) -> None:
        """Learn from any points of the space, whether or not they were proposed."""
        self._n_seen += len(batch)
        points, scores = (
            np.vstack([self.points, self._encode(batch)]),
            np.append(self.values, values),
        )
        priority = np.arange(len(scores), dtype=float)
        priority[scores.argsort(kind="stable")[:_ELITE]] = np.inf
        kept = np.sort(priority.argsort(kind="stable")[-_MEMORY:])
        self.points, self.values = points[kept], scores[kept]

    def _next_batch(self) -> list[Params]:
        return self.propose()

    def _learn(self, values: list[float]) -> None:
        self.observe(self._pending, values)

    def _share_spent(self) -> float:
        """Whenever the planned trials have run out, plan for as many again."""
        n_planned = self.problem.n_trials
        while n_planned <= self._n_seen:
            n_planned *= 2
        return self._n_seen / n_planned

    def _guided(self) -> Array:
        spent = self._share_spent()
        pessimism, optimism = _LAST_PESSIMISM * spent, self.optimism * (1 - spent / 2)
        self.model.fit(self._features(self.points), _squashed(self.values), pessimism)
        candidates = self._moves(self.points[self.model.smoothed.argsort()[:_CENTRES]])
        picks = self.model.choose(self._features(candidates), self.batch_size, optimism)
        return candidates[picks]

    def _moves(self, centres: Array) -> Array:
        """Change some variables of the ``centres``, by steps of many sizes."""
        shape = (max(_CANDIDATES, 2 * self.batch_size), centres.shape[1])
        centre = np.resize(centres, shape)
        lengths = np.minimum(self.model.lengths[self._level == 0], 1)
        steps = np.geomspace(*_STEPS, shape[0])[:, None] * lengths
        moved = centre + steps * self.rng.standard_normal(shape)
        draws = self.rng.random(shape)
        for column, dimension in enumerate(self._dimensions):
            if isinstance(dimension, Choice):
                jumps = self.rng.random(shape[0]) < 0.3
                moved[:, column] = np.where(jumps, self.rng.random(shape[0]), centre[:, column])
        changed = self._free & (draws * self._free.sum() < _CHANGED)
        return self._snap(np.where(changed, moved, centre).clip(0, 1))

    def _snap(self, points: Array) -> Array:
        """Move integers and choices to where they will be evaluated, if they have few values."""
        for column, d in enumerate(self._dimensions):
            if isinstance(d, Float):
                continue
            values = d.choices if isinstance(d, Choice) else range(d.low, d.high + 1)
            if len(values[:33]) <= 32 or isinstance(d, Choice):
                places = np.array([d.to_unit(value) for value in values])
                points[:, column] = places[np.abs(points[:, column, None] - places).argmin(axis=1)]
        return points

    def _features(self, points: Array) -> Array:
        columns, sizes = points[:, self._owner], self._n_choices[self._owner]
        return np.where(sizes > 2, 0.35 * (np.floor(columns * sizes) == self._level), columns)

    def _encode(self, batch: list[Params]) -> Array:
        space = self.problem.space.items()
        return np.array([[d.to_unit(params[name]) for name, d in space] for params in batch])


def _squashed(values: Array) -> Array:
    """Put the best value at 0 and the lowest third below a half; outliers and failures near 1."""
    finite = np.sort(values[np.isfinite(values)])
    gaps = np.clip(values / 2 - finite[0] / 2, 0, 1e300)  # halved, so that nothing overflows
    scale = finite[len(finite) // 3] / 2 - finite[0] / 2 or gaps[gaps > 0].min()
    return gaps / (gaps + scale)
