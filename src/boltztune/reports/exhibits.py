"""Showing the named exhibits that ``search/exhibits.py`` made of a winner."""

from collections.abc import Callable, Mapping
from typing import Any

from boltztune.reports.blocks import Exhibit

# By the exhibit's name: what turns its stored content into a part of the report.
_PRESENTERS: dict[str, Callable[[Any], Exhibit]] = {}


def present(stored: Mapping[str, Any]) -> list[Exhibit]:
    """An exhibit that only a later release knows is passed over."""
    return [_PRESENTERS[name](stored[name]) for name in _PRESENTERS if name in stored]
