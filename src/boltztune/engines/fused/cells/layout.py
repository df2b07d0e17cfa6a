"""The memory of the kernels.

A row is a list of *codes*, one per variable: its state's number among all states, or the bitwise
complement of that for a gap. The kernels work on a *block* of rows. Those that need one variable's
conditional are gathered into *slots*, so that results are vectors across rows, however few states
the variable has. The hidden units are cut into *chunks* that fit the registers.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from boltztune.engines.cells import StateTable
from boltztune.engines.fused.memory import aligned_zeros, pad, round_up
from boltztune.engines.fused.simd import LANES
from boltztune.machine.direct import Field
from boltztune.machine.network import Parameters

CHUNK_REGISTERS = 4
CHUNK = CHUNK_REGISTERS * LANES
SLOTS = 32
SLOT_REGISTERS = SLOTS // LANES
BLOCK = 128
LARGEST_WEIGHT = 20.0  # in the odds, so that a product of a few stays within float32


class Model(NamedTuple):
    """``weights`` has a line for each state, then one for each variable, and then the hidden bias.

    A variable's own line holds its mean weights, and stands for a gap that has not been drawn yet.
    Padding units have no weights, and so no effect.
    """

    starts: np.ndarray
    weights: np.ndarray
    odds: np.ndarray  # exp(weights)
    inverse_odds: np.ndarray
    bias: np.ndarray  # of each state, with its log measure


class Work(NamedTuple):
    codes: np.ndarray  # (row, variable)
    keys: np.ndarray  # (row,) of its random stream
    inputs: np.ndarray  # (row, hidden), as are the next three
    on: np.ndarray  # σ(inputs)
    off: np.ndarray  # σ(−inputs)
    input_gradient: np.ndarray
    slot_rows: np.ndarray
    slot_on: np.ndarray  # (chunk, slot, CHUNK): `on`, divided by the present state's odds
    slot_off: np.ndarray
    slot_sums: np.ndarray  # (slot, CHUNK)
    lane_on: np.ndarray  # (hidden, LANES): some slots of `slot_on`, transposed
    lane_off: np.ndarray
    chances: np.ndarray  # (state, slot): one variable's log-probabilities, then its probabilities
    drawn: np.ndarray  # (slot,)


class Direct(NamedTuple):
    """A field, with the memory that its kernels work in. Without lines there is none.

    ``lines`` are as the model's weights, but with the products' and the numbers' before the last.
    """

    variables: np.ndarray  # of each number
    numbers: np.ndarray  # of each variable, or −1
    lines: np.ndarray
    lows: np.ndarray  # of each state, as is the next; they are equal for a point
    highs: np.ndarray
    log_spreads: np.ndarray  # of each number; 0 unless it is logged
    log_tops: np.ndarray
    pairs: np.ndarray  # of each product: its two variables
    factors: np.ndarray  # (product, the model's line)
    is_factor: np.ndarray  # of each variable
    slides: np.ndarray  # of each number
    positions: np.ndarray  # (row, number), as are the next two; 0 until a gap is drawn
    residuals: np.ndarray
    pulls: np.ndarray  # the gradient of the residuals
    means: np.ndarray  # (slot,) of one number's bell curves, as is the next
    deviations: np.ndarray
    shifts: np.ndarray  # (state, slot) of a factor's means, in deviations like the next two
    piece_means: np.ndarray
    piece_variances: np.ndarray
    chosen: np.ndarray  # some of a row's numbers, to which the next four belong
    basis: np.ndarray
    triangle: np.ndarray
    ellipse: np.ndarray
    proposed: np.ndarray
    inputs: np.ndarray  # of the hidden units, in the proposed states
    scratch: np.ndarray


class Sparse(NamedTuple):
    """A CSR matrix."""

    starts: np.ndarray
    columns: np.ndarray
    values: np.ndarray

    @classmethod
    def of(cls, matrix: sparse.sparray) -> "Sparse":
        csr = sparse.csr_array(matrix)
        csr.eliminate_zeros()
        return cls(csr.indptr.astype(np.int64), csr.indices.astype(np.int64), csr.data.astype("f"))


def padded(matrix: np.ndarray) -> np.ndarray:
    return pad(matrix, round_up(max(matrix.shape[1], 1), CHUNK))


def lines_of(table: StateTable, mean: np.ndarray) -> sparse.csr_array:
    """Return the states, and each variable's mean state, as rows over the units."""
    means = table.own_units.copy()
    means.data = mean[means.indices].astype(float)
    return sparse.vstack([table.units, means], format="csr")


