"""Telling Namibia, or North America, from "not available"."""

from collections.abc import Collection

from boltztune.tables.parsing.cells import GAPS

# The countries of ISO 3166-1, by first letter, with UK, EL, XK and the continents.
_SECOND_LETTERS = {
    "A": "DEFGILMNOPQRSTUWXZ",
    "B": "ABDEFGHIJLMNOQRSTVWYZ",
    "C": "ACDFGHIKLMNORUVWXYZ",
    "D": "EJKMOZ",
    "E": "CEGHLRSTU",
    "F": "IJKMOR",
    "G": "ABDEFGHILMNPQRSTUWY",
    "H": "KMNRTU",
    "I": "DELMNOQRST",
    "J": "EMOP",
    "K": "EGHIMNPRWYZ",
    "L": "ABCIKRSTUVY",
    "M": "ACDEFGHKLMNOPQRSTUVWXYZ",
    "N": "CEFGILOPRUZ",
    "O": "CM",
    "P": "AEFGHKLMNRSTWY",
    "Q": "A",
    "R": "EOSUW",
    "S": "ABCDEGHIJKLMNORSTVXYZ",
    "T": "CDFGHJKLMNORTVWZ",
    "U": "AGKMSYZ",
    "V": "ACEGINU",
    "W": "FS",
    "X": "K",
    "Y": "ET",
    "Z": "AMW",
}
_PLACES = {first + second for first, seconds in _SECOND_LETTERS.items() for second in seconds}


def na_is_a_place(texts: Collection[str]) -> bool:
    """Tell whether a column's distinct texts are NA and codes of other places."""
    if len(texts) > 2 * len(_PLACES) or "NA" not in texts:
        return False
    others = set(texts) - GAPS
    are_answers_or_genotypes = others <= {"SI", "NO"} or set("".join(others)) <= set("ACGT")
    return len(others & _PLACES) >= 0.9 * len(others) and not are_answers_or_genotypes
