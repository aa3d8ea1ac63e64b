"""Transfer encodings, charsets and encoded headers. Broken input gives what can be read of it."""

import binascii
import codecs
import re

_ENCODED_WORD = re.compile(rb"=\?([^?\s]{1,60})\?([bq])\?([^?\n]*+)\?=(?:\s++(?==\?))?", re.I)
_NOT_BASE64 = bytes(c for c in range(256) if not (bytes([c]).isalnum() or c in b"+/"))
# Python has these codecs, but they are not charsets, and some take quadratic time.
_NO_CHARSETS = {"idna", "punycode", "raw-unicode-escape", "undefined", "unicode-escape"}
# Mail programs name the left, and mean the right.
_SUPERSETS = {
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "euc_kr": "cp949",
    "shift_jis": "cp932",
    "iso8859-1": "cp1252",
    "ascii": "cp1252",
}
_ALIASES = {
    b"tis-620": b"cp874",
    b"windows-31j": b"cp932",
    b"gb_2312-80": b"gbk",
    b"cn-big5": b"big5",
    b"ks_c_5601-1989": b"cp949",
    b"koi8-ru": b"koi8-u",
    b"latin-9": b"iso8859-15",
    b"csiso88598i": b"iso8859-8",
}
# Spam puts these inside words. No reader sees them.
_INVISIBLE = (
    rb"\xc2\xad|\xcd\x8f|\xe1\xa0\x8e|\xe2\x80[\x8b-\x8f\xaa-\xae]|\xe2\x81[\xa0-\xaf]"
    rb"|\xef\xb8[\x80-\x8f]|\xef\xbb\xbf|\xf3\xa0[\x80-\x87][\x80-\xbf]"
    rb"|\xd8\x9c|\xe1\xa0[\x8b-\x8d]|\xe1\x85\x9f|\xe1\x9e[\xb4\xb5]|\xe3\x85\xa4"
)
_PLAIN = (b"", b"us-ascii", b"iso-8859-1", b"utf-8", b"windows-1252")


def transfer_decoded(data: bytes, encoding: bytes) -> bytes:
    if encoding == b"quoted-printable":
        return binascii.a2b_qp(data)
    if encoding != b"base64":
        return data
    letters = data.partition(b"=")[0].translate(None, _NOT_BASE64)
    return binascii.a2b_base64(letters[: len(letters) - (len(letters) % 4 == 1)] + b"==")


def as_utf8(data: bytes, charset: bytes = b"", edition: int = 2) -> bytes:
    """Valid UTF-8 is believed over the declared charset; an unknown one is read as Windows-1252.

    >>> as_utf8(b"Gr\\xfc\\xdfe", b"no-such-charset").decode()
    'Grüße'
    """
    if data.isascii() and charset.lower() in _PLAIN:
        return data
    declared = _codec_named(_python_name(charset) if edition > 1 else charset)
    guesses = [declared] if data.isascii() or declared.startswith("utf-") else ["utf-8", declared]
    for codec in guesses:
        try:
            return data.decode(codec).encode(errors="replace")
        except (ValueError, LookupError):
            continue
    try:
        text = data.decode(declared, "replace")
    except (ValueError, LookupError):
        text = ""
    western = data.decode("cp1252", "replace")
    mislabelled = not text or (declared == "utf-8" and not _has_letters_beyond_ascii(text))
    return (western if mislabelled else text).encode(errors="replace")


def _has_letters_beyond_ascii(text: str) -> bool:
    return not text.replace("\ufffd", "").isascii()


def _python_name(charset: bytes) -> bytes:
    """Python lacks many registered names, which differ from its own by a prefix or a suffix."""
    name = charset[:60].partition(b"*")[0].lower()
    name = re.sub(rb"^(?:x-)+|^unicode-1-1-|(?<=8859-[68])-[ie]$", b"", name)
    return re.sub(
        rb"^(?:(?:cs)?windows|win|dos|ms|ibm)-?0*(?=\d{3,4}$)", b"cp", _ALIASES.get(name, name)
    )


def _codec_named(charset: bytes) -> str:
    try:
        name = codecs.lookup(charset[:60].partition(b"*")[0].decode("ascii")).name
    except (ValueError, LookupError):
        return "cp1252"
    return "cp1252" if name in _NO_CHARSETS else _SUPERSETS.get(name, name)


def without_invisible(text: bytes) -> bytes:
    return text if text.isascii() else re.sub(_INVISIBLE, b"", text)


def header_text(value: bytes, edition: int = 2) -> bytes:
    """A header, or a part of one, in UTF-8.

    >>> header_text(b"=?iso-8859-1?q?Gr=FC=DFe_an?= =?utf-16?b?//5kAGkAYwBoAA==?=").decode()
    'Grüße andich'
    """
    value = as_utf8(value)
    if b"=?" in value:
        value = _ENCODED_WORD.sub(lambda word: _decoded_word(word, edition), value)
    return without_invisible(value) if edition > 1 else value


def _decoded_word(word: re.Match[bytes], edition: int) -> bytes:
    charset, encoding, data = word.groups()
    if encoding in b"bB":
        data = transfer_decoded(data, b"base64")
    else:
        data = binascii.a2b_qp(data, header=True)
    return as_utf8(data, charset, edition).replace(b"\n", b" ")
