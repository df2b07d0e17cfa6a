"""The mean test errors that the two papers print, and the second paper's deviations and times."""

from importlib import resources

import pandas as pd

TOLERANCE = 0.002  # within which a measured mean counts as the published one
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


def published(paper: str) -> pd.DataFrame:
    """Return dataset, kind, layers, algorithm, optimizer, test_score, test_std and hours by cell.

    The values are as printed. The first paper's 0.1624 (semeion, 2 layers, fpcd, qihs) is
    evidently a misprint. The unit of the times is not printed; hours fits the authors' code.
    One deviation has lost its exponent in our copy, and is left out.
    """
    with resources.files(__package__).joinpath("published.csv").open() as file:
        table = pd.read_csv(file)
    table = table[table["paper"] == paper].drop(columns="paper").reset_index(drop=True)
    return table.rename(columns={"model": "kind", "test_mse": "test_score"})
