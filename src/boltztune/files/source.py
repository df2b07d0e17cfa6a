"""A file's bytes: unpacked within the size limit, and decoded as people save text."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zipfile
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

import charset_normalizer

from boltztune._errors import BoltztuneError, InputError
from boltztune._limits import check_limit, limit
from boltztune.tables.names import find_names, listing, quoted

_OPENERS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b\x08": gzip.open,
    b"\xfd7zXZ\x00": lzma.open,
    **{b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)},
}
PACKED_SUFFIXES = (".gz", ".bz2", ".xz", ".zip")
IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp"}
IMAGE_SUFFIXES |= {".pbm", ".pgm", ".ppm"}
_CHUNK_BYTES = 2**24
# By preference. Tables hold too little language to tell more apart, and symbols are no bad sign.
_ENCODINGS = {"utf_8": 0, "cp1252": 1, "utf_16": 2, "utf_16_le": 2, "utf_16_be": 2, "utf_32": 2}
_MOST_MESS = 2.0
_NO_TEXT = "neither text nor a known binary format. Save it as CSV, or name its --format."


@dataclass
class InputFile:
    """A file's content, and the notes that its reader adds to."""

    path: Path
    data: bytes
    suffix: str
    notes: list[str] = field(default_factory=list)
    _utf8: bytes | None = None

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

    def find_key(self, key: str, names: Sequence[str], noun: str) -> int:
        """Return the position of the sheet, array or entry that ``--key`` names."""
        [at] = find_names([key], names)
        if at is None:
            raise self.error(f"no {noun} {quoted(key)}. Give --key one of {listing(names, 10)}.")
        return at

    def note_choice(self, chosen: str, names: Iterable[str]) -> None:
        self.notes.append(f"Read {chosen}, of {listing(names)}. --key chooses another.")

    def check_shape(self, n_rows: int, n_columns: int) -> None:
        check_limit("rows", n_rows, str(self.path))
        check_limit("columns", n_columns, str(self.path))

    def check_cells(self, n_rows: int, n_columns: int) -> None:
        """For a format in which a small file can stand for a large table."""
        self.check_shape(n_rows, n_columns)
        check_limit("unpacked_bytes", 8 * n_rows * n_columns, str(self.path))

    def check_size(self, claimed: int, offset: int) -> None:
        """Compare a header's claim with the bytes that follow it, before allocating anything."""
        held = len(self.data) - offset
        if claimed != held:
            raise self.error(
                f"the header announces {claimed:,} bytes of values, but {held:,} follow. "
                "The file is cut off or damaged: copy it again."
            )

    def lines(self, encoding: str | None) -> IO[str]:
        """Return the text with every kind of line end as a newline."""
        return io.TextIOWrapper(io.BytesIO(self.utf8(encoding)), "utf-8")

    def utf8(self, encoding: str | None) -> bytes:
        if self._utf8 is None:
            # Counting is quick, where parsing up to the limit would take minutes.
            if len(self.data) > limit("rows"):
                check_limit("rows", max(map(self.data.count, (b"\n", b"\r"))) - 1, str(self.path))
            self._utf8 = self._checked(self._recoded(encoding).removeprefix(codecs.BOM_UTF8))
        return self._utf8

    def _recoded(self, encoding: str | None) -> bytes:
        try:
            if encoding is not None:
                return self.data.decode(encoding).encode(errors="replace")
        except UnicodeDecodeError as error:
            line = self.data[: error.start].decode(str(encoding), "replace").count("\n") + 1
            raise self.error(
                f"a byte that is not {encoding}. Correct it, or name another --encoding.", line
            ) from None
        matches = charset_normalizer.from_bytes(
            self.data, cp_isolation=[*_ENCODINGS], threshold=_MOST_MESS, preemptive_behaviour=False
        )
        # Its own favourite may be cp1252 for sound UTF-8 that is full of symbols.
        match = min(matches, key=lambda x: (not x.bom, _ENCODINGS[x.encoding], x), default=None)
        if match is None:
            raise self.error(f"{_NO_TEXT} If it is text, name its --encoding, such as cp1251.")
        if match.encoding != "utf_8" and not match.bom:
            odd = re.search(r"\w{0,20}[^\x00-\x7f][^\s,;|]{0,20}", str(match))
            self.notes.append(
                f"Read as {match.encoding}{f', as in {quoted(odd[0])}' if odd else ''}. If letters "
                "look wrong, name the --encoding, such as utf-8, cp1251, gbk or shift-jis."
            )
        return self.data if match.encoding == "utf_8" else str(match).encode()

    def _checked(self, text: bytes) -> bytes:
        head = text[:65536]
        if len(re.findall(rb"[\x00-\x08\x0e-\x19]", head)) > len(head) / 100:
            raise self.error(_NO_TEXT)
        if (at := text.find(b"\0")) >= 0:
            line = text.count(b"\n", 0, at) + 1
            raise self.error(
                "a zero byte, a sign of damage. Delete it, or copy the file again.", line
            )
        return text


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
