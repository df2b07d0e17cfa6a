"""Folders without receipts: those of formats 1 and 2, and copies that lack hidden files."""

from pathlib import Path

from boltztune import _folder
from boltztune._outputs import has_signed, sign

# Every release's report has these, and they stand in no other page together.
_MARKS_OF_A_REPORT = (b"default-src 'none'; img-src data:;", b"<h2>How this was made</h2>")
_SECONDS_TO_WRITE = 10
_END_OF_A_TRAININGS_HEADER = b",error,objective,baseline_test"


def adopt_search(folder: Path) -> None:
    """Sign what a search and its report have written there."""
    if has_signed(folder):
        return
    page, parts = folder / _folder.REPORT_FILE, list[Path]()
    if page.is_file() and all(map(page.read_bytes().__contains__, _MARKS_OF_A_REPORT)):
        parts += [page, *folder.glob(f"{_folder.TABLES_FOLDER}/*")]
        parts += folder.glob(f"{_folder.FIGURES_FOLDER}/*")
        # They were written along with the page, so a later one has been edited.
        latest = page.stat().st_mtime + _SECONDS_TO_WRITE
        parts = [path for path in parts if path.stat().st_mtime <= latest]
    if (folder / _folder.STUDY_FILE).is_file():
        parts += [
            folder / x for x in (_folder.MODEL_FILE, _folder.TRIALS_FILE, _folder.RESULTS_FILE)
        ]
    for path in filter(Path.is_file, parts):
        sign(path)


def adopt_training(folder: Path) -> None:
    trials = folder / _folder.TRIALS_FILE
    if has_signed(folder) or not trials.is_file():
        return
    with trials.open("rb") as file:
        is_ours = file.readline(2**16).rstrip().endswith(_END_OF_A_TRAININGS_HEADER)
    for name in (_folder.MODEL_FILE, _folder.TRIALS_FILE, _folder.HISTORY_FILE) if is_ours else ():
        sign(folder / name)
