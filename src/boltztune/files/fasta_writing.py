"""Writing a table of letters as aligned sequences."""

from pathlib import Path

import pandas as pd

from boltztune._errors import InputError
from boltztune._files import StrPath

_LETTER = r"[A-Z-]"


def write_fasta(frame: pd.DataFrame, scratch: Path, path: StrPath) -> None:
    """A column ``sequence`` holds the names. Without one, the rows are numbered from 1."""
    sites = frame.drop(columns="sequence", errors="ignore").astype(str)
    for name, cells in sites.items():
        if not cells.str.fullmatch(_LETTER, na=False).all():
            raise InputError(
                f"{path}: the column {name!r:.60} holds more than single capitals and the gap, "
                "so the table is no alignment. Write .csv."
            )
    names = frame["sequence"] if "sequence" in frame else range(1, len(frame) + 1)
    with scratch.open("w", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
        for name, letters in zip(names, sites.to_numpy(object), strict=True):
            file.write(f">{' '.join(str(name).split())}\n{''.join(letters)}\n")
