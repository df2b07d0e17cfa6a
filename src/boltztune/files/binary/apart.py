"""Reading a file in a process of its own, so that a library's crash or hang ends in a message."""

import codecs
import os
import pickle
import subprocess
import sys
from pathlib import Path
from typing import Any

from boltztune._errors import import_extra
from boltztune._limits import check_limit, limit
from boltztune.files.source import InputFile, parsing

_SECONDS, _SECONDS_PER_BYTE = 30, 2e-6


def read_apart(source: InputFile, kind: str, library: str, function: str = "") -> Any:
    import_extra(library, extra="formats", purpose=f"{source.path}: reading {kind}")
    program = [sys.executable, "-P", str(Path(__file__).with_name("native.py"))]
    environment = {"PYTHONPATH": os.pathsep.join(sys.path), "HDF5_PLUGIN_PRELOAD": "::"}
    encoding = iconv_name(source) or ""
    with parsing(source.path, kind):
        try:
            ended = subprocess.run(
                [*program, library, function, str(limit("unpacked_bytes")), encoding],
                input=source.data,
                capture_output=True,
                timeout=_SECONDS + _SECONDS_PER_BYTE * len(source.data),
                env=os.environ | environment,
            )
        except subprocess.TimeoutExpired:
            raise ValueError(f"{library} did not come to an end") from None
        if ended.returncode:
            lines = ended.stderr.decode(errors="replace").splitlines() or [f"{library} crashed"]
            if "encoding" in lines[-1] or "codec can't decode" in lines[-1]:
                raise source.error(
                    f"its text is not in {encoding or 'the encoding that it states'}. Name the "
                    "right --encoding, such as cp1252, cp1251 or utf-8."
                )
            raise ValueError(lines[-1])
    exceeded, answer = pickle.loads(ended.stdout)  # our own program's, and not the file's
    if exceeded:
        check_limit(exceeded, answer, str(source.path))
    return answer


def iconv_name(source: InputFile) -> str | None:
    """Return the encoding that the user has named, as ReadStat knows it."""
    name = source.options.encoding and codecs.lookup(source.options.encoding).name
    return name and name.replace("iso8859", "iso-8859").replace("_", "-")
