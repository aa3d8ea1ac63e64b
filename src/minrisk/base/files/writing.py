"""Write a file whole or not at all, and refuse a bad output before any long work."""

import os
import stat
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import BinaryIO

from minrisk.base.errors import MinriskError
from minrisk.base.files.file_kinds import MODEL, REPORT, Kind
from minrisk.base.files.scratch import draft_beside
from minrisk.base.messages import refusal

_ENDINGS = (
    "csv tsv jsonl ndjson json xlsx xlsm xlsb xls ods numbers parquet pq arff feather arrow ipc "
    "orc avro db db3 sqlite sqlite3 duckdb mdb accdb dbf sql pkl pickle joblib npy npz h5 hdf5 "
    "mat sav dta rds rdata rda sas7bdat xpt minrisk onnx zip bz2 xz zst lz4 7z rar tar tgz html "
    "htm xml yaml yml toml pdf doc docx odt rtf pptx png jpg jpeg svg py ipynb"
)
FORMAT_ENDINGS = {f".{ending}" for ending in _ENDINGS.split()}
"""The endings that promise a format, so that nothing else may be written under them."""

_TABLE_ENDINGS = ".csv", ".tsv", ".parquet", ".xlsx", ".xls", ".ods", ".jsonl"


def check_replaceable(path: str | os.PathLike[str], kind: Kind, *, force: bool) -> None:
    """Refuse to replace anything but an empty file or one of this kind, unless by `force`."""
    given = Path(path)
    with _as_refusal(given):
        is_free = force or not given.is_file() or not given.stat().st_size
    if not is_free and not _holds(given, kind):
        raise refusal(
            "{path} exists, and is not a {kind}. Choose another path, or give {--force} to replace "
            "it.",
            path=str(given),
            kind=kind.name,
        )


def _holds(path: Path, kind: Kind) -> bool:
    """Return whether the file's content is of this kind."""
    try:
        with path.open("rb") as stream:
            return kind.matches(stream)
    except Exception:  # each format's reader has errors of its own for what is not that format
        return False


@contextmanager
def replacing(
    path: str | os.PathLike[str], kind: Kind, *, force: bool, private: bool = False
) -> Iterator[BinaryIO]:
    """Yield a stream whose content takes the place of `path` only once it is complete.

    Every output is written through here, so none escapes `check_replaceable`. With `private`, only
    its owner may read a new file.
    """
    given = Path(path)
    check_replaceable(given, kind, force=force)
    with _as_refusal(given):
        if given.exists() and not given.is_file():  # a pipe or a device cannot be replaced
            with given.open("wb") as stream:
                yield stream
            return
        target = given.resolve()
        with draft_beside(target, private=private) as (draft, stream):
            if target.exists():
                draft.chmod(stat.S_IMODE(target.stat().st_mode))
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
            check_replaceable(given, kind, force=force)  # a file may have come meanwhile
            if sys.platform == "win32":  # it renames no open file
                stream.close()
            draft.replace(target)


@contextmanager
def _as_refusal(path: Path) -> Iterator[None]:
    """Turn the system's errors in the block into a `MinriskError` that gives a remedy."""
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        advice = "Choose another path, or free space."
        if isinstance(error, PermissionError):  # Windows replaces no file that is open
            advice = "Close it if another program has it open, or choose another path."
        raise MinriskError(f"Cannot write {path}: {error.strerror or error}. {advice}") from error


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Wait until no other process is changing the file. The lock is a hidden file beside it."""
    from filelock import FileLock

    target = path.resolve()
    with ExitStack() as stack:
        if path.is_file() and os.access(target.parent, os.W_OK):  # else no rows can be lost
            stack.enter_context(FileLock(target.with_name(f".{target.name[:200]}.lock")))
        yield


def check_output(output: Path | None, kind: Kind, *inputs: Path | None, force: bool) -> None:
    """Refuse a path that cannot be written, or whose file must stay. An input always must."""
    if output is None:
        return
    if output.is_dir() or not output.parent.is_dir():
        fault = "is a folder" if output.is_dir() else "is in a folder that does not exist"
        raise MinriskError(f"The output {output} {fault}. Choose another path.")
    if output.is_file() and any(path and _is_same(output, path) for path in inputs):
        raise MinriskError(f"The output {output} is also an input. Choose another path.")
    check_replaceable(output, kind, force=force)


def check_report(report: Path | None, *inputs: Path | None, force: bool) -> None:
    """Do as `check_output` does, and refuse a name that promises another format than HTML."""
    check_output(report, REPORT, *inputs, force=force)
    if report and not force and report.suffix.lower() in FORMAT_ENDINGS - {".html", ".htm"}:
        raise MinriskError(
            f"The report is a web page, and {report} is none. End the name in .html."
        )


def check_model_output(output: Path, *inputs: Path | None, force: bool) -> None:
    """Do as `check_output` does, and refuse a name that promises a table."""
    if not force and output.suffix.lower() in _TABLE_ENDINGS:
        raise MinriskError(
            f"-o names the model file, and {output} is a table. End it in .minrisk, "
            "or give --force."
        )
    check_output(output, MODEL, *inputs, force=force)


def _is_same(output: Path, path: Path) -> bool:
    """Return whether both paths lead to one file. The path "-" is standard input."""
    try:
        status = os.fstat(0) if str(path) == "-" else path.stat()
        return os.path.samestat(output.stat(), status)
    except OSError:
        return False
