"""Study folders with made-up results, so that what a report must say is known beforehand."""

import itertools

import numpy as np

from boltztune.results.records import DataSummary, Images, Registration, SearchKey, Trial, Winner
from boltztune.results.store import Store

CHECKSUM = "c0ffee" * 10 + "abcd"
RBM = ("rbm", 1, "cd")


def write_folder(
    folder,
    score_of,
    *,
    mode="compare",
    settings=None,
    datasets=("toy",),
    models=(RBM,),
    optimizers=("a", "b", "c"),
    runs=8,
    budget=lambda key: 12,
    objective="reconstruction",
    variable="learning_rate",
    choices=("cd", "pcd"),
    error="diverged",
    command="boltztune compare toy",
    image_shape=(4, 4),
    has_test=True,
):
    """``score_of(key)`` gives a test score, "unfinished", "unstarted" or "failed"."""
    keys = [
        SearchKey(dataset, *model, optimizer, run)
        for dataset, model, optimizer, run in itertools.product(
            datasets, models, optimizers, range(1, runs + 1)
        )
    ]
    is_gain = objective == "accuracy"
    space = {variable: {"low": 1e-3, "high": 1, "log": True}, "choice": {"choices": list(choices)}}
    rng = np.random.default_rng(0)

    def trial(number, floor):
        params = {variable: 10 ** rng.uniform(-3, 0), "choice": choices[number % len(choices)]}
        if number == 2 or floor is None:
            return Trial(number, params, np.nan, "failed", 0.01, error=error)
        return Trial(number, params, floor + (-1) ** is_gain * 0.1 / number, "done", 0.01)

    with Store(folder, mode, {"seed": 41} | (settings or {})) as store:
        states = store.register(
            [DataSummary(name, CHECKSUM, 16, 60, 20, 20 * has_test) for name in datasets],
            [Registration(key, 0, budget(key), objective, is_gain, {}) for key in keys],
            command,
        )
        for key in keys:
            score, numbers = score_of(key), range(1, budget(key) + 1)
            if score == "unfinished":
                store.add(states[key].id, [trial(number, 0.3) for number in numbers[:5]], [], 0.5)
            elif score == "failed":
                store.add(states[key].id, [trial(number, None) for number in numbers], [], 0.5)
                store.mark_failed(states[key].id)
            elif score != "unstarted":
                trials = [trial(number, score) for number in numbers]
                winner = Winner(
                    best_trial=len(trials),
                    best_params=trials[-1].params | {"n_iter": 10},
                    validation_score=score + 0.01,
                    test_score=score if has_test else None,
                    baseline_validation=0.51,
                    baseline_test=0.5 if has_test else None,
                    space=space,
                    history=history(key.layers, score),
                    images=Images(*rng.random((3, 3, *image_shape))) if key.run == 1 else None,
                    version="0.1.0",
                    cpu="some processor",
                )
                store.add(states[key].id, trials, [], 1.5)
                store.finish(states[key].id, winner)
    return folder


def history(n_layers, score):
    layers, epochs = np.mgrid[1 : n_layers + 1, 1:6].reshape(2, -1)
    return {
        "layer": layers,
        "epoch": epochs,
        "train_error": score + 0.1 / epochs,
        "pseudo_likelihood": -100 * score - 9 / epochs,
    }


def ladder(key):
    """In every run, a beats c by 0.1, while a and b take turns."""
    wobble = 0.001 * key.run * (-1) ** key.run
    return (
        {"a": 0.2, "b": 0.2 + wobble, "c": 0.3 + wobble}[key.optimizer] + 0.01 * key.layers - 0.01
    )
