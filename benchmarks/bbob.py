"""Rank the optimizers on the 24 BBOB functions, in 4 and 12 dimensions at 55 and 255 trials.

Optimizers are ranked on each function and instance by their best value, and the table gives the
mean rank (1 is best). Needs the package ioh.
"""

import argparse
import time

import ioh
import pandas as pd

import boltztune as bt
from boltztune.optimizers.registry import ALIASES, OPTIMIZERS

ENTRANTS = [*OPTIMIZERS, *ALIASES, "random:quaternion"]
BUDGETS = (55, 255)
# These never look at the budget, so the shorter search is the start of the longer one.
BUDGET_FREE = {"auto", "hyperopt-rs", "hyperopt-tpe", "optuna-tpe", "cma-es"}


def best_values(optimizer, function, instance, dimension):
    problem = ioh.get_problem(function, instance, dimension, ioh.ProblemClass.BBOB)
    space = {f"x{i}": bt.Float(-5, 5) for i in range(dimension)}

    def scores(budget):
        return bt.minimize(
            lambda params: problem(list(params.values())),
            space,
            optimizer=optimizer,
            n_trials=budget,
            random_state=100 * instance + function,
        ).trials["score"]

    if optimizer in BUDGET_FREE:
        longest = scores(max(BUDGETS))
        return {budget: longest[:budget].min() for budget in BUDGETS}
    return {budget: scores(budget).min() for budget in BUDGETS}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--instances", type=int, default=2)
    parser.add_argument("--functions", type=int, default=24)
    parser.add_argument("--optimizers", default=",".join(ENTRANTS))
    options = parser.parse_args()

    started = time.process_time()
    results = pd.DataFrame(
        {"optimizer": name, "task": (function, instance), "D": dimension, "trials": n, "best": best}
        for name in options.optimizers.split(",")
        for function in range(1, options.functions + 1)
        for instance in range(1, options.instances + 1)
        for dimension in (4, 12)
        for n, best in best_values(name, function, instance, dimension).items()
    )
    results["rank"] = results.groupby(["task", "D", "trials"])["best"].rank()
    table = results.pivot_table("rank", "optimizer", ["D", "trials"])
    table.columns = [f"D={dimension}, n={n}" for dimension, n in table.columns]
    table["all"] = table.mean(axis=1)
    by_task = results.groupby(["optimizer", "task"])["rank"].mean()
    table["stderr"] = by_task.groupby("optimizer").sem()
    print(table.sort_values("all").round(1).to_string())
    print(f"{time.process_time() - started:.0f} s of CPU time")


if __name__ == "__main__":
    main()
