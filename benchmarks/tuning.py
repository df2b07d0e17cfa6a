"""``tune`` against Optuna's TPE on scikit-learn's RBM: test error against time, on one thread.

Both get 55 trials, at most 100 hidden units, 10 epochs and batches of 20. Each of our points is a
whole ``tune`` call with that many trials, its final trainings included. Times are CPU times, and
figures are medians over three seeds. Usage: python benchmarks/tuning.py [PLOT.png]
"""

import sys
import time
from pathlib import Path

import numpy as np
import optuna
from common import Split, blas_kernels, hold_out, peer_error, semeion, three_sets
from matplotlib.figure import Figure
from sklearn.neural_network import BernoulliRBM
from threadpoolctl import threadpool_limits

import boltztune as bt
from boltztune.models import compile_kernels

N_TRIALS, BATCH, SEEDS = 55, 20, range(3)
PICTURE = Path("error-against-time.png")
BUDGETS = (1, 4, 16, N_TRIALS)
SPACE = {  # the default one for images, but for the number of units
    "n_components": bt.Int(6, 100, log=True),
    "learning_rate": bt.Float(0.01, 2, log=True),
    "weight_decay": bt.Float(1e-6, 1e-2, log=True),
    "momentum": bt.Float(0, 0.9),
    "init_scale": bt.Float(0.01, 1, log=True),
    "centering": bt.Choice([False, True]),
    "learning_rate_schedule": "late",
}
OTHER_MODELS = {
    "DBN, 2 layers": bt.DBN(),
    "DBM, 2 layers": bt.DBM(),
    "RBM, pcd": bt.RBM(algorithm="pcd"),
    "RBM, fpcd": bt.RBM(algorithm="fpcd"),
}


def ours(model, data: Split, seed: int, n_trials: int = N_TRIALS) -> tuple[float, float]:
    started = time.process_time()
    result = bt.tune(model, data.train, space=SPACE, n_trials=n_trials, n_jobs=1, random_state=seed)
    return time.process_time() - started, result.best_model.reconstruction_error(data.test)


def peers(data: Split, seed: int) -> list[tuple[float, float]]:
    """Return the time and test error of stopping after each of ``BUDGETS``."""
    fitting, validation = hold_out(data.train, BATCH, seed)

    def fit(rows: np.ndarray, **params) -> BernoulliRBM:
        return BernoulliRBM(batch_size=BATCH, n_iter=10, random_state=seed, **params).fit(rows)

    def objective(trial: optuna.Trial) -> float:
        trial.suggest_int("n_components", 5, 100)
        trial.suggest_float("learning_rate", 0.001, 1, log=True)
        return peer_error(fit(fitting, **trial.params), validation)

    study = optuna.create_study(sampler=optuna.samplers.TPESampler(seed=seed))
    points, searching = [], 0.0
    for budget in BUDGETS:
        started = time.process_time()
        study.optimize(objective, budget - len(study.trials))
        searching += (searched := time.process_time()) - started
        winner = fit(data.train[: len(data.train) // BATCH * BATCH], **study.best_params)
        points.append((searching + time.process_time() - searched, peer_error(winner, data.test)))
    return points


def main(plot: str | Path = PICTURE) -> None:
    compile_kernels()
    optuna.logging.set_verbosity(optuna.logging.WARNING)
    sets = [three_sets(seed) for seed in SEEDS]
    ours(bt.RBM(), sets[0]["Semeion"], 0, 1)  # imports
    figure = Figure(figsize=(10, 3.2), layout="constrained")
    print(f"BLAS: {blas_kernels()}")
    print("data     mean image   TPE s   error  tune s   error  lower by  passes TPE in")
    for name, axes in zip(sets[0], figure.subplots(1, 3), strict=True):
        splits = [each[name] for each in sets]
        theirs = np.median([peers(splits[seed], seed) for seed in SEEDS], axis=0)
        curves = [[ours(bt.RBM(), splits[seed], seed, n) for n in BUDGETS] for seed in SEEDS]
        own = np.median(curves, axis=0)
        baseline = np.median([np.square(test - train.mean(0)).mean() for train, test in splits])
        (peer_time, peer_end), (own_time, own_end) = theirs[-1], own[-1]
        passed = min((seconds for seconds, error in own if error < peer_end), default=np.inf)
        print(
            f"{name:9}{baseline:10.4f}{peer_time:8.1f}{peer_end:8.4f}{own_time:8.1f}{own_end:8.4f}"
            f"{1 - own_end / peer_end:10.0%}  1/{peer_time / passed:.0f} of its time",
            flush=True,
        )
        axes.axhline(baseline, color="grey", linestyle=":", label="mean image")
        axes.plot(*theirs.T, "s-", color="tab:orange", label="Optuna's TPE on scikit-learn")
        axes.plot(*own.T, "o-", color="tab:blue", label="boltztune")
        axes.set(title=name, xscale="log", xlabel="seconds, one thread", ylim=(0, None))
        axes.xaxis.set_major_formatter("{x:g}")
        axes.tick_params(which="minor", labelbottom=False)  # they overlap on a narrow range
    figure.axes[0].set_ylabel("test reconstruction error")
    figure.axes[0].legend(frameon=False, loc="lower left", fontsize="small")
    figure.savefig(plot, dpi=100)
    for name, model in OTHER_MODELS.items():
        errors = [ours(model, semeion(seed=seed), seed)[1] for seed in SEEDS]
        print(f"Semeion, {name}: {np.median(errors):.4f}", flush=True)


if __name__ == "__main__":
    with threadpool_limits(1):
        main(*sys.argv[1:])
