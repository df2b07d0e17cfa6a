"""What a cell's text means: a gap, a number in one of its spellings, or just text."""

import re
import unicodedata
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

GAPS = frozenset(
    {"", "?", "NA", "na", "N/A", "n/a", "NaN", "nan", "NAN", "NULL", "null", "<NA>", "NaT"}
    | {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?", "#NULL!"}
)
# Among words these may be answers, so they are gaps only among numbers.
_GAPS_AMONG_NUMBERS = frozenset({"-", "--", ".", "–", "\u2014", "none", "null", "n/a", "n.a."})
# Whole numbers with no more distinct values than this may well be codes for categories.
FEW_VALUES = 10


def _number_pattern(decimal: str, group: str) -> re.Pattern[str]:
    grouped = rf"[1-9]\d{{0,2}}(?:[{group} '\u2019]\d{{3}})+"
    digits = rf"(?:{grouped}|\d+)(?:[{decimal}]\d+)?|[{decimal}]\d+"
    bare_point = r"|\d+\." if decimal == "." else ""
    return re.compile(rf"[+-]?(?:(?:{digits}{bare_point})(?:e[+-]?\d+)?|inf|infinity)", re.I | re.A)


_NUMBER = {".": _number_pattern(".", ","), ",": _number_pattern(",", ".")}
_TO_PLAIN = {
    ".": str.maketrans("", "", ", '\u2019"),
    ",": str.maketrans(",", ".", ". '\u2019"),
}
_NEGATIVE = re.compile(r"\((\d[\d.,]*)\)|(\d[\d.,]*)-")
_WITH_UNIT = re.compile(
    r"([+-]?)([$€£¥]?) ?([+-]?[\d.,]*\d) ?([%$€£¥]|[^\W\d]{1,8}|°[CF]?|\w+/\w+)?"
)
_CURRENCIES, _FACTORS = ("$", "€", "£", "¥"), ("%", "k", "K", "M", "B", "bn")
# As a float, 007 would lose its zeros and a 16-digit key its last digits.
_CODE = re.compile(r"^(?:0\d+|\d{16,})$", re.M)
_ESCAPED_FORMULA = re.compile(r"'+[=+@-]")


def parse_number(text: str, decimal: str = ".") -> float:
    """Return the number that ``text`` spells with this decimal mark, or NaN."""
    if not text.isascii():
        text = unicodedata.normalize("NFKC", text).replace("−", "-")
    if not _NUMBER[decimal].fullmatch(text):
        negative = _NEGATIVE.fullmatch(text)
        return -parse_number(negative[1] or negative[2], decimal) if negative else np.nan
    return float(text.translate(_TO_PLAIN[decimal]))


def is_number(text: str) -> bool:
    return any(decimal_marks(text))


def decimal_marks(text: str) -> list[str]:
    """Return the decimal marks with which ``text`` is a number."""
    return [mark for mark in ".," if not np.isnan(parse_number(text, mark))]


def loose_text(text: str) -> str:
    """Return an answer without what typing varies: case, width, spacing and a final period."""
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split()).removesuffix(".")


def na_may_be_a_code(texts: Collection[str]) -> bool:
    """Tell whether a column has NA among other codes, as Namibia is among countries."""
    if "NA" not in texts:
        return False
    others = set(texts) - GAPS - {"YES", "NO", "TRUE", "FALSE"}
    return bool(others) and all(re.fullmatch("[A-Z]{2,5}", text) for text in others)


def unescaped(text: str) -> str:
    """Drop the apostrophe that keeps a spreadsheet from running the text as a formula."""
    return text[1:] if _ESCAPED_FORMULA.match(text) else text


@dataclass(frozen=True)
class Numbers:
    """Some texts as numbers. ``values`` is NaN for a gap, and where ``failed`` marks other text."""

    values: np.ndarray
    failed: np.ndarray
    decimal: str | None = None
    unit: str = ""


def parse_numbers(
    texts: Sequence[str], settle: Callable[[str], str], *, any_unit: bool = False
) -> Numbers:
    """Read a column's distinct texts with the decimal mark that suits most of them.

    ``settle`` gets an example such as 1,234 if both marks suit all, and returns the mark.
    A unit is taken off if the values look measured, or always with ``any_unit``.
    """
    numbers = _with_best_mark(texts, settle)
    if not numbers.failed.any():
        return numbers
    failures = [texts[index] for index in np.flatnonzero(numbers.failed).tolist()]
    unit = common_unit(failures)
    # A bare number may have lost a unit that most cells have. But 12k is no 12, nor 4O a 4.
    n_bare = np.count_nonzero(np.nan_to_num(numbers.values))
    if n_bare and unit not in _CURRENCIES and (unit in _FACTORS or n_bare > len(failures)):
        return numbers
    if unit and (any_unit or len(texts) > FEW_VALUES or re.search(r"\d[.,]\d", " ".join(failures))):
        bare = [without_unit(text) for text in texts]
        numbers = _with_best_mark(bare, (lambda _: ".") if unit in "$£" else settle)
        return Numbers(numbers.values, numbers.failed, numbers.decimal, unit)
    return numbers


