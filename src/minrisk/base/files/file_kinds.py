"""The kinds of file that minrisk writes, and how each is known again by its content."""

import csv
import gzip
import io
import json
import re
import zipfile
from collections.abc import Callable
from dataclasses import dataclass
from itertools import takewhile
from typing import BinaryIO, cast

# Each of our formats shows its signature within this many bytes of the start.
_HEAD_BYTES = 1000
_LONGEST_HEADER_BYTES = 1 << 24
_ZIP = b"PK\x03\x04"
_GZIP = b"\x1f\x8b"
_PARQUET = b"PAR1"
_MODEL_START = b'model.json{"format":"minrisk-model"'
_REPORT_POLICY = (
    b"content=\"default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'\">"
)
_SQL_START = b"-- A minrisk decision"
_ONNX_START = re.compile(rb"\x08.\x12\x07minrisk", re.DOTALL)  # the IR version, and the producer
_CARD_SHEETS = ["Card", "Score", "Spellings"]
_DUMP_START = b'{"format":"minrisk mail dump"'
_PROBABILITY = re.compile(r"p_.*|class_1", re.DOTALL)
_ADDED_COLUMN = re.compile(
    r"(p|points)_.*|(class|probability|reason)_\d+|gain|alternative|margin|points|base_points",
    re.DOTALL,
)


@dataclass(frozen=True)
class Kind:
    """A kind of output.

    Attributes:
        name: What a message calls such a file, without an article.
        matches: Whether a stream, which is at its start, holds one. It may raise on other content.
    """

    name: str
    matches: Callable[[BinaryIO], bool]


def _is_model(stream: BinaryIO) -> bool:
    """Return whether the stream holds a model file."""
    head = stream.read(_HEAD_BYTES)
    return head.startswith(_ZIP) and _MODEL_START in head


def _is_report(stream: BinaryIO) -> bool:
    """Return whether the stream holds one of our web pages."""
    head = stream.read(_HEAD_BYTES)
    return head.startswith(b"<!doctype html>") and _REPORT_POLICY in head


def _is_export(stream: BinaryIO) -> bool:
    """Return whether the stream holds a model as SQL, as ONNX or as a scorecard's workbook."""
    head = stream.read(_HEAD_BYTES)
    if head.startswith(_ZIP):
        return _sheet_names(stream) == _CARD_SHEETS
    return head.startswith(_SQL_START) or bool(_ONNX_START.match(head))


def _is_decisions(stream: BinaryIO) -> bool:
    """Return whether the stream holds a table as `predict` writes it.

    Kept columns come first. One after ours, such as an outcome, is the user's own work.
    """
    names = column_names(stream)
    first, *others = names[names.index("prediction") + 1 :]
    return bool(_PROBABILITY.fullmatch(first)) and all(map(_ADDED_COLUMN.fullmatch, others))


def _is_problem_sample(stream: BinaryIO) -> bool:
    """Return whether the stream holds a table of the columns x0, x1, ... and perhaps `class`."""
    names = column_names(stream)
    features = names[:-1] if names[-1] == "class" else names
    return bool(features) and features == [f"x{j}" for j in range(len(features))]


def _is_mail_dump(stream: BinaryIO) -> bool:
    """Return whether the stream holds the dump of a mail store."""
    return stream.read(_HEAD_BYTES).startswith(_DUMP_START)


MODEL = Kind("minrisk model", _is_model)
REPORT = Kind("minrisk report", _is_report)
EXPORT = Kind("minrisk export", _is_export)
DECISIONS = Kind("table of minrisk's decisions", _is_decisions)
PROBLEM_SAMPLE = Kind("sample of a problem", _is_problem_sample)
MAIL_DUMP = Kind("dump of a mail store", _is_mail_dump)


def stamped_mail(header: str) -> Kind:
    """Return the kind of one mail that has this header. An mbox of several is somebody's mail."""

    def matches(stream: BinaryIO) -> bool:
        lines = iter(stream)
        headers = list(takewhile(bytes.strip, lines))
        is_stamped = any(line.startswith(f"{header}:".encode()) for line in headers)
        is_mbox = is_stamped and headers[0].startswith(b"From ")
        return is_stamped and not (is_mbox and any(line.startswith(b"From ") for line in lines))

    return Kind("single mail that the filter has stamped", matches)


def column_names(stream: BinaryIO) -> list[str]:
    """Return the header of a table in a format that we write. A workbook must have one sheet."""
    head = stream.read(len(_ZIP))
    stream.seek(0)
    if head.startswith(_GZIP):
        with gzip.GzipFile(fileobj=stream) as unpacked:
            return column_names(cast(BinaryIO, unpacked))
    if head == _PARQUET:
        import polars as pl

        return list(pl.read_parquet_schema(stream))
    if head == _ZIP:
        return _sheet_header(stream)
    line = stream.readline(_LONGEST_HEADER_BYTES).decode("utf-8-sig")
    if line.startswith('{"'):
        return list(json.loads(line))
    text = line
    if line.count('"') % 2:  # a quoted name has a line break in it
        text += stream.read(_LONGEST_HEADER_BYTES).decode()
    headers = [next(csv.reader(io.StringIO(text), delimiter=mark)) for mark in ",\t"]
    return max(headers, key=len)


def _sheet_names(stream: BinaryIO) -> list[str]:
    """Return the names of a workbook's sheets."""
    with zipfile.ZipFile(stream) as book, book.open("xl/workbook.xml") as listing:
        return re.findall(r'<sheet name="([^"]*)"', listing.read(_LONGEST_HEADER_BYTES).decode())


def _sheet_header(stream: BinaryIO) -> list[str]:
    """Return the first row of a workbook as we write it, and no names for any other.

    We put the text inside the cells. Excel moves it to a shared table when it saves.
    """
    if len(_sheet_names(stream)) != 1:
        return []
    with zipfile.ZipFile(stream) as book, book.open("xl/worksheets/sheet1.xml") as sheet:
        first_row = sheet.read(_LONGEST_HEADER_BYTES).partition(b"</row>")[0].decode()
    return re.findall(r"<is>(?:<r>)?<t[^>]*>([^<]*)<", first_row)
