"""Reading settings, and writing files so that a failure leaves the old content in place."""

import os
import shutil
import tomllib
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from boltztune._errors import InputError

StrPath = str | os.PathLike[str]


def read_toml(path: StrPath) -> dict[str, Any]:
    try:
        return tomllib.loads(Path(path).read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}. Give the path of a TOML file.") from None
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path}: this is not valid TOML in UTF-8 ({error}).") from None


def check_writable(folder: Path) -> None:
    """Try a folder, or the nearest one above it that exists. Permissions do not tell it all."""
    existing = next(path for path in (folder, *folder.absolute().parents) if path.exists())
    try:
        (trial := existing / f".boltztune-{uuid.uuid4().hex}").mkdir()
    except OSError as error:
        raise InputError(
            f"{folder}: cannot write there ({error.strerror}). Choose another place with --out."
        ) from None
    trial.rmdir()


@contextmanager
def atomic_path(path: StrPath) -> Iterator[Path]:
    """Yield a scratch path, which replaces ``path`` if the block succeeds.

    It has the same name, since an archive records that, and takes over the old permissions.
    """
    target = Path(path).resolve()
    target.parent.mkdir(parents=True, exist_ok=True)
    # On Windows, a file from a folder of mkdtemp's could be opened by its owner alone.
    (folder := target.parent / f".boltztune-{uuid.uuid4().hex}").mkdir()
    try:
        yield (scratch := folder / Path(path).name)
        with scratch.open("rb+") as written:
            os.fsync(written.fileno())
        with suppress(OSError):  # there is no old file, or the disk knows no permissions
            shutil.copymode(target, scratch)
        scratch.replace(target)
    finally:
        shutil.rmtree(folder, ignore_errors=True)
