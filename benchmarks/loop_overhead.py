"""Time ``minimize`` per trial on an objective that costs next to nothing.

Targets: the metaheuristics stay under 0.2 ms per trial and at least 10× below Optuna's TPE at 255
trials, and no optimizer of ours slows down over 10,000 trials.
"""

import argparse
import time

import numpy as np
import pandas as pd

import boltztune as bt
from boltztune.optimizers.registry import ALIASES, OPTIMIZERS

WRAPPED = ["hyperopt-rs", "hyperopt-tpe", "optuna-tpe", "cma-es"]
LAYER = {
    "units": bt.Int(5, 100),
    "rate": bt.Float(1e-3, 1, log=True),
    "decay": bt.Float(1e-6, 1e-2, log=True),
    "momentum": bt.Float(0, 0.9),
}


def milliseconds(optimizer, space, n_trials):
    """Return the time per trial of the whole call, of its first tenth and of its last tenth."""
    calls = []

    def objective(params):
        calls.append(time.perf_counter())
        return sum([(value - 0.3) ** 2 for value in params.values()])

    started = time.perf_counter()
    bt.minimize(objective, space, optimizer=optimizer, n_trials=n_trials)
    whole = (time.perf_counter() - started) / n_trials
    gaps, tenth = np.diff(calls), n_trials // 10
    return 1000 * np.array([whole, gaps[:tenth].mean(), gaps[-tenth:].mean()])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--layers", type=int, default=1, help="four variables each")
    parser.add_argument("--long", type=int, default=10_000, help="trials of the long search")
    parser.add_argument("--repeats", type=int, default=3)
    options = parser.parse_args()
    space = {f"{name}{i}": d for i in range(options.layers) for name, d in LAYER.items()}

    def median(name, n_trials):
        return np.median([milliseconds(name, space, n_trials) for _ in range(options.repeats)], 0)

    rows = {}
    for name in [*OPTIMIZERS, *ALIASES]:
        milliseconds(name, space, 30)  # imports
        rows[name] = {"ms at 255": median(name, 255)[0]}
        if name not in WRAPPED:
            whole, first, last = median(name, options.long)
            rows[name] |= {f"ms at {options.long}": whole, "last / first tenth": last / first}
    table = pd.DataFrame(rows).T
    table.insert(1, "× below TPE", table["ms at 255"]["optuna-tpe"] / table["ms at 255"])
    print(f"{len(space)} variables")
    print(table.round(3).to_string(na_rep=""))


if __name__ == "__main__":
    main()
