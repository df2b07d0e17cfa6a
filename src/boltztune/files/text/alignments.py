"""Aligned sequences in FASTA, A2M, A3M or Stockholm: a categorical column for each site.

Libraries read these too, but none tells where a letter stands, which writing it back needs.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from boltztune._errors import InputError
from boltztune._files import StrPath
from boltztune.files.source import InputFile
from boltztune.files.text.splicing import Splice, line_starts, spliced
from boltztune.tables.alignments import GAP, SAME_FROM, alphabet_of, identity_weights
from boltztune.tables.layout import Change, Layout
from boltztune.tables.parsing.names import quoted
from boltztune.tables.table import Table

FASTA_SUFFIXES = (".fasta", ".fa", ".faa", ".fna", ".fas", ".afa", ".a2m", ".a3m")
STOCKHOLM_SUFFIXES = (".sto", ".stk", ".sth", ".stockholm")
_FOREIGN = re.compile(r"[^A-Za-z.~?\s-]")
_LINE = re.compile(r"[ \t]*(\S*)[ \t]*([^\r\n]*)")
# HH-suite keeps structures and a consensus among the sequences.
_ANNOTATION = re.compile(r"((ss|sa|aa)_(dssp|pred|conf)|consensus|\S+_consensus)(\s|$)", re.I)


@dataclass
class _Record:
    """``pieces`` are the stretches of the text that hold its letters."""

    line: int
    name: str
    pieces: list[tuple[int, int]] = field(default_factory=list)


def is_fasta(lines: list[str]) -> bool:
    """Recognise a line that starts with ``>``, followed by one of letters."""
    lines = [line for line in lines[:100] if not line.startswith((";", "#"))]
    if len(lines) < 2 or not lines[0].startswith(">"):
        return False
    return bool(_ANNOTATION.match(lines[0], 1)) or not _FOREIGN.search(lines[1].strip("*\n"))


def read_fasta(source: InputFile) -> Table:
    records: list[_Record] = []
    for number, start, first, rest in _lines(source):
        if first.startswith(">"):
            records.append(
                _Record(number, source.plain_text[start : rest.stop].lstrip(">").strip())
            )
        elif not first.startswith((";", "#", "\0")):
            if not records:
                raise source.error("letters before the first name. Start it with >NAME.", number)
            if not _ANNOTATION.match(records[-1].name):
                records[-1].pieces.append(_letters(source, number, start, rest.stop))
    records = [record for record in records if not _ANNOTATION.match(record.name)]
    if not records:
        raise source.error("the alignment has no sequences. Each starts with a line like >NAME.")
    return _table(source, records, "", FASTA_SUFFIXES)


def read_stockholm(source: InputFile) -> Table:
    """A file may hold several families, each in blocks of columns."""
    families: dict[str, tuple[list[_Record], str]] = {}
    name, records, reference = "", dict[str, _Record](), ""
    for number, _, first, rest in _lines(source):
        words = source.plain_text[rest].split() if first in ("#=GF", "#=GC") else []
        if first == "//":
            families[name or str(len(families) + 1)] = list(records.values()), reference
            name, records, reference = "", {}, ""
        elif [first, *words[:1]] == ["#=GF", "ID"]:
            name = "".join(words[1:])
        elif [first, *words[:1]] == ["#=GC", "RF"]:
            reference += "".join(words[1:])
        elif not first.startswith("#"):
            record = records.setdefault(first, _Record(number, first))
            record.pieces.append(_letters(source, number, rest.start, rest.stop))
    if records or not families:
        raise source.error("the alignment does not end with //, so it is cut off. Copy it again.")
    names, key = list(families), source.options.key
    chosen = names[0 if key is None else source.find_key(key, names, "family")]
    if len(names) > 1:
        source.note_choice(f"the family {quoted(chosen)}", len(names))
    if not families[chosen][0]:
        raise source.error("the alignment has no sequences. Check the file.")
    return _table(source, *families[chosen], STOCKHOLM_SUFFIXES)


def _lines(source: InputFile) -> Iterator[tuple[int, int, str, slice]]:
    """Yield each filled line's number, its first word with its start, and where the rest is."""
    for number, start in enumerate(line_starts(source.plain_text), 1):
        found = _LINE.match(source.plain_text, start)
        if found and found[1]:
            yield number, found.start(1), found[1], slice(*found.span(2))


def _letters(source: InputFile, line: int, start: int, end: int) -> tuple[int, int]:
    letters = source.plain_text[start:end].rstrip().rstrip("*\0")
    if foreign := _FOREIGN.search(letters):
        raise source.error(f"{foreign[0]!r} is no residue or gap. Remove it.", line)
    return start, start + len(letters)


