"""Train Boltzmann machines and find their hyperparameters.

The names in ``__all__`` are the public interface. They load on first use, so that
``boltztune --help`` does not wait for the numerical libraries.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from boltztune._errors import BoltztuneError, BoltztuneWarning, InputError
from boltztune._version import __version__

if TYPE_CHECKING:
    from boltztune._api import compare, reproduce, tune
    from boltztune._impute_file import impute_file
    from boltztune.files import load_dataset, read_table
    from boltztune.files.summary import inspect
    from boltztune.models import (
        DBM,
        DBN,
        RBM,
        DBMClassifier,
        DBNAutoencoder,
        DBNClassifier,
        Imputer,
        Likelihood,
        load,
    )
    from boltztune.models.outliers import score_rows
    from boltztune.optimizers import Choice, Float, Int, Optimizer, OptimizerSpec, Problem
    from boltztune.reports import write_report
    from boltztune.running.tuning import TuneResult
    from boltztune.search.minimize import MinimizeResult, minimize
    from boltztune.studies.outcome import StudyResult
    from boltztune.studies.plans import read_plan
    from boltztune.tables import Dataset, Table, TableEncoder

_HOMES: dict[str, str] = {
    "score_rows": "models.outliers",
    "DBM": "models",
    "DBMClassifier": "models",
    "DBN": "models",
    "DBNAutoencoder": "models",
    "DBNClassifier": "models",
    "Imputer": "models",
    "RBM": "models",
    "Likelihood": "models",
    "load": "models",
    "Dataset": "tables",
    "Table": "tables",
    "TableEncoder": "tables",
    "inspect": "files.summary",
    "impute_file": "_impute_file",
    "MinimizeResult": "search.minimize",
    "TuneResult": "running.tuning",
    "StudyResult": "studies.outcome",
    "load_dataset": "files",
    "read_table": "files",
    "minimize": "search.minimize",
    "tune": "_api",
    "compare": "_api",
    "reproduce": "_api",
    "read_plan": "studies.plans",
    "Choice": "optimizers",
    "Float": "optimizers",
    "Int": "optimizers",
    "Optimizer": "optimizers",
    "OptimizerSpec": "optimizers",
    "Problem": "optimizers",
    "write_report": "reports",
}
_SUBPACKAGES = ("integrations",)

__all__ = [
    "DBM",
    "DBN",
    "RBM",
    "BoltztuneError",
    "BoltztuneWarning",
    "Choice",
    "DBMClassifier",
    "DBNAutoencoder",
    "DBNClassifier",
    "Dataset",
    "Float",
    "Imputer",
    "InputError",
    "Int",
    "Likelihood",
    "MinimizeResult",
    "Optimizer",
    "OptimizerSpec",
    "Problem",
    "StudyResult",
    "Table",
    "TableEncoder",
    "TuneResult",
    "__version__",
    "compare",
    "impute_file",
    "inspect",
    "load",
    "load_dataset",
    "minimize",
    "read_plan",
    "read_table",
    "reproduce",
    "score_rows",
    "tune",
    "write_report",
]


def __getattr__(name: str) -> Any:
    if name in _SUBPACKAGES:
        return import_module(f"{__name__}.{name}")
    if name in _HOMES:
        return getattr(import_module(f"{__name__}.{_HOMES[name]}"), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*__all__, *_SUBPACKAGES])
