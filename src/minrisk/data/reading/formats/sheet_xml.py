"""Look into a workbook's XML for what fastexcel does not tell, and mend the cells that it loses."""

import io
import re
import zipfile
from collections.abc import Iterator
from html import unescape
from typing import NamedTuple

from minrisk.base.errors import MinriskError
from minrisk.data.reading.formats import limits
from minrisk.data.reading.formats.source import BLOCK_BYTES, Source

_OPEN_DOCUMENT_CELLS = "content.xml"
# No tag that is looked for is longer than this many bytes.
_LONGEST_TAG = 1000
# A block's last row is looked for in this much of its end first.
_TAIL_BYTES = 100_000

_FILLED_CELL = re.compile(rb'c r="([A-Z]{1,3})(\d{1,9})"[^>/]*>')
_FILLED_CELL_AFTER_Z = re.compile(rb'c r="([A-Z]{2,3})\d{1,9}"[^>/]*>')
_REPEATS = re.compile(
    rb'<table:table |table-row\b|number-(rows|columns)-repeated="(\d{1,12})"|office:value-type'
)
_MERGED = re.compile(rb'mergeCell ref="([A-Z]{1,3})(\d{1,9}):[A-Z]{1,3}(\d{1,9})"')

_EXCEL_ERROR = re.compile(
    rb"""<((?:\w+:)?c)(\s[^<>]*?)?\st=["']e["']([^<>]*?)(?<!/)>(?:(?!</\1>).)*+</\1>""", re.DOTALL
)
_OPEN_DOCUMENT_ERROR = re.compile(
    rb"""<table:table-cell\s([^<>]*?calcext:value-type=["']error["'][^<>]*)(?<!/)>"""
    rb"(?:(?!</table:table-cell>).)*+</table:table-cell>",
    re.DOTALL,
)
_OPEN_DOCUMENT_TIME = re.compile(rb"""<table:table-cell\s[^<>]*?office:time-value=["'][^<>]*>""")
_TIME_VALUE = re.compile(
    rb"""office:time-value=["'](-?)P(?:(\d{1,9})D)?T?(?:(\d{1,9})H)?(?:(\d{1,9})M)?"""
    rb"""(?:(\d{1,9})(\.\d+)?S)?["']"""
)
_TIME_TYPE = re.compile(rb"""office:value-type=["']time["']""")
_EXTENT = re.compile(rb"""table:number-\w+-(?:repeated|spanned)=["']\d+["']""")
# A sheet without any of these needs no mending.
_SIGNS_OF_TROUBLE = (b't="e"', b"t='e'", b"office:time-value=", b'value-type="error"')


class MergedArea(NamedTuple):
    """The first column and the rows of a merged cell, all counted from 0."""

    column: int
    first_row: int
    last_row: int


def is_open_document(source: Source) -> bool:
    """Return whether the workbook is an OpenDocument file, which names its type at its start."""
    return b"opendocument" in source.head(100)


def check_size(source: Source) -> None:
    """Refuse a workbook that would take too much memory.

    fastexcel takes memory for every cell between the first and the last, filled or not.
    """
    with zipfile.ZipFile(source.path) as archive:
        members = archive.infolist()
        if sum(member.file_size for member in members) > limits.LARGEST_WORKBOOK:
            raise MinriskError(
                f"{source.name} unpacks to more than the limit of "
                f"{limits.LARGEST_WORKBOOK // 10**6:,} MB. Save the sheet as CSV."
            )
        for member in members:
            if member.filename == _OPEN_DOCUMENT_CELLS:
                n_rows, n_columns = _open_document_extent(_blocks_of(archive, member))
            elif "worksheets/" in member.filename:
                n_rows, n_columns = _excel_extent(_blocks_of(archive, member))
            else:
                continue
            if n_rows * n_columns > limits.MOST_SHEET_CELLS:
                raise MinriskError(
                    f"A sheet of {source.name} spans {n_rows:,} rows and {n_columns:,} columns, "
                    f"and the limit is {limits.MOST_SHEET_CELLS:,} cells. Delete any stray "
                    "cell far from the table, or save the sheet as CSV."
                )


def _blocks_of(archive: zipfile.ZipFile, member: zipfile.ZipInfo) -> Iterator[bytes]:
    """Yield a member's XML in blocks that end with a whole tag."""
    rest = b""
    with archive.open(member) as stream:
        while block := stream.read(BLOCK_BYTES):
            whole, end, rest = (rest[-_LONGEST_TAG:] + block).rpartition(b">")
            yield whole + end


def _excel_extent(blocks: Iterator[bytes]) -> tuple[int, int]:
    """Return the rows and columns that an xlsx sheet spans. The columns count as at least 26."""
    n_rows = 0
    n_columns = _column_number(b"Z")
    for block in blocks:
        cells = _FILLED_CELL.findall(block[-_TAIL_BYTES:]) or _FILLED_CELL.findall(block)
        n_rows = max([n_rows, *(int(row) for _, row in cells)])
        far_columns = set(_FILLED_CELL_AFTER_Z.findall(block))
        n_columns = max([n_columns, *map(_column_number, far_columns)])
    return n_rows, n_columns


