"""The scikit-learn estimators, the record of a fitted model, and its file."""

from boltztune.engines.choice import compile_kernels, kernels_are_cached
from boltztune.inference.likelihood import Likelihood
from boltztune.machine.rows import Rows
from boltztune.models.autoencoder import DBNAutoencoder
from boltztune.models.classifiers import DBMClassifier, DBNClassifier
from boltztune.models.imputer import Imputer
from boltztune.models.loading import load
from boltztune.models.parameters.settings import LAYER_PARAMETERS
from boltztune.models.predictors import RBMClassifier, RBMRegressor
from boltztune.models.rbm import RBM, independent_model
from boltztune.models.stacks import DBM, DBN
from boltztune.training.cache import LayerCache

__all__ = [
    "DBM",
    "DBN",
    "LAYER_PARAMETERS",
    "RBM",
    "DBMClassifier",
    "DBNAutoencoder",
    "DBNClassifier",
    "Imputer",
    "LayerCache",
    "Likelihood",
    "RBMClassifier",
    "RBMRegressor",
    "Rows",
    "compile_kernels",
    "independent_model",
    "kernels_are_cached",
    "load",
]
