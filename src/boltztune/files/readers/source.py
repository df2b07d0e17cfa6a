"""A file's bytes: unpacked within the size limit, and decoded as people save text."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zipfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from boltztune._errors import BoltztuneError, InputError
from boltztune._limits import check_limit

_OPENERS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b\x08": gzip.open,
    b"\xfd7zXZ\x00": lzma.open,
    **{b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)},
}
PACKED_SUFFIXES = (".gz", ".bz2", ".xz", ".zip")
_CHUNK_BYTES = 2**24
_BYTE_ORDER_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
    (codecs.BOM_UTF8, "utf-8-sig"),
)


@dataclass
class InputFile:
    """A file's content, and the notes that its reader adds to."""

    path: Path
    data: bytes
    suffix: str
    notes: list[str] = field(default_factory=list)

    @classmethod
    def open(cls, path: Path) -> "InputFile":
        """Read a file, and unpack it if it is gzip, bzip2, xz or a zip of one table."""
        data = path.read_bytes()
        name = Path(path.stem) if path.suffix.lower() in PACKED_SUFFIXES else path
        opener = next((own for magic, own in _OPENERS.items() if data.startswith(magic)), None)
        with parsing(path, "packed"):
            if opener is not None:
                data = _unpack(opener(io.BytesIO(data)), path)
            elif data.startswith(b"PK\x03\x04"):
                archive = zipfile.ZipFile(io.BytesIO(data))
                members = [m for m in archive.infolist() if not m.is_dir()]
                members = [m for m in members if not m.filename.startswith("__MACOSX")]
                check_limit("unpacked_bytes", sum(m.file_size for m in members), str(path))
                if len(members) == 1 and not members[0].filename.endswith(".npy"):
                    data, name = archive.read(members[0]), Path(members[0].filename)
        if not data:
            raise InputError(f"{path} is empty. Save or copy it again.")
        return cls(path, data, name.suffix.lower())

    def stream(self) -> io.BytesIO:
        return io.BytesIO(self.data)

    def error(self, message: str, line: int | None = None) -> InputError:
        return InputError(f"{self.path}{'' if line is None else f', line {line}'}: {message}")

    def check_shape(self, n_rows: int, n_columns: int) -> None:
        check_limit("rows", n_rows, str(self.path))
        check_limit("columns", n_columns, str(self.path))

    def check_size(self, claimed: int, offset: int) -> None:
        """Compare a header's claim with the bytes that follow it, before allocating anything."""
        held = len(self.data) - offset
        if claimed != held:
            raise self.error(
                f"the header announces {claimed:,} bytes of values, but {held:,} follow. "
                "The file is cut off or damaged: copy it again."
            )

    def lines(self, encoding: str) -> IO[str]:
        """Return the text with every kind of line end as a newline."""
        # Counting is quick, where parsing up to the limit would take minutes.
        check_limit("rows", max(map(self.data.count, (b"\n", b"\r"))) - 1, str(self.path))
        return io.TextIOWrapper(self.stream(), encoding)

    def find_encoding(self, given: str | None) -> str:
        """Return an encoding in which the whole file decodes."""
        encoding = given or _marked_encoding(self.data)
        if encoding is None:
            self._check_is_text()
        for candidate in [encoding] if encoding else ["utf-8", "cp1252"]:
            if candidate == "cp1252" and not encoding and _is_another_script(self.data):
                break
            try:
                self.data.decode(candidate)
            except UnicodeError:
                continue
            if candidate == "cp1252" and not encoding:
                self.notes.append("Read as Windows-1252. If letters look wrong, pass --encoding.")
            return "utf-8-sig" if codecs.lookup(candidate).name == "utf-8" else candidate
        raise self.error(
            f"the text is not {encoding or 'UTF-8 or Windows-1252'}, or it is cut off. "
            "Name its encoding with --encoding, such as cp1251, gbk or shift-jis."
        )

    def _check_is_text(self) -> None:
        head = self.data[:65536]
        if len(re.findall(rb"[\x00-\x08\x0e-\x19]", head)) > len(head) / 100:
            raise self.error(
                "neither text nor a known binary format. Save it as CSV, xlsx, Parquet or NPY, "
                "or name its format with --format."
            )
        if (at := self.data.find(b"\0")) >= 0:
            line = self.data.count(b"\n", 0, at) + 1
            raise self.error(
                "a zero byte, a sign of damage. Delete it, or copy the file again.", line
            )


def _marked_encoding(data: bytes) -> str | None:
    for mark, encoding in _BYTE_ORDER_MARKS:
        if data.startswith(mark):
            return encoding
    # In UTF-16 without a mark, a table's digits and separators leave every second byte zero.
    even, odd = data[0:4096:2], data[1:4096:2]
    for low, high, encoding in ((even, odd, "utf-16-le"), (odd, even, "utf-16-be")):
        if high.count(0) > len(high) / 2 and low.count(0) <= len(low) / 50:
            return encoding
    return None


def _is_another_script(data: bytes) -> bool:
    """Western words seldom have five accented letters in a row; other scripts do at once."""
    return re.search(rb"[\x80-\xff]{5}", data) is not None


def _unpack(packed: IO[bytes], path: Path) -> bytes:
    """Measure first and keep nothing, so that a small file cannot claim the whole memory."""
    size = 0
    while chunk := packed.read(_CHUNK_BYTES):
        if not size and len(chunk) < _CHUNK_BYTES:
            check_limit("unpacked_bytes", len(chunk), str(path))
            return chunk
        size += len(chunk)
        check_limit("unpacked_bytes", size, str(path))
    packed.seek(0)
    return packed.read(size)


@contextmanager
def parsing(path: Path, kind: str) -> Iterator[None]:
    """Turn a library's failure on a damaged file, of whatever type, into one clear line."""
    try:
        yield
    except (BoltztuneError, MemoryError):
        raise
    except Exception as error:
        cause = " ".join(str(error).split())[:120] or type(error).__name__
        raise InputError(
            f"{path} is cut off, damaged or no {kind} file ({cause}). Save or copy it again."
        ) from None