def _table(
    source: InputFile, records: list[_Record], reference: str, suffixes: tuple[str, ...]
) -> Table:
    text, options = source.plain_text, source.options
    rows = ["".join("".join(text[a:b] for a, b in x.pieces).split()) for x in records]
    letters = [np.frombuffer(row.encode(), np.uint8) for row in rows]
    sites = _sites(source, letters, reference)
    _check_lengths(source, records, [len(own) for own in sites])
    source.check_shape(len(rows), len(sites[0]))
    written = np.array([row[own] for row, own in zip(letters, sites, strict=True)])
    alphabet = alphabet_of(written)
    codes, are_unknown, are_vague = alphabet.read(written)
    source.notes.append(
        f"An alignment of {len(codes):,} sequences of {alphabet.name} with "
        f"{codes.shape[1]:,} sites."
    )
    if n_unclear := int((are_unknown | are_vague).sum()):
        source.notes.append(f"{n_unclear:,} unknown or ambiguous letters count as gaps.")
    names = pd.Series([record.name for record in records], name="sequence")
    values = _as_frame(codes)
    schema = {"not_missing": [GAP], "columns": dict.fromkeys(values, "categorical")}
    table = Table(values, row_names=names, schema=schema)
    if options.keep_cells:
        if len(set(map(len, rows))) > 1:  # under another name, it would pass for unaligned
            suffixes = (".a3m", source.suffix)
        layout = Layout(
            lambda: pd.concat([names, _as_frame(written)], axis="columns"),
            ["sequence", *values],
            patch=partial(_patched, source, records, sites),
            suffixes=(*suffixes, source.suffix) if source.suffix == ".txt" else suffixes,
            never_filled_with=GAP,
        )
        return replace(table, values=values.mask(are_unknown), layout=layout)
    if not options.weights or options.like.names:  # rows for a trained model need none
        return table
    weights = identity_weights(codes)
    source.notes.append(
        f"Sequences that share {SAME_FROM:.0%} of their sites share one weight, which leaves "
        f"{weights.sum():,.0f} (--no-weights)."
    )
    return replace(table, weights=weights)


def _as_frame(codes: np.ndarray) -> pd.DataFrame:
    names = [f"site_{number}" for number in range(1, codes.shape[1] + 1)]
    return pd.DataFrame(codes.view("S1").astype(str), columns=names, dtype=object)


def _sites(source: InputFile, rows: list[np.ndarray], reference: str) -> list[np.ndarray]:
    """Return where each row's sites are. Its other letters are insertions."""
    are_inserted = [(row >= ord("a")) | (row == ord(".")) for row in rows]
    matches = [np.flatnonzero(~own) for own in are_inserted]
    if len(set(map(len, rows))) > 1:
        return matches if any(map(len, matches)) else [np.arange(len(row)) for row in rows]
    if len(reference) == len(rows[0]) and reference.strip(".-~_"):
        source.notes.append("The sites are the columns that the line #=GC RF marks.")
        return [np.flatnonzero([mark not in ".-~_" for mark in reference])] * len(rows)
    letters = set(np.unique(rows).tobytes().decode())
    is_named_so = source.suffix in (".a2m", ".a3m") and len(set(map(len, matches))) == 1
    # In A2M a column is all insertions or none, and a dot is a gap only where no dash is.
    is_a2m = (np.array(are_inserted) == are_inserted[0]).all() and "." in letters
    is_a2m = is_a2m and (GAP in letters or any(map(str.islower, letters)))
    if len(matches[0]) and (is_named_so or is_a2m):
        return matches
    return [np.arange(len(rows[0]))] * len(rows)


def _check_lengths(source: InputFile, records: list[_Record], lengths: list[int]) -> None:
    for record, length in zip(records, lengths, strict=True):
        if not length:
            raise source.error(
                f"the sequence {record.name!r:.60} has no sites. Remove it, or write its residues "
                "in upper case: lower case marks insertions.",
                record.line,
            )
        if length != lengths[0]:
            raise source.error(
                f"the sequence {record.name!r:.60} has {length} sites, but the first has "
                f"{lengths[0]}. Align the sequences first, such as with MAFFT or hmmalign.",
                record.line,
            )


def _patched(
    source: InputFile, records: list[_Record], sites: list[np.ndarray], changes: Sequence[Change]
) -> bytes:
    text, splices = source.plain_text, []
    places: dict[int, list[int]] = {}
    for name, rows, letters in changes:
        for row, letter in zip(rows.tolist(), letters, strict=True):
            if row not in places:
                spans = records[row].pieces
                places[row] = [at for a, b in spans for at in range(a, b) if not text[at].isspace()]
            at = places[row][sites[row][int(name.removeprefix("site_")) - 1]]
            cased = letter if text[at] == "?" else letter.upper()
            splices.append(Splice(at, at + 1, letter.lower() if text[at].islower() else cased))
    return spliced(source, splices)


def write_fasta(frame: pd.DataFrame, scratch: Path, path: StrPath) -> None:
    """A column ``sequence`` holds the names. Without one, the rows are numbered from 1."""
    sites = frame.drop(columns="sequence", errors="ignore").astype(str)
    for name, cells in sites.items():
        if not cells.str.fullmatch(r"[A-Za-z.~?-]", na=False).all():
            raise InputError(
                f"{path}: the column {name!r:.60} holds more than single letters and the gap, "
                "so the table is no alignment. Write .csv."
            )
    names = frame["sequence"] if "sequence" in frame else range(1, len(frame) + 1)
    with scratch.open("w", encoding="utf-8", errors="backslashreplace", newline="\n") as file:
        for name, letters in zip(names, sites.to_numpy(object), strict=True):
            sequence = "".join(letters).upper().replace(".", GAP)  # or they would be insertions
            file.write(f">{' '.join(str(name).split())}\n{sequence}\n")
