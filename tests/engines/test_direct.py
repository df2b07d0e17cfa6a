"""Direct couplings: conditionals against quadrature, and gradients against finite differences."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import integrate
from scipy.special import softmax

import boltztune as bt
from boltztune.engines.cells import CellSampler
from boltztune.engines.fused.cells.chains import FusedCellSampler
from boltztune.engines.fused.cells.trainer import CellTrainer
from boltztune.engines.gradients.coupled import Coupled
from boltztune.engines.rule import UpdateRule
from boltztune.engines.trainer import PlainTrainer
from boltztune.machine.backends import NumpyBackend
from boltztune.machine.direct import positions_in, truncated_normal
from boltztune.machine.network import Network
from boltztune.training.direct.for_draws import start_for_draws
from tests.engines.test_pseudo_likelihood import log_weight, random_start

SAMPLERS = [CellSampler, FusedCellSampler]
VISIBLE = [*["binned"] * 5, "bernoulli", *["categorical:c"] * 3]
X, Y, SKEWED, W, GRADE, BIT, GROUP = range(7)
NODES, WEIGHTS = np.polynomial.legendre.leggauss(60)


class Machine:
    """It has a square, a logarithm, a column of points, a heavy zero and coupled categories."""

    def __init__(self):
        rng = np.random.default_rng(0)
        x, *noise = rng.normal(size=(6, 300))
        bit, group = noise[1] > 0, np.digitize(x + noise[1], [-0.5, 0.7])
        y = x * (0.5 + bit) + 0.7 * x**2 + 0.4 * noise[0]
        skewed, w = np.exp(0.2 * y + 0.6 * noise[2]), np.maximum(y + 2 * noise[3] + 1, 0)
        cells = x, y, skewed, w, (x + noise[4]).round().clip(-1, 1), bit, np.eye(3)[group]
        self.rows = bt.RBM(visible=VISIBLE).prepare(np.column_stack(cells)).with_open_ends
        self.start, self.layer = start_for_draws(self.rows, self.rows), random_start(self.rows, 5)
        self.layer = self.layer._replace(visible_bias=self.layer.visible_bias + self.start.biases)
        self.moves = rng.normal(0, 0.3, self.start.is_free.shape)
        self.field, self.units = self.start.moved(self.moves), self.rows.units
        self.rbm = Network(self.units, [self.layer], self.start.biases)
        self.positions = positions_in(self.rows, self.field)

    def log_weight(self, numbers, positions, field=None):
        """The definition, with nothing of the conditionals' code."""
        field, visible = field or self.field, self.units.states_of(numbers).astype(float)
        products = [
            np.prod([visible[:, own] @ factor[own] for own in map(self.units_of, pair)], axis=0)
            for pair, factor in zip(*field.products, strict=True)
        ]
        features = np.column_stack([visible, *products, positions, np.ones(len(visible))])
        return log_weight(self.layer, visible) - np.square(features @ field.lines).sum(1) / 2

    def units_of(self, variable):
        return self.units.variables[variable].units

    def grid(self, variable):
        """Return states, positions and weights that integrate over one variable."""
        if variable >= BIT:
            count = len(self.units.variables[variable].support)
            return np.arange(count), np.zeros(count), np.ones(count)
        parts = []
        for state, (low, high) in enumerate(self.field.numbers.ranges.T[self.units_of(variable)]):
            low, high = max(low, min(high, 0) - 9), min(high, max(low, 0) + 9)
            nodes, weights = low + (high - low) * (NODES + 1) / 2, WEIGHTS * (high - low) / 2
            parts.append(([state], [low], [1]) if low == high else ([state] * 60, nodes, weights))
        return tuple(map(np.concatenate, zip(*parts, strict=True)))

    def over(self, row, *variables, field=None):
        """Return a row's completions on the grid, and each one's weight."""
        grids = [self.grid(x) for x in variables]
        picks = [x.ravel() for x in np.indices([len(grid[0]) for grid in grids])]
        numbers, positions = (
            np.tile(x[row], (len(picks[0]), 1)) for x in (self.rows.state_numbers, self.positions)
        )
        weights = np.ones(len(numbers))
        for variable, (states, nodes, own), pick in zip(variables, grids, picks, strict=True):
            numbers[:, variable], weights = states[pick], weights * own[pick]
            if variable < BIT:
                positions[:, variable] = nodes[pick]
        return numbers, positions, np.log(weights) + self.log_weight(numbers, positions, field)

    def with_gaps(self, row, variables, count):
        numbers, positions = (
            np.tile(x[row], (count, 1)) for x in (self.rows.state_numbers, self.positions)
        )
        numbers[:, variables], positions[:, [x for x in variables if x < BIT]] = -1, np.nan
        return numbers, positions


