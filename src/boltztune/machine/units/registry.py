"""The unit types, by the names that ``visible`` takes. A name with a colon is a one-hot group."""

from boltztune.machine.units.base import UnitType
from boltztune.machine.units.bernoulli import Bernoulli
from boltztune.machine.units.binned import Binned, Levels
from boltztune.machine.units.categorical import Categorical
from boltztune.machine.units.gaussian import Gaussian
from boltztune.machine.units.ordinal import Ordinal

UNIT_TYPES: dict[str, type[UnitType]] = {
    "bernoulli": Bernoulli,
    "gaussian": Gaussian,
    "categorical:NAME": Categorical,
    "ordinal:NAME": Ordinal,
    "binned": Binned,
    "ordinal": Levels,
}
