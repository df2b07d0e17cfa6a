"""Writing study.sqlite. One process holds the folder, and every write is one transaction."""

import io
import json
import sqlite3
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from importlib import resources
from itertools import takewhile
from pathlib import Path
from typing import Any, NamedTuple

import filelock
import numpy as np

from boltztune._errors import BoltztuneError, BoltztuneWarning, InputError
from boltztune._files import StrPath, atomic_path
from boltztune._folder import SEARCH_OUTPUTS, STUDY_FILE
from boltztune._host import cpu_name, versions
from boltztune._version import __version__
from boltztune.results.reading import APPLICATION_ID, FORMAT_VERSION, StoredStudy
from boltztune.results.records import (
    Images,
    Registration,
    SearchKey,
    Trial,
    Winner,
    as_stored,
    to_json,
)

_KEY = ", ".join(SearchKey._fields)


class FolderTaken(InputError):
    """The folder holds other work."""


class DataSummary(NamedTuple):
    """A row of the table ``datasets``."""

    name: str
    checksum: str
    n_features: int
    n_train: int
    n_validation: int
    n_test: int
    settings: Mapping[str, Any] = {}


class SearchState(NamedTuple):
    """How far a search has come."""

    id: int
    status: str
    n_trials: int
    seconds: float


class Store(StoredStudy):
    """A study folder that is locked for writing. Nothing in it changes before ``register``."""

    def __init__(self, folder: StrPath, mode: str, settings: Mapping[str, Any]) -> None:
        self._wanted = (mode, as_stored(settings))
        self._is_writing = False
        self._lock = _lock_folder(Path(folder))
        try:
            super().__init__(folder)
        except BaseException:
            self._lock.release()
            raise

    def close(self) -> None:
        if self._is_writing:
            # Leave one self-contained file. If a reader or a full disk prevents it, the
            # write-ahead log stays beside it, and nothing is lost.
            with suppress(sqlite3.Error):
                self._connection.execute("PRAGMA busy_timeout = 1000")
                self._connection.execute("PRAGMA journal_mode = DELETE")
        super().close()
        self._lock.release()

    def register(
        self, datasets: Sequence[DataSummary], searches: Sequence[Registration], command: str
    ) -> dict[SearchKey, SearchState]:
        """Add the searches that are new, after checking that the others are unchanged."""
        # Without a single result there is nothing to protect, so a mistake can be corrected.
        is_blank = not self._rows("SELECT 1 FROM trials WHERE status != 'failed' LIMIT 1")
        if not is_blank:
            self._refuse_changes(datasets, searches)
        with self._transaction() as write:
            if is_blank:
                for table in ("trials", "searches", "datasets", "invocations"):
                    write.execute(f"DELETE FROM {table}")
                self.mode, self.settings = self._wanted
                write.execute(
                    "UPDATE study SET mode = ?, settings = ?", (self.mode, to_json(self.settings))
                )
            write.execute(
                "INSERT INTO invocations VALUES (NULL, ?, ?, ?, ?)",
                (
                    datetime.now(UTC).isoformat(timespec="seconds"),
                    storable(command),
                    to_json(versions()),
                    cpu_name(),
                ),
            )
            write.executemany(
                "INSERT OR IGNORE INTO datasets VALUES (?, ?, ?, ?, ?, ?, ?)",
                ((*data[:-1], to_json(data.settings)) for data in datasets),
            )
            write.executemany(
                f"INSERT OR IGNORE INTO searches ({_KEY}, seed, budget, objective, "
                f"greater_is_better, settings) VALUES ({', '.join('?' * 11)})",
                ((*search.key, *search[1:-1], to_json(search.settings)) for search in searches),
            )
        rows = self._rows(f"SELECT {_KEY}, id, status, n_trials, seconds FROM searches")
        states = {SearchKey(*row[:6]): SearchState(*row[6:]) for row in rows}
        if any(states[search.key].status != "finished" for search in searches):
            self._warn_of_upgrade()
        return states

    def _warn_of_upgrade(self) -> None:
        first = self.invocations()["versions"].iloc[0]["boltztune"]
        if first != __version__:
            warnings.warn(
                f"{self.folder} was begun with boltztune {first}, and this is {__version__}. If "
                "auto or a default space has changed since, old and new searches are not alike. "
                "To be sure, choose another folder with --out.",
                BoltztuneWarning,
                stacklevel=2,
            )

    def add(
        self, search: int, trials: Sequence[Trial], seconds: float, winner: Winner | None = None
    ) -> None:
        """Append trials; ``seconds`` is the search's time so far. A winner finishes it."""
        n_failed = sum(trial.status == "failed" for trial in trials)
        with self._transaction() as write:
            write.executemany(
                "INSERT INTO trials VALUES (?, ?, ?, ?, ?, ?, ?, ?)", _trial_rows(search, trials)
            )
            write.execute(
                "UPDATE searches SET n_trials = n_trials + ?, n_failed = n_failed + ?, "
                "seconds = ?, status = ? WHERE id = ?",
                (len(trials), n_failed, seconds, "finished" if winner else "unfinished", search),
            )
            if winner:
                write.execute(
                    f"INSERT INTO winners VALUES ({', '.join('?' * 12)})",
                    _winner_row(search, winner),
                )

    def mark_failed(self, search: int) -> None:
        with self._transaction() as write:
            write.execute("UPDATE searches SET status = 'failed' WHERE id = ?", (search,))

    def restart(self, search: int) -> None:
        """Forget the trials of a search that has no winner."""
        with self._transaction() as write:
            write.execute("DELETE FROM trials WHERE search = ?", (search,))
            write.execute(
                "UPDATE searches SET status = 'unfinished', n_trials = 0, n_failed = 0, "
                "seconds = 0 WHERE id = ?",
                (search,),
            )

    def _refuse_changes(
        self, datasets: Sequence[DataSummary], searches: Sequence[Registration]
    ) -> None:
        mode, settings = self._wanted
        if mode != self.mode:
            raise self._taken(f"it holds the work of `{self.mode}`, not of `{mode}`")
        known = {
            row[0]: row[1:] for row in self._rows("SELECT name, checksum, settings FROM datasets")
        }
        for data in datasets:
            checksum, text = known.get(data.name, (None, "{}"))
            if checksum is None and mode != "tune":  # a study can gain data sets
                continue
            if checksum != data.checksum:
                raise self._taken(
                    f"it was made with other data than {data.name}, or with other flags for "
                    "reading it, such as --label or --missing"
                )
            self._refuse_difference(json.loads(text), as_stored(data.settings), "it")
        self._refuse_difference(self.settings, settings, "it")
        rows = self._rows(f"SELECT {_KEY}, settings FROM searches")
        stored = {SearchKey(*row[:6]): row[6] for row in rows}
        by_label = {key.optimizer: text for key, text in stored.items()}
        meanings = {label: json.loads(text).get("optimizer") for label, text in by_label.items()}
        for label, new in {x.key.optimizer: x.settings.get("optimizer") for x in searches}.items():
            old = meanings.get(label, as_stored(new))
            self._refuse_difference({label: old}, {label: as_stored(new)}, "it")
        for search in searches:
            text = stored.get(search.key)
            if text is not None and text != to_json(search.settings):
                self._refuse_difference(
                    json.loads(text), as_stored(search.settings), f"the search ({search.key})"
                )

    def _refuse_difference(self, old: dict[str, Any], new: dict[str, Any], subject: str) -> None:
        for name in {**old, **new}:
            was, now = old.get(name), new.get(name)
            if was != now:
                before, after = _from_first_difference(to_json(was), to_json(now))
                raise self._taken(f"{subject} was made with {name} = {before}, not {after}")
            if name == "space" and isinstance(was, dict) and list(was) != list(now or ()):
                # Each variable's random numbers depend on its place.
                raise self._taken(
                    f"{subject} was made with the space in the order {', '.join(was)}"
                )

    def _taken(self, reason: str) -> FolderTaken:
        return FolderTaken(
            f"{self.folder}: {reason}. Repeat the earlier settings to resume, "
            "or choose another folder with --out."
        )

    def _connect(self) -> sqlite3.Connection:
        if not self.path.exists():
            for name in SEARCH_OUTPUTS:
                if (self.folder / name).exists():
                    raise FolderTaken(
                        f"{self.folder} holds a {name} that a search would overwrite. "
                        "Move that file, or choose another folder with --out."
                    )
            with (
                writing_to(self.folder),
                atomic_path(self.path) as scratch,
                closing(sqlite3.connect(scratch)) as new,
            ):
                new.executescript(
                    f"PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
                    f"PRAGMA application_id = {APPLICATION_ID};"
                    f"PRAGMA user_version = {FORMAT_VERSION};"
                    f"{resources.files(__package__).joinpath('schema.sql').read_text()}"
                )
                with new:
                    mode, settings = self._wanted
                    new.execute("INSERT INTO study VALUES (?, ?)", (mode, to_json(settings)))
        return sqlite3.connect(self.path, timeout=60)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._translate_errors():
            if not self._is_writing:
                # With a write-ahead log a commit waits for no disk, yet survives a kill.
                self._connection.execute("PRAGMA journal_mode = WAL")
                self._connection.execute("PRAGMA synchronous = NORMAL")
                self._is_writing = True
            with self._connection:
                yield self._connection

    def _explain(self, error: Exception) -> Exception:
        if isinstance(error, sqlite3.OperationalError) and "no such" not in str(error):
            return _write_failure(self.folder, error)
        return super()._explain(error)


