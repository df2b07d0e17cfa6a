"""Size limits that turn a hang or a huge allocation into a quick refusal."""

import os
from decimal import Decimal
from numbers import Integral
from typing import Any

from boltztune._errors import InputError

# Each can be changed by the environment variable BOLTZTUNE_MAX_<NAME>.
DEFAULT_LIMITS = {
    "rows": 100_000_000,
    "columns": 1_000_000,
    "categories": 1_000,
    "nesting": 32,
    "unpacked_bytes": 4 * 2**30,
    "weights": 500_000_000,
    "epochs": 1_000_000,
    "trials": 10_000_000,
    # Past these two, a file is read in pieces, and training takes a sample.
    "piece_bytes": 2 * 2**20,
    "training_rows": 1_000_000,
}


def limit(name: str) -> int:
    """Return the limit in force."""
    text = os.environ.get(_variable(name))
    if text is None:
        return DEFAULT_LIMITS[name]
    try:
        return int(Decimal(text))
    except (ArithmeticError, ValueError):
        raise InputError(f"{_variable(name)} is {text!r}. Set it to a whole number.") from None


def check_limit(name: str, amount: int, place: str) -> None:
    """Refuse an ``amount`` above the limit. ``place`` is the file or setting that asks for it."""
    if amount > limit(name):
        what = "levels of nesting" if name == "nesting" else name.replace("_", " ")
        raise InputError(
            f"{place}: {amount:,} {what} is above the limit of {limit(name):,}. "
            f"If that is intended, raise the environment variable {_variable(name)}."
        )


def check_count(value: Any, name: str, least: int = 1) -> int:
    """Return ``value`` as an int, or refuse it."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise InputError(f"{name} is {value!r}. Give a whole number from {least} up.")
    return int(value)


def _variable(name: str) -> str:
    return f"BOLTZTUNE_MAX_{name.upper()}"
