"""What programs rely on in a release: its signatures, flags, snippets, trials and types.

To pin a release, run this on its checkout: python -m tests.compatibility.pins DIR
"""

import dataclasses
import inspect
import json
import re
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd
import typer
from sklearn.datasets import load_digits

import boltztune as bt
from boltztune.cli.app import app

ROOT = Path(__file__).parents[2]
PRIVATE_KEYWORDS = {"cache", "like", "keep_cells"}  # as docs/reference.md says
COMMANDS = typer.main.get_command(app).commands


def parameters_of(function):
    """Return each public parameter's name, kind and default."""
    return [
        [p.name, p.kind.name, "required" if p.default is p.empty else repr(p.default)]
        for p in inspect.signature(function).parameters.values()
        if p.name not in PRIVATE_KEYWORDS
    ]


def documented_callables():
    """Yield the name of each public function, class and method, with the object."""
    reference = (ROOT / "docs" / "reference.md").read_text("utf-8")
    documented = set(re.findall(r"`(\w+)", reference))
    yield "integrations.optuna.Sampler", bt.integrations.optuna.Sampler
    for name in bt.__all__:
        value = getattr(bt, name)
        if not callable(value) or (inspect.isclass(value) and issubclass(value, Exception)):
            continue
        yield name, value
        for method, function in inspect.getmembers(value, inspect.isfunction):
            if method in documented and function.__module__.startswith("boltztune"):
                yield f"{name}.{method}", function


def interface():
    classes = {name: getattr(bt, name) for name in bt.__all__}
    return {
        "names": bt.__all__,
        "signatures": {name: parameters_of(value) for name, value in documented_callables()},
        "fields": {
            name: [field.name for field in dataclasses.fields(value)]
            for name, value in classes.items()
            if dataclasses.is_dataclass(value) and not hasattr(value, "fit")
        },
        "flags": {
            name: {option: p.is_flag for p in command.params for option in p.opts if "-" in option}
            for name, command in COMMANDS.items()
        },
    }


def snippets():
    """Return each page's and example's Python, and its command lines."""
    pinned = {}
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]:
        text = page.read_text("utf-8")
        shell = "".join(re.findall(r"^```sh\n(.*?)^```", text, re.S | re.M)).replace("\\\n", "")
        python = "".join(re.findall(r"^```python\n(.*?)^```", text, re.S | re.M))
        commands = re.findall(r"^boltztune (.*)", shell, re.M)
        if python or commands:
            pinned[page.name] = {"python": python.splitlines(), "commands": commands}
    for example in sorted(ROOT.glob("examples/*.py")):
        pinned[example.name] = {"python": example.read_text("utf-8").splitlines(), "commands": []}
    return pinned


FUNCTION_SEARCHES = [
    *[
        "random",
        "hs",
        "ihs",
        "ghs",
        "nghs",
        "sghs",
        "psf-hs",
        "pso",
        "aiwpso",
        "cs",
        "fa",
        "bsa",
        "jade",
        "cobide",
    ],
    *["qhs", "qihs", "pso:quaternion", "ihs:octonion", "hs@paper"],
]


def search_function(optimizer):
    def bowl(params):
        return (params["x"] - 1) ** 2 + np.log(params["y"]) ** 2 + abs(params["n"] - 3)

    space = {"x": bt.Float(-5, 5), "y": bt.Float(0.01, 10, log=True), "n": bt.Int(1, 9)}
    return bt.minimize(bowl, space, optimizer=optimizer, n_trials=30, random_state=1).trials


# With random search the candidates cannot depend on the scores, whose last bits differ by CPU.
MODEL_SEARCHES = {
    "rbm": (bt.RBM(), "bits", {"optimizer": "hs"}),
    "rbm-pcd": (bt.RBM(algorithm="pcd"), "bits", {"objective": "pseudo-likelihood"}),
    "rbm-exact": (bt.RBM(algorithm="fpcd"), "bits", {"objective": "likelihood"}),
    "rbm-table": (bt.RBM(), "table", {}),
    "dbn-layerwise": (bt.DBN(), "bits", {"layerwise": True}),
    "dbn-table": (bt.DBN(), "table", {}),
    "dbm-joint": (bt.DBM(n_joint_iter=2), "bits", {}),
    "dbm-table": (bt.DBM(n_joint_iter=2), "table", {}),
}


def search_model(name):
    estimator, data, options = MODEL_SEARCHES[name]
    X = load_digits().data[:300] > 7
    if data == "table":
        rng = np.random.default_rng(0)
        size = rng.normal(50, 10, 300)
        band = np.array(["low", "middle", "high"])[np.digitize(size, [45, 55])]
        X = pd.DataFrame({"size": size, "cost": size * 3 + rng.normal(0, 9, 300), "band": band})
        X = X.assign(big=size > 50).mask(rng.random((300, 4)) < 0.1)
    space = {"n_components": bt.Int(4, 12), "learning_rate": bt.Float(0.01, 0.1), "n_iter": 4}
    options = {"optimizer": "random"} | options
    return bt.tune(estimator, X, space=space, n_trials=6, n_jobs=1, **options).trials


def as_columns(trials):
    return trials.drop(columns=["seconds", "error", "status"]).fillna(0).to_dict("list")


def trials():
    return {
        "functions": {name: as_columns(search_function(name)) for name in FUNCTION_SEARCHES},
        "models": {name: as_columns(search_model(name)) for name in MODEL_SEARCHES},
    }


def typed_table():
    """Columns that binned units would type otherwise: counts, grades, ranges and fractions."""
    turn = np.arange(120)
    columns = {
        "weight": 50 + turn * 37 % 41 + turn % 4 / 4,
        "rooms": 1 + turn % 5,
        "share": turn * 7 % 100 / 100,
        "mood": np.array(["low", "medium", "high"])[turn % 3],
        "age": np.array(["<18", "18-64", "65+"])[turn // 2 % 3],
        "smokes": np.array(["yes", "no"])[turn // 5 % 2],
    }
    return pd.DataFrame(columns)


def typing():
    table = typed_table()
    encoder, keys = bt.TableEncoder().fit(table), ("name", "type", "low", "high")
    model = bt.RBM(3, visible="auto", n_iter=2, random_state=0).fit(table)
    with tempfile.TemporaryDirectory() as folder:
        table.to_csv(Path(folder) / "table.csv", index=False)
        columns = bt.inspect(Path(folder) / "table.csv")["columns"]
    return {
        "names": list(encoder.get_feature_names_out()),
        "visible": list(encoder.visible_),
        "units": encoder.transform(table.head(7)).tolist(),
        "features": model.transform(table.head(7)).tolist(),
        "inspect": [{x: c[x] for x in keys if x in c} for c in columns],
    }


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    folder.mkdir()
    for part in (interface, snippets, trials, typing):
        (folder / f"{part.__name__}.json").write_text(json.dumps(part()) + "\n")
