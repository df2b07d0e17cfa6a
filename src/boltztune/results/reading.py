"""Reading study.sqlite. This is safe while a study runs, and works in a read-only folder."""

import io
import json
import math
import re
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd

from boltztune._errors import InputError
from boltztune._files import StrPath
from boltztune._folder import STUDY_FILE
from boltztune.results.migrations import FORMAT_VERSION, migrate
from boltztune.results.records import DataSummary, Images, SearchKey, Training, Trial

APPLICATION_ID = int.from_bytes(b"bolt")

KEY_COLUMNS = ", ".join(SearchKey._fields)
SCORES = ["validation_score", "test_score", "baseline_validation", "baseline_test"]
_SEARCHES = f"""
    SELECT id, dataset, kind, layers, algorithm, optimizer, run, seed, objective,
        greater_is_better, status, budget, n_trials, n_failed, seconds, best_trial, best_params,
        {", ".join(SCORES)}, version, cpu
    FROM searches LEFT JOIN winners ON search = id ORDER BY id
"""


class StoredStudy:
    """The contents of a study folder. Use it in a ``with`` block.

    Attributes
    ----------
    mode : str
        "tune", "compare" or "reproduce".
    settings : dict
        What all searches share: ``seed``, and for "reproduce" ``paper`` and ``protocol``.
    has_defaults : bool
        Whether an older format began the folder, whose settings hold defaults too.
    """

    def __init__(self, folder: StrPath) -> None:
        self.folder = Path(folder)
        self.path = self.folder / STUDY_FILE
        with self._translate_errors():
            self._connection = self._connect()
        try:
            self.mode, self.settings = self._read_header()
            self.has_defaults = self.settings.pop("has_defaults", False)
        except BaseException:
            self._connection.close()
            raise

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def close(self) -> None:
        self._connection.close()

    def invocations(self) -> pd.DataFrame:
        """Return each command that worked on the folder: started, command, versions, cpu."""
        frame = self._frame("SELECT * FROM invocations ORDER BY id")
        return frame.assign(versions=[json.loads(text) for text in frame["versions"]])

    def datasets(self) -> pd.DataFrame:
        """Return name, checksum, n_features, n_train, n_validation and n_test."""
        return self._frame("SELECT * FROM datasets ORDER BY rowid").drop(columns="settings")

    def data_summaries(self) -> list[DataSummary]:
        """Return the data sets as they were registered."""
        rows = self._rows("SELECT * FROM datasets ORDER BY rowid")
        return [
            DataSummary(*fields)._replace(settings=json.loads(settings))
            for *fields, settings in rows
        ]

    def has_results(self) -> bool:
        """Tell whether any trial has given a score."""
        return bool(self._rows("SELECT 1 FROM trials WHERE status != 'failed' LIMIT 1"))

    def search_settings(self) -> dict[SearchKey, dict[str, Any]]:
        """Return what each search was registered with."""
        rows = self._rows(f"SELECT {KEY_COLUMNS}, settings FROM searches")
        return {SearchKey(*key): json.loads(settings) for *key, settings in rows}

    def searches(self) -> pd.DataFrame:
        """Return a row per planned search, indexed by id. Only finished ones have scores."""
        frame = self._frame(_SEARCHES).set_index("id")
        frame["best_params"] = [
            json.loads(text) if isinstance(text, str) else None for text in frame["best_params"]
        ]
        return frame.astype({"greater_is_better": bool, **dict.fromkeys(SCORES, float)})

    def trials(self, search: int) -> list[Trial]:
        """Return a search's trials in order; ``trials_frame`` makes a table of them."""
        rows = self._rows("SELECT * FROM trials WHERE search = ? ORDER BY number", int(search))
        trials = []
        for _, *fields in rows:
            trial: Any = Trial(*fields)
            params, curve = json.loads(trial.params), json.loads(trial.curve or "[]")
            score = math.nan if trial.score is None else trial.score
            trials.append(
                trial._replace(params=params, score=score, curve=tuple(map(tuple, curve)))
            )
        return trials

    def scores(self, search: int) -> np.ndarray:
        """Return just the score of each trial, NaN unless it is done and could have won."""
        rows = self._rows(
            "SELECT CASE WHEN status = 'done' AND layer IS (SELECT max(layer) FROM trials "
            "WHERE search = ?) THEN score END FROM trials WHERE search = ? ORDER BY number",
            int(search),
            int(search),
        )
        return np.array([score for (score,) in rows], dtype=float)

    def ends(self, search: int) -> np.ndarray:
        """Return the second of the search at which each trial ended."""
        rows = self._rows("SELECT ended FROM trials WHERE search = ? ORDER BY number", int(search))
        return np.array([ended for (ended,) in rows], float)

    def trainings(self, search: int) -> list[Training]:
        """Return those after the trials, unless a model that they need is not kept."""
        query = "SELECT * FROM trainings WHERE search = ? AND model IS NOT x'' ORDER BY rowid"
        return [
            Training((stage, request), math.nan if score is None else score, *others)
            for _, stage, request, score, *others in self._rows(query, int(search))
        ]

    def space(self, search: int) -> dict[str, dict[str, Any]]:
        """Return a finished search's variables in the form of a space file."""
        return json.loads(self._of_winner("space", search) or "{}")

    def history(self, search: int) -> pd.DataFrame:
        """Return the winner's training by layer and epoch; empty if there is none."""
        return pd.DataFrame(json.loads(self._of_winner("history", search) or "{}"))

    def images(self, search: int) -> Images | None:
        """Return the winner's pictures. They are kept for image data, in run 1."""
        packed = self._of_winner("images", search)
        if packed is None:
            return None
        with np.load(io.BytesIO(packed), allow_pickle=False) as arrays:
            return Images(*(arrays[name].astype(np.float32) for name in Images._fields))

    def exhibits(self, search: int) -> dict[str, Any]:
        """Return, by name, what else was measured on the winner for its report."""
        rows = self._rows("SELECT name, content FROM exhibits WHERE search = ?", int(search))
        return {name: json.loads(content) for name, content in rows}

    def _connect(self) -> sqlite3.Connection:
        if not self.path.is_file():
            raise InputError(
                f"{self.folder}: there is no {STUDY_FILE} here. "
                "Give the folder that tune, compare or reproduce wrote."
            )
        # SQLite takes no host, so that of a Windows share has to be part of the path.
        uri = re.sub("^file://(?!/)", "file:////", self.path.resolve().as_uri())
        # A write that a kill cut short has to be undone. A protected file is opened all the same.
        return sqlite3.connect(f"{uri}?mode=rw", uri=True, timeout=60)

    def _read_header(self) -> tuple[str, dict[str, Any]]:
        if self._rows("PRAGMA application_id") != [(APPLICATION_ID,)]:
            raise InputError(f"{self.path} is not a boltztune study. Choose another folder.")
        ((version,),) = self._rows("PRAGMA user_version")
        if version > FORMAT_VERSION:
            raise InputError(
                f"{self.path} has format {version}, and this boltztune reads up to "
                f"{FORMAT_VERSION}. Upgrade boltztune."
            )
        self._is_copy = version < FORMAT_VERSION
        if self._is_copy:  # reading changes no file, so a copy is migrated
            with self._translate_errors(), closing(self._connection) as file:
                self._connection = sqlite3.connect(":memory:")
                file.backup(self._connection)
                migrate(self._connection)
        ((mode, settings),) = self._rows("SELECT mode, settings FROM study")
        return mode, json.loads(settings)

    def _of_winner(self, column: str, search: int) -> Any:
        rows = self._rows(f"SELECT {column} FROM winners WHERE search = ?", int(search))
        return rows[0][0] if rows else None

    def _rows(self, query: str, *values: Any) -> list[Any]:
        with self._translate_errors():
            return self._connection.execute(query, values).fetchall()

    def _frame(self, query: str) -> pd.DataFrame:
        with self._translate_errors():
            cursor = self._connection.execute(query)
            names = [column[0] for column in cursor.description]
            return pd.DataFrame(cursor.fetchall(), columns=names)

    @contextmanager
    def _translate_errors(self) -> Iterator[None]:
        try:
            yield
        except sqlite3.DatabaseError as error:
            raise self._explain(error) from error

    def _explain(self, error: Exception) -> Exception:
        return InputError(
            f"{self.path} cannot be read ({error}). Restore it from a copy, or use another folder."
        )


def trials_frame(trials: Sequence[Trial]) -> pd.DataFrame:
    """Return trial, score, status, seconds, a column per variable, and error.

    A layerwise search also gets ``layer``. A variable named like one of these columns gets the
    prefix ``param_``.
    """
    frame = pd.DataFrame(
        [(trial.number, trial.layer, trial.score, trial.status, trial.seconds) for trial in trials],
        columns=["trial", "layer", "score", "status", "seconds"],
    )
    params = pd.DataFrame([trial.params for trial in trials], dtype=object)
    for name, values in params.items():  # choices such as None, 2 and 0.5 keep their types
        if len(set(map(type, values))) == 1 or frame["layer"].notna().any():
            params[name] = values.infer_objects()
    params = params.rename(columns={name: f"param_{name}" for name in [*frame, "error"]})
    if frame["layer"].isna().all():
        frame = frame.drop(columns="layer")
    return pd.concat([frame, params], axis=1).assign(error=[trial.error for trial in trials])
