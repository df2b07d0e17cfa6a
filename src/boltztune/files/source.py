"""A file's bytes: unpacked within the size limit, and decoded as people save text."""

import bz2
import codecs
import gzip
import io
import lzma
import re
import zipfile
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import IO, Any

from boltztune._errors import BoltztuneError, InputError
from boltztune._limits import check_limit, limit
from boltztune.files.decoding import find_encoding
from boltztune.files.options import ReadOptions
from boltztune.tables.parsing.names import find_names, listing, quoted

_OPENERS: dict[bytes, Callable[..., Any]] = {
    b"\x1f\x8b\x08": gzip.open,
    b"\xfd7zXZ\x00": lzma.open,
    **{b"BZh%d1AY&SY" % level: bz2.open for level in range(1, 10)},
}
PACKED_SUFFIXES = (".gz", ".bz2", ".xz", ".zip")
IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".gif", ".tif", ".tiff", ".webp"}
IMAGE_SUFFIXES |= {".pbm", ".pgm", ".ppm"}
_CHUNK_BYTES = 2**24
_UNDECODED = re.compile("[\udc80-\udcff]")
_NO_TEXT = "neither text nor a known binary format. Save it as CSV, or name its --format."


@dataclass
class InputFile:
    """A file's content, how to read it, and the notes that its reader adds to.

    It may be a stretch of a long text, from ``first_line`` on, whose encoding has been found.
    Then ``other_stretches`` reads the rest anew, and gives each stretch's columns by their place.
    """

    path: Path
    data: bytes
    suffix: str
    options: ReadOptions
    notes: list[str] = field(default_factory=list)
    first_line: int = 1
    has_end: bool = True
    found_encoding: str | None = None
    other_stretches: Callable[[], Iterable[dict[int, Any]]] = tuple

    @classmethod
    def open(cls, path: Path, options: ReadOptions) -> "InputFile":
        """Read a file, and unpack it if it is gzip, bzip2, xz or a zip of one table."""
        data = path.read_bytes()
        name, file = name_within(path), io.BytesIO(data)
        with parsing(path, "packed"):
            if (stream := unpacking(file)) is not file:
                data = _unpack(stream, path)
            elif data.startswith(b"PK\x03\x04"):
                archive = zipfile.ZipFile(io.BytesIO(data))
                members = [m for m in archive.infolist() if not m.is_dir()]
                members = [m for m in members if not m.filename.startswith("__MACOSX")]
                check_limit("unpacked_bytes", sum(m.file_size for m in members), str(path))
                if len(members) == 1 and not members[0].filename.endswith(".npy"):
                    data, name = archive.read(members[0]), Path(members[0].filename)
        if not data:
            raise InputError(f"{path} is empty. Save or copy it again.")
        return cls(path, data, name.suffix.lower(), options)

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

    def note_choice(self, chosen: str, n_choices: int) -> None:
        self.notes.append(f"Read {chosen}, one of {n_choices}. --key chooses another.")

    def no_room_for(self, name: Any, value: Any) -> InputError:
        return self.error(
            f"the type of column {quoted(name)} cannot hold the filled value {quoted(value)}. "
            "Widen that type, or write another format, such as .csv."
        )

    def protected(self) -> InputError:
        return self.error(
            "the workbook is protected by a password. "
            "Open it in a spreadsheet, and save a copy without the password or as CSV."
        )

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

    def lines(self, *, as_they_end: bool = False) -> IO[str]:
        """Return the text, with every kind of line end as a newline unless ``as_they_end``."""
        return io.TextIOWrapper(io.BytesIO(self.utf8), "utf-8", newline="" if as_they_end else None)

    @cached_property
    def encoding(self) -> str:
        if (
            found := self.found_encoding or find_encoding(self.data, self.options.encoding)
        ) is None:
            raise self.error(f"{_NO_TEXT} If it is text, name its --encoding, such as cp1251.")
        return found

    @cached_property
    def text(self) -> str:
        """Every character, also a byte-order mark, and a surrogate for each undecodable byte."""
        try:
            errors = "strict" if self.options.encoding else "surrogateescape"
            return self.data.decode(self.encoding, errors)
        except UnicodeDecodeError as error:
            line = (
                self.data[: error.start].decode(self.encoding, "replace").count("\n")
                + self.first_line
            )
            raise self.error(
                f"a byte that is not {self.encoding}. Correct it, or name another --encoding.", line
            ) from None

    @cached_property
    def plain_text(self) -> str:
        """The text to parse. Each character stands where it does in ``text``."""
        self.utf8  # noqa: B018, as it checks the text
        return _UNDECODED.sub("\ufffd", self.text).replace("\ufeff", " ")

    def encoded(self, text: str) -> bytes:
        """Return a changed ``text`` as the file's bytes."""
        try:
            if self.text.encode(self.encoding, "surrogateescape") == self.data:
                return text.encode(self.encoding, "surrogateescape")
            cause = "has several spellings for some of its letters"
        except UnicodeEncodeError as error:
            cause = f"lacks the letter {error.object[error.start]!r}"
        raise self.error(
            f"it cannot be written back, as {self.encoding} {cause}. Save it as UTF-8, or write "
            "another format."
        )

    @cached_property
    def utf8(self) -> bytes:
        # Counting is quick, where parsing up to the limit would take minutes.
        if len(self.data) > limit("rows"):
            check_limit("rows", max(map(self.data.count, (b"\n", b"\r"))) - 1, str(self.path))
        if (self.encoding == "utf-8" or self.found_encoding) and self.data.isascii():
            return self._checked(self.data)
        text, n_undecoded = _UNDECODED.subn("\ufffd", self.text)
        if n_undecoded:
            line = text.count("\n", 0, text.index("\ufffd")) + self.first_line
            self.notes.append(f"Line {line} has a byte that is not {self.encoding}. Check it.")
        if not (self.options.encoding or self.encoding.startswith("utf")):
            # Single letters, since a word might be from a title or a footnote.
            letters = Counter(re.findall(r"[^\x00-\x7f]", text[: 2**20])).most_common(6)
            self.notes.append(
                f"Read as {self.encoding}, with {' '.join(sorted(dict(letters)))}. If those look "
                "wrong, name the --encoding, such as cp1250, cp1251, gbk or shift-jis."
            )
        return self._checked(text.encode(errors="replace").removeprefix(codecs.BOM_UTF8))

    def _checked(self, text: bytes) -> bytes:
        if self.suffix == ".a3m":  # as it comes from one of HH-suite's databases
            text = text.removesuffix(b"\0")
        head = text[:65536]
        if len(re.findall(rb"[\x00-\x08\x0e-\x19]", head)) > len(head) / 100:
            raise self.error(_NO_TEXT)
        if (at := text.find(b"\0")) >= 0:
            line = text.count(b"\n", 0, at) + self.first_line
            raise self.error(
                "a zero byte, a sign of damage. Delete it, or copy the file again.", line
            )
        return text


def name_within(path: Path) -> Path:
    return Path(path.stem) if path.suffix.lower() in PACKED_SUFFIXES else path


def unpacking(file: IO[bytes]) -> IO[bytes]:
    """Return the stream within gzip, bzip2 or xz, or else the file itself."""
    start = file.read(16)
    file.seek(0)
    return next((opens(file) for magic, opens in _OPENERS.items() if start.startswith(magic)), file)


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
