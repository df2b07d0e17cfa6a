"""Which encoding a text has."""

import codecs
import re

_WORD = re.compile(rb"[A-Za-z ]{0,30}[\x80-\xff][A-Za-z \x80-\xff]{0,60}")
_SAMPLE_BYTES = 2**18
_WIDE = ("utf-16", "utf-16-le", "utf-16-be", "utf-32", "utf-32-le", "utf-32-be")
# A table holds too little language to tell more apart. Western text is by far the commonest.
_PRIORS = {"cp1252": 1.5, "cp1250": 1.0, "cp1251": 1.0} | dict.fromkeys(_WIDE, 1.0)
_WITH_THEIR_MARK = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}


def find_encoding(data: bytes, given: str | None) -> str | None:
    """Return a codec that keeps any byte-order mark, so that the text encodes to the same bytes."""
    marked = next((name for mark, name in _WITH_THEIR_MARK.items() if data.startswith(mark)), None)
    if given is not None:
        name = codecs.lookup(given).name.removesuffix("-sig")
        return (marked or f"{name}-le") if name in ("utf-16", "utf-32") else name
    is_wide = data[:1000].count(0) > 1
    if marked or (not is_wide and _is_utf8(data)):
        return marked or "utf-8"
    import chardet  # slow to import

    # Digits and delimiters would drown the few words that tell.
    start = 0 if is_wide else max(len(data) - len(data.lstrip(bytes(range(128)))) - 30, 0)
    sample = data[start : start + _SAMPLE_BYTES]
    sample = sample if is_wide else b" ".join(dict.fromkeys(_WORD.findall(sample)))
    guesses = chardet.detect_all(sample, ignore_threshold=True, include_encodings=_PRIORS)
    found = {codecs.lookup(x["encoding"]).name: x["confidence"] for x in guesses if x["encoding"]}
    return max(found, key=lambda name: found[name] * _PRIORS.get(name, 0), default=None)


def _is_utf8(data: bytes) -> bool:
    """A damaged byte among more sound letters does not make it another encoding."""
    if data.isascii():
        return True
    text = data.decode(errors="replace")
    n_damaged = text.count("\ufffd") - data.count("\ufffd".encode())
    return not n_damaged or 2 * n_damaged <= len(text) - len(text.encode("ascii", "ignore"))
