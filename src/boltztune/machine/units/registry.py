"""The unit types, by the names that ``visible`` takes. A name with a colon is a one-hot group."""

from boltztune.machine.units.base import UnitType
from boltztune.machine.units.bernoulli import Bernoulli
from boltztune.machine.units.binned import Binned, Levels
from boltztune.machine.units.categorical import Categorical
from boltztune.machine.units.gaussian import Gaussian
from boltztune.machine.units.ordinal import Ordinal
from boltztune.machine.units.rectified import Rectified

UNIT_TYPES: dict[str, type[UnitType]] = {
    "bernoulli": Bernoulli,
    "gaussian": Gaussian,
    "categorical:NAME": Categorical,
    "ordinal:NAME": Ordinal,
    "binned": Binned,
    "ordinal": Levels,
    "relu": Rectified,
}
HIDDEN_TYPES = ("bernoulli", "relu", "gaussian")

UnitName = str | type[UnitType]  # a type of the user's own goes by its class


def is_unit_type(value: object) -> bool:
    return isinstance(value, type) and issubclass(value, UnitType)
