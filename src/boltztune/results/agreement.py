"""Checking that a call asks for the work that its folder holds, or for more of the same."""

from collections.abc import Mapping, Sequence
from itertools import takewhile
from typing import Any

from boltztune.results.folders import FolderTaken
from boltztune.results.migrations import EARLIER_PARAMETERS, EARLIER_TRIALS
from boltztune.results.reading import StoredStudy
from boltztune.results.records import DataSummary, Registration, as_stored, to_json


class _Difference(Exception):
    """Its text says what the folder was made with."""


def refuse_changes(
    folder: StoredStudy,
    mode: str,
    settings: Mapping[str, Any],
    datasets: Sequence[DataSummary],
    searches: Sequence[Registration],
) -> None:
    """Raise ``FolderTaken`` if the new searches could not stand beside the stored ones."""
    try:
        if mode != folder.mode:
            raise _Difference(f"it holds the work of `{folder.mode}`, not of `{mode}`")
        _compare_data(folder, datasets)
        _compare(folder.settings, settings, folder.has_defaults)
        _compare_searches(folder, searches)
    except _Difference as difference:
        raise FolderTaken(
            f"{folder.folder}: {difference}. Repeat the earlier settings to resume, "
            "or choose another folder with --out."
        ) from None


def _compare_data(folder: StoredStudy, datasets: Sequence[DataSummary]) -> None:
    known = {data.name: data for data in folder.data_summaries()}
    for data in datasets:
        if data.name not in known and folder.mode != "tune":  # a study can gain data sets
            continue
        if data.name not in known or data.checksum != known[data.name].checksum:
            raise _Difference(
                f"it was made with other data than {data.name}, or with other flags for "
                "reading it, such as --label or --missing"
            )
        _compare(known[data.name].settings, data.settings)


def _compare_searches(folder: StoredStudy, searches: Sequence[Registration]) -> None:
    known = folder.search_settings()
    old_meanings = {key.optimizer: old.get("optimizer") for key, old in known.items()}
    new_meanings = {new.key.optimizer: new.settings.get("optimizer") for new in searches}
    for label, meaning in new_meanings.items():
        if label in old_meanings:
            _compare({label: old_meanings[label]}, {label: meaning})
    for search in searches:
        if search.key in known:
            _compare(
                known[search.key],
                search.settings,
                folder.has_defaults,
                f"the search ({search.key})",
            )


def _compare(
    old: Mapping[str, Any], new: Mapping[str, Any], has_defaults: bool = False, subject: str = "it"
) -> None:
    new = as_stored(new)
    for name in {**old, **new}:
        was, now = old.get(name), new.get(name)
        if was != now and not (has_defaults and _is_given_by(was, now, name)):
            before, after = _from_first_difference(to_json(was), to_json(now))
            raise _Difference(f"{subject} was made with {name} = {before}, not {after}")
        if name == "space" and isinstance(was, dict) and list(was) != list(now or ()):
            # Each variable's random numbers depend on its place.
            raise _Difference(f"{subject} was made with the space in the order {', '.join(was)}")


def _is_given_by(stored: Any, given: Any, name: str = "") -> bool:
    """Where a folder stores defaults too, an argument that is left out matches any value."""
    if isinstance(stored, dict) and isinstance(given, dict):
        is_estimator = name[:1].isupper()
        if name == "parameters":
            given = {x: y for x, y in given.items() if (x, y) not in EARLIER_PARAMETERS.items()}
        names = given if is_estimator else stored | given
        return all(
            x in stored and x in given and _is_given_by(stored[x], given[x], x) for x in names
        )
    if isinstance(stored, list) and isinstance(given, list) and len(stored) == len(given):
        return all(map(_is_given_by, stored, given))
    if name == "trials" and given is None:
        return stored in EARLIER_TRIALS
    return stored == given or (name == "prune" and given in (None, stored or False))


def _from_first_difference(*texts: str) -> list[str]:
    """Shorten texts for a message, around the place where they part."""
    shared = takewhile(lambda pair: pair[0] == pair[1], zip(*texts, strict=False))
    start = max(0, len(list(shared)) - 120)
    ellipsis = "..." if start else ""
    return [ellipsis + text[start : start + 200] for text in texts]
