"""Write a file whole or not at all."""

import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from minrisk.errors import MinriskError

_ENDINGS = (
    "csv tsv jsonl ndjson json xlsx xlsm xlsb xls ods numbers parquet pq arff feather arrow ipc "
    "orc avro db db3 sqlite sqlite3 duckdb mdb accdb dbf sql pkl pickle joblib npy npz h5 hdf5 "
    "mat sav dta rds rdata rda sas7bdat xpt minrisk onnx zip bz2 xz zst lz4 7z rar tar tgz html "
    "htm xml yaml yml toml pdf doc docx odt rtf pptx png jpg jpeg svg py ipynb"
)
FORMAT_ENDINGS = {f".{ending}" for ending in _ENDINGS.split()}
"""Those that promise a format, so that nothing else may be written under them."""


@contextmanager
def replacing(path: str | os.PathLike[str]) -> Iterator[BinaryIO]:
    """Yield a stream whose content takes the place of `path` only once it is complete."""
    given = Path(path)
    try:
        if given.exists() and not given.is_file():  # a pipe or a device cannot be replaced
            with given.open("wb") as stream:
                yield stream
        else:
            with _draft_of(given.resolve()) as stream:
                yield stream
    except BrokenPipeError:
        raise
    except OSError as error:
        advice = "Choose another path, or free space."
        if isinstance(error, PermissionError):  # Windows replaces no file that is open
            advice = "Close it if another program has it open, or choose another path."
        raise MinriskError(f"Cannot write {given}: {error.strerror or error}. {advice}") from error


@contextmanager
def _draft_of(target: Path) -> Iterator[BinaryIO]:
    draft = target.with_name(f".{target.name[:40]}.{os.urandom(6).hex()}.tmp")
    try:
        with draft.open("xb") as stream:
            if target.exists():
                draft.chmod(stat.S_IMODE(target.stat().st_mode))
            yield stream
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(target)
    finally:
        with suppress(OSError):
            draft.unlink()


@contextmanager
def locked(path: Path) -> Iterator[None]:
    """Wait until no other process is changing the file. The lock is a hidden file beside it."""
    from filelock import FileLock

    target = path.resolve()
    with ExitStack() as stack:
        if path.is_file() and os.access(target.parent, os.W_OK):  # else no rows can be lost
            stack.enter_context(FileLock(target.with_name(f".{target.name[:200]}.lock")))
        yield