@pytest.fixture(scope="module")
def machine():
    return Machine()


def test_the_example_has_every_kind_of_term(machine):
    numbers, points = machine.field.numbers, machine.field.numbers.is_point
    assert {(X, X), (X, BIT)} <= set(map(tuple, machine.field.products.pairs.tolist()))
    assert numbers.is_logged[SKEWED]
    assert points[machine.units_of(GRADE)].all()
    assert points[machine.units_of(W)].sum() == 1
    assert machine.field.lines.shape[1] == len(numbers) + 4


@pytest.mark.parametrize(
    ("low", "high"), [(-1, 2), (0.5, 0.51), (3, 1e6), (-1e6, -12), (30, 30.5), (-0.03, 0), (-9, 9)]
)
def test_a_piece_of_a_bell_curve_has_the_moments_of_quadrature(low, high):
    peak = np.clip(0, low, high)
    ends = max(low, peak - 15), min(high, peak + 15)
    mass, first, second = (
        integrate.quad(lambda t, k=k: (t - peak) ** k * np.exp((peak**2 - t**2) / 2), *ends)[0]
        for k in range(3)
    )
    truth = np.log(mass) - peak**2 / 2, peak + first / mass, second / mass - (first / mass) ** 2
    assert np.ravel(truncated_normal(np.array([low]), np.array([high]))) == pytest.approx(
        truth, abs=1e-5
    )


@pytest.mark.parametrize("kind", SAMPLERS)
@pytest.mark.parametrize("variable", range(7))
def test_a_cells_conditional_is_that_of_quadrature(machine, kind, variable):
    sampler, numbers = kind(machine.rbm, machine.field), machine.field.numbers
    own = slice(*sampler.table.starts[variable : variable + 2])
    known = sampler.chances(machine.rows.state_numbers, positions=machine.positions)
    for row in range(5):
        states, positions, log_weights = machine.over(row, variable)
        chances = softmax(log_weights)
        truth, (start, at) = (
            np.bincount(states[:, variable], chances),
            machine.with_gaps(row, [variable], 1),
        )
        swept = sampler.sweep(start, start < 0, 0, 1, 0, at)
        assert swept.chances[0, own] == pytest.approx(truth, abs=2e-4)
        assert known[row, own] == pytest.approx(truth, abs=2e-4)
        if variable < BIT:
            values = numbers.values(positions)[:, variable]
            deviation = np.sqrt(chances @ (values - chances @ values) ** 2)
            found = [x[0, variable] for x in numbers.mean_and_deviation(swept.moments)]
            # Within a bin, a logarithm's moments are approximated, least well in the open one.
            allowed = 0.03 if numbers.is_logged[variable] else 1e-3
            assert found == pytest.approx(
                [chances @ values, deviation], abs=allowed * max(deviation, 0.1)
            )


@pytest.mark.parametrize("kind", SAMPLERS)
@pytest.mark.parametrize("gaps", [(Y, SKEWED), (Y, W), (X, Y), (X, GROUP), (GRADE, BIT, GROUP)])
def test_sweeps_draw_several_gaps_from_their_joint_conditional(machine, kind, gaps):
    (count, n_sweeps), row = (300, 20) if kind is CellSampler else (8000, 150), 3
    states, positions, log_weights = machine.over(row, *gaps)
    chances, (start, at) = softmax(log_weights), machine.with_gaps(row, list(gaps), count)
    swept = kind(machine.rbm, machine.field).sweep(start, start < 0, n_sweeps, 0, 0, at)

    def statistics(states, positions):
        cells = [positions[:, x] if x < BIT else states[:, x] for x in gaps]
        return np.array([*cells, *(np.tanh(a * b) for a in cells for b in cells)])

    exact = statistics(states, positions)
    errors = np.sqrt((exact**2 @ chances - (exact @ chances) ** 2).clip(0) / count) + 1 / count
    assert (abs(statistics(*swept[::2]).mean(1) - exact @ chances) < 4.5 * errors).all()
    assert (swept.numbers[start >= 0] == start[start >= 0]).all()


