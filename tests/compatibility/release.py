"""What a release stores, and the calls that made it.

When a format changes, keep the old folder and add one: python -m tests.compatibility.release DIR
"""

import json
import sys
from pathlib import Path

import pandas as pd

import boltztune as bt
from tests.cli.helpers import survey

SPACE = {"n_components": bt.Int(3, 6), "learning_rate": bt.Float(0.01, 0.1, log=True), "n_iter": 3}
KINDS = {
    "rbm": bt.RBM(),
    "dbn": bt.DBN(),
    "dbm": bt.DBM(n_joint_iter=2),
    "dbn-classifier": bt.DBNClassifier(n_finetune_iter=2),
    "dbm-classifier": bt.DBMClassifier(n_finetune_iter=2),
}
# What format 2 added: bins, companions, a label's model, a ladder, an autoencoder.
LATER_KINDS = {
    "table": bt.RBM(),
    "density": bt.RBM(4, visible="binned", algorithm="ptt", n_iter=3, random_state=0),
    "autoencoder": bt.DBNAutoencoder(
        (6, 2), visible="binned", n_iter=2, n_finetune_iter=2, random_state=0
    ),
}


# What format 3 added: direct couplings, a copula, rules, other hidden units, predictors.
NEWEST_KINDS = {
    "imputer": bt.Imputer(n_models=2, random_state=0),
    "potts": bt.RBM(2, direct=True, n_iter=2, random_state=0),
    "relu": bt.RBM(3, hidden="relu", dropout=0.2, visible="auto", n_iter=2, random_state=0),
    "classifier": bt.RBMClassifier(4, n_models=1, n_iter=1, random_state=0),
    "regressor": bt.RBMRegressor(4, n_models=1, n_iter=1, random_state=0),
}


def rows_for(folder, kind):
    X = pd.read_csv(folder / "survey.csv", dtype={"id": str})
    if kind == "potts":
        return pd.get_dummies(X[["town", "diet"]]).to_numpy(float), None
    label = {"classifier": "diet", "regressor": "age"}.get(kind)
    return (X.drop(columns=label), X[label]) if label else (X, None)


def newest_answers(model, folder, kind):
    """Those of whole rows, which need no random numbers."""
    X = rows_for(folder, kind)[0]
    X = X[:5] if kind == "potts" else X.dropna().head(5)
    if kind in ("classifier", "regressor"):
        return getattr(model, "predict_proba", model.predict)(X)
    return bt.score_rows(model, X)["score"].to_numpy()


def read_rows(folder):
    table = pd.read_csv(folder / "survey.csv", dtype=str, keep_default_na=False)
    return table.drop(columns="diet"), table["diet"].replace("", None)


def tune(folder, kind, out=None):
    X, y = read_rows(folder)
    labels = y if "classifier" in kind else None
    return bt.tune(KINDS[kind], X, labels, space=SPACE, optimizer="hs", n_trials=3, out=out)


def compare(folder, runs):
    settings = {"optimizers": ["random", "qihs"], "space": SPACE, "n_trials": 3, "n_jobs": 1}
    return bt.compare({"survey": read_rows(folder)[0]}, runs=runs, out=folder / "study", **settings)


def tune_table(folder):
    """The default search, with its stopped trials and its exhibits."""
    table = bt.read_table(folder / "survey.csv", label="diet")
    return bt.tune(LATER_KINDS["table"], table, n_trials=6, out=folder / "table", n_jobs=1)


def bowl(params):
    return params["x"] ** 2


def compare_functions(folder, runs):
    settings = {"optimizers": "random,hs:real+quaternion", "n_trials": 6, "n_jobs": 1}
    space = {"x": bt.Float(-1, 1)}
    return bt.compare({"bowl": bowl}, space=space, runs=runs, out=folder / "functions", **settings)


def answers(model, folder):
    X = read_rows(folder)[0].head(5)
    return (model.predict_proba if hasattr(model, "classes_") else model.transform)(X)


def write(folder):
    folder.mkdir()
    survey(60)[1].to_csv(folder / "survey.csv", index=False)
    expected = {}
    for kind in KINDS:
        model = tune(folder, kind).best_model
        model.save(folder / f"{kind}.safetensors")
        expected[kind] = answers(model, folder).tolist()
    expected["tune"] = tune(folder, "rbm", folder / "tune").trials["score"].tolist()
    expected["study"] = compare(folder, runs=2).results["test_score"].tolist()
    for kind, model in LATER_KINDS.items():
        model = (
            tune_table(folder).best_model if kind == "table" else model.fit(read_rows(folder)[0])
        )
        model.save(folder / f"{kind}.safetensors")
        expected[kind] = answers(model, folder).tolist()
    for kind, model in NEWEST_KINDS.items():
        model.fit(*rows_for(folder, kind)).save(folder / f"{kind}.safetensors")
        expected[kind] = newest_answers(model, folder, kind).tolist()
    expected["trials"] = tune_table(folder).trials[["score", "status"]].to_dict("list")
    expected["functions"] = compare_functions(folder, 2).results["validation_score"].tolist()
    (folder / "expected.json").write_text(json.dumps(expected) + "\n")
    for path in folder.glob("*/**/*"):  # all the rest is rebuilt from these two
        if path.is_file() and path.name not in ("study.sqlite", "model.safetensors"):
            path.unlink()


if __name__ == "__main__":
    write(Path(sys.argv[1]))
