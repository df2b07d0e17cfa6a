"""Paths, and files of settings."""

import os
import tomllib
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
