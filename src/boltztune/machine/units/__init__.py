"""The types of unit, a module for each, and ``Units``, a layer that mixes them."""

from boltztune.machine.units.base import UnitType
from boltztune.machine.units.layer import Units
from boltztune.machine.units.registry import UNIT_TYPES, UnitName, is_unit_type

__all__ = ["UNIT_TYPES", "UnitName", "UnitType", "Units", "is_unit_type"]
