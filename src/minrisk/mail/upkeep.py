"""Look after a store: describe it, prune it, dump and restore it, and import a word list."""

import base64
import json
import os
from array import array
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import TypedDict

import numpy as np

from minrisk.base.errors import MinriskError, quote
from minrisk.base.messages import refusal
from minrisk.mail import bulk_counts, skipped_lessons, spam_score, store, store_formats
from minrisk.mail.bulk_counts import CountTable
from minrisk.mail.held_out import refit_calibration, scores_in_date_order
from minrisk.mail.learning import compact, today
from minrisk.mail.message import BYTE_ORDER_MARK
from minrisk.mail.spam_score import MIN_BACKTEST_MAILS, Cutoffs, Label, Totals

_DUMP_NAME = "minrisk mail dump"
_FEATURES_PER_LINE = 10_000
# The types of the columns of each table that is dumped row by row. Bytes are written in base64.
_COLUMN_TYPES: dict[str, tuple[type, ...]] = {
    "totals": (str, int, int),
    "mails": (bytes, int, int, int, bytes, int),
    "sketches": (bytes, int, bytes),
    "calibration": (float, float, int, bytes, bytes),
    "imported": (bytes, int, int),
}
_MAX_DIGITS = 10  # The most digits of a count or a date in a word list.

LineSource = str | os.PathLike[str] | Iterable[bytes]
"""A file's path, or its lines, such as those of a file that is open for bytes."""
_Rows = dict[str, list[list[object]]]
"""The rows of each table, by its name."""


class ExpectedErrors(TypedDict):
    """The backtest on a store's labelled mail. `MailStats` describes the keys."""

    spam: int
    ham: int
    lost_ham: int
    unsure_ham: int
    missed_spam: int
    unsure_spam: int
    in_date_order: bool
    is_sufficient: bool


@dataclass(frozen=True)
class MailStats:
    """What a store holds, and how the filter did in a backtest on it.

    Attributes:
        store: The store's folder.
        spam, ham: How many mails of each class are learnt.
        automatic: How many of them were learnt by their verdict, and no user has confirmed.
        features: How many features are counted.
        imported_spam, imported_ham: How many mails an imported word list was made from.
        size_bytes: The size of the store's file.
        spam_cutoff, ham_cutoff: The probabilities from which a mail is spam, and up to which ham.
        expected: The counts of the backtest on the labelled mail. "spam" and "ham" say how many
            mails were judged, and "lost_ham", "unsure_ham", "missed_spam" and "unsure_spam" count
            the wrong and unsure verdicts. If "in_date_order" is true, the later mails were judged
            by earlier mail, and otherwise each mail by all the others. "is_sufficient" says that
            at least 200 mails of each class were judged in date order. Without that, the counts
            tend to understate the errors, and no rate should be made of them.
        not_learning: Why the last delivery that tried to learn could not, or None if it could.
    """

    store: str
    spam: int
    ham: int
    automatic: int
    features: int
    imported_spam: int
    imported_ham: int
    size_bytes: int
    spam_cutoff: float
    ham_cutoff: float
    expected: ExpectedErrors = field(hash=False)
    not_learning: str | None = None


def stats_of(folder: str, cutoffs: Cutoffs) -> MailStats:
    """Describe the store, with its backtest under these cut-offs."""
    with store.transaction(folder) as database:
        automatic = database.execute("SELECT count(*) FROM mails WHERE NOT by_user").fetchone()[0]
        learnt = store.totals_of(database)
        imported = store.totals_of(database, "imported")
        return MailStats(
            store=folder,
            spam=learnt.spam,
            ham=learnt.ham,
            automatic=automatic,
            features=sum(len(part.keys) for part in bulk_counts.parts(database)),
            imported_spam=imported.spam,
            imported_ham=imported.ham,
            size_bytes=os.path.getsize(store.file_in(folder)) if store.exists(folder) else 0,
            spam_cutoff=cutoffs.spam,
            ham_cutoff=cutoffs.ham,
            expected=_expected_errors(database, cutoffs),
            not_learning=skipped_lessons.last_cause(folder),
        )


