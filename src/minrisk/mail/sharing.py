"""Share the work on many mails with a second process, where forking is safe."""

import marshal
import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import suppress

from minrisk.kernels.forks import may_fork
from minrisk.mail.features import Features, features_of
from minrisk.mail.message import Message

LEAST_MAILS = 64
OWN_SHARE = 0.2  # this process also starts NumPy, and counts or scores


def features_of_all(mails: Sequence[Message]) -> Iterator[Features]:
    """The child writes features to a file in memory, and their sizes to a pipe."""
    if sys.platform != "linux" or len(mails) < LEAST_MAILS or not may_fork():
        yield from map(features_of, mails)
        return
    cut, child, offset = int(len(mails) * OWN_SHARE), None, 0
    shared, (sizes, announce) = os.memfd_create("features"), os.pipe()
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
            yield (
                Features(*marshal.loads(os.pread(shared, size, offset)))
                if size
                else features_of(mail)
            )
            offset += size
    finally:
        os.close(shared)
        os.close(sizes)
        if child:
            os.waitpid(child, 0)


def _produce(mails: Sequence[Message], shared: int, announce: int) -> None:
    for mail in mails:
        data = marshal.dumps(tuple(features_of(mail)))
        if os.write(shared, data) < len(data):
            return
        os.write(announce, len(data).to_bytes(4))
