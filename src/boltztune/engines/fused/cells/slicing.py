"""An elliptical slice step on a row's missing numbers: the twin of ``engines.direct.slide``."""

import math
from typing import Any

import numpy as np

from boltztune.engines.direct import MOST_ANGLES
from boltztune.engines.fused.cells.conditionals import activate, line_of
from boltztune.engines.fused.cells.direct import add, assign, dot, move, orthonormalise
from boltztune.engines.fused.cells.layout import CHUNK, CHUNK_REGISTERS, Direct, Model, Work
from boltztune.engines.fused.compiling import inlined, kernel
from boltztune.engines.fused.maths import log, mix, random, softplus_parts
from boltztune.engines.fused.simd import load, product_of_registers, total

_OFFSET, _NOISE, _POSITION = 0, 1, 2  # lines of ``ellipse``
_ONLY = np.int64(0)


@inlined
def _softplus_sum(inputs: np.ndarray, row: int) -> float:
    result = 0.0
    for at in range(row * inputs.shape[1], (row + 1) * inputs.shape[1], CHUNK):
        linear, factors = softplus_parts(load(inputs, at, CHUNK_REGISTERS))
        result += total(linear) + total(log(product_of_registers(factors)))
    return result


@inlined
def _set_ellipse(direct: Direct, row: int, count: int, key: Any) -> None:
    """Find the chosen numbers' offsets from the field's mean, and a draw of such offsets."""
    orthonormalise(direct, count)
    ellipse = direct.ellipse
    for at in range(count - 1, -1, -1):
        radius = math.sqrt(-2 * math.log(random(key, 2 * at)))
        noise = radius * math.cos(2 * math.pi * random(key, 2 * at + 1))
        offset = np.float64(dot(direct.residuals, row, direct.basis, at))
        for later in range(at + 1, count):
            offset -= direct.triangle[later, at] * ellipse[_OFFSET, later]
            noise -= direct.triangle[later, at] * ellipse[_NOISE, later]
        ellipse[_OFFSET, at] = offset / direct.triangle[at, at]
        ellipse[_NOISE, at] = noise / direct.triangle[at, at]


@inlined
def _propose(model: Model, work: Work, direct: Direct, row: int, count: int, angle: float) -> float:
    """Return the RBM's score at this angle, without the bias of the present states."""
    ellipse, cosine, sine, score = direct.ellipse, math.cos(angle), math.sin(angle), 0.0
    assign(direct.inputs, _ONLY, work.inputs, row)
    for at in range(count):
        number = direct.chosen[at]
        variable, position = direct.variables[number], direct.positions[row, number]
        position += (cosine - 1) * ellipse[_OFFSET, at] + sine * ellipse[_NOISE, at]
        new = old = line_of(work.codes[row, variable])
        while position > direct.highs[new] and new + 1 < model.starts[variable + 1]:
            new += 1
        while position < direct.lows[new] and new > model.starts[variable]:
            new -= 1
        if not direct.lows[new] < position < direct.highs[new]:
            return -math.inf
        ellipse[_POSITION, at], direct.proposed[at] = position, new
        if new != old:
            score += model.bias[new] - model.bias[old]
            add(direct.inputs, _ONLY, 1, model.weights, new)
            add(direct.inputs, _ONLY, -1, model.weights, old)
    return score + _softplus_sum(direct.inputs, _ONLY)


@kernel
def slide(model: Model, work: Work, direct: Direct, n_rows: int, key: Any) -> None:
    for row in range(n_rows):
        count = np.int64(0)
        for number in range(len(direct.variables)):
            state = ~work.codes[row, direct.variables[number]]
            may_move = 0 <= state < len(direct.lows) and direct.slides[number]
            if may_move and direct.lows[state] != direct.highs[state]:
                direct.chosen[count] = number
                count += 1
        if count < 2:
            continue
        own = mix(key ^ work.keys[row], 0)
        _set_ellipse(direct, row, count, mix(own, MOST_ANGLES + 2))
        level = _softplus_sum(work.inputs, row) + math.log(random(own, MOST_ANGLES))
        angle = high = 2 * math.pi * random(own, MOST_ANGLES + 1)
        low = high - 2 * math.pi
        for attempt in range(MOST_ANGLES):
            if _propose(model, work, direct, row, count, angle) > level:
                for at in range(count):
                    move(direct, row, direct.chosen[at], np.float32(direct.ellipse[_POSITION, at]))
                    work.codes[row, direct.variables[direct.chosen[at]]] = ~direct.proposed[at]
                assign(work.inputs, row, direct.inputs, _ONLY)
                activate(work, row)
                break
            low, high = (angle, high) if angle < 0 else (low, angle)
            angle = low + (high - low) * random(own, attempt)