def _expected_errors(database: store.Database, cutoffs: Cutoffs) -> ExpectedErrors:
    """Count the verdicts on held-out scores: in date order, or else those of the last refit."""
    dated_scores = None
    row = None
    if store_formats.has_calibration_table(database):
        dated_scores = scores_in_date_order(database)
        row = database.execute("SELECT spam, ham FROM calibration").fetchone()
    calibration = store.calibration_of(database)

    def unpacked(scores: bytes) -> Iterable[float]:
        if len(scores) % array("d").itemsize:
            raise store.damaged("scores of the wrong length")
        return array("d", scores)

    def verdicts(scores: Iterable[float]) -> list[Label]:
        return [cutoffs.label(spam_score.logistic(calibration.apply(each))) for each in scores]

    spam_scores, ham_scores = dated_scores or [unpacked(each) for each in row or (b"", b"")]
    on_spam = verdicts(spam_scores)
    on_ham = verdicts(ham_scores)
    in_date_order = dated_scores is not None
    return ExpectedErrors(
        spam=len(on_spam),
        ham=len(on_ham),
        lost_ham=on_ham.count("spam"),
        unsure_ham=on_ham.count("unsure"),
        missed_spam=on_spam.count("ham"),
        unsure_spam=on_spam.count("unsure"),
        in_date_order=in_date_order,
        is_sufficient=in_date_order and min(len(on_spam), len(on_ham)) >= MIN_BACKTEST_MAILS,
    )


def prune(folder: str, *, min_count: int, older_than: int | None) -> None:
    """Drop rare features, and the headers of old mails that were learnt by their verdict."""
    if not isinstance(min_count, int) or min_count < 1:
        raise MinriskError(f"min_count is {quote(min_count)}. Give a whole number from 1 on.")
    if older_than is not None and (not isinstance(older_than, int) or older_than < 0):
        raise MinriskError(f"older_than is {quote(older_than)}. Give a whole number of days.")
    with store.transaction(folder, write=True) as database:
        table = bulk_counts.load(database)
        table = table.where(table.spam + table.ham >= min_count)
        bulk_counts.save(database, table)
        refit_calibration(database, table)
        database.execute("DELETE FROM imported WHERE spam + ham < ?", (min_count,))
        if older_than is not None:
            query = "DELETE FROM mails WHERE NOT by_user AND day <= ?"
            database.execute(query, (today() - older_than,))
    compact(folder)


def dump_lines(folder: str) -> Iterator[bytes]:
    """Yield the store as JSON Lines. They come from a copy, so a slow reader holds up no mail."""
    with store.opened(folder) as original, store.temporary_copy(original) as database:
        yield _json_line({"format": _DUMP_NAME, "version": store_formats.CURRENT_FORMAT})
        for name in _COLUMN_TYPES:
            for row in database.execute(f"SELECT * FROM {name} ORDER BY 1"):
                yield _json_line([name, *map(_encoded_cell, row)])
        table = bulk_counts.load(database)
    for start in range(0, len(table.keys), _FEATURES_PER_LINE):
        chunk = slice(start, start + _FEATURES_PER_LINE)
        columns = [column[chunk].tolist() for column in (table.keys, table.spam, table.ham)]
        yield _json_line(["counts", *columns])
    yield _json_line(["end"])


def dump_to_file(folder: str, path: str | os.PathLike[str], *, force: bool) -> None:
    """Write a dump whole or not at all. A new file is private, since it holds mails' headers."""
    from minrisk.base.files.file_kinds import MAIL_DUMP
    from minrisk.base.files.writing import replacing

    if os.path.exists(path) and os.path.samefile(path, store.file_in(folder)):
        raise MinriskError(f"The output {os.fspath(path)} is also an input. Choose another path.")
    with replacing(path, MAIL_DUMP, force=force, private=True) as stream:
        stream.writelines(dump_lines(folder))


def _json_line(value: object) -> bytes:
    """Return the value as one line of compact JSON."""
    return json.dumps(value, separators=(",", ":")).encode() + b"\n"


def _encoded_cell(cell: object) -> object:
    """Return a cell as JSON can hold it, which for bytes is in Base64."""
    return base64.b64encode(cell).decode() if isinstance(cell, bytes) else cell


def _decoded_cell(cell: object, column_type: type) -> object:
    """Return the value of a dump's cell, or raise ValueError if its column cannot hold it."""
    if column_type is bytes and isinstance(cell, str):
        return base64.b64decode(cell, validate=True)
    if not isinstance(cell, column_type) or (isinstance(cell, int) and not 0 <= cell < 2**32):
        raise ValueError(cell)
    return cell


