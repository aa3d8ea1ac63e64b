"""A workbook's bytes, without the cells that its reader refuses or loses.

The reader refuses an xlsx sheet with an error that it does not know, such as #SPILL!. Of an
OpenDocument sheet's durations, it loses those of a day and more.
"""

import io
import re
import zipfile

from minrisk.data.reading.formats.source import Source

_EXCEL_ERROR = re.compile(
    rb"""<((?:\w+:)?c)(\s[^<>]*?)?\st=["']e["']([^<>]*?)(?<!/)>(?:(?!</\1>).)*+</\1>""", re.DOTALL
)
_OPEN_ERROR = re.compile(
    rb"""<table:table-cell\s([^<>]*?calcext:value-type=["']error["'][^<>]*)(?<!/)>"""
    rb"(?:(?!</table:table-cell>).)*+</table:table-cell>",
    re.DOTALL,
)
_OPEN_TIME = re.compile(rb"""<table:table-cell\s[^<>]*?office:time-value=["'][^<>]*>""")
_TIME_VALUE = re.compile(
    rb"""office:time-value=["'](-?)P(?:(\d{1,9})D)?T?(?:(\d{1,9})H)?(?:(\d{1,9})M)?"""
    rb"""(?:(\d{1,9})(\.\d+)?S)?["']"""
)
_TIME_TYPE = re.compile(rb"""office:value-type=["']time["']""")
_EXTENT = re.compile(rb"""table:number-\w+-(?:repeated|spanned)=["']\d+["']""")
_SIGNS = b't="e"', b"t='e'", b"office:time-value=", b'value-type="error"'


def readable_bytes(source: Source) -> bytes:
    """Return the workbook with its errors as empty cells, and OpenDocument's times as text."""
    if not zipfile.is_zipfile(source.path):
        return source.path.read_bytes()
    with zipfile.ZipFile(source.path) as archive:
        sheets = filter(_holds_cells, archive.namelist())
        mended = {name: xml for name in sheets if (xml := _mended(archive.read(name)))}
        if not mended:
            return source.path.read_bytes()
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as copy:
            for name in dict.fromkeys(archive.namelist()):
                copy.writestr(name, mended.get(name) or archive.read(name))
    return packed.getvalue()


def _holds_cells(name: str) -> bool:
    return name == "content.xml" or ("worksheets/" in name and name.endswith(".xml"))


def _mended(xml: bytes) -> bytes | None:
    if not any(sign in xml for sign in _SIGNS):
        return None
    xml = _EXCEL_ERROR.sub(rb"<\1\2\3/>", xml)
    return _OPEN_TIME.sub(_as_text, _OPEN_ERROR.sub(_as_empty, xml))


def _as_empty(cell: re.Match[bytes]) -> bytes:
    return b"<table:table-cell %b/>" % b" ".join(_EXTENT.findall(cell[1]))


def _as_text(tag: re.Match[bytes]) -> bytes:
    if not (found := _TIME_VALUE.search(tag[0])):
        return tag[0]
    days, hours, minutes, seconds = (int(part or 0) for part in found.groups()[1:5])
    minutes, seconds = divmod(((days * 24 + hours) * 60 + minutes) * 60 + seconds, 60)
    clock = b"%b%02d:%02d:%02d%b" % (found[1], *divmod(minutes, 60), seconds, found[6] or b"")
    text = tag[0].replace(found[0], b'office:string-value="%b"' % clock)
    return _TIME_TYPE.sub(b'office:value-type="string"', text)
