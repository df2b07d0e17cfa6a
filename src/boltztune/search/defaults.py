"""The default spaces, and points known to be good. Both may improve between releases."""

from typing import Any

from sklearn.base import is_classifier

from boltztune.models import Rows
from boltztune.optimizers import Float, Int
from boltztune.search.records import Params

# Always searched by default. Any other entry gives way to a value that the user has set.
PAPERS_FOUR = ("n_components", "learning_rate", "weight_decay", "momentum")


def default_space(estimator: Any, objective: str, rows: Rows) -> dict[str, Any]:
    """Return a space that suits the objective and the size and units of the training rows."""
    widest = _widest(objective, rows)
    space: dict[str, Any] = {
        "n_components": Int(max(2, widest // 16), widest, log=True),
        "learning_rate": Float(1e-3, 0.1, log=True)
        if rows.units.has_gaussian
        else Float(0.01, 1, log=True),
        "weight_decay": Float(1e-6, 1e-2, log=True),
        "momentum": Float(0, 0.9),
    }
    if objective != "reconstruction":
        space["n_iter"] = Int(10, _most_epochs(rows), log=True)
    if is_classifier(estimator):
        space["dropout"] = Float(0, 0.5)
    return space


def default_starts(estimator: Any, objective: str, rows: Rows) -> list[Params]:
    """Return points to try first, written like a space of plain values."""
    rate = 0.01 if rows.units.has_gaussian else 0.1
    start = {"n_components": _widest(objective, rows), "weight_decay": 1e-4, "momentum": 0.5}
    start |= {"n_iter": _most_epochs(rows), "dropout": 0.1}
    return [start | {"learning_rate": rate}, start | {"learning_rate": 3 * rate}]


def _widest(objective: str, rows: Rows) -> int:
    n_columns = rows.shape[1]
    if objective == "reconstruction":
        return min(max(2 * n_columns, 8), 256)
    return min(max(4 * n_columns, 32), 256)


def _most_epochs(rows: Rows) -> int:
    return min(max(100_000 // len(rows), 10), 100)
