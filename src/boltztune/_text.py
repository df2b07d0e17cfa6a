"""Making users' text safe to show."""

import re

# Control characters, marks that reverse the text's direction, undecodable bytes of a path, and
# the two non-characters that XML forbids.
_UNPRINTABLE = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]")


def printable(text: object) -> str:
    """Return ``text`` on one line, with what could steer a terminal or a page spelled out."""
    return _UNPRINTABLE.sub(lambda found: ascii(found[0])[1:-1], str(text))
