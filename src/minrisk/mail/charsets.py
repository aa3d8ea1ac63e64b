"""Convert a mail's text to UTF-8, although its declared charset may be misspelt or wrong."""

import codecs
import re

from minrisk.mail.message import CURRENT_EDITION, FIRST_EDITION

# ASCII bytes mean the same in all of these charsets.
_ASCII_CHARSETS = b"", b"us-ascii", b"iso-8859-1", b"utf-8", b"windows-1252"
# Python has these codecs, but they are not charsets, and some take quadratic time.
_NOT_CHARSETS = {"idna", "punycode", "raw-unicode-escape", "undefined", "unicode-escape"}
# Mail programs name the charset on the left, and use the one on the right.
_SUPERSETS = {
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "euc_kr": "cp949",
    "shift_jis": "cp932",
    "iso8859-1": "cp1252",
    "ascii": "cp1252",
}
_CHARSET_ALIASES = {
    b"tis-620": b"cp874",
    b"windows-31j": b"cp932",
    b"gb_2312-80": b"gbk",
    b"cn-big5": b"big5",
    b"ks_c_5601-1989": b"cp949",
    b"koi8-ru": b"koi8-u",
    b"latin-9": b"iso8859-15",
    b"csiso88598i": b"iso8859-8",
}


def as_utf8(data: bytes, charset: bytes = b"", edition: int = CURRENT_EDITION) -> bytes:
    """Return the text in UTF-8.

    Valid UTF-8 is believed over the declared charset. An unknown charset is read as Windows-1252.

    >>> as_utf8(b"Gr\\xfc\\xdfe", b"no-such-charset").decode()
    'Grüße'
    """
    if data.isascii() and charset.lower() in _ASCII_CHARSETS:
        return data
    if edition > FIRST_EDITION:
        charset = _python_name(charset)
    declared = _codec_named(charset)
    is_believed = data.isascii() or declared.startswith("utf-")
    candidates = [declared] if is_believed else ["utf-8", declared]
    for codec in candidates:
        try:
            return data.decode(codec).encode(errors="replace")
        except (ValueError, LookupError):
            continue

    try:
        text = data.decode(declared, "replace")
    except (ValueError, LookupError):
        text = ""
    is_not_utf8 = declared == "utf-8" and text.replace("\ufffd", "").isascii()
    if not text or is_not_utf8:
        text = data.decode("cp1252", "replace")
    return text.encode(errors="replace")


def _python_name(charset: bytes) -> bytes:
    """Return Python's name for a registered charset, which often differs by a prefix or suffix."""
    name = charset[:60].partition(b"*")[0].lower()
    name = re.sub(rb"^(?:x-)+|^unicode-1-1-|(?<=8859-[68])-[ie]$", b"", name)
    name = _CHARSET_ALIASES.get(name, name)
    return re.sub(rb"^(?:(?:cs)?windows|win|dos|ms|ibm)-?0*(?=\d{3,4}$)", b"cp", name)


def _codec_named(charset: bytes) -> str:
    """Return the codec with which to read text that declares this charset."""
    try:
        name = codecs.lookup(charset[:60].partition(b"*")[0].decode("ascii")).name
    except (ValueError, LookupError):
        return "cp1252"
    return "cp1252" if name in _NOT_CHARSETS else _SUPERSETS.get(name, name)