def pack(table: StateTable, layer: Parameters, mean: np.ndarray) -> Model:
    weights = padded(np.vstack([lines_of(table, mean) @ layer.weights, layer.hidden_bias]))
    odds = padded(np.exp(weights.clip(-LARGEST_WEIGHT, LARGEST_WEIGHT)))
    bias = table.units @ layer.visible_bias + table.log_measure
    return Model(table.starts, weights, odds, padded(1 / odds), bias.astype(np.float32))


def to_field_lines(table: StateTable, mean: np.ndarray, field: Field) -> sparse.csr_array:
    """Return the map from a field's lines to those of ``Direct``."""
    others = sparse.eye_array(len(field.lines) - len(mean))
    return sparse.csr_array(sparse.block_diag([lines_of(table, mean), others]))


def pack_field(table: StateTable, model: Model, field: Field | None, mean: np.ndarray) -> Direct:
    count, width = (0, 0) if field is None else field.of_numbers.shape
    width, n_states = round_up(width, LANES), int(np.diff(table.starts).max())
    variables, numbers = np.zeros(0, np.int64), np.full(len(table.starts) - 1, -1, np.int64)
    lines, ranges, logs = aligned_zeros(0, 0), np.zeros((2, 0)), np.zeros((2, 0))
    pairs, factors = np.zeros((0, 2), np.int64), np.zeros((0, 0))
    if field is not None:
        pairs, factors = field.products.pairs, field.products.factors @ lines_of(table, mean).T
        variables = field.numbers.variables.astype(np.int64)
        numbers[variables] = np.arange(count)
        lines = pad(to_field_lines(table, mean, field) @ field.lines, width)
        ranges = field.numbers.ranges @ table.units.T
        logs = np.array([field.numbers.spreads, field.numbers.log_tops]) * field.numbers.is_logged
    return Direct(
        variables=variables,
        numbers=numbers,
        lines=lines,
        lows=ranges[0].astype(np.float32),
        highs=ranges[1].astype(np.float32),
        log_spreads=logs[0].astype(np.float32),
        log_tops=logs[1].astype(np.float32),
        pairs=np.array(pairs, np.int64, order="C"),
        factors=np.array(factors, np.float32, order="C"),
        is_factor=np.isin(np.arange(len(numbers)), pairs),
        slides=np.zeros(0, bool) if field is None else field.slides,
        positions=aligned_zeros(BLOCK, width),
        residuals=aligned_zeros(BLOCK, width),
        pulls=aligned_zeros(BLOCK, width),
        means=aligned_zeros(SLOTS),
        deviations=pad(np.ones((1, SLOTS)), SLOTS)[0],
        shifts=aligned_zeros(n_states, SLOTS),
        piece_means=aligned_zeros(n_states, SLOTS),
        piece_variances=aligned_zeros(n_states, SLOTS),
        chosen=np.zeros(count, np.int64),
        basis=aligned_zeros(count, width),
        triangle=np.zeros((count, count)),
        ellipse=np.zeros((3, count)),
        proposed=np.zeros(count, np.int64),
        inputs=aligned_zeros(1, model.weights.shape[1]),
        scratch=aligned_zeros(2, width),
    )


def with_own_memory(direct: Direct) -> Direct:
    first = direct._fields.index("positions")
    return Direct(*direct[:first], *(x.copy() for x in direct[first:]))


def positions_of(positions: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.nan_to_num(positions), np.float32)


def codes_of(table: StateTable, state_numbers: np.ndarray) -> np.ndarray:
    """Return the codes of rows, with no gap drawn yet."""
    undrawn = table.n_states + np.arange(state_numbers.shape[1], dtype=np.int32)
    known = state_numbers + table.starts[:-1].astype(np.int32)
    return np.ascontiguousarray(np.where(state_numbers < 0, ~undrawn, known), np.int32)


def make_work(model: Model) -> Work:
    width = model.weights.shape[1]
    return Work(
        codes=np.zeros((BLOCK, len(model.starts) - 1), np.int32),
        keys=np.arange(BLOCK, dtype=np.uint64) << np.uint64(32),
        inputs=aligned_zeros(BLOCK, width),
        on=aligned_zeros(BLOCK, width),
        off=aligned_zeros(BLOCK, width),
        input_gradient=aligned_zeros(BLOCK, width),
        slot_rows=np.zeros(SLOTS, np.int64),
        slot_on=aligned_zeros(SLOTS * width),
        slot_off=aligned_zeros(SLOTS * width),
        slot_sums=aligned_zeros(SLOTS * CHUNK),
        lane_on=aligned_zeros(width * LANES),
        lane_off=aligned_zeros(width * LANES),
        chances=aligned_zeros(int(np.diff(model.starts).max()), SLOTS),
        drawn=aligned_zeros(SLOTS),
    )
