"""An image's shape, as the user types it."""

import math
import re
from collections.abc import Sequence
from typing import Any

from boltztune._errors import InputError
from boltztune._limits import check_limit


def parse_image_shape(shape: Any) -> tuple[int, ...] | None:
    """Return (height, width) or (height, width, channels) from a sequence or from "28x28"."""
    if shape is None:
        return None
    try:
        parts = re.split("[x×,]", shape.lower()) if isinstance(shape, str) else shape
        sides = tuple(int(str(part)) for part in parts)
    except (TypeError, ValueError):
        sides = ()
    if len(sides) not in (2, 3) or min(sides) < 1 or sides[2:] not in ((), (1,), (3,), (4,)):
        raise InputError(
            f"The image shape is {shape!r}. Give height and width, such as 28x28, "
            "or 32x32x3 for colour."
        )
    check_limit("columns", math.prod(sides), "The image shape")
    return sides[:2] if sides[2:] == (1,) else sides


def shape_text(shape: Sequence[int]) -> str:
    """Return a shape as the user would type it."""
    return "x".join(map(str, shape))
