"""The estimators, their mathematics and their file format."""

from boltztune.engines.rows import Rows
from boltztune.models.cache import LayerCache
from boltztune.models.classifiers import DBMClassifier, DBNClassifier
from boltztune.models.likelihood import Likelihood
from boltztune.models.rbm import RBM, independent_model
from boltztune.models.settings import LAYER_PARAMETERS
from boltztune.models.stacks import DBM, DBN
from boltztune.models.storage import load
from boltztune.models.training import compile_kernels, kernels_are_cached

__all__ = [
    "DBM",
    "DBN",
    "LAYER_PARAMETERS",
    "RBM",
    "DBMClassifier",
    "DBNClassifier",
    "LayerCache",
    "Likelihood",
    "Rows",
    "compile_kernels",
    "independent_model",
    "kernels_are_cached",
    "load",
]
