"""Sphinx builds the API reference from the docstrings: sphinx-build -W docs/api build/api"""

import re
from pathlib import Path
from typing import Any

from boltztune import __version__

project, release = "boltztune", __version__
extensions = ["sphinx.ext.autodoc", "sphinx.ext.napoleon"]
default_role = "literal"
autodoc_typehints = "none"  # the docstrings give the types, in the user's terms
autodoc_default_options = {"members": True, "inherited-members": True}
napoleon_use_ivar = True
html_theme_options = {"page_width": "1100px", "sidebar_width": "260px"}
html_sidebars = {"**": ["localtoc.html", "searchfield.html"]}
toc_object_entries_show_parents = "hide"

_REFERENCE = (Path(__file__).parents[1] / "reference.md").read_text("utf-8")
_PUBLIC = set(re.findall(r"`(\w+)", _REFERENCE)) - {"fitted_"}


def skip_private(_app: Any, _what: str, name: str, *_: Any) -> bool | None:
    return None if name in _PUBLIC else True


def setup(app: Any) -> None:
    app.connect("autodoc-skip-member", skip_private)
