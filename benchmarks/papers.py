"""Condense folders of ``boltztune reproduce`` into the tables of docs/papers.md.

    python benchmarks/papers.py FOLDER ...

For each data set it prints measured and published errors, then tests the papers' conclusions. A
test pairs the runs: in each, it averages the test errors of one side's searches and of the other's.
"""

import sys

import pandas as pd

from boltztune.results.reading import StoredStudy
from boltztune.studies.published import TOLERANCE, published
from boltztune.studies.statistics import signed_rank

RANDOM = "optimizer in ['random', 'hyperopt-rs']"
METAHEURISTIC = f"not ({RANDOM}) and optimizer != 'hyperopt-tpe'"
SWARM = "optimizer in ['pso', 'aiwpso', 'cs', 'fa']"
CLAIMS = {  # the side that is said to win, and the other
    "quaternion < real": ("optimizer in ['qhs', 'qihs']", "optimizer in ['hs', 'ihs']"),
    "metaheuristic < random": (METAHEURISTIC, RANDOM),
    "harmony and evolution < swarm": (f"{METAHEURISTIC} and not ({SWARM})", SWARM),
    "DBM < DBN": ("kind == 'dbm'", "kind == 'dbn'"),
    "1 layer < deeper": ("layers == 1", "layers > 1"),
    "cd < pcd": ("algorithm == 'cd'", "algorithm == 'pcd'"),
    "cd < fpcd": ("algorithm == 'cd'", "algorithm == 'fpcd'"),
}


def column_of(searches: pd.DataFrame) -> pd.Series:
    """Name each search's column. Deeper stacks differ so little that they share one."""
    kind = searches["kind"].str.upper()
    return (kind + " " + searches["algorithm"]).where(searches["layers"] == 1, "deeper " + kind)


def print_errors(searches: pd.DataFrame, paper: str) -> None:
    cells = searches.merge(
        published(paper), "left", ["dataset", "kind", "layers", "algorithm", "optimizer"]
    )
    means = cells.groupby(["optimizer", column_of(cells)])[["test_score_x", "test_score_y"]].mean()
    table = means.apply(lambda pair: "{:.4f} ({:.4f})".format(*pair), axis=1).unstack()
    table["seconds"] = searches.groupby("optimizer")["seconds"].mean().map("{:.1f}".format)
    rows = table.loc[searches["optimizer"].unique()].reset_index().fillna("").astype(str)
    for row in [rows.columns, ["---"] * rows.shape[1], *rows.to_numpy()]:
        print(f"| {' | '.join(row)} |")


def print_agreement(searches: pd.DataFrame, paper: str) -> None:
    key = ["dataset", "kind", "layers", "algorithm", "optimizer"]
    measured = searches.groupby(key)["test_score"].agg(["mean", "sem"])
    cells = measured.join(published(paper).set_index(key)["test_score"], how="inner")
    misses = cells[(cells["mean"] - cells["test_score"]).abs() > TOLERANCE]
    print(f"{len(cells) - len(misses)} of {len(cells)} cells are within {TOLERANCE}. The others:")
    print(misses.round(4).to_string())


def print_claims(searches: pd.DataFrame) -> None:
    for claim, sides in CLAIMS.items():
        first, second = (searches.query(x).groupby("run")["test_score"].mean() for x in sides)
        if len(first) and len(second):
            gaps = first - second
            print(
                f"{claim}: {gaps.mean():+.4f} ± {gaps.sem():.4f}, lower in {(gaps < 0).sum()} of "
                f"{len(gaps)} runs, p = {signed_rank(gaps.to_numpy())[1]:.2g}"
            )


def main(*folders: str) -> None:
    for folder in folders:
        with StoredStudy(folder) as stored:
            settings, everything = stored.settings, stored.searches()
        for dataset, searches in everything.groupby("dataset", sort=False):
            if (searches["status"] != "finished").any():
                sys.exit(f"{folder} is unfinished on {dataset}. Run its command again.")
            print(
                f"\n{folder}, {dataset}: {len(searches):,} searches, "
                f"{searches['n_trials'].sum():,} trials, {searches['seconds'].sum() / 60:.0f} "
                f"core-minutes; mean image {searches['baseline_test'].mean():.4f}"
            )
            print_errors(searches, settings["paper"])
            print_agreement(searches, settings["paper"])
            print_claims(searches)


if __name__ == "__main__":
    main(*sys.argv[1:])
