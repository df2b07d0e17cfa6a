"""From a study's folder to the report's files."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import pandas as pd

from boltztune._errors import InputError
from boltztune._files import StrPath
from boltztune._folder import FIGURES_FOLDER, REPORT_FILE, TABLES_FOLDER, TRIALS_FILE
from boltztune._outputs import check_output, check_writable, guarded, replacing
from boltztune.files import write_table
from boltztune.reports import formats, plots
from boltztune.reports.blocks import Gallery, Section
from boltztune.reports.figures import figure_files
from boltztune.reports.provenance import provenance
from boltztune.reports.search.page import SearchReport
from boltztune.reports.studies.page import StudyReport
from boltztune.results.reading import StoredStudy, trials_frame
from boltztune.results.records import SearchKey
from boltztune.results.unsigned import adopt_search


def write_report(folder: StrPath, out: StrPath | None = None, *, force: bool = False) -> Path:
    """Write ``report.html``, and its tables into ``tables/`` as CSV, Markdown and LaTeX.

    A study also gets its figures in ``figures/`` and every trial in ``tables/trials.csv``.
    Nothing is trained, and the work may be unfinished or still running.

    Parameters
    ----------
    folder : path
        Where ``tune``, ``compare`` or ``reproduce`` stored its results.
    out : path, optional
        Another folder to write to.
    force : bool, default False
        Also replace files that are read-only, that have been edited, or that no report wrote.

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
    with guarded("search", force=force):
        with StoredStudy(folder) as study, plots.style():
            adopt_search(target)
            check_output(target / REPORT_FILE)
            check_writable(target)
            files = _files_of(study)
        for name in files:
            check_output(target / name)
        for name, content in files.items():
            if isinstance(content, pd.DataFrame):
                write_table(content, target / name)
            else:
                with replacing(target / name) as scratch:
                    scratch.write_text(content, encoding="utf-8")
    return target / REPORT_FILE


def _files_of(study: StoredStudy) -> dict[str, str | pd.DataFrame]:
    report = _reporter(study).build()
    report = report._replace(sections=[*_not_empty(report.sections), provenance(study)])
    files: dict[str, str | pd.DataFrame] = {
        REPORT_FILE: formats.render("report.html", report=report)
    }
    if study.mode != "tune":
        files |= {f"{FIGURES_FOLDER}/{name}": text for name, text in figure_files(report).items()}
        files[f"{TABLES_FOLDER}/{TRIALS_FILE}"] = _all_trials(study)
    for name, (tables, numbers) in report.exports.items():
        if tables:
            files[f"{TABLES_FOLDER}/{name}.md"] = formats.to_markdown(tables)
            files[f"{TABLES_FOLDER}/{name}.tex"] = formats.to_latex(tables)
            files[f"{TABLES_FOLDER}/{name}.csv"] = numbers
    return files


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
