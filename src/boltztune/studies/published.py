"""The mean test errors that the two papers print, and the second paper's deviations and times."""

from importlib import resources

import pandas as pd

TOLERANCE = 0.002  # within which a measured mean counts as the published one
PUBLISHED_COLUMNS = ["published", "published_std", "published_hours"]
_ORDER = ("mnist", "caltech101-silhouettes", "semeion")  # of each kind of table in both papers
_FIRST_TABLES = {
    "quaternion-dbn": {"scores": 2},
    "metaheuristic-dbm": {"scores": 2, "significance": 5, "costs": 8},
}
_FIGURES_ON_MNIST = {
    "quaternion-dbn": {"algorithms": "Figure 6", "training": "Figure 7"},
    "metaheuristic-dbm": {"training": "Figures 6 and 7"},
}
CITATIONS = {
    "quaternion-dbn": (
        'Papa, Rosa, Pereira and Yang, "Quaternion-based Deep Belief Networks Fine-Tuning", '
        "Applied Soft Computing 60:328-335, 2017"
    ),
    "metaheuristic-dbm": (
        'Passos and Papa, "A Metaheuristic-Driven Approach to Fine-Tune Deep Boltzmann '
        'Machines", arXiv 2101.05795'
    ),
}


def published(paper: str | None) -> pd.DataFrame:
    """Return dataset, kind, layers, algorithm, optimizer, test_score, test_std and hours by cell.

    The values are as printed. The first paper's 0.1624 (semeion, 2 layers, fpcd, qihs) is
    evidently a misprint. The unit of the times is not printed; hours fits the authors' code.
    One deviation has lost its exponent in our copy, and is left out.
    """
    with resources.files(__package__).joinpath("published.csv").open() as file:
        table = pd.read_csv(file)
    table = table[table["paper"] == paper].drop(columns="paper").reset_index(drop=True)
    return table.rename(columns={"model": "kind", "test_mse": "test_score"})


def place_in(paper: str | None, dataset: str, part: str) -> str:
    """Return where the paper has the like of this table or figure, as a suffix for its title."""
    place = _FIGURES_ON_MNIST.get(paper or "", {}).get(part) if dataset == "mnist" else None
    if first := _FIRST_TABLES.get(paper or "", {}).get(part):
        place = f"Table {first + _ORDER.index(dataset)}"
    return f" (the paper's {place})" if place else ""


def with_published(cells: pd.DataFrame, paper: str | None) -> pd.DataFrame:
    """Add what the paper prints for each row's cell; NaN if it prints nothing, or there is none."""
    names = dict(zip(("test_score", "test_std", "hours"), PUBLISHED_COLUMNS, strict=True))
    key = ["dataset", "kind", "layers", "algorithm", "optimizer"]
    printed = published(paper)[[*key, *names]].rename(columns=names)
    return cells.merge(printed, on=key, how="left").set_axis(cells.index)
