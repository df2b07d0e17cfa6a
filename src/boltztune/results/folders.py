"""Holding a folder of results: its lock, and what to say when it cannot be written."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import filelock

from boltztune._errors import BoltztuneError, InputError
from boltztune._files import StrPath
from boltztune._folder import STUDY_FILE
from boltztune._outputs import check_writable


class FolderTaken(InputError):
    """The folder holds other work."""


@contextmanager
def writing_to(folder: StrPath) -> Iterator[None]:
    """Turn a full disk, or a folder that is not writable, into advice."""
    try:
        yield
    except (OSError, sqlite3.OperationalError) as error:
        raise write_failure(folder, error) from error


def write_failure(folder: StrPath, error: Exception) -> BoltztuneError:
    return BoltztuneError(
        f"{folder}: cannot write ({getattr(error, 'strerror', None) or error}). Free some disk "
        "space or check the permissions, then run the same command to resume."
    )


def lock_folder(folder: Path) -> filelock.BaseFileLock:
    """The system drops this lock when the process ends, however it ends."""
    if any(path.is_file() for path in (folder, *folder.parents)):
        raise InputError(f"{folder}: a file is in the way. Give a folder for the results (--out).")
    check_writable(folder)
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
