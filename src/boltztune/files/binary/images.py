"""A folder of images, with the names of its subfolders as labels."""

import math
import os
import re
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageOps

from boltztune._errors import InputError
from boltztune._limits import check_limit
from boltztune.files.options import ReadOptions
from boltztune.files.source import IMAGE_SUFFIXES, parsing
from boltztune.tables.parsing.names import listing
from boltztune.tables.parsing.shapes import shape_text
from boltztune.tables.schema import load_schema
from boltztune.tables.table import Table

# Pillow goes by content, and some of its other formats start outside programs.
_FORMATS = ("PNG", "JPEG", "BMP", "GIF", "TIFF", "WEBP", "PPM")
_DEEP_WHITE = 2**16 - 1


def read_images(path: Path, options: ReadOptions) -> Table:
    """Read every image in or below a folder, or a single image, as rows of pixels."""
    folder = path if path.is_dir() else path.parent
    files = _files_below(path) if path.is_dir() else [Path(path.name)]
    images = [file for file in files if file.suffix.lower() in IMAGE_SUFFIXES]
    if not images:
        raise InputError(f"{path} is a folder without images. For a table, name the file itself.")
    notes = []
    if others := sorted(set(files) - set(images)):
        notes.append(f"Not images, so skipped: {listing(map(str, others))}.")

    wanted = options.image_shape or options.like.image_shape
    rows: list[np.ndarray] = []
    resized, paged = 0, []
    for file in images:
        picture, n_pages = _open(folder / file)
        if n_pages > 1:
            paged.append(str(file))
        size = (picture.height, picture.width)
        if wanted and size != wanted[:2]:
            picture = picture.resize((wanted[1], wanted[0]), Image.Resampling.LANCZOS)
            resized += 1
        elif rows and size != rows[0].shape[:2]:
            raise InputError(
                f"{folder / file} is {shape_text(size)}, but {images[0]} is "
                f"{shape_text(rows[0].shape[:2])}. Resize all with --image-shape, such as 28x28."
            )
        rows.append(_pixels(picture, wanted))
        check_limit("columns", rows[-1].size, f"{folder / file} (--image-shape makes it smaller)")
        check_limit("unpacked_bytes", rows[-1].nbytes * len(images), str(path))
    if wanted and resized:
        notes.append(f"Resized {resized:,} images to {shape_text(wanted[:2])}.")

    if paged:
        notes.append(f"Only the first page of {listing(paged)} is read. Save a file for each.")
    found = {8 * row.itemsize for row in rows}
    bits = load_schema(options.schema).get("image_bits") or options.like.image_bits or min(found)
    for other in found - {bits}:
        notes.append(f"The images of {other} bits are scaled to {bits}.")
        rows = [_with_bits(row, bits) for row in rows]

    shape = wanted or max((row.shape for row in rows), key=len)
    values = np.empty((len(rows), *shape), dtype=rows[0].dtype)
    for at, row in enumerate(rows):
        values[at] = row if row.ndim == len(shape) else row[..., None]
    labels = np.array([file.parent.as_posix() if file.parent.name else None for file in images])
    has_labels = any(file.parent.name for file in images)
    if has_labels:
        notes.append("The subfolders' names are the labels.")
    return Table(
        values.reshape(len(rows), math.prod(shape)),
        labels.astype(object) if has_labels else None,
        shape,
        notes=notes,
        label_name="label" if has_labels else None,
        row_names=pd.Series([file.as_posix() for file in images], name="file"),
        schema={"image_bits": bits},
    )


def _files_below(folder: Path) -> list[Path]:
    """List files but hidden ones, in the order that people expect: 2.png before 10.png."""
    files, seen = [], set()
    for parent, folders, names in os.walk(folder, followlinks=True):
        # A link back to a folder above would go round for ever.
        if (real := Path(parent).resolve()) in seen:
            folders.clear()
            continue
        seen.add(real)
        folders[:] = [name for name in folders if not name.startswith((".", "__MACOSX"))]
        files += [Path(parent, name).relative_to(folder) for name in names if name[0] != "."]
    return sorted(
        files,
        key=lambda file: [re.sub(r"\d+", lambda n: n[0].zfill(20), part) for part in file.parts],
    )


def _open(path: Path) -> tuple[Image.Image, int]:
    """Return a file's first image, upright, and its number of pages."""
    with parsing(path, "image"), warnings.catch_warnings():
        warnings.simplefilter("error", Image.DecompressionBombWarning)
        with Image.open(path, formats=_FORMATS) as stored:
            stored.verify()  # Loading alone skips a PNG's checksums.
        # Given a path, Pillow maps a grey TIFF into memory with its sides already swapped.
        with path.open("rb") as file, Image.open(file, formats=_FORMATS) as stored:
            picture = ImageOps.exif_transpose(stored) or stored.copy()
            # A camera's further frames are previews.
            n_pages = 1 if stored.format == "MPO" else getattr(stored, "n_frames", 1)
        return _opaque(picture, path), n_pages


def _opaque(picture: Image.Image, path: Path) -> Image.Image:
    """Return grey or RGB bytes, or 16 bits of grey as floats. What is transparent turns white."""
    if picture.mode.startswith(("I", "F")):
        # Pillow's own conversion clips at 255, which would turn such an image white.
        levels, white = np.array(picture, np.float32), 1 if picture.mode == "F" else _DEEP_WHITE
        if levels.min() < 0 or levels.max() > 1.001 * white:
            raise InputError(f"{path} has values beyond an image's. Save it with 8 or 16 bits.")
        levels[levels == picture.info.get("transparency")] = white
        return Image.fromarray((levels * 255).round().astype(np.uint8) if white == 1 else levels)
    if picture.has_transparency_data:
        background = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(background, picture.convert("RGBA"))
    return picture.convert("L" if picture.mode in ("1", "L") else "RGB")


def _with_bits(pixels: np.ndarray, bits: int) -> np.ndarray:
    if 8 * pixels.itemsize == bits:
        return pixels
    return (pixels / 257).round().astype(np.uint8) if bits == 8 else pixels.astype(np.uint16) * 257


def _pixels(picture: Image.Image, wanted: tuple[int, ...] | None) -> np.ndarray:
    if picture.mode == "F":
        return np.asarray(picture).round().clip(0, _DEEP_WHITE).astype(np.uint16)
    if wanted:
        return np.asarray(picture.convert({(): "L", (3,): "RGB", (4,): "RGBA"}[wanted[2:]]))
    pixels = np.asarray(picture)
    is_grey = pixels.ndim == 3 and (pixels == pixels[..., :1]).all()
    return pixels[..., 0].copy() if is_grey else pixels