def _open_document_extent(blocks: Iterator[bytes]) -> tuple[int, int]:
    """Return the rows and columns that an OpenDocument file's repeats span.

    Only what repeats can outgrow the file. Sheets end in empty repeats, which cost nothing.
    """
    n_rows = n_columns = 0
    row = column = 0
    for block in blocks:
        for found in _REPEATS.finditer(block):
            if found[1] == b"rows":
                row += int(found[2])
            elif found[1] == b"columns":
                column += int(found[2])
            elif found[0] == b"office:value-type":  # a filled cell
                n_rows = max(n_rows, row + 1)
                n_columns = max(n_columns, column + 1)
            elif found[0] == b"table-row":
                column = 0
            else:  # a new sheet
                row = column = 0
    return n_rows, n_columns


def _column_number(letters: bytes) -> int:
    """Return the number of a column, such as 1 for A and 27 for AA."""
    number = 0
    for letter in letters:
        number = 26 * number + letter - ord("A") + 1
    return number


def spans_rows(source: Source) -> bool:
    """Return whether any cell of an OpenDocument file is merged downwards."""
    with zipfile.ZipFile(source.path) as archive:
        blocks = _blocks_of(archive, archive.getinfo(_OPEN_DOCUMENT_CELLS))
        return any(re.search(rb'number-rows-spanned="(?!1")', block) for block in blocks)


def merged_areas(source: Source, sheet: str) -> list[MergedArea]:
    """Return the merged cells of an xlsx sheet. Those of an xls file are not found."""
    if not zipfile.is_zipfile(source.path):
        return []
    with zipfile.ZipFile(source.path) as archive:
        return [
            MergedArea(
                column=_column_number(letters) - 1, first_row=int(first) - 1, last_row=int(last) - 1
            )
            for member in _members_of_sheet(archive, sheet)
            for block in _blocks_of(archive, member)
            for letters, first, last in _MERGED.findall(block)
        ]


def _members_of_sheet(archive: zipfile.ZipFile, sheet: str) -> list[zipfile.ZipInfo]:
    """Return the members of an xlsx archive to which the sheet with this name is linked."""
    link_ids = [
        tag.get("id")
        for tag in _attributes_of_tags(archive, "xl/workbook.xml", "sheet")
        if unescape(tag.get("name", "")) == sheet
    ]
    targets = tuple(
        link.get("Target", "?").lstrip("/")
        for link in _attributes_of_tags(archive, "xl/_rels/workbook.xml.rels", "Relationship")
        if link.get("Id") in link_ids
    )
    return [member for member in archive.infolist() if member.filename.endswith(targets)]


def _attributes_of_tags(archive: zipfile.ZipFile, member: str, tag: str) -> list[dict[str, str]]:
    """Return the attributes of each such tag in a member, without their namespaces."""
    if member not in archive.namelist():
        return []
    xml = archive.read(member).decode(errors="replace")
    tags = re.findall(rf'<(?:\w+:)?{tag} ((?:[^>"]|"[^"]*")*+)>', xml)
    return [dict(re.findall(r'(\w+)="([^"]*)"', attributes)) for attributes in tags]


def readable_bytes(source: Source) -> bytes:
    """Return the workbook with its errors as empty cells, and OpenDocument's times as text.

    fastexcel refuses a sheet with an error that it does not know, such as #SPILL!.
    """
    if not zipfile.is_zipfile(source.path):
        return source.path.read_bytes()
    with zipfile.ZipFile(source.path) as archive:
        sheets = filter(_holds_cells, archive.namelist())
        mended = {name: xml for name in sheets if (xml := _mended(archive.read(name)))}
        if not mended:
            return source.path.read_bytes()
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as copy:
            for name in dict.fromkeys(archive.namelist()):
                copy.writestr(name, mended.get(name) or archive.read(name))
    return packed.getvalue()


def _holds_cells(name: str) -> bool:
    """Return whether a member of the archive has cells."""
    return name == _OPEN_DOCUMENT_CELLS or ("worksheets/" in name and name.endswith(".xml"))


def _mended(xml: bytes) -> bytes | None:
    """Return a sheet's XML with its errors and times rewritten, or None if it has neither."""
    if not any(sign in xml for sign in _SIGNS_OF_TROUBLE):
        return None
    xml = _EXCEL_ERROR.sub(rb"<\1\2\3/>", xml)
    xml = _OPEN_DOCUMENT_ERROR.sub(_as_empty_cell, xml)
    return _OPEN_DOCUMENT_TIME.sub(_as_text_cell, xml)


def _as_empty_cell(cell: re.Match[bytes]) -> bytes:
    """Return an empty OpenDocument cell that repeats and spans as the matched one does."""
    return b"<table:table-cell %b/>" % b" ".join(_EXTENT.findall(cell[1]))


def _as_text_cell(tag: re.Match[bytes]) -> bytes:
    """Return the opening tag of an OpenDocument time as that of text, such as 100:30:00."""
    found = _TIME_VALUE.search(tag[0])
    if not found:
        return tag[0]
    sign, *amounts, fraction = found.groups(b"")
    days, hours, minutes, seconds = (int(amount or 0) for amount in amounts)
    minutes, seconds = divmod(((days * 24 + hours) * 60 + minutes) * 60 + seconds, 60)
    hours, minutes = divmod(minutes, 60)
    clock = b"%b%02d:%02d:%02d%b" % (sign, hours, minutes, seconds, fraction)
    text = tag[0].replace(found[0], b'office:string-value="%b"' % clock)
    return _TIME_TYPE.sub(b'office:value-type="string"', text)
