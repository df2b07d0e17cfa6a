"""The papers' question, asked fairly: does a hypercomplex or a hybrid space help a search?

    python benchmarks/encodings_compared.py FOLDER [SET ...]

Each encoding runs under ihs, pso and random search, with equal budgets. The sets are the papers'
three, with an RBM in ranges that work, and bbob. FOLDER keeps the studies, so a call can resume.
"""

import sys
from functools import cache
from pathlib import Path

import numpy as np
import pandas as pd
from common import caltech, mnist_bits, semeion

import boltztune as bt
from boltztune.studies.statistics import holm, signed_rank

ENCODINGS = ("real", "quaternion", "octonion", "real+quaternion")
METHODS = ("ihs", "pso", "random")
OPTIMIZERS = {
    f"{method} {encoding}": f"{method}:{encoding}" for method in METHODS for encoding in ENCODINGS
}
OPTIMIZERS |= {
    f"{method} real+quaternion, equal": bt.OptimizerSpec.parse(
        f"{method}:real+quaternion", shares="equal"
    )
    for method in METHODS[:1]
}
RUNS, TRIALS, ROWS = 10, 55, 600
SPACE = {
    "n_components": bt.Int(5, 100),
    "learning_rate": bt.Float(0.005, 2, log=True),
    "weight_decay": bt.Float(1e-6, 1e-2, log=True),
    "momentum": bt.Float(0, 0.95),
}


def on_images(name: str, folder: Path) -> pd.DataFrame:
    """Return test errors. The searches share 600 training and validation rows of each set."""
    train, test = {"semeion": semeion(0.7), "caltech": caltech(), "mnist": mnist_bits()}[name]
    train = train[np.random.default_rng(0).permutation(len(train))[:ROWS]]
    settings = {"optimizers": OPTIMIZERS, "runs": RUNS, "n_trials": TRIALS, "space": SPACE}
    results = bt.compare({name: train}, test=test, out=folder / name, **settings).results
    print(f"{name}: the mean image gives {results['baseline_test'].mean():.4f}")
    return results.pivot(index="run", columns="optimizer", values="test_score")


def on_bbob(dimension: int, n_trials: int) -> pd.DataFrame:
    """Return the gap to the optimum for each of the 24 functions, as a geometric mean of five."""
    import ioh

    @cache
    def problem(function: int, instance: int) -> ioh.problem.BBOB:
        return ioh.get_problem(function, instance, dimension, ioh.ProblemClass.BBOB)

    def gap(function: int, instance: int, optimizer: object) -> float:
        f, space = (
            problem(function, instance),
            {f"x{at}": bt.Float(-5, 5) for at in range(dimension)},
        )
        settings = {
            "optimizer": optimizer,
            "n_trials": n_trials,
            "random_state": 100 * instance + function,
        }
        best = bt.minimize(lambda x: f(list(x.values())), space, **settings).best_value
        return max(best - f.optimum.y, 1e-8)

    logs = {
        label: [np.mean([np.log(gap(f, n, optimizer)) for n in range(1, 6)]) for f in range(1, 25)]
        for label, optimizer in OPTIMIZERS.items()
    }
    return np.exp(pd.DataFrame(logs))


def print_table(title: str, errors: pd.DataFrame) -> None:
    """Print ratios of geometric means. A star marks p < 0.05 after Holm's correction."""
    logs = np.log(errors[list(OPTIMIZERS)])
    table = pd.DataFrame({"error": np.exp(logs.mean()).map("{:.4g}".format)})
    rivals = {
        "over real": {x: f"{x.split()[0]} real" for x in logs},
        "over random": {x: f"random {x.split()[1].rstrip(',')}" for x in logs},
    }
    for column, others in rivals.items():
        gaps = {x: (logs[x] - logs[other]).to_numpy() for x, other in others.items() if x != other}
        p_values = holm([signed_rank(own)[1] for own in gaps.values()])
        for (label, own), p in zip(gaps.items(), p_values, strict=True):
            table.loc[label, column] = f"{np.exp(own.mean()):.2f}{'*' * int(p < 0.05)}"
    print(f"{title}\n{table.fillna('').to_string()}\n", flush=True)


def main(folder: str, *names: str) -> None:
    for name in names or ("semeion", "caltech", "mnist", "bbob"):
        if name != "bbob":
            print_table(name, on_images(name, Path(folder)))
        for size in ((4, 55), (12, 255)) if name == "bbob" else ():
            print_table("BBOB in {} dimensions, {} trials".format(*size), on_bbob(*size))


if __name__ == "__main__":
    main(*sys.argv[1:])
