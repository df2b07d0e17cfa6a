"""From a model file to an estimator."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, get_args

from boltztune._files import StrPath
from boltztune._folder import MODEL_FILE
from boltztune.machine.units import UnitType
from boltztune.models.autoencoder import DBNAutoencoder
from boltztune.models.classifiers import DBMClassifier, DBNClassifier
from boltztune.models.imputer import Imputer
from boltztune.models.predictors import RBMClassifier, RBMRegressor
from boltztune.models.rbm import RBM
from boltztune.models.saving.model_file import ModelFile, from_bytes, read_model
from boltztune.models.stacks import DBM, DBN

Model = (
    RBM | DBN | DBM | DBNClassifier | DBMClassifier | DBNAutoencoder | RBMClassifier | RBMRegressor
)
_CLASSES = {kind.__name__: kind for kind in get_args(Model)}


def load(path: StrPath, *, unit_types: Sequence[type[UnitType]] = ()) -> Model | Imputer:
    """Read a model. No code that the file names is run or imported.

    Parameters
    ----------
    path : str or path
        A file that ``save`` wrote, or the folder of ``tune`` or ``train``.
    unit_types : list of UnitType subclasses
        Your own types, if the model has any. The file holds only their names.

    Returns
    -------
    model : estimator
        Of the class that was saved.

    Examples
    --------
    >>> import boltztune as bt
    >>> bt.RBM(4).fit([[0, 0, 1], [1, 1, 0]] * 50).save("model.safetensors")
    >>> bt.load("model.safetensors")
    RBM(n_components=4)
    """
    file = Path(path) / MODEL_FILE if Path(path).is_dir() else Path(path)
    return read_model(file, _estimator, unit_types)


def load_bytes(content: bytes) -> Model | Imputer:
    return from_bytes(content, _estimator)


def _estimator(file: ModelFile) -> Any:
    if file.class_name == "Imputer":
        rbm = _estimator(ModelFile("RBM", file.parameters["model"], file.fitted))
        names = "n_models", "schema", "min_count", "n_jobs", "random_state"
        shared = {name: getattr(rbm, name) for name in names}
        shared["fill_all"] = file.parameters.get("fill_all") is True
        return Imputer(n_sweeps=file.parameters["n_sweeps"], **shared).wrapping(
            rbm, had_label=bool(file.parameters.get("had_label"))
        )
    model = _CLASSES[file.class_name](**file.parameters)
    model.schema = file.fitted.encoder and file.fitted.encoder.given_schema
    model.fitted_ = file.fitted
    return model
