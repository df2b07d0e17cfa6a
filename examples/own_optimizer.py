"""An optimizer of your own: a (1 + λ) evolution strategy. Run with: python own_optimizer.py

From this folder, a plan file or ``--optimizer`` can name it as ``own_optimizer:HillClimber``.
"""

import numpy as np

import boltztune as bt


class HillClimber:
    """Try a few random steps from the best point. Widen them after a success, else narrow them."""

    def __init__(self, problem: bt.Problem, offspring: int = 4, step: float = 0.2):
        self.space, self.offspring, self.step = problem.space, offspring, step
        # Drawing from this seed alone makes a search repeatable, and lets it resume.
        self.rng = np.random.default_rng(problem.seed)
        self.best, self.best_value = self.rng.random(len(self.space)), np.inf

    def ask(self) -> list[dict]:
        steps = self.rng.normal(0, self.step, (self.offspring, len(self.space)))
        self.points = np.clip(self.best + steps, 0, 1)
        # from_unit takes care of log scales, integers and choices.
        return [
            {name: self.space[name].from_unit(x) for name, x in zip(self.space, row, strict=True)}
            for row in self.points
        ]

    def tell(self, values: list[float]) -> None:
        winner = np.argmin(values)
        if values[winner] < self.best_value:
            self.best, self.best_value = self.points[winner], values[winner]
            self.step = min(self.step * 1.3, 0.5)
        else:
            self.step *= 0.7


def bowl(params: dict) -> float:
    return np.log10(params["rate"] / 0.01) ** 2 + (params["units"] - 7) ** 2


if __name__ == "__main__":
    space = {"rate": bt.Float(1e-4, 1, log=True), "units": bt.Int(1, 9)}
    result = bt.minimize(bowl, space, optimizer=HillClimber, n_trials=100)
    print(f"rate {result.best_params['rate']:.3f}, units {result.best_params['units']}")