def _with_best_mark(texts: Sequence[str], settle: Callable[[str], str]) -> Numbers:
    point = _parse_all(texts, ".")
    marked = (text for text in texts if ("." in text or "," in text) and text != ".")
    example = next(marked, None)
    if example is None:
        return Numbers(point.values, point.failed)
    if not point.failed.any() and not all("," in decimal_marks(t) for t in (example, *marked)):
        return point
    comma = _parse_all(texts, ",")
    if point.failed.any() or comma.failed.any():
        return comma if comma.failed.sum() < point.failed.sum() else point
    return comma if settle(example) == "," else point


def _parse_all(texts: Sequence[str], decimal: str) -> Numbers:
    values = None
    # Python reads 1_000 as a number, which no table means.
    if decimal == "." and "_" not in "".join(texts):
        try:
            values = np.array(texts, dtype=np.float64)
        except ValueError:
            values = None
    if values is None:
        values = np.array([parse_number(text, decimal) for text in texts], dtype=np.float64)
    failed = np.isnan(values)
    if not failed.all():
        for index in np.flatnonzero(failed).tolist():
            failed[index] = texts[index].casefold() not in _GAPS_AMONG_NUMBERS
    return Numbers(values, failed, decimal)


def mixes_units(texts: Sequence[str]) -> bool:
    """Tell whether the texts are all amounts, in two or three different units."""
    units = {common_unit([text]) for text in texts}
    return "" not in units and 1 < len(units) <= 3


def common_unit(texts: Sequence[str]) -> str:
    units = set()
    for text in texts:
        if text.casefold() not in _GAPS_AMONG_NUMBERS:
            found = _WITH_UNIT.fullmatch(text)
            units.add(found[2] + (found[4] or "") if found else "")
        if len(units) > 1:
            return ""
    return units.pop() if units else ""


def without_unit(text: str) -> str:
    found = _WITH_UNIT.fullmatch(text)
    return found[1] + found[3] if found else text


def spelled_like(texts: Sequence[str], values: np.ndarray, decimal: str | None) -> list[str]:
    """Write numbers with the unit of a column's other cells, and by default with their mark."""
    numbers = parse_numbers(texts, lambda _: ".", any_unit=True)
    before = after = ""
    if numbers.unit:
        matches = filter(None, map(_WITH_UNIT.fullmatch, texts))
        example = next(found for found in matches if found[2] or found[4])
        before, after = example[2], example.string[example.end(3) :]
    mark = decimal or numbers.decimal or "."
    spelled = [before + as_text(value).replace(".", mark) + after for value in values]
    if before and not any(f"{before}-" in text for text in texts):
        return [text.replace(f"{before}-", f"-{before}") for text in spelled]
    return spelled


def interpret(
    codes: np.ndarray,
    texts: Sequence[str],
    settle: Callable[[str], str],
    missing: Collection[str] = (),
    not_missing: Collection[str] = (),
) -> tuple[np.ndarray, Numbers | None]:
    """Return the column ``texts[codes]`` as numbers if it holds no text, and else as objects.

    Gaps become NaN or None. The second result says how numbers were spelled.
    """
    gaps = GAPS.difference(not_missing).union(missing, [""])
    known = np.array([text not in gaps for text in texts], dtype=bool)
    kept = [text for text, is_known in zip(texts, known, strict=True) if is_known]
    if not _CODE.search("\n".join(kept)) and GAPS.union(not_missing).isdisjoint(kept):
        numbers = parse_numbers(kept, settle)
        if not numbers.failed.any():
            values = np.full(len(texts), np.nan)
            values[known] = numbers.values
            values[np.isin(values, [parse_number(text) for text in missing])] = np.nan
            return whole_if_possible(values)[codes], numbers
    words = np.full(len(texts), None, dtype=object)
    words[known] = [unescaped(text) for text in kept]
    return words[codes], None


def whole_if_possible(values: np.ndarray) -> np.ndarray:
    """Return floats as integers if that loses nothing."""
    if (np.abs(values) < 2**53).all() and (values == np.rint(values)).all():
        return values.astype(np.int64)
    return values


def as_text(value: object) -> str:
    """Return a cell of any type as the text that a CSV file would hold."""
    if isinstance(value, str):
        return value.strip()
    if value is None or value is pd.NA or value is pd.NaT:
        return ""
    if isinstance(value, bytes):
        return value.decode(errors="replace").strip()
    if isinstance(value, float | np.floating) and abs(float(value)) < 1e15 and value == int(value):
        return str(int(value))
    return str(value)


def distinct_texts(column: pd.Series) -> tuple[np.ndarray, list[str]]:
    """Return codes and texts such that ``texts[codes]`` is the column as text."""
    try:
        codes, values = pd.factorize(column, use_na_sentinel=False)
    except TypeError:  # Cells that hold lists cannot be hashed.
        codes, values = pd.factorize(column.map(str), use_na_sentinel=False)
    pairs = zip(values, pd.isna(values), strict=True)
    return codes, ["" if is_null else as_text(value) for value, is_null in pairs]
