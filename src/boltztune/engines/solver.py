"""From gradients to steps, on any backend: momentum or Adam, penalties, ties and centering."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from boltztune.engines.constants import (
    ADAM_SECOND_DECAY,
    AVERAGING_SPAN,
    FAST_RETENTION,
    OFFSET_RATE,
    adam_factors,
)
from boltztune.engines.rule import UpdateRule
from boltztune.machine.backends import HOST, Array, NumpyBackend
from boltztune.machine.network import scaled

NEGLIGIBLE = 1e-15


@dataclass
class Variables:
    """What a solver moves in place. A list of gradients is for the weights, then the biases.

    With ``offsets``, one for each bias, the gradients are those of the centred model, in which
    ``weights[l]`` joins the layers of ``biases[l]`` and ``biases[l + 1]``.
    """

    weights: list[Array]
    biases: list[Array]
    offsets: list[Array] = field(default_factory=list)
    project: Callable[[Array], None] = lambda _: None  # onto the allowed changes of ``weights[0]``
    whiten: Callable[[list[Array]], None] | None = None
    decay_factors: Sequence[float] = ()  # for each of the weights, unless all are 1
    fast: list[Array] = field(default_factory=list)  # fpcd's, for each array
    averages: list[Array] = field(default_factory=list)  # pl's, likewise


def follow(offset: Array, batch_mean: Array) -> None:
    """Move one of centering's offsets."""
    offset += OFFSET_RATE * (batch_mean - offset)


class Solver:
    """Ascends the gradients. On a GPU the rates may be tensors, so momentum never tests them."""

    flush_steps = 16  # too few for decay to take a value from NEGLIGIBLE to the slow denormals

    def __init__(
        self, variables: Variables, rule: UpdateRule, backend: NumpyBackend = HOST
    ) -> None:
        self._variables, self._rule, self._backend = variables, rule, backend
        self._arrays, self.is_adam = variables.weights + variables.biases, rule.solver == "adam"
        self._first = [backend.xp.zeros_like(x) for x in self._arrays]
        self._second = [backend.xp.zeros_like(x if self.is_adam else x[:0]) for x in self._arrays]
        self._n_steps = 0

    def step(self, gradients: list[Array], rate: float, decay: float) -> None:
        """``gradients`` is scratch space. ``decay`` is the share of each weight that is removed."""
        variables, l1_penalty = self._variables, self._rule.l1_penalty
        n_weights, whiten = len(variables.weights), variables.whiten
        decays = [x * decay for x in variables.decay_factors] or [decay] * n_weights
        is_linear = not (self.is_adam or l1_penalty or whiten)
        self._n_steps += 1
        if whiten and rate > 0:
            # The penalties must be whitened with the rest, or they would settle somewhere else.
            self._penalise(variables.weights[0], gradients[0], l1_penalty, decays[0] / rate)
            l1_penalty = decays[0] = 0.0
            variables.project(gradients[0])  # or the slopes that cannot be followed would leak in
            whiten(gradients)
        variables.project(gradients[0])
        if is_linear:  # then the gradient can be corrected in place of the step, as the kernels do
            self._uncentre(gradients[n_weights:], gradients)
        for fast, gradient in zip(variables.fast, gradients, strict=False):
            fast *= FAST_RETENTION
            self._backend.add_scaled(fast, self._rule.fast_rate, gradient)
        steps = self._steps(gradients, rate, decays, l1_penalty)
        if whiten and self.is_adam:  # it has rescaled each weight by itself
            whiten(steps)
        if self.is_adam or l1_penalty:
            variables.project(steps[0])
        for array, step in zip(self._arrays, steps, strict=True):
            array += step
        if not is_linear:
            self._uncentre(variables.biases, steps)
        for average, array in zip(variables.averages, self._arrays, strict=False):
            average += AVERAGING_SPAN / (self._n_steps + AVERAGING_SPAN - 1) * (array - average)
        if self._backend.on_host and self.flush_steps and self._n_steps % self.flush_steps == 0:
            for array in (*variables.weights, *variables.fast, *self._first):
                array[abs(array) < NEGLIGIBLE] = 0
            for array in self._second if self.is_adam else ():
                array[array < NEGLIGIBLE**2] = 0

    def restart_at(self, values: Sequence[Array]) -> None:
        """Go on from these values, without momentum."""
        for array, first, new in zip(self._arrays, self._first, values, strict=True):
            array[:], first[:] = new, 0

    def _steps(
        self, gradients: list[Array], rate: float, decays: list[float], l1: float
    ) -> list[Array]:
        momentum, epsilon = self._rule.momentum, 0.0
        if self.is_adam:
            factor, epsilon = adam_factors(self._n_steps, momentum)
            rate, l1 = rate * factor, l1 * (1 - momentum**self._n_steps)
        cut = rate * l1 / (1 - momentum) if l1 else 0.0  # what a steady slope of l1 would move
        for number, decay in enumerate(decays):
            gradients[number] = self._propose(number, gradients[number], rate, decay, cut, epsilon)
        for number in range(len(decays), len(gradients)):
            gradients[number] = self._propose(number, gradients[number], rate, 0.0, 0.0, epsilon)
        return gradients

    def _propose(
        self, number: int, gradient: Array, rate: float, decay: float, cut: float, epsilon: float
    ) -> Array:
        """Return one array's step. The L1 penalty cuts a weight towards 0, and stops there."""
        values, first, second = self._arrays[number], self._first[number], self._second[number]
        first *= self._rule.momentum
        if self.is_adam:
            first += gradient
            second *= ADAM_SECOND_DECAY
            second += gradient * gradient
            spread = second**0.5 + epsilon
            step = rate * first / spread
        else:
            gradient *= rate
            first += gradient
            step, spread = first, 1
        if number < len(self._variables.weights):
            self._backend.add_scaled(step, -decay, values)
            if self._rule.l1_penalty:
                step = step - (values + step).clip(-cut / spread, cut / spread)
        return step

    def _penalise(self, weights: Array, gradient: Array, l1: float, l2: float) -> None:
        gradient -= l1 * self._backend.xp.sign(weights) + l2 * weights

    def _uncentre(self, biases: list[Array], changes: list[Array]) -> None:
        """A change of the centred model's weights shifts the biases of the plain one."""
        offsets = self._variables.offsets
        for level in range(len(offsets) - 1):
            biases[level] -= scaled(self._rule.down, changes[level] @ offsets[level + 1])
            biases[level + 1] -= scaled(self._rule.up, offsets[level] @ changes[level])
