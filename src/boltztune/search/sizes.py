"""Making the models of a default space longer or wider."""

import math
from bisect import bisect
from collections.abc import Mapping
from itertools import pairwise
from typing import Any

import numpy as np

from boltztune.optimizers import Choice, Dimension, Int
from boltztune.results.records import Params, Trial
from boltztune.search.objectives import Objective
from boltztune.search.recipes.basic import scale_to_copy
from boltztune.search.spaces import SearchSpace

Factors = Mapping[str, float]  # by direction; one that is left out has 1

_LEAST_GAIN, _GOOD_GAIN = 0.002, 0.02  # as shares of the loss
_FAIR_SHARE = 0.5  # of the best direction's gain; the time for a lesser one is better spent there
_REACH_IF_IT_PAYS, _REACH_UNTRIED, _REACH_OTHERWISE = 10, 4, 2
_SCALES = 2 ** np.arange(-8, 200, 1 / 16)  # so far that a small share gets what others cannot use
_MOST_GROWTH = 1e6  # which keeps a size within a machine integer
# A step moves a reconstruction through all hidden units, so more of them need a lower rate.
_SLOWDOWN = 0.75
# Wide layers outgrow the caches, and upper layers cannot skip the zeros of their input.
_COST_OF_WEIGHTS, _COST_OF_AN_UPPER_WEIGHT = 1.15, 3
_DIRECTIONS = {
    "n_finetune_iter": "length",
    "n_joint_iter": "length",
    "n_iter": "length",
    "n_components": "width",
}


class Sizes:
    """The entries of a space that trade time for quality. A code keeps its width."""

    def __init__(
        self,
        space: SearchSpace,
        n_visible: int,
        widest: int,
        *,
        is_autoencoder: bool,
        reconstructs: bool,
        is_copier: bool,
        fixed_epochs: float,
    ) -> None:
        """A training of any length spends the time of ``fixed_epochs`` on other things."""
        self._is_copier, self._fixed_epochs = is_copier, fixed_epochs
        self._space, self._n_visible, self._widest, self._direction = space, n_visible, widest, {}
        for name in (*space.variables, *space.fixed):
            parameter = name.rpartition("__")[2]
            is_pretraining = is_autoencoder and parameter == "n_iter"  # more of it gains nothing
            is_code = parameter == "n_components" and name in space.fixed
            if parameter in _DIRECTIONS and not (is_pretraining or is_code):
                self._direction[name] = _DIRECTIONS[parameter]
        self._rates = [x for x in space.variables if reconstructs and x.endswith("learning_rate")]
        present = set(self._direction.values())
        self.directions = [x for x in dict.fromkeys(_DIRECTIONS.values()) if x in present]
        self.directions.sort(key=lambda x: not (reconstructs and x == "width"))

    def point(self, point: Params, factors: Factors) -> Params:
        """Return a point with these sizes. It also holds those that the space fixes."""
        fixed = {name: x for name, x in self._space.fixed.items() if name in self._direction}
        scaled = {name: self._scaled(name, x, factors) for name, x in (fixed | point).items()}
        for name in self._rates:
            width = name.replace("learning_rate", "n_components")
            if isinstance(point.get(name), float) and isinstance(point.get(width), int):
                scaled[name] *= (point[width] / scaled[width]) ** _SLOWDOWN
                scale = name.replace("learning_rate", "init_scale")
                if self._is_copier and scale in point and scaled[width] > point[width]:
                    scaled[scale] = max(point[scale], scale_to_copy(scaled[width], self._n_visible))
        return scaled

    def variables(self, factors: Factors) -> dict[str, Dimension]:
        entries = self.point(self._space.variables, factors)
        return {name: x if isinstance(x, Dimension) else Int(x, x) for name, x in entries.items()}

    def epochs(self, point: Params) -> int:
        """Return the epochs of all stages that can be made longer."""
        values = self._space.fixed | point
        return sum(values[name] for name, x in self._direction.items() if x == "length") or 1

    def least_length(self, point: Params) -> float:
        """Return the factor below which fewer epochs lose much, and save little time."""
        return min(self._fixed_epochs / self.epochs(point), 1)

    def work(self, point: Params) -> float:
        """Return a number to which the time of a training is roughly proportional."""
        params = self._space.params(point)
        widths = [int(width) for width in np.atleast_1d(params["n_components"]) if width]
        n_upper = sum(below * above for below, above in pairwise(widths))
        weights = self._n_visible * widths[0] + _COST_OF_AN_UPPER_WEIGHT * n_upper
        return float(weights**_COST_OF_WEIGHTS * (self.epochs(point) + self._fixed_epochs))

    def seconds(self, point: Params, like: Trial) -> float:
        """Predict the time of a training from that of another."""
        return like.seconds * self.work(point) / self.work(like.params)

    def factors_for(self, point: Params, shares: Factors, factor: float) -> dict[str, float]:
        """Return the largest size, with these shares of the growth, within a factor on the work."""

        def factors_at(scale: float) -> dict[str, float]:
            return {direction: float(scale**share) for direction, share in shares.items()}

        n_within = bisect(
            _SCALES,
            factor * self.work(point),
            key=lambda scale: self.work(self.point(point, factors_at(scale))),
        )
        return factors_at(_SCALES[max(n_within - 1, 0)])

    def factors_between(self, small: Params, large: Params) -> dict[str, float]:
        """Return the greatest growth of an entry, for each direction that has any."""
        factors: dict[str, float] = {}
        for name, direction in self._direction.items():
            if large[name] > small[name]:
                factors[direction] = max(large[name] / small[name], factors.get(direction, 1))
        return factors

    def _scaled(self, name: str, entry: Any, factors: Factors) -> Any:
        direction = self._direction.get(name)
        if direction is None:
            return entry
        if isinstance(entry, Choice):
            return Choice(sorted({self._scaled(name, x, factors) for x in entry.choices}))
        if isinstance(entry, Int):
            low, high = (self._scaled(name, x, factors) for x in (entry.low, entry.high))
            return Int(low, high, entry.log)
        size = max(round(entry * min(factors.get(direction, 1), _MOST_GROWTH)), min(entry, 1))
        return min(size, max(self._widest, entry)) if direction == "width" else size


