"""Search spaces and ask/tell optimizers. They minimise, and know nothing of what they tune."""

from boltztune.optimizers.protocol import Optimizer, Problem
from boltztune.optimizers.space import Choice, Dimension, Float, Int, dimension_from_dict
from boltztune.optimizers.spec import OptimizerLike, OptimizerSpec

__all__ = [
    "Choice",
    "Dimension",
    "Float",
    "Int",
    "Optimizer",
    "OptimizerLike",
    "OptimizerSpec",
    "Problem",
    "dimension_from_dict",
]
