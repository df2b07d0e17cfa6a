"""Tables whose rows are aligned sequences."""

import math
from typing import NamedTuple

import numpy as np

GAP = "-"
SAME_FROM = 0.8
_COMPARED = 2**18  # pairs of rows at a time, which stay in the processor's cache
_UPPER_CASE = np.frombuffer(bytes(range(256)).upper(), np.uint8)


class Alphabet(NamedTuple):
    """``unknown`` stands for any residue. Other letters are ambiguous or rare ones."""

    name: str
    residues: str
    unknown: str

    def read(self, written: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """Return residues and gaps, and where the gaps stand for unknown or for other letters."""
        codes = _UPPER_CASE[written]
        if self is not PROTEIN:
            codes[_are_among(codes, "TU")] = ord(self.residues[-1])
        are_residues, are_unknown = (_are_among(codes, x) for x in (self.residues, self.unknown))
        are_other = ~(are_residues | are_unknown | _are_among(codes, "-.~"))
        return np.where(are_residues, codes, np.uint8(ord(GAP))), are_unknown, are_other


PROTEIN = Alphabet("protein", "ACDEFGHIKLMNPQRSTVWY", "X?")
DNA, RNA = Alphabet("DNA", "ACGT", "NX?"), Alphabet("RNA", "ACGU", "NX?")


def alphabet_of(written: np.ndarray) -> Alphabet:
    """Nucleotides have none of the letters that only proteins have, and few ambiguous ones."""
    counts = np.bincount(_UPPER_CASE[written].ravel(), minlength=256)

    def count(letters: str) -> int:
        return int(counts[list(letters.encode())].sum())

    if count("EFIJLOPQZ") > 0.001 * count("ACGTU") or count("BDHKMRSVWY") > 0.1 * count("ACGTU"):
        return PROTEIN
    return RNA if count("U") > count("T") else DNA


def _are_among(codes: np.ndarray, letters: str) -> np.ndarray:
    return np.isin(codes, list(letters.encode()))


def identity_weights(codes: np.ndarray) -> np.ndarray:
    """Return 1 over the number of rows that share at least 80% of each row's sites."""
    (n_rows, n_sites), sites = codes.shape, np.ascontiguousarray(codes.T)
    needed, step = math.ceil(round(SAME_FROM * n_sites, 6)), max(1, _COMPARED // n_rows)
    neighbours = np.zeros(n_rows)
    for first in range(0, n_rows, step):
        last = min(first + step, n_rows)
        shared = np.zeros((last - first, n_rows - first), np.min_scalar_type(n_sites))
        for site in sites:
            shared += (site[first:last, None] == site[first:]).view(np.uint8)
        alike = shared >= needed
        neighbours[first:last] += alike.sum(1)
        neighbours[last:] += alike[:, last - first :].sum(0)
    return 1 / neighbours