class Growth:
    """Which directions pay. ``gains`` has each one's last gain, or None if it is untried."""

    def __init__(self, sizes: Sizes, objective: Objective) -> None:
        self.sizes, self.objective = sizes, objective
        self.gains: dict[str, float | None] = dict.fromkeys(sizes.directions)

    @property
    def reach(self) -> float:
        """By what factor on the work the evidence allows a training to grow unchecked."""
        if any((gain or 0) >= _GOOD_GAIN for gain in self.gains.values()):
            return _REACH_IF_IT_PAYS
        return _REACH_UNTRIED if None in self.gains.values() else _REACH_OTHERWISE

    def is_open(self, point: Params) -> bool:
        """Give up the directions in which the point is at its limit. Tell whether any is left."""
        grows = {x: self.sizes.point(point, {x: 2}) != point for x in self.gains}
        if not all(grows.values()):  # so wide a model may overfit where a narrower one gained
            self.gains = {x: None for x in self.gains if grows[x]}
        return bool(self.gains)

    def doubling(self) -> dict[str, float]:
        """Double the first direction that is untried, or else the one that gained most."""
        return {max(self.gains, key=lambda x: self.gains[x] or math.inf): 2}

    def spending(self, point: Params, factor: float) -> dict[str, float]:
        """Share a factor on the work among the directions, by what each last gained."""
        known = {x: gain for x, gain in self.gains.items() if gain} or self.doubling()
        shares = {x: gain / sum(known.values()) for x, gain in known.items()}
        return self.sizes.factors_for(point, shares, factor)

    def keeps(self, factors: Factors, score: float, gain: float | None) -> bool:
        """Learn what these factors gained on ``score``, and tell whether to go on from there."""
        noise = self.objective.noise(score)
        if noise and gain is not None and gain > -noise:
            gain = max(gain, _LEAST_GAIN)  # too close to call, and larger is likelier
        if gain is None or gain < _LEAST_GAIN:
            self.gains = {x: old for x, old in self.gains.items() if x not in factors}
            return False
        self.gains |= dict.fromkeys(factors, gain)
        return noise > 0 or gain >= _FAIR_SHARE * max(x or 0 for x in self.gains.values())
