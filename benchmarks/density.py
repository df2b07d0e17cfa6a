"""Likelihoods and samples: modes, the usual benchmarks, a protein family and speed.

Usage: python benchmarks/density.py [TASK ...] [--out DIR] [--timeout SECONDS] [--jobs N] [--seed N]

BOLTZTUNE_DATA must hold density/NAME.{train,valid,test}.data.gz, proteins/kunitz.fasta.gz and
proteins/kunitz-contacts.csv. --out names a new folder that keeps the searches.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from common import mnist_bits
from scipy.special import logsumexp
from sklearn.neural_network import MLPClassifier

import boltztune as bt

DATA = Path(os.environ.get("BOLTZTUNE_DATA", "."))
PUBLISHED = {
    "nltcs": -5.99,
    "plants": -12.81,
    "jester": -51.29,
    "dna": -79.06,
    "mushrooms": None,
    "accidents": -26.74,
    "baudio": -39.80,
    "bbc": -248.50,
}
SHARES, FLIPPED = np.array([0.50, 0.25, 0.15, 0.07, 0.03]), 0.05
Options = argparse.Namespace


def tune(name: str, options: Options, *arguments: Any) -> tuple[dict[str, Any], Any]:
    """Run the command, and return what it prints and its model."""
    out = options.out / f"{name}-{options.timeout}-{options.seed}"
    flags = "--timeout", options.timeout, "--jobs", options.jobs, "--out", out, "--json"
    flags += "--seed", options.seed
    command = sys.executable, "-m", "boltztune", "tune", *arguments, "--objective", "likelihood"
    done = subprocess.run(list(map(str, command + flags)), capture_output=True, text=True)
    if done.returncode:
        raise RuntimeError(done.stderr)
    result = json.loads(done.stdout)
    print(f"{result['n_trials']} trials, {result['seconds']:.0f} s: {result['best_params']}")
    return result, bt.load(out)


def print_checked(printed: float, model: Any, test: Any) -> None:
    """Print the command's value beside estimates that share no chains with each other."""
    estimates = [model.log_likelihood(test, method="ais", random_state=1, **THOROUGH)]
    if model.fitted_.equilibrium is not None:
        estimates.append(model.log_likelihood(test, method="ladder"))
    if (model.n_features_in_ if model.direct is True else min(model.components_.shape)) <= 20:
        estimates.append(model.log_likelihood(test, method="exact"))
    checks = ", ".join(
        f"{x.method} {x.value:.3f} ± {x.stderr:.3f}{', not trusted' * (not x.is_trusted)}"
        for x in estimates
    )
    print(f"Printed {printed:.3f}; {checks}")


THOROUGH = {"n_temperatures": 18_000, "n_chains": 64, "n_repeats": 3, "reverse": False}


def bits(name: str, part: str) -> np.ndarray:
    return np.loadtxt(DATA / f"density/{name}.{part}.data.gz", np.uint8, delimiter=",")


def binary_set(name: str, options: Options) -> None:
    train, valid, test = (DATA / f"density/{name}.{x}.data.gz" for x in ("train", "valid", "test"))
    result, model = tune(name, options, train, "--valid", valid, "--test", test)
    rows = bits(name, "test")
    assert model.components_.shape[1] == rows.shape[1], "every column must count"
    print_checked(result["test_score"], model, rows)
    print(f"Best published: {PUBLISHED[name]}")


def plain_fit(_: Options) -> None:
    """ptt's defaults on isolated modes. With 16 hidden units, the likelihood is exact."""
    train, test = bits("mushrooms", "train"), bits("mushrooms", "test")
    for seed in range(3):
        started = time.perf_counter()
        model = bt.RBM(16, algorithm="ptt", n_iter=300, random_state=seed).fit(train)
        seconds, found = time.perf_counter() - started, model.log_likelihood(test, method="exact")
        print(f"Seed {seed}: {found.value:.2f} on the test rows, in {seconds:.0f} s", flush=True)


