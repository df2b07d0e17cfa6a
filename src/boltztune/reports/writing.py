"""From a study's folder to the report's files."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from boltztune._errors import InputError
from boltztune._files import StrPath, atomic_path, check_writable
from boltztune._folder import FIGURES_FOLDER, REPORT_FILE, TABLES_FOLDER, TRIALS_FILE
from boltztune.files import write_table
from boltztune.reports import formats, plots
from boltztune.reports.blocks import Gallery, Section
from boltztune.reports.figures import figure_files
from boltztune.reports.one_search import SearchReport
from boltztune.reports.provenance import provenance
from boltztune.reports.study import StudyReport
from boltztune.results.reading import StoredStudy, trials_frame
from boltztune.results.records import SearchKey


def write_report(folder: StrPath, out: StrPath | None = None) -> Path:
    """Write ``report.html``, and its tables into ``tables/`` as CSV, Markdown and LaTeX.

    A study also gets its figures in ``figures/`` and every trial in ``tables/trials.csv``.
    Nothing is trained, and the work may be unfinished or still running.

    Parameters
    ----------
    folder : path
        Where ``tune``, ``compare`` or ``reproduce`` stored its results.
    out : path, optional
        Another folder to write to.

    Returns
    -------
    Path
        Of the page.

    Examples
    --------
    >>> import numpy as np
    >>> import boltztune as bt
    >>> X = np.repeat(np.eye(3), 4, axis=1)[np.arange(90) % 3]
    >>> result = bt.tune(bt.RBM(), X, n_trials=2, out="patterns")
    >>> bt.write_report("patterns", out="for-print").as_posix()
    'for-print/report.html'
    """
    target = Path(folder if out is None else out)
    with StoredStudy(folder) as study, plots.style():
        for path in (target / TABLES_FOLDER, target / FIGURES_FOLDER, target, *target.parents):
            if path.is_file():
                raise InputError(f"{path}: a file is in the way. Choose another folder with --out.")
        check_writable(target)
        report = _reporter(study).build()
        report = report._replace(sections=[*_not_empty(report.sections), provenance(study)])
        if study.mode != "tune":
            for name, text in figure_files(report).items():
                _write_text(target / FIGURES_FOLDER / name, text)
            write_table(_all_trials(study), target / TABLES_FOLDER / TRIALS_FILE)
    _write_text(target / REPORT_FILE, formats.to_html(report))
    for name, (tables, numbers) in report.exports.items():
        if tables:
            path = target / TABLES_FOLDER / name
            _write_text(path.with_suffix(".md"), formats.to_markdown(tables))
            _write_text(path.with_suffix(".tex"), formats.to_latex(tables))
            write_table(numbers, path.with_suffix(".csv"))
    return target / REPORT_FILE


def answer(folder: StrPath) -> str:
    """Return the sentences with which the folder's report opens."""
    with StoredStudy(folder) as study:
        return _reporter(study).answer()


def _reporter(study: StoredStudy) -> SearchReport | StudyReport:
    searches = study.searches()
    if searches.empty:
        raise InputError(f"{study.path} holds no search yet. Run tune, compare or reproduce on it.")
    return (SearchReport if study.mode == "tune" else StudyReport)(study, searches)


def _all_trials(study: StoredStudy) -> pd.DataFrame:
    keys = study.searches()[list(SearchKey._fields)]
    searches, trials = [], []
    for search in keys.index:
        trials += (own := study.trials(search))
        searches += [search] * len(own)
    frame = trials_frame(trials).infer_objects()
    frame = frame.rename(columns={name: f"param_{name}" for name in (*keys, "ended")})
    frame.insert(frame.columns.get_loc("seconds") + 1, "ended", [trial.ended for trial in trials])
    return pd.concat([keys.loc[searches].reset_index(drop=True), frame], axis="columns")


def _not_empty(sections: Sequence[Section]) -> Iterator[Section]:
    for section in sections:
        blocks = [b for b in section.blocks if not isinstance(b, Gallery) or b.pictures]
        if blocks or section.lead:
            yield section._replace(blocks=blocks)


def _write_text(path: Path, text: str) -> None:
    with atomic_path(path) as scratch:
        scratch.write_text(text, encoding="utf-8")
