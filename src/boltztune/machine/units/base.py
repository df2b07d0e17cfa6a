"""What a type of unit has to say about itself, and what follows from that."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from typing import ClassVar, Protocol, Self

import numpy as np
from scipy import special

from boltztune.machine.backends import Array, NumpyBackend

_PIECE_VALUES = 2**16  # a piece of the hidden sums stays in the processor's cache
_REACH, _WIDENINGS, _MAX_GRID = 7, 8, 512

ValueReader = Callable[[], Iterator[np.ndarray]]  # each call is a pass over the training values


class HiddenLayer(Protocol):
    """What it takes to sum the hidden ``Units`` out."""

    @property
    def all_bernoulli(self) -> bool: ...

    def mean(self, inputs: np.ndarray) -> np.ndarray: ...

    def log_partition(self, inputs: np.ndarray) -> np.ndarray: ...


class UnitType(ABC):
    """Some variables of one type, each of which is ``width`` units of a layer.

    Given its total input x, a variable takes the state s with the probability

        P(s | x) = exp(s · x + log_measure(s) − log_partition(x)).

    States, inputs and means are rows × units, with each variable's units side by side.
    *Values* are the same variables as the user has them, in ``n_columns`` columns each.

    To add a type, write the abstract methods, ``log_measure`` if the energy has a term of its own,
    and ``support`` if the states can be listed. Then pass the class as ``visible`` or ``hidden``.
    A ``backend`` offers ``sigmoid(x)``, ``bernoulli(chances)``, ``uniform(shape)`` and
    ``normal(shape)``, on the training's device and from its seed.

    Examples
    --------
    >>> import numpy as np
    >>> import boltztune as bt
    >>> class Spin(bt.UnitType):
    ...     support = np.array([[-1.0], [1.0]])
    ...     def log_partition(self, inputs): return np.logaddexp(inputs, -inputs)
    ...     def mean(self, inputs, backend): return 2 * backend.sigmoid(2 * inputs) - 1
    ...     def mean_square(self, means): return np.ones_like(means)
    ...     def draw(self, means, backend): return 2 * backend.bernoulli((means + 1) / 2) - 1
    ...     def first_bias(self, means, margin): return np.arctanh(means * (1 - 2 * margin))
    >>> rbm = bt.RBM(4, visible=Spin, random_state=0).fit([[-1, -1, 1], [1, 1, -1]] * 50)
    >>> sorted(set(rbm.sample(20, random_state=0).ravel().tolist()))
    [-1.0, 1.0]
    """

    takes_fractions: ClassVar[bool] = False  # values lie in 0 to 1, and may stand for chances
    recodes: ClassVar[bool] = False  # states differ from values, by a rule learnt in training
    stands_alone: ClassVar[bool] = False  # calibration sets the width, so it is one variable

    def __init__(self, n_variables: int, n_columns: int = 1) -> None:
        self.n_variables, self.n_columns = n_variables, n_columns

    @property
    def width(self) -> int:
        return self.n_columns

    @property
    def basis(self) -> np.ndarray | None:
        """Width × features, if a variable's weights are tied as ``basis @ U`` with U learnt."""
        return None

    # The distribution

    @property
    def support(self) -> np.ndarray | None:
        """Every state of one variable, as states × width; None if there are infinitely many."""
        return None

    def log_measure(self, states: np.ndarray) -> np.ndarray:
        """Return the term of −energy that no parameter touches, for each variable."""
        return np.zeros((len(states), states.shape[1] // self.width), states.dtype)

    @abstractmethod
    def log_partition(self, inputs: np.ndarray) -> np.ndarray:
        """Return each variable's ``log Σ_s exp(s · x + log_measure(s))``."""

    @abstractmethod
    def mean(self, inputs: np.ndarray, backend: NumpyBackend) -> Array:
        """Return the expected states, in a new array."""

    @abstractmethod
    def mean_square(self, means: np.ndarray) -> np.ndarray:
        """Return each unit's expected square, where these are the expected states."""

    @abstractmethod
    def draw(self, means: np.ndarray, backend: NumpyBackend) -> Array:
        """Return random states with these expected values."""

    @abstractmethod
    def first_bias(self, means: np.ndarray, margin: float) -> np.ndarray:
        """Return the inputs that give these means, with no chance below ``margin``."""

    # One variable of an RBM given all the others, with the hidden units summed out

    def outcomes(
        self, others: np.ndarray, weights: np.ndarray, bias: np.ndarray, hidden: HiddenLayer
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return the states that a sum over one variable visits, and the log measure of each.

        A real variable's conditional is a mixture of unit normals, which a grid of step 1
        integrates to 1e-8. The grid is widened until it holds their means with room to spare.
        """
        if self.support is not None:
            return self.support, self.log_measure(self.support)[:, 0]
        ends, own = np.array([-_REACH, _REACH], float), weights[0]
        for _ in range(_WIDENINGS):
            pulls = [bias[0] + hidden.mean(others + end * own) @ own for end in ends]
            ends = np.array([pulls[0].min() - _REACH, pulls[1].max() + _REACH], float)
        n_points = min(int(np.ptp(ends)) + 2, _MAX_GRID)
        grid, step = np.linspace(ends[0], ends[1], n_points, retstep=True)
        return grid[:, None], self.log_measure(grid[:, None])[:, 0] + np.log(step)

    def score_outcomes(
        self, others: np.ndarray, weights: np.ndarray, bias: np.ndarray, hidden: HiddenLayer
    ) -> tuple[np.ndarray, np.ndarray]:
        """Return one variable's outcomes, and each row's unnormalised log-probability of each.

        ``others`` is the hidden units' input from all other variables.
        """
        states, log_measure = self.outcomes(others, weights, bias, hidden)
        shifts = (states @ weights).astype(others.dtype)
        return states, states @ bias + log_measure + _hidden_sums(others, shifts, hidden)

    def log_conditional(
        self,
        states: np.ndarray,
        inputs: np.ndarray,
        weights: np.ndarray,
        bias: np.ndarray,
        hidden: HiddenLayer,
    ) -> np.ndarray:
        """Return each variable's ``log P(state | the rest)``. ``inputs`` is the hidden units'."""
        result = self.log_measure(states).astype(np.float64)
        result += hidden.log_partition(inputs)[:, None]
        for variable, own in enumerate(self.spans()):
            others = inputs - states[:, own] @ weights[own]
            _, scores = self.score_outcomes(others, weights[own], bias[own], hidden)
            result[:, variable] += states[:, own] @ bias[own] - special.logsumexp(scores, axis=1)
        return result

    def spans(self) -> Iterator[slice]:
        """Yield each variable's units."""
        for variable in range(self.n_variables):
            yield slice(variable * self.width, (variable + 1) * self.width)

    # Between values and states. Only a type that ``recodes`` needs its own, but for the first.

    def first_invalid(self, values: np.ndarray) -> tuple[int, int, str] | None:
        """Return the row and the variable of a value that cannot be, and what to say about it."""
        return None

    def calibrated(self, read: ValueReader) -> Self:
        """Return this type with its rule learnt from the training values."""
        return self

    def encode(self, values: np.ndarray) -> np.ndarray:
        """Return the values' states. A gap is NaN in both."""
        return values

    def state_numbers(self, values: np.ndarray) -> np.ndarray | None:
        """Return each variable's place in ``support``, or −1 for a gap; None if one has none."""
        if self.support is None:
            return None
        states = self.encode(values).reshape(len(values), self.n_variables, self.width)
        numbers = nearest_states(np.nan_to_num(states), self.support)
        gaps = np.isnan(states[..., 0])
        if not (gaps | (self.support[numbers] == states).all(-1)).all():
            return None
        return np.where(gaps, -1, numbers)

    def expected_values(self, means: np.ndarray) -> np.ndarray:
        return means

    def filled_values(self, means: np.ndarray) -> np.ndarray:
        """Return what to put into gaps whose units have these means."""
        return self.expected_values(means)

    def deviations(self, means: np.ndarray, variances: np.ndarray) -> np.ndarray:
        """Return the values' standard deviations, from the moments of the units."""
        return np.sqrt(variances)

    def drawn_values(self, states: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        return self.expected_values(states)

    def log_density_within(self, values: np.ndarray) -> np.ndarray:
        """Return each variable's log density of its value given its state, standardised."""
        return np.zeros((len(values), self.n_variables))

    @property
    def log_scale(self) -> np.ndarray:
        """The log of each variable's deviation, where a density is in standardised units."""
        return np.zeros(self.n_variables)

    def calibration(self) -> dict[str, np.ndarray]:
        """Return what ``calibrated`` learns, as vectors of floats for the model file."""
        return {}

    def with_calibration(self, arrays: Mapping[str, np.ndarray]) -> Self:
        """Undo ``calibration``. Raise ValueError or KeyError for arrays that do not fit."""
        return self


def nearest_states(states: np.ndarray, support: np.ndarray) -> np.ndarray:
    """Return the place in ``support`` of each state along the last axis."""
    return (states @ support.T - np.square(support).sum(1) / 2).argmax(-1)


def _hidden_sums(inputs: np.ndarray, shifts: np.ndarray, hidden: HiddenLayer) -> np.ndarray:
    """Return the log partition at ``inputs[r] + shifts[s]``, for each row r and shift s."""
    (n_shifts, width), step = shifts.shape, max(1, _PIECE_VALUES // max(shifts.size, 1))
    pieces = (inputs[start : start + step, None] for start in range(0, len(inputs), step))
    sums = [hidden.log_partition((x + shifts).reshape(len(x) * n_shifts, width)) for x in pieces]
    return np.concatenate(sums).reshape(len(inputs), len(shifts))