def caltech(_: Options) -> None:
    """Direct couplings, on the training rows alone. Validation rows chose these settings."""
    data = bt.load_dataset("caltech101-silhouettes")
    rule = {"l2_penalty": 40, "learning_rate": 0.015, "learning_rate_schedule": "late"}
    quick, scored = {"n_temperatures": 1500, "n_chains": 32, "n_repeats": 1}, []
    for n_iter in (15, 35):
        model = bt.RBM(64, direct=True, n_iter=n_iter, random_state=0, **rule)
        found = model.fit(data.train.values).log_likelihood(data.valid.values, **quick)
        print(f"{n_iter} epochs: {found.value:.1f} on the validation rows", flush=True)
        scored.append((found.value, model))
    model = max(scored, key=lambda pair: pair[0])[1]
    found = model.log_likelihood(data.test.values, n_temperatures=15_000, n_chains=64, n_repeats=3)
    print(f"Test: {found}", flush=True)
    # Long chains would have drifted into a heavy mode that the rows are not in.
    own = model.sample(64, burn_in=20_000, random_state=0)
    check = model.log_likelihood(own, n_temperatures=4000, n_chains=64, n_repeats=1)
    print(f"log Z from the model's own samples: {check.log_z:.2f} ± {check.stderr:.2f}")
    print(f"{time.process_time():.0f} s of CPU time in all")


def clusters(n_rows: int, seed: int, shares: np.ndarray = SHARES) -> tuple[np.ndarray, np.ndarray]:
    """Return rows that are noisy copies of random centres, and the centres."""
    rng = np.random.default_rng(seed)
    centres = rng.random((len(shares), 100)) < 0.5
    noise = rng.random((n_rows, 100)) < FLIPPED
    return (centres[rng.choice(len(shares), n_rows, p=shares)] ^ noise).astype(np.uint8), centres


def distance(labels: np.ndarray, shares: np.ndarray) -> str:
    found = np.bincount(labels, minlength=len(shares)) / len(labels)
    return f"shares {found.round(3).tolist()}, total variation {abs(found - shares).sum() / 2:.3f}"


def five_clusters(options: Options) -> None:
    rows, centres = clusters(9000, seed=1)
    train, valid, test = np.split(rows, [5000, 7000])

    def true_scores(rows: np.ndarray) -> np.ndarray:
        flips = (rows[:, None] != centres).sum(2)
        return logsumexp(flips * np.log(FLIPPED) + (100 - flips) * np.log1p(-FLIPPED), 1, SHARES)

    budget = {"timeout": options.timeout, "n_jobs": options.jobs}
    result = bt.tune(bt.RBM(), train, validation=valid, test=test, objective="likelihood", **budget)
    print(f"{result.n_trials} trials, {result.n_failed} failed: {result.best_params}")
    truth = true_scores(valid)
    print(
        f"Best trial {result.trials['score'].max():.2f}; the true distribution "
        f"{truth.mean():.2f} ± {truth.std() / np.sqrt(len(truth)):.2f}"
    )
    print(f"Test {result.test_score:.2f}; the true distribution {true_scores(test).mean():.2f}")
    samples = result.best_model.sample(10_000, random_state=0)
    print("Samples:", distance((samples[:, None] != centres).sum(2).argmin(1), SHARES))


def print_digits(model: Any) -> None:
    """The samples are model-labelled, by a classifier that has seen only real digits."""
    train, test = bt.load_dataset("mnist").train, bt.load_dataset("mnist").test
    judge = MLPClassifier((100,), max_iter=4, random_state=0).fit(train.values > 127, train.labels)
    samples = np.asarray(model.sample(2000, random_state=0), float)
    samples = samples > samples.max() / 2
    print(f"The classifier's accuracy: {judge.score(test.values > 127, test.labels):.1%}")
    print("Samples:", distance(judge.predict(samples), np.bincount(train.labels) / len(train)))


