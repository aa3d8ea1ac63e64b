"""Share the work on many mails with a second process, where forking is safe.

Scoring a mailbox is 1.4 times faster for it (benchmarks/mail.py, with and without
OMP_NUM_THREADS=1). Threads gain nothing here, as splitting mails into words is pure Python.
"""

import marshal
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from typing import IO

from minrisk.mail.feature_keys import Features, features_of
from minrisk.mail.message import Message
from minrisk.runtime.forks import may_fork

LEAST_MAILS = 64
OWN_SHARE = 0.2  # this process also starts NumPy, and counts or scores


def features_of_all(mails: Sequence[Message]) -> Iterator[Features]:
    """The features of each mail, in order. What a second process cannot do is done here."""
    shared = _nameless_file() if len(mails) >= LEAST_MAILS and may_fork() else None
    if shared is None:
        yield from map(features_of, mails)
        return
    with shared:
        yield from _with_child(mails, shared.fileno())


def _nameless_file() -> IO[bytes] | None:
    """Not `os.memfd_create`, which conda's builds of Python lack."""
    import tempfile

    with suppress(OSError):
        return tempfile.TemporaryFile()
    return None


def _with_child(mails: Sequence[Message], shared: int) -> Iterator[Features]:
    """The child writes features to the shared file, and their sizes to a pipe."""
    cut, child, offset = int(len(mails) * OWN_SHARE), None, 0
    sizes, announce = os.pipe()
    with suppress(OSError):  # out of processes or memory: then we do all the work
        child = os.fork()
    if child == 0:
        try:
            os.close(sizes)
            _produce(mails[cut:], shared, announce)
        finally:
            os._exit(0)
    os.close(announce)
    try:
        yield from map(features_of, mails[:cut])
        for mail in mails[cut:]:
            size = int.from_bytes(os.read(sizes, 4))
            data = os.pread(shared, size, offset) if size else b""
            yield Features(*marshal.loads(data)) if size else features_of(mail)
            offset += size
    finally:
        os.close(sizes)
        if child:
            os.waitpid(child, 0)


def _produce(mails: Sequence[Message], shared: int, announce: int) -> None:
    for mail in mails:
        data = marshal.dumps(tuple(features_of(mail)))
        if os.write(shared, data) < len(data):
            return
        os.write(announce, len(data).to_bytes(4))
