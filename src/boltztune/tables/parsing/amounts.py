"""Numbers that are written with a unit or a currency."""

import re
from collections.abc import Iterable, Sequence
from typing import NamedTuple

from boltztune.tables.parsing.cells import GAPS_AMONG_NUMBERS

_CURRENCY = re.compile(
    r"[A-Z]{0,2}[$€£¥₹₩₽₺₪₫฿₱₦]|[kK]r\.?|Rs\.?|Rp|S?Fr\.?|zł|Kč|Euro?"
    r"|USD|EUR|GBP|CHF|JPY|CNY|RMB|INR|CAD|AUD|NZD|SEK|NOK|DKK|PLN|CZK|HUF|RON|RUB|TRY|BRL|MXN"
    r"|ZAR|KRW|HKD|SGD|AED|ILS|IDR|THB"
)
_UNIT = (
    r"[%‰]|°[CF]?|(?:[kcdm]?m|ft|in|yd|mi)\^?[23²³]|[^\W\d]\w*/\w+"
    r"|[^\W\d]{1,12}(?:\.? [^\W\d]{1,8})?\.?"
)
_AMOUNT = re.compile(
    rf"(?P<open>\(?)(?P<sign>[+−-]?)(?P<before>(?:{_CURRENCY.pattern})\s*)?"
    r"(?P<number>\(?[+−-]?[.,]?\d(?:[\d.,'\u2019\s]*\d)?(?:[.,][–-]+|[)-])??|-)"
    rf"(?P<after>\s?(?:{_CURRENCY.pattern}|{_UNIT}))?(?P<close>\)?)"
)
FACTORS = ("%", "k", "K", "M", "B", "bn")


class Amount(NamedTuple):
    """``before`` and ``after`` stand around the number, with their spaces."""

    number: str
    before: str
    after: str

    @property
    def unit(self) -> str:
        return self.before.strip() + self.after.strip()


def as_amount(text: str) -> Amount | None:
    found = _AMOUNT.fullmatch(text) if len(text) < 60 else None
    if found is None:
        return None
    number = re.sub("[.,][–-]+$", "", found["number"])  # 12.- has no cents
    amount = Amount(number, found["before"] or "", found["after"] or "")
    if amount.number == "-":  # an accountant's zero
        return amount._replace(number="0") if is_money(amount.unit) else None
    return amount._replace(number=found["open"] + found["sign"] + amount.number + found["close"])


def is_money(unit: str) -> bool:
    return _CURRENCY.fullmatch(unit) is not None


def without_unit(text: str) -> str:
    if text.replace(".", "", 1).isdigit():  # as most are
        return text
    amount = as_amount(text)
    return amount.number if amount else text


def are_one_unit(one: str, other: str) -> bool:
    """A word may differ in its case and its ending, as year and Years, or anno and anni do."""
    short, long = sorted((one, other), key=len)
    if len(short) < 3 or not (one + other).isalpha():
        return long == short or (len(short) == 2 and long == f"{short}s")
    stem = max(3, len(one) - 2, len(other) - 2)
    return one[:stem].casefold() == other[:stem].casefold()


def common_unit(texts: Iterable[str]) -> str:
    """Return the unit that all texts but the gaps have, or else nothing."""
    common = ""
    for text in texts:
        if text.casefold() not in GAPS_AMONG_NUMBERS:
            amount = as_amount(text)
            if not (amount and amount.unit and are_one_unit(amount.unit, common or amount.unit)):
                return ""
            common = max(common, amount.unit, key=len)
    return common


def mixes_units(texts: Sequence[str]) -> bool:
    """Tell whether the texts are all amounts, in two or three different units."""
    units = {common_unit([text]) for text in texts}
    return "" not in units and 1 < len(units) <= 3 and not common_unit(texts)
