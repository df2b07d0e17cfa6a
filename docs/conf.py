"""Builds the manual and the API reference as one site: sphinx-build -W -c docs . build/site"""

import re
from pathlib import Path
from typing import Any

from boltztune import __version__

project, release = "boltztune", __version__
extensions = ["myst_parser", "sphinx.ext.autodoc", "sphinx.ext.napoleon"]
include_patterns = ["README.md", "CHANGELOG.md", "docs/**"]
myst_enable_extensions = ["dollarmath"]
myst_heading_anchors = 3
default_role = "literal"
autodoc_typehints = "none"  # the docstrings give the types, in the user's terms
autodoc_default_options = {"members": True, "inherited-members": True}
napoleon_use_ivar = True
html_theme_options = {"page_width": "1100px", "sidebar_width": "260px"}
toc_object_entries_show_parents = "hide"
root_doc = "README"

_REFERENCE = Path(__file__).with_name("reference.md").read_text("utf-8")
_PUBLIC = set(re.findall(r"`(\w+)", _REFERENCE)) - {"fitted_"}


def skip_private(_app: Any, _what: str, name: str, *_: Any) -> bool | None:
    return None if name in _PUBLIC else True


def add_contents(_app: Any, page: str, source: list[str]) -> None:
    """The site's pages are those that the README links to, in that order."""
    if page == root_doc:
        pages = dict.fromkeys(
            re.findall(r"\]\(([\w/-]+)\.md\)", source[0].partition("## Manual")[2])
        )
        source[0] += "\n".join(["\n```{toctree}", ":hidden:", *pages, "docs/api", "```\n"])


def setup(app: Any) -> None:
    app.connect("autodoc-skip-member", skip_private)
    app.connect("source-read", add_contents)
