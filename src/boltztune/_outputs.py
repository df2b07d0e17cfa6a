"""The one way to write a file: whole or not at all, and never over an input or another's work.

A command leaves a receipt for each file, in a hidden file beside it: a digest of the command's name
and the file's name and content. So it knows its own output again, unless that has been edited.
"""

import hashlib
import os
import shutil
import time
import uuid
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path
from typing import NamedTuple

import filelock

from boltztune._errors import BoltztuneError, InputError
from boltztune._files import StrPath

RECEIPTS = ".boltztune.receipts"
_SCRATCH, _LOCK = ".boltztune-", ".lock"
_SECONDS_TO_LOCK = 60


class InTheWay(InputError):
    """A file stands where an output would go."""


class WriteFailed(BoltztuneError, OSError):
    """The system refused a write, as on a full disk."""

    def __str__(self) -> str:
        return (
            f"{self.filename}: cannot write ({self.strerror}). Free some disk space, "
            "or check the permissions."
        )


class _Guard(NamedTuple):
    command: str = ""
    inputs: tuple[Path, ...] = ()
    force: bool = False


_NO_GUARD = _Guard()
_guard: ContextVar[_Guard] = ContextVar("guard")


@contextmanager
def guarded(
    command: str = "", inputs: Iterable[object] = (), *, force: bool = False
) -> Iterator[None]:
    """Tell the writes in this block whose they are. Of the ``inputs``, only paths count."""
    outer = _guard.get(_NO_GUARD)
    paths = (Path(x) for x in inputs if isinstance(x, str | os.PathLike))
    token = _guard.set(
        _Guard(command or outer.command, (*outer.inputs, *paths), force or outer.force)
    )
    try:
        yield
    finally:
        _guard.reset(token)


def note_input(path: StrPath) -> None:
    """Readers call this, so that a command never replaces a file that it has read."""
    if guard := _guard.get(None):
        _guard.set(guard._replace(inputs=(*guard.inputs, Path(path))))


def check_output(path: StrPath, recognises: Callable[[Path], bool] | None = None) -> None:
    """Refuse what ``replacing`` would refuse. Called early, it spares work that is in vain.

    Outside a command there are no receipts, and ``recognises`` tells a file of the right kind.
    """
    path, guard = Path(path), _guard.get(_NO_GUARD)
    if path.is_dir():
        raise InTheWay(f"{path} is a folder. Name a file to write.")
    if blocking := next((x for x in path.parents if x.is_file()), None):
        raise InTheWay(f"{blocking}: a file is in the way. Choose another place with --out.")
    if not path.exists():
        return
    for source in filter(Path.exists, guard.inputs):
        if path.samefile(source) or source.resolve() in path.resolve().parents:
            raise InTheWay(f"{path} is an input and would be lost. Choose another place.")
    if not path.is_file():
        raise InTheWay(f"{path} is a device or a pipe. Name a file, or leave out --out.")
    if guard.force:
        return
    way_out = "Move it, choose another place, or pass --force (force=True) to replace it."
    if not (path.stat().st_mode & 0o222 and os.access(path, os.W_OK)):
        raise InTheWay(f"{path} is read-only. {way_out}")
    is_own = recognises if recognises and not guard.command else _has_receipt
    if path.stat().st_size and not is_own(path.resolve()):
        raise InTheWay(
            f"{path} is in the way: it is not an earlier output of the same command, or it has "
            f"been edited since. {way_out}"
        )


def check_writable(folder: Path) -> None:
    """Try a folder, or the nearest one above it that exists. Permissions do not tell it all."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    try:
        (trial := existing / f"{_SCRATCH}{uuid.uuid4().hex}").mkdir()
    except OSError as error:
        raise InputError(
            f"{folder}: cannot write there ({error.strerror}). Choose another place with --out."
        ) from None
    trial.rmdir()


@contextmanager
def replacing(path: StrPath, recognises: Callable[[Path], bool] | None = None) -> Iterator[Path]:
    """Yield a scratch path, which replaces ``path`` if the block succeeds.

    It has the same name, since an archive records that, and takes over the old permissions.
    """
    check_output(path, recognises)
    target = Path(path).resolve()
    try:
        with scratch_folder(target.parent) as folder:
            yield (scratch := folder / Path(path).name)
            with scratch.open("rb+") as written:
                os.fsync(written.fileno())
            if recognises is None or _guard.get(_NO_GUARD).command:
                sign(target, content=scratch)  # first, so that a kill leaves no file without one
            with suppress(OSError):  # there is no old file, or the disk knows no permissions
                shutil.copymode(target, scratch)
            scratch.replace(target)
    except OSError as error:
        cause = os.strerror(error.errno) if error.errno else str(error)
        raise WriteFailed(error.errno, cause, str(path)) from error


def sign(path: Path, content: Path | None = None) -> None:
    """Take a file for the running command's own. Without a receipt, repeating needs --force."""
    with suppress(OSError):
        known, own = (
            _receipts(path.parent),
            (_commands_mark(), _receipt(path.name, content or path)),
        )
        with (path.parent / RECEIPTS).open("ab") as receipts:
            receipts.write(b"".join(line + b"\n" for line in own if line not in known))


def has_signed(folder: Path) -> bool:
    """Tell whether the running command has left any receipt there."""
    return _commands_mark() in _receipts(folder)


def _commands_mark() -> bytes:
    return f"[{_guard.get(_NO_GUARD).command}]".encode()


def _receipt(name: str, content: Path) -> bytes:
    heading = os.fsencode(f"{_guard.get(_NO_GUARD).command}/{name}/")
    with content.open("rb") as file:
        return hashlib.file_digest(file, lambda: hashlib.sha256(heading)).hexdigest()[:32].encode()


def _receipts(folder: Path) -> bytes:
    return (folder / RECEIPTS).read_bytes() if (folder / RECEIPTS).is_file() else b""


def _has_receipt(path: Path) -> bool:
    with suppress(OSError):
        return _receipt(path.name, path) in _receipts(path.parent)
    return False


@contextmanager
def scratch_folder(parent: Path) -> Iterator[Path]:
    """Its lock tells other writers that it is in use, and ends with the process."""
    parent.mkdir(parents=True, exist_ok=True)
    for other in parent.glob(_SCRATCH + "[0-9a-f]" * 32):
        with suppress(OSError):  # which a lock's timeout is too
            _remove_if_abandoned(other)
    # On Windows, a file from a folder of mkdtemp's could be opened by its owner alone.
    (folder := parent / f"{_SCRATCH}{uuid.uuid4().hex}").mkdir()
    try:
        with filelock.FileLock(folder / _LOCK):
            yield folder
    finally:
        shutil.rmtree(folder, ignore_errors=True)


def _remove_if_abandoned(folder: Path) -> None:
    """A folder with nothing written in it may be about to be locked."""
    has_content = any(path.name != _LOCK for path in folder.iterdir())
    if has_content or time.time() > folder.stat().st_mtime + _SECONDS_TO_LOCK:
        with filelock.FileLock(folder / _LOCK, timeout=0):
            pass
        shutil.rmtree(folder)
