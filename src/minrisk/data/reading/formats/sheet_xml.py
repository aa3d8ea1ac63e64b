"""What a workbook's XML says that the reader does not: each sheet's extent, and merged cells."""

import io
import re
import zipfile
from collections.abc import Iterator
from html import unescape

from minrisk.base.errors import MinriskError
from minrisk.data.reading.formats import limits
from minrisk.data.reading.formats.source import BLOCK_BYTES, Source

_FILLED_CELL = rb'c r="([A-Z]{%b})(\d{1,9})"[^>/]*>'
_REPEATS = re.compile(
    rb'<table:table |table-row\b|number-(rows|columns)-repeated="(\d{1,12})"|office:value-type'
)
_MERGED = re.compile(rb'mergeCell ref="([A-Z]{1,3})(\d{1,9}):[A-Z]{1,3}(\d{1,9})"')


def check_size(source: Source) -> None:
    """Refuse a workbook that would take too much memory.

    The reader takes memory for every cell between the first and the last, filled or not.
    """
    with zipfile.ZipFile(source.path) as archive:
        members = archive.infolist()
        if sum(member.file_size for member in members) > limits.LARGEST_WORKBOOK:
            raise MinriskError(
                f"{source.name} unpacks to more than the limit of "
                f"{limits.LARGEST_WORKBOOK // 10**6:,} MB. Save the sheet as CSV."
            )
        for member in members:
            is_open_document = member.filename == "content.xml"
            if is_open_document or "worksheets/" in member.filename:
                extent = _open_document_extent if is_open_document else _excel_extent
                rows, columns = extent(_stretches(archive, member))
                if rows * columns > limits.MOST_SHEET_CELLS:
                    raise MinriskError(
                        f"A sheet of {source.name} spans {rows:,} rows and {columns:,} columns, "
                        f"and the limit is {limits.MOST_SHEET_CELLS:,} cells. Delete any stray "
                        "cell far from the table, or save the sheet as CSV."
                    )


def _stretches(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    rest = b""
    with archive.open(member) as stream:
        while block := stream.read(BLOCK_BYTES):
            whole, end, rest = (rest[-1000:] + block).rpartition(b">")
            yield whole + end


def _excel_extent(stretches: Iterator[bytes]) -> tuple[int, int]:
    rows, letters = 0, b"Z"
    for stretch in stretches:
        filled = _FILLED_CELL % b"1,3"  # the last row is near the end, unless only blanks are there
        cells = re.findall(filled, stretch[-100_000:]) or re.findall(filled, stretch)
        rows = max([rows, *(int(row) for _, row in cells)])
        wide = {column for column, _ in re.findall(_FILLED_CELL % b"2,3", stretch)}
        letters = max([letters, *wide], key=lambda column: (len(column), column))
    return rows, _column_number(letters)


def _open_document_extent(stretches: Iterator[bytes]) -> tuple[int, int]:
    """The rows and columns that an OpenDocument file's repeats span.

    Only what repeats can outgrow the file. Sheets end in empty repeats, which cost nothing.
    """
    rows = columns = row = column = 0
    for stretch in stretches:
        for found in _REPEATS.finditer(stretch):
            if found[1] == b"rows":
                row += int(found[2])
            elif found[1]:
                column += int(found[2])
            elif found[0] != b"office:value-type":
                row, column = (row if found[0] == b"table-row" else 0), 0
            else:
                rows, columns = max(rows, row + 1), max(columns, column + 1)
    return rows, columns


def _column_number(letters: bytes) -> int:
    return sum((letter - 64) * 26**place for place, letter in enumerate(letters[::-1]))


def is_open_document(source: Source) -> bool:
    return b"opendocument" in source.head(100)


def spans_rows(source: Source) -> bool:
    """Whether any cell of an OpenDocument file is merged downwards."""
    with zipfile.ZipFile(source.path) as archive:
        stretches = _stretches(archive, archive.getinfo("content.xml"))
        return any(re.search(rb'number-rows-spanned="(?!1")', each) for each in stretches)


def merged_cells(source: Source, sheet: str) -> list[tuple[int, int, int]]:
    """The column, first row and last row, all from 0, of each area of an xlsx sheet."""
    if not zipfile.is_zipfile(source.path):
        return []
    with zipfile.ZipFile(source.path) as archive:
        members = {member.filename: member for member in archive.infolist()}

        def tags(name: str, tag: str) -> list[dict[str, str]]:
            text = archive.read(name).decode(errors="replace") if name in members else ""
            found = re.findall(rf'<(?:\w+:)?{tag} ((?:[^>"]|"[^"]*")*+)>', text)
            return [dict(re.findall(r'(\w+)="([^"]*)"', each)) for each in found]

        own = [
            t.get("id")
            for t in tags("xl/workbook.xml", "sheet")
            if unescape(t.get("name", "")) == sheet
        ]
        links = tags("xl/_rels/workbook.xml.rels", "Relationship")
        ends = tuple(t.get("Target", "?").lstrip("/") for t in links if t.get("Id") in own)
        return [
            (_column_number(column) - 1, int(first) - 1, int(last) - 1)
            for name in filter(lambda name: name.endswith(ends), members)
            for stretch in _stretches(archive, members[name])
            for column, first, last in _MERGED.findall(stretch)
        ]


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
