import io
import json

import numpy as np
import pandas as pd

from boltztune.cli.app import run


def command(capsys, *arguments, status=0):
    """Run a command in this process, check its exit status, and return what it printed."""
    capsys.readouterr()
    returned = run([str(argument) for argument in arguments])
    printed = capsys.readouterr()
    assert returned == status, printed.err
    return printed


def result(capsys, *arguments):
    return json.loads(command(capsys, *arguments, "--json").out)


def output(capsys, *arguments):
    return pd.read_csv(io.StringIO(command(capsys, *arguments).out), dtype={"id": str})


def refusal(capsys, *arguments):
    """Return the last line of standard error, which has to hold the whole error."""
    printed = command(capsys, *arguments, status=2)
    assert printed.out == ""
    assert printed.err.splitlines()[-1].startswith("Error: ")
    return printed.err.splitlines()[-1]


def survey(n_rows, seed=0):
    """Return answers from three kinds of people, complete and with 15% of them left out."""
    rng = np.random.default_rng(seed)
    kind = rng.integers(3, size=n_rows)

    def answer(choices, usual):
        noise = rng.integers(len(choices), size=n_rows)
        return np.array(choices)[np.where(rng.random(n_rows) < 0.75, np.array(usual)[kind], noise)]

    answers = pd.DataFrame(
        {
            "smoker": answer(["n", "y"], [0, 1, 1]),
            "car": answer([0, 1], [1, 0, 1]),
            "votes": answer(["false", "true"], [1, 1, 0]),
            "town": answer(["Oslo", "Rome", "San José"], [0, 1, 2]),
            "diet": answer(["any", "fish", "plants", "raw"], [2, 0, 1]),
            "rooms": answer([1, 2, 3, 4], [0, 3, 2]),
            "age": rng.normal(np.array([25, 60, 42])[kind], 6).round(),
            "income": rng.normal(np.array([20e3, 45e3, 70e3])[kind], 8e3).round(2),
        }
    )
    gappy = answers.mask(rng.random(answers.shape) < 0.15)
    for frame in (answers, gappy):
        frame.insert(0, "id", [f"{number:05}" for number in range(n_rows)])
    return answers, gappy