@contextmanager
def writing_to(folder: StrPath) -> Iterator[None]:
    """Turn a full disk, or a folder that is not writable, into advice."""
    try:
        yield
    except (OSError, sqlite3.OperationalError) as error:
        raise _write_failure(folder, error) from error


def _from_first_difference(*texts: str) -> list[str]:
    """Shorten texts for a message, around the place where they part."""
    n_shared = sum(1 for _ in takewhile(lambda pair: pair[0] == pair[1], zip(*texts, strict=False)))
    start = max(0, n_shared - 120)
    return [("..." if start else "") + text[start : start + 200] for text in texts]


def _write_failure(folder: StrPath, error: Exception) -> BoltztuneError:
    return BoltztuneError(
        f"{folder}: cannot write ({getattr(error, 'strerror', None) or error}). Free some disk "
        "space or check the permissions, then run the same command to resume."
    )


def _lock_folder(folder: Path) -> filelock.BaseFileLock:
    """The system drops this lock when the process ends, however it ends."""
    if any(path.is_file() for path in (folder, *folder.parents)):
        raise InputError(f"{folder}: a file is in the way. Give a folder for the results (--out).")
    lock = filelock.FileLock(folder / ".lock", timeout=0)
    with writing_to(folder):
        folder.mkdir(parents=True, exist_ok=True)
        try:
            lock.acquire()
        except filelock.Timeout:
            raise InputError(
                f"{folder} is in use by another process, which is writing its {STUDY_FILE}. "
                "Wait for it to end, or choose another folder with --out."
            ) from None
    return lock


def storable(text: str) -> str:
    """SQLite refuses the lone surrogates that stand for undecodable bytes in file names."""
    return text.encode(errors="backslashreplace").decode()


def _trial_rows(search: int, trials: Sequence[Trial]) -> Iterable[tuple[Any, ...]]:
    for number, params, score, status, seconds, error, layer in trials:
        cause = error and storable(error)
        yield search, number, to_json(params), score, status, seconds, cause, layer


def _winner_row(search: int, winner: Winner) -> tuple[Any, ...]:
    return (
        search,
        winner.best_trial,
        to_json(winner.best_params),
        winner.validation_score,
        winner.test_score,
        winner.baseline_validation,
        winner.baseline_test,
        winner.version,
        winner.cpu,
        to_json(winner.space),
        to_json(winner.history),
        winner.images and _pack(winner.images),
    )


def _pack(images: Images) -> bytes:
    packed = io.BytesIO()
    stacks: dict[str, Any] = {name: x.astype(np.float16) for name, x in images._asdict().items()}
    np.savez_compressed(packed, **stacks)
    return packed.getvalue()
