"""Making users' text safe to show."""

import json
import math
import re
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

# Control characters, marks that reverse the text's direction, undecodable bytes of a path, and
# the two non-characters that XML forbids.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: object) -> str:
    """Return ``text`` on one line, with what could steer a terminal or a page spelled out."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(text))


def json_text(value: Any) -> str:
    """Return strict JSON, in which NaN and infinity are null and a Decimal keeps its digits."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, Mapping):
        pairs = (f"{json.dumps(str(key))}: {json_text(item)}" for key, item in value.items())
        return "{" + ", ".join(pairs) + "}"
    if isinstance(value, list | tuple):
        return "[" + ", ".join(map(json_text, value)) + "]"
    if isinstance(value, float | Decimal):
        return str(value) if math.isfinite(value) else "null"
    return json.dumps(value if isinstance(value, str | int | None) else str(value))
