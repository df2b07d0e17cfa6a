"""Aligned sequences in FASTA: a categorical column for each site."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from boltztune.files.options import ReadOptions
from boltztune.files.source import InputFile
from boltztune.tables.alignments import GAP, SAME_FROM, identity_weights
from boltztune.tables.table import Table

SUFFIXES = (".fasta", ".fa", ".faa", ".fas", ".afa", ".a2m", ".a3m")
_INSERTIONS = re.compile(r"[a-z.\s]")
_FOREIGN = re.compile(r"[^A-Za-z.\s-]")
_AMBIGUOUS = "BJOUXZ"  # an unknown or rare residue; as is usual, it counts as a gap


def is_fasta(lines: list[str]) -> bool:
    """Recognise a line that starts with ``>``, followed by one of letters."""
    return (
        len(lines) > 1 and lines[0].startswith(">") and not _FOREIGN.search(lines[1].strip("*\n"))
    )


def read_fasta(source: InputFile, options: ReadOptions) -> Table:
    """Lower case and ``.`` mark insertions, which are dropped. The gap is a letter of its own."""
    names, sequences = _aligned(source, options)
    source.check_shape(len(sequences), len(sequences[0]))
    codes = np.frombuffer("".join(sequences).encode(), np.uint8).reshape(len(sequences), -1).copy()
    source.notes.append(f"An alignment of {len(codes):,} sequences with {codes.shape[1]:,} sites.")
    ambiguous = np.isin(codes, list(_AMBIGUOUS.encode()))
    if ambiguous.any():
        codes[ambiguous] = ord(GAP)
        source.notes.append(f"{ambiguous.sum():,} letters among {_AMBIGUOUS} count as gaps.")
    sites = [f"site_{number}" for number in range(1, codes.shape[1] + 1)]
    letters = pd.DataFrame(codes.view("S1").astype(str), columns=sites, dtype=object)
    schema = {"not_missing": [GAP], "columns": dict.fromkeys(sites, "categorical")}
    table = Table(letters, row_names=pd.Series(names, name="sequence"), schema=schema)
    if not options.weights or options.like.names:  # rows for a trained model need none
        return table
    weights = identity_weights(codes)
    source.notes.append(
        f"Sequences that share {SAME_FROM:.0%} of their sites share one weight, which leaves "
        f"{weights.sum():,.0f} (--no-weights)."
    )
    return replace(table, weights=weights)


def _aligned(source: InputFile, options: ReadOptions) -> tuple[list[str], list[str]]:
    records: list[tuple[int, str, list[str]]] = []
    for number, line in enumerate(source.lines(options.encoding), 1):
        text = line.strip()
        if text.startswith(">"):
            records.append((number, text.lstrip(">").strip(), []))
        elif text and not text.startswith((";", "#")):
            if not records:
                raise source.error("letters before the first name. Start it with >NAME.", number)
            if foreign := _FOREIGN.search(text.removesuffix("*")):
                raise source.error(f"{foreign[0]!r} is no residue or gap. Remove it.", number)
            records[-1][2].append(_INSERTIONS.sub("", text.removesuffix("*")))
    if not records:
        raise source.error("the alignment has no sequences. Each starts with a line like >NAME.")
    sequences = ["".join(parts) for _, _, parts in records]
    for (number, name, _), sequence in zip(records, sequences, strict=True):
        if not sequence:
            raise source.error(
                f"the sequence {name!r:.60} has no sites. Remove it, or write its residues in "
                "upper case: lower case marks insertions.",
                number,
            )
        if len(sequence) != len(sequences[0]):
            raise source.error(
                f"the sequence {name!r:.60} has {len(sequence)} sites, but the first has "
                f"{len(sequences[0])}. Align the sequences first, such as with MAFFT or hmmalign.",
                number,
            )
    return [name for _, name, _ in records], sequences
