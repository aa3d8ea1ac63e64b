"""Share the work on many mails with a second process, where forking is safe.

Scoring a mailbox is 1.4 times faster for it (benchmarks/mail.py, with and without
OMP_NUM_THREADS=1). Threads gain nothing here, as splitting mails into words is pure Python.
"""

import marshal
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import IO

from minrisk.base.runtime.forks import may_fork
from minrisk.mail.feature_keys import Features, features_of
from minrisk.mail.message import Message

_MIN_MAILS = 64  # With fewer mails, a fork takes more time than it saves.
_PARENT_SHARE = 0.2  # The parent reads this share of the mails. It also counts or scores them.
_SIZE_BYTES = 4  # The length of each number in the pipe.


def features_of_all(mails: Sequence[Message]) -> Iterator[Features]:
    """Yield the features of each mail, in order. What a second process cannot do is done here."""
    shared = _nameless_file() if len(mails) >= _MIN_MAILS and may_fork() else None
    if shared is None:
        yield from map(features_of, mails)
        return
    with shared:
        yield from _with_child(mails, shared.fileno())


def _nameless_file() -> IO[bytes] | None:
    """Return a temporary file, if one can be made. Conda's Python lacks `os.memfd_create`."""
    import tempfile

    with suppress(OSError):
        return tempfile.TemporaryFile()
    return None


def _with_child(mails: Sequence[Message], shared_file: int) -> Iterator[Features]:
    """Yield the features, of which a child writes most to the file, and their sizes to a pipe."""
    parent_count = int(len(mails) * _PARENT_SHARE)
    pipe_reader, pipe_writer = os.pipe()
    child = None
    with suppress(OSError):  # Without a process or memory to spare, the parent does all the work.
        child = os.fork()
    if child == 0:
        try:
            os.close(pipe_reader)
            _write_features(mails[parent_count:], shared_file, pipe_writer)
        finally:
            os._exit(0)
    os.close(pipe_writer)
    try:
        yield from map(features_of, mails[:parent_count])
        offset = 0
        for mail in mails[parent_count:]:
            size = int.from_bytes(os.read(pipe_reader, _SIZE_BYTES))
            if size:
                yield Features._make(marshal.loads(os.pread(shared_file, size, offset)))
            else:  # The child has stopped.
                yield features_of(mail)
            offset += size
    finally:
        os.close(pipe_reader)
        if child:
            os.waitpid(child, 0)


def _write_features(mails: Sequence[Message], shared_file: int, pipe_writer: int) -> None:
    """Do the child's work, until it is done or the disk is full."""
    for mail in mails:
        data = marshal.dumps(tuple(features_of(mail)))
        if os.write(shared_file, data) < len(data):
            return
        os.write(pipe_writer, len(data).to_bytes(_SIZE_BYTES))
