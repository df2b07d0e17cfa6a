"""Folders without receipts: those of formats 1 and 2, and copies that lack hidden files."""

from pathlib import Path

from boltztune import _folder
from boltztune._outputs import RECEIPTS, sign

# Every release's report has these, and they stand in no other page together.
_MARKS_OF_A_REPORT = (b"default-src 'none'; img-src data:;", b"<h2>How this was made</h2>")
_END_OF_A_TRAININGS_HEADER = b",error,objective,baseline_test"


def adopt_search(folder: Path) -> None:
    """Sign what a search and its report have written there."""
    if (folder / RECEIPTS).exists():
        return
    page, parts = folder / _folder.REPORT_FILE, list[Path]()
    if page.is_file() and all(map(page.read_bytes().__contains__, _MARKS_OF_A_REPORT)):
        parts += [page, *folder.glob(f"{_folder.TABLES_FOLDER}/*")]
        parts += folder.glob(f"{_folder.FIGURES_FOLDER}/*")
    if (folder / _folder.STUDY_FILE).is_file():
        parts += [
            folder / x for x in (_folder.MODEL_FILE, _folder.TRIALS_FILE, _folder.RESULTS_FILE)
        ]
    for path in filter(Path.is_file, parts):
        sign(path)


def adopt_training(folder: Path) -> None:
    trials = folder / _folder.TRIALS_FILE
    if (folder / RECEIPTS).exists() or not trials.is_file():
        return
    with trials.open("rb") as file:
        is_ours = file.readline(2**16).rstrip().endswith(_END_OF_A_TRAININGS_HEADER)
    for name in (_folder.MODEL_FILE, _folder.TRIALS_FILE, _folder.HISTORY_FILE) if is_ours else ():
        sign(folder / name)