@contextmanager
def _lines_of(source: LineSource) -> Iterator[tuple[Iterator[bytes], str]]:
    """Yield the lines of a path or of an open file, and the name by which messages call it."""
    if not isinstance(source, str | os.PathLike):
        name = str(getattr(source, "name", "the input"))
        yield iter(source), "standard input" if name == "<stdin>" else name
        return
    path = os.fspath(source)
    try:
        with open(path, "rb") as stream:
            yield stream, path
    except OSError as error:
        raise MinriskError(f"Cannot read {path}: {error.strerror}. Check the path.") from error


def restore(folder: str, source: LineSource, *, replace: bool) -> None:
    """Make the store from a dump."""
    with _lines_of(source) as (lines, name):
        rows, table = _read_dump(lines, name)
    with store.transaction(folder, write=True) as database:
        has_learnt = database.execute("SELECT 1 FROM totals WHERE spam OR ham").fetchone()
        if has_learnt and not replace:
            raise refusal(
                "The store in {folder} has learnt mail. Give {--replace}, or another {--store}.",
                folder=folder,
            )
        for table_name, column_types in _COLUMN_TYPES.items():
            marks = ", ".join("?" * len(column_types))
            database.execute(f"DELETE FROM {table_name}")
            database.executemany(f"REPLACE INTO {table_name} VALUES ({marks})", rows[table_name])
        bulk_counts.save(database, table)


def _read_dump(lines: Iterator[bytes], name: str) -> tuple[_Rows, CountTable]:
    """Return the rows and the counts of a dump. One that is not whole and sound is refused."""
    rows: _Rows = {table_name: [] for table_name in _COLUMN_TYPES}
    count_chunks = [np.empty((3, 0), np.uint32)]
    line_number = 1
    try:
        header = json.loads(next(lines))
        if header["format"] != _DUMP_NAME:
            raise ValueError("another format")
        if header["version"] > store_formats.CURRENT_FORMAT:
            raise MinriskError(f"{name} is from a newer minrisk. Upgrade minrisk.")
        for line in lines:
            line_number += 1
            table_name, *cells = json.loads(line)
            if table_name == "end":
                keys, spam, ham = np.concatenate(count_chunks, axis=1)
                if (keys[1:] <= keys[:-1]).any():
                    raise ValueError("keys out of order")
                return rows, CountTable(keys, spam, ham)
            if table_name == "counts":
                count_chunks.append(np.array(cells, np.uint32).reshape(3, len(cells[0])))
            else:
                cells = store_formats.migrated_dump_row(table_name, cells, header["version"])
                typed_cells = zip(cells, _COLUMN_TYPES[table_name], strict=True)
                rows[table_name].append([_decoded_cell(cell, kind) for cell, kind in typed_cells])
    except MinriskError:
        raise
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError, StopIteration):
        raise MinriskError(
            f"Line {line_number:,} of {name} is not from `minrisk mail dump`. Give an unchanged "
            "dump; bogofilter's goes to `minrisk mail import`."
        ) from None
    raise MinriskError(f"{name} is cut short. Give the whole dump.")


def import_word_list(folder: str, source: LineSource) -> None:
    """Store the lines that `bogoutil -d` has written, in the place of any earlier word list."""
    with _lines_of(source) as (lines, name):
        numbered = enumerate(lines, 1)
        rows = [_word_list_row(line, number, name) for number, line in numbered if line.strip()]
    totals = [Totals(spam, ham) for token, spam, ham in rows if token == b".MSG_COUNT"]
    if not totals:
        raise MinriskError(f"{name} has no .MSG_COUNT line. Make it with bogoutil -d wordlist.db.")
    token_rows = (row for row in rows if not row[0].startswith(b"."))  # The rest are settings.
    with store.transaction(folder, write=True) as database:
        database.execute("DELETE FROM imported")
        database.executemany("REPLACE INTO imported VALUES (?, ?, ?)", token_rows)
        store.set_totals(database, totals[0], "imported")


def _word_list_row(line: bytes, line_number: int, name: str) -> tuple[bytes, int, int]:
    """Return the token, the spam count and the ham count of a line of a word list."""
    cells = line.removeprefix(BYTE_ORDER_MARK).split()
    are_numbers = all(cell.isdigit() and len(cell) <= _MAX_DIGITS for cell in cells[1:])
    if len(cells) not in (3, 4) or not are_numbers:
        text = quote(line.strip().decode(errors="replace"))
        raise MinriskError(
            f"Line {line_number:,} of {name} is {text}, not `token spam ham date`. Make the file "
            "with bogoutil -d wordlist.db."
        )
    return cells[0], int(cells[1]), int(cells[2])