def mnist(options: Options) -> None:
    result, model = tune("mnist", options, "mnist", "--threshold", 127)
    print(f"Test: {result['test_score']:.1f}")
    print_digits(model)


def joint_dbm(_: Options) -> None:
    rows = mnist_bits(60_000).train
    careful = {"learning_rate_schedule": "linear", "init_scale": 0.01, "batch_size": 100}
    for algorithm, rate in ("pcd", 0.02), ("ptt", 0.3):
        model = bt.DBM(
            (400, 100), algorithm=algorithm, learning_rate=0.05, random_state=0, **careful
        )
        model.set_params(n_iter=5, n_joint_iter=10, joint_learning_rate=rate).fit(rows)
        bound = model.log_likelihood(mnist_bits().test, reverse=False)
        print(f"{algorithm}: test {bound.value:.1f} ± {bound.stderr:.1f} ({bound.method})")
        print_digits(model)


def ising(_: Options) -> None:
    """A chain of spins, in which each link agrees by itself with the odds exp(2 K)."""
    rng = np.random.default_rng(0)
    links = rng.uniform(0.2, 1, 49) * rng.choice([-1, 1], 49)
    flips = rng.random((5000, 50)) > np.append(0.5, 1 / (1 + np.exp(-2 * links)))
    found = bt.RBM(0, direct=True, random_state=0).fit(flips.cumsum(1) % 2).couplings_ / 4
    errors, others = np.diag(found, 1) - links, found[np.triu_indices(50, 2)]
    for name, values in ("49 links of 0.2 to 1", errors), ("All other pairs", others):
        print(f"{name}: off by {values.std():.3f}, and at most by {abs(values).max():.3f}")


def potts(_: Options) -> None:
    family = bt.read_table(DATA / "proteins/kunitz.fasta.gz")
    model = bt.RBM(0, direct=True, n_iter=3, learning_rate_schedule="late", random_state=0)
    started = time.process_time()
    model.fit(family.values, sample_weight=family.weights)
    print(f"Trained in {time.process_time() - started:.0f} s")
    print_family(model, family)


def kunitz(options: Options) -> None:
    path = DATA / "proteins/kunitz.fasta.gz"
    result, model = tune("kunitz", options, path)
    print(f"Test: {result['test_score']:.2f}")
    print_family(model, bt.read_table(path))


def print_family(model: Any, family: Any) -> None:
    both = pd.concat([family.values, model.sample(10_000, random_state=0)])
    one_hot = pd.get_dummies(both, prefix_sep="=", dtype=np.float32)
    sites = pd.factorize(one_hot.columns.str.partition("=").get_level_values(0))[0]
    real, drawn = np.split(one_hot.to_numpy(), [len(family)])
    pairs = sites[:, None] < sites
    fit = np.corrcoef(np.cov(real.T, aweights=family.weights)[pairs], np.cov(drawn.T)[pairs])[0, 1]

    contacts = {*map(frozenset, pd.read_csv(DATA / "proteins/kunitz-contacts.csv").to_numpy())}
    first, second = np.triu_indices(family.values.shape[1], 5)
    strongest = np.argsort(-model.couplings().to_numpy()[first, second])[:53]
    hits = [frozenset((first[x] + 1, second[x] + 1)) in contacts for x in strongest]
    print(f"Two-site fit {fit:.3f}, contact precision {np.mean(hits):.3f}")


_TIMING = """
import sys, time, warnings, numpy as np, boltztune as bt
warnings.simplefilter("ignore")
model, rows = bt.load(sys.argv[1]), np.load(sys.argv[2])
for job in (
    lambda n: model.log_likelihood(rows, method="ais", n_temperatures=5 * n),
    lambda n: model.sample(1000, burn_in=n, random_state=0),
):
    job(4)
    started = time.perf_counter()
    job(1000)
    print(time.perf_counter() - started)
"""
_TRAINING = """
import sys, numpy as np, boltztune as bt
model = bt.RBM(256, algorithm="pcd", learning_rate=0.02, n_iter=3, random_state=0)
model.fit(np.load(sys.argv[2])).save(sys.argv[1])
"""


