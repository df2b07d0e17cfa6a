"""Rows of pixels as one picture."""

import math

import numpy as np
from PIL import Image

from boltztune._files import StrPath
from boltztune._limits import check_limit
from boltztune._outputs import replacing

_TILE_SIDE = 64
_MARGIN = 2
_GREY = 128


def write_picture(rows: np.ndarray, shape: tuple[int, ...], path: StrPath) -> None:
    """Write rows of values from 0 (black) to 1 (white) as a PNG grid, small images enlarged."""
    zoom = max(1, _TILE_SIDE // max(shape[:2]))
    across = math.ceil(math.sqrt(len(rows)))
    height, width = (side * zoom + _MARGIN for side in shape[:2])
    size = (math.ceil(len(rows) / across) * height + _MARGIN, across * width + _MARGIN, *shape[2:])
    check_limit("unpacked_bytes", math.prod(size), str(path))
    sheet = np.full(size, _GREY, dtype=np.uint8)
    for number, row in enumerate(rows):
        tile = (255 * row.clip(0, 1)).round().reshape(shape).repeat(zoom, 0).repeat(zoom, 1)
        top, left = number // across * height + _MARGIN, number % across * width + _MARGIN
        sheet[top : top + len(tile), left : left + tile.shape[1]] = tile
    with replacing(path) as scratch:
        Image.fromarray(sheet).save(scratch, format="PNG")
