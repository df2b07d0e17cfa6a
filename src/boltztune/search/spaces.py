from collections.abc import Mapping
from typing import Any

from boltztune.optimizers import Dimension


def split_space(space: Mapping[str, Any]) -> tuple[dict[str, Dimension], dict[str, Any]]:
    """Separate the variables of a space from its plain values."""
    variables = {name: entry for name, entry in space.items() if isinstance(entry, Dimension)}
    return variables, {name: entry for name, entry in space.items() if name not in variables}
