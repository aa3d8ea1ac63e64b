"""Look after a store: its figures, pruning, and a dump in JSON Lines that restores it whole."""

import base64
import json
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from minrisk.errors import MinriskError
from minrisk.mail import bulk, store
from minrisk.mail.calibration import expectation_of
from minrisk.mail.learning import today
from minrisk.mail.refitting import refit
from minrisk.mail.verdict import Cutoffs

FORMAT = "minrisk mail dump"
FEATURES_A_LINE = 10_000
# The type of each table's columns. Bytes are written in base64.
_TABLES: dict[str, tuple[type, ...]] = {
    "totals": (str, int, int),
    "mails": (bytes, int, int, int, bytes, int),
    "sketches": (bytes, int, bytes),
    "calibration": (float, float, int, bytes, bytes),
    "imported": (bytes, int, int),
}


@dataclass(frozen=True)
class Stats:
    """`automatic` mails were learnt by their verdict, and no user has confirmed them.

    `expected` counts the errors on a sample of learnt mails, each judged without its own counts.
    """

    store: str
    spam: int
    ham: int
    automatic: int
    features: int
    imported_spam: int
    imported_ham: int
    size_bytes: int
    expected: dict[str, int] = field(default_factory=dict, hash=False)


def stats_of(folder: str, cutoffs: Cutoffs) -> Stats:
    with store.transaction(folder) as database:
        automatic = database.execute("SELECT count(*) FROM mails WHERE NOT by_user").fetchone()[0]
        learnt, imported = store.totals_of(database), store.totals_of(database, "imported")
        size = os.path.getsize(store.file_in(folder)) if store.exists(folder) else 0
        return Stats(
            folder,
            *learnt,
            automatic,
            len(bulk.load(database).keys),
            *imported,
            size,
            expectation_of(database, cutoffs)._asdict(),
        )


def prune(folder: str, min_count: int, older_than: int | None) -> None:
    """Drop rare features, and the records of old mails that were learnt automatically."""
    with store.transaction(folder, write=True) as database:
        counts = bulk.load(database)
        bulk.save(database, counts := counts.where(counts.spam + counts.ham >= min_count))
        refit(database, counts)
        database.execute("DELETE FROM imported WHERE spam + ham < ?", (min_count,))
        if older_than is not None:
            query = "DELETE FROM mails WHERE NOT by_user AND day <= ?"
            database.execute(query, (today() - older_than,))
    with store.opened(folder) as database:
        database.execute("VACUUM")


def dump(folder: str) -> Iterator[bytes]:
    """From a copy, so that a slow reader holds up no delivery."""
    with store.opened(folder) as original, store.temporary_copy(original) as database:
        yield _line({"format": FORMAT, "version": store.VERSION})
        for table in _TABLES:
            for row in database.execute(f"SELECT * FROM {table} ORDER BY 1"):
                cells = [base64.b64encode(c).decode() if isinstance(c, bytes) else c for c in row]
                yield _line([table, *cells])
        counts = bulk.load(database)
    for start in range(0, len(counts.keys), FEATURES_A_LINE):
        columns = counts.keys, counts.spam, counts.ham
        yield _line(["counts", *(c[start : start + FEATURES_A_LINE].tolist() for c in columns)])
    yield _line(["end"])


def _line(value: object) -> bytes:
    return json.dumps(value, separators=(",", ":")).encode() + b"\n"


def restore(folder: str, lines: Iterable[bytes], name: str, replace: bool) -> None:
    rows, counts = _read_dump(iter(lines), name)
    with store.transaction(folder, write=True) as database:
        if not replace and database.execute("SELECT 1 FROM totals WHERE spam OR ham").fetchone():
            raise MinriskError(
                f"The store in {folder} has learnt mail. Give --replace, or another --store."
            )
        for table, types in _TABLES.items():
            database.execute(f"DELETE FROM {table}")
            marks = ", ".join("?" * len(types))
            database.executemany(f"REPLACE INTO {table} VALUES ({marks})", rows[table])
        bulk.save(database, counts)


def _read_dump(
    lines: Iterator[bytes], name: str
) -> tuple[dict[str, list[Any]], bulk.FeatureCounts]:
    rows: dict[str, list[Any]] = {table: [] for table in _TABLES}
    chunks, number = [np.empty((3, 0), np.uint32)], 1
    try:
        header = json.loads(next(lines))
        if header["format"] != FORMAT:
            raise ValueError("another format")
        newer = header["version"] > store.VERSION
        for line in () if newer else lines:
            number += 1
            table, *cells = json.loads(line)
            if table == "end":
                counts = bulk.FeatureCounts(*np.concatenate(chunks, axis=1))
                if (counts.keys[1:] <= counts.keys[:-1]).any():
                    raise ValueError("keys out of order")
                return rows, counts
            if table == "mails" and header["version"] == 1:
                cells.append(1)  # its edition
            if table == "counts":
                chunks.append(np.array(cells, np.uint32).reshape(3, len(cells[0])))
            else:
                rows[table].append([_cell(*c) for c in zip(cells, _TABLES[table], strict=True)])
    except (ValueError, TypeError, LookupError, OverflowError, RecursionError, StopIteration):
        raise MinriskError(
            f"Line {number:,} of {name} is not from `minrisk mail dump`. Give an unchanged dump; "
            "bogofilter's goes to `minrisk mail import`."
        ) from None
    if newer:
        raise MinriskError(f"{name} is from a newer minrisk. Upgrade minrisk.")
    raise MinriskError(f"{name} is cut short. Give the whole dump.")


def _cell(value: Any, wanted: type) -> object:
    if wanted is bytes:
        return base64.b64decode(value, validate=True)
    if not isinstance(value, wanted) or (isinstance(value, int) and not 0 <= value < 2**32):
        raise ValueError(value)
    return value
