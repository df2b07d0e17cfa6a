"""A report's pictures as files, each with the title and legend that the page puts around it."""

import base64
import re
from collections.abc import Iterator, Sequence
from typing import Any

from boltztune.reports.blocks import Block, Fold, Gallery, Report
from boltztune.reports.formats import render
from boltztune.tables.parsing.names import made_unique

_TILES_PER_ROW = 10
_LAYOUT = {"per_row": 3, "tiles_per_row": _TILES_PER_ROW}


def figure_files(report: Report) -> dict[str, str]:
    """Return the text of each SVG file by its name."""
    names, texts = [], []
    for section in report.sections:
        for gallery in _galleries(section.blocks):
            for title, content in _figures(gallery):
                heading = _joined(section.title, gallery.title, title)
                names.append(re.sub(r"[^a-z0-9]+", "-", heading.lower())[:150].strip("-"))
                content |= {"title": _joined(section.title, title), "heading": heading}
                texts.append(render("figure.svg", gallery=gallery, **_LAYOUT, **content))
    return {f"{name}.svg": text for name, text in zip(made_unique(names), texts, strict=True)}


def _joined(*titles: str) -> str:
    return ": ".join(filter(None, dict.fromkeys(titles)))


def _galleries(blocks: Sequence[Block], title: str = "") -> Iterator[Gallery]:
    for block in blocks:
        if isinstance(block, Gallery) and block.pictures:
            yield block._replace(title=block.title or title)
        elif isinstance(block, Fold):
            yield from _galleries(block.blocks, block.title)


def _figures(gallery: Gallery) -> Iterator[tuple[str, dict[str, Any]]]:
    if gallery.layout == "tiles":
        n_rows = -(-len(gallery.pictures) // _TILES_PER_ROW)
        yield gallery.title, {"plot": None, "width": 32 * _TILES_PER_ROW, "height": 64 * n_rows}
        return
    for picture in gallery.pictures:
        text = base64.b64decode(picture.uri.partition(",")[2]).decode()
        found = re.search(r'<svg [^>]*viewBox="0 0 (\S+) (\S+)"[^>]*>(.*)</svg>', text, re.S)
        assert found is not None
        yield picture.title, {"plot": found[3], "width": float(found[1]), "height": float(found[2])}
