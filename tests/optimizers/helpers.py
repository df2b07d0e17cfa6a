import math

import numpy as np

from boltztune import Float, OptimizerSpec, Problem


def cube(n_variables, low=0.0, high=1.0):
    return {f"x{i}": Float(low, high) for i in range(n_variables)}


def build(name, space=4, n_trials=255, seed=0, starts=(), **params):
    space = cube(space) if isinstance(space, int) else space
    return OptimizerSpec.parse(name, **params).build(Problem(space, n_trials, seed, starts))


def ask(optimizer):
    return np.array([list(params.values()) for params in optimizer.ask()])


def started(name, points=None, values=None, space=4, **options):
    """An optimizer after its initial batch, which is replaced by ``points`` if they are given."""
    if points is not None:
        points = np.array(points, float)
        space = points.shape[1] if space == 4 else space
        options["population"] = len(points)
    optimizer = build(name, space, **options)
    if points is not None:
        optimizer.points[:] = points
        if hasattr(optimizer, "positions"):
            optimizer.positions[:] = points
    size = len(optimizer.ask())
    optimizer.tell(list(range(size)) if values is None else values)
    return optimizer


def reject(optimizer):
    """Ask for a batch and call it all failed, which freezes most populations. Return its points."""
    optimizer.tell([math.inf] * len(optimizer.ask()))
    return optimizer.candidates.copy()


def rejected(optimizer, n_batches):
    return np.vstack([reject(optimizer) for _ in range(n_batches)])


def run(optimizer, f):
    """Spend the budget on ``f``, which takes a row per point. Return all points and values."""
    points, values, left = [], [], optimizer.problem.n_trials
    while left > 0:
        points.append(ask(optimizer))
        values.append(f(points[-1]))
        optimizer.tell(values[-1])
        left -= len(values[-1])
    return np.vstack(points)[: left or None], np.concatenate(values)[: left or None]


def assert_share(events, probability):
    """Within four standard errors."""
    events = np.asarray(events)
    assert abs(events.mean() - probability) <= 4 * math.sqrt(
        probability * (1 - probability) / events.size
    )
