"""Writing study.sqlite. One process holds the folder, and every write is one transaction."""

import io
import sqlite3
import warnings
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager, suppress
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np

from boltztune._errors import BoltztuneWarning
from boltztune._files import StrPath
from boltztune._folder import MODEL_FILE, REPORT_FILE, RESULTS_FILE, TRIALS_FILE
from boltztune._host import cpu_name, versions
from boltztune._outputs import InTheWay, check_output, replacing
from boltztune._version import __version__
from boltztune.results.folders import FolderTaken, lock_folder, write_failure, writing_to
from boltztune.results.migrations import FORMAT_VERSION, SCHEMA, format_of, migrate
from boltztune.results.reading import (
    APPLICATION_ID,
    KEY_COLUMNS,
    StoredStudy,
)
from boltztune.results.records import (
    DataSummary,
    Images,
    Registration,
    SearchKey,
    SearchState,
    Training,
    Trial,
    Winner,
    as_stored,
    storable,
    to_json,
)
from boltztune.results.unsigned import adopt_search


class Store(StoredStudy):
    """A study folder that is locked for writing. Nothing in it changes before ``register``."""

    def __init__(self, folder: StrPath, mode: str, settings: Mapping[str, Any]) -> None:
        self._wanted = (mode, as_stored(settings))
        self._is_writing = False
        self._lock = lock_folder(Path(folder))
        try:
            super().__init__(folder)
        except BaseException:
            self._lock.release()
            raise

    def close(self) -> None:
        super().close()
        self._lock.release()

    def register(
        self,
        datasets: Sequence[DataSummary],
        searches: Sequence[Registration],
        command: str,
        code: str = "",
    ) -> dict[SearchKey, SearchState]:
        """Add the searches that are new. A folder without a result starts afresh."""
        has_results, planned = self.has_results(), {search.key for search in searches}
        if self._is_copy and planned <= self.finished():  # its own release can still open it
            return self._states()
        with self._translate_errors():
            self._connection.close()  # which may be to a copy
            self._connection = self._connect()
            if format_of(self._connection) < FORMAT_VERSION:
                migrate(self._connection)
        with self._transaction() as write:
            if not has_results:
                for table in (
                    "trials",
                    "trainings",
                    "abandoned_trials",
                    "searches",
                    "datasets",
                    "invocations",
                    "study",
                ):
                    write.execute(f"DELETE FROM {table}")
                self._write_header(write)
            write.execute(
                "INSERT INTO invocations VALUES (NULL, ?, ?, ?, ?, ?)",
                (
                    datetime.now(UTC).isoformat(timespec="seconds"),
                    storable(command),
                    to_json(versions()),
                    cpu_name(),
                    code,
                ),
            )
            write.executemany(
                "INSERT OR IGNORE INTO datasets VALUES (?, ?, ?, ?, ?, ?, ?)",
                ((*data[:6], to_json(data.settings)) for data in datasets),
            )
            write.executemany(
                f"INSERT OR IGNORE INTO searches ({KEY_COLUMNS}, seed, budget, objective, "
                f"greater_is_better, settings, begun_by) VALUES ({', '.join('?' * 12)})",
                ((*x.key, *x[1:-1], to_json(x.settings), __version__) for x in searches),
            )
        if not planned <= self.finished():
            self._warn_of_upgrade()
        return self._states()

    def finished(self) -> set[SearchKey]:
        return {key for key, state in self._states().items() if state.status == "finished"}

    def _states(self) -> dict[SearchKey, SearchState]:
        rows = self._rows(
            f"SELECT {KEY_COLUMNS}, id, status, n_trials, seconds, begun_by FROM searches"
        )
        return {SearchKey(*row[:6]): SearchState(*row[6:]) for row in rows}

    def _write_header(self, connection: sqlite3.Connection) -> None:
        self.mode, self.settings = self._wanted
        connection.execute("INSERT INTO study VALUES (?, ?)", (self.mode, to_json(self.settings)))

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
        self, search: int, trials: Sequence[Trial], trainings: Sequence[Training], seconds: float
    ) -> None:
        """Append to a search, whose time so far is ``seconds``."""
        n_failed = sum(trial.status == "failed" for trial in trials)
        with self._transaction() as write:
            write.executemany(
                f"INSERT INTO trials VALUES ({', '.join('?' * 10)})", _trial_rows(search, trials)
            )
            write.execute(
                "UPDATE searches SET n_trials = n_trials + ?, n_failed = n_failed + ?, "
                "seconds = ? WHERE id = ?",
                (len(trials), n_failed, seconds, search),
            )
            write.executemany(
                f"INSERT OR REPLACE INTO trainings VALUES ({', '.join('?' * 9)})",
                (
                    (search, *x.key, *x[1:4], x.error and storable(x.error), *x[5:])
                    for x in trainings
                ),
            )

    def finish(self, search: int, winner: Winner) -> None:
        """Record the winner, and drop the models that only a resumed search would need."""
        with self._transaction() as write:
            write.execute("UPDATE searches SET status = 'finished' WHERE id = ?", (search,))
            write.execute(
                f"INSERT INTO winners VALUES ({', '.join('?' * 12)})", _winner_row(search, winner)
            )
            write.executemany(
                "INSERT INTO exhibits VALUES (?, ?, ?)",
                ((search, name, to_json(content)) for name, content in winner.exhibits.items()),
            )
            kept = "search = ? AND length(model)"
            n_dropped = write.execute(f"UPDATE trainings SET model = x'' WHERE {kept}", (search,))
        if n_dropped.rowcount:
            with suppress(sqlite3.OperationalError):  # as on a disk that has no room for a copy
                self._connection.execute("VACUUM")

    def mark_failed(self, search: int) -> None:
        with self._transaction() as write:
            write.execute("UPDATE searches SET status = 'failed' WHERE id = ?", (search,))

    def restart(self, search: int) -> None:
        """Set aside the trials of a search that has no winner."""
        with self._transaction() as write:
            write.execute(
                "INSERT INTO abandoned_trials SELECT * FROM trials WHERE search = ?", (search,)
            )
            for table in ("trials", "trainings"):
                write.execute(f"DELETE FROM {table} WHERE search = ?", (search,))
            write.execute(
                "UPDATE searches SET status = 'unfinished', n_trials = 0, n_failed = 0, "
                "seconds = 0, begun_by = ? WHERE id = ?",
                (__version__, search),
            )

    def _connect(self) -> sqlite3.Connection:
        adopt_search(self.folder)
        if not self.path.exists():
            try:  # each write is guarded, but a refusal after the search would come late
                for name in (MODEL_FILE, TRIALS_FILE, RESULTS_FILE, REPORT_FILE):
                    check_output(self.folder / name)
            except InTheWay as error:
                raise FolderTaken(str(error)) from None
            with (
                writing_to(self.folder),
                replacing(self.path) as scratch,
                closing(sqlite3.connect(scratch)) as new,
            ):
                new.executescript(
                    f"PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
                    f"PRAGMA application_id = {APPLICATION_ID};"
                    f"PRAGMA user_version = {FORMAT_VERSION}; {SCHEMA}"
                )
                with new:
                    self._write_header(new)
        return sqlite3.connect(self.path, timeout=60)

    @contextmanager
    def _transaction(self) -> Iterator[sqlite3.Connection]:
        with self._translate_errors():
            if not self._is_writing:
                # Not the write-ahead log, whose shared memory fails on a network file system.
                self._connection.execute("PRAGMA journal_mode = DELETE")
                self._connection.execute("PRAGMA synchronous = NORMAL")
                self._is_writing = True
            with self._connection:
                yield self._connection

    def _explain(self, error: Exception) -> Exception:
        if isinstance(error, sqlite3.OperationalError) and "no such" not in str(error):
            return write_failure(self.folder, error)
        return super()._explain(error)


def _trial_rows(search: int, trials: Sequence[Trial]) -> Iterable[tuple[Any, ...]]:
    for number, params, score, status, seconds, error, layer, curve, ended in trials:
        cause, points = error and storable(error), to_json(curve) if curve else None
        yield search, number, to_json(params), score, status, seconds, cause, layer, points, ended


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