@pytest.mark.parametrize("kind", SAMPLERS)
def test_two_gaps_slide_along_an_exact_relation(kind):
    a, b = np.random.default_rng(0).normal(size=(2, 400))
    model = bt.RBM(4, visible="binned", schema={"rules": []}, n_iter=0, random_state=0)
    rbm, field, *_ = model.fit(np.column_stack([a, b, a + b])).fitted_.direct[0]
    rows = model.prepare(np.tile([a[0], b[0], a[0] + b[0]], (1000, 1))).with_units(rbm.units)
    free = np.tile([True, True, False], (1000, 1))
    swept = kind(rbm, field).sweep(rows.state_numbers, free, 10, 0, 0, positions_in(rows, field))
    values = field.numbers.values(swept.positions)
    assert abs(values[:, 0] + values[:, 1] - values[:, 2]).max() < 0.01
    assert values[:, 0].std() == pytest.approx(0.5**0.5, abs=0.1)


def test_the_lines_gradient_is_that_of_the_objective(machine):
    rule, rows = UpdateRule("pl", likelihood_weight=0.4), range(4)
    plain = Coupled(
        machine.layer, machine.rows.mean, machine.units, rule, NumpyBackend(0), machine.start
    )
    plain.variables.weights[1][:] = machine.moves
    numbers, positions = machine.rows.state_numbers, machine.positions
    cells = np.hstack([machine.rows.states(), positions])
    gaps = np.zeros((4, cells.shape[1]), bool)
    gaps[0, machine.units_of(Y)] = True
    gradient = plain.of(cells[:4], gaps, cells[10:20])[1]

    def objective(moves):
        field = machine.start.moved(moves)
        weights = machine.log_weight(numbers[:20], positions[:20], field)
        known = [(row, x) for row in rows for x in range(7) if (row, x) != (0, Y)]
        terms = [
            weights[row] - np.logaddexp.reduce(machine.over(row, x, field=field)[2])
            for row, x in known
        ]
        return sum(terms) / 4 + 0.4 * (weights[:4].mean() - weights[10:].mean())

    for direction in np.random.default_rng(0).normal(0, 1e-4, (3, *gradient.shape)):
        slope = (objective(machine.moves + direction) - objective(machine.moves - direction)) / 2
        assert (gradient * direction).sum() == pytest.approx(slope, rel=5e-3)


def test_the_kernels_train_as_the_equations_do(machine):
    rule, order = UpdateRule("pl", 1, 100, 0.9, True, l2_penalty=3.0), np.arange(300)
    start = machine.start._replace(field=machine.field)
    model = machine.layer, machine.rows.mean, machine.units, rule
    fused, plain = (
        CellTrainer(*model, 0, start),
        PlainTrainer(Coupled(*model, NumpyBackend(0), start)),
    )
    for trainer in (fused, plain) * 3:
        trainer.train(machine.rows, order, 0.02, 1e-3)
    before = (*machine.layer, machine.field.lines)
    after = [(*x.parameters(), x.field().lines) for x in (fused, plain)]
    for first, ours, theirs in zip(before, *after, strict=True):
        # The kernels leave out states that are less likely than 1e-4.
        assert np.linalg.norm(ours - theirs) < 0.02 * np.linalg.norm(theirs - first)


def test_both_engines_learn_alike_with_gaps_and_chains(machine):
    values = machine.rows.dense().copy()
    values[::3, X] = values[1::4, Y] = values[::5, 6:] = np.nan
    rows, order = replace(machine.rows, values=values, has_gaps=True), np.arange(300)
    rule = UpdateRule("pl", 1, 150, 0.9, True, likelihood_weight=1.0)
    model, start = (
        (machine.layer, rows.mean, rows.units, rule),
        machine.start._replace(field=machine.field),
    )
    trainers = [CellTrainer(*model, seed, start) for seed in (0, 1)]
    trainers.append(PlainTrainer(Coupled(*model, NumpyBackend(0), start)))
    for trainer in trainers * 8:
        trainer.train(rows, order, 0.03, 0)
    first, again, plain = (x.field().lines for x in trainers)
    by_chance = np.linalg.norm(first - again)
    assert (
        np.linalg.norm(first - plain)
        < 1.5 * by_chance
        < np.linalg.norm(first - machine.field.lines)
    )