def speed(options: Options) -> None:
    """Time the calls with their default effort, on a model that both versions read."""
    files = options.out / "timed.safetensors", options.out / "timed.npy"
    sets = {"MNIST": mnist_bits(5000).train, "plants": bits("plants", "train")[:5000]}

    def run(code: str, release: bool) -> list[float]:
        path = {"PYTHONPATH": str(options.release / "src")} if release else {}
        lines = subprocess.check_output([sys.executable, "-c", code, *files], env=os.environ | path)
        return list(map(float, lines.split()))

    for name, rows in sets.items():
        np.save(files[1], rows)
        run(_TRAINING, release=True)
        for call, then, now in zip(
            ("AIS", "sample"), run(_TIMING, True), run(_TIMING, False), strict=True
        ):
            print(f"{call}, {name}: release {then:.2f} s, now {now:.2f} s, {then / now:.1f}×")
    peer, ours = _protein_steps()
    print(f"A pcd step on Kunitz: rbms {peer:.1f} ms, ours {ours:.1f} ms, {peer / ours:.1f}×")


def _protein_steps(n_steps: int = 40) -> tuple[float, float]:
    import torch
    from rbms.potts_bernoulli.classes import PBRBM
    from rbms.training.pcd import fit_batch_pcd

    letters = bt.read_table(DATA / "proteins/kunitz.fasta.gz", weights=False).values.to_numpy(str)
    codes = np.unique(letters[: 256 * n_steps], return_inverse=True)[1].reshape(-1, 53)

    generator = torch.Generator().manual_seed(0)
    weights = 0.01 * torch.randn(53, 21, 100, generator=generator)
    peer = PBRBM(weights, torch.zeros(53, 21), torch.zeros(100))
    for parameter in peer.parameters():
        parameter.grad = torch.zeros_like(parameter)
    optimizer = torch.optim.SGD(peer.parameters(), lr=0.01, maximize=True)
    chains, times = peer.init_chains(256), []
    for batch in torch.tensor(codes, dtype=torch.float32).split(256):
        started = time.perf_counter()
        optimizer.zero_grad(set_to_none=False)
        chains, _ = fit_batch_pcd((batch, torch.ones(256)), chains, peer, 10, beta=1.0)
        optimizer.step()
        times.append(time.perf_counter() - started)

    visible = [f"categorical:{site}" for site in range(53) for _ in range(21)]
    rule = {"batch_size": 256, "n_chains": 256, "gibbs_steps": 10, "learning_rate": 0.01}
    model = bt.RBM(100, algorithm="pcd", visible=visible, init_scale=0.01, random_state=0, **rule)
    run = model.start(np.eye(21, dtype=np.uint8)[codes].reshape(len(codes), -1))
    run.advance(1)
    started = time.perf_counter()
    run.advance(5)
    return 1000 * float(np.median(times)), 1000 * (time.perf_counter() - started) / 5 / n_steps


TASKS = {
    "clusters": five_clusters,
    "mnist": mnist,
    "joint-dbm": joint_dbm,
    **{name: partial(binary_set, name) for name in PUBLISHED},
    "plain-fit": plain_fit,
    "caltech": caltech,
    "kunitz": kunitz,
    "potts": potts,
    "ising": ising,
    "speed": speed,
}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", help=", ".join(TASKS))
    parser.add_argument("--out", type=Path)
    parser.add_argument("--timeout", type=int, default=300)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--release", type=Path, help="a checkout of an earlier release, for speed")
    given = parser.parse_args()
    scratch = tempfile.TemporaryDirectory()
    given.out = given.out or Path(scratch.name, "searches")
    given.out.mkdir()
    warnings.simplefilter("ignore")
    for task in given.tasks or TASKS:
        print(f"== {task}", flush=True)
        TASKS[task](given)
        sys.stdout.flush()
