"""Share the work on many mails with a second process, where forking is safe."""

import marshal
import os
import signal
import sys
from collections.abc import Iterator, Sequence

from minrisk.mail.features import Features, features_of
from minrisk.mail.message import Message

LEAST_MAILS = 200
OWN_SHARE = 0.35  # this process also counts or scores


def features_of_all(mails: Sequence[Message]) -> Iterator[Features]:
    if sys.platform != "linux" or len(mails) < LEAST_MAILS or not _may_fork():
        yield from map(features_of, mails)
        return
    cut = int(len(mails) * OWN_SHARE)
    try:
        shared = open(os.memfd_create("features"), "w+b")  # noqa: SIM115
        child = os.fork()
    except OSError:  # out of processes or memory
        yield from map(features_of, mails)
        return
    if not child:
        try:
            for mail in mails[cut:]:
                marshal.dump(tuple(features_of(mail)), shared)
            shared.flush()
            os._exit(0)
        finally:
            os._exit(1)
    with shared:
        try:
            yield from map(features_of, mails[:cut])
        except BaseException:
            os.kill(child, signal.SIGKILL)
            raise
        finally:
            failed = os.waitpid(child, 0)[1]
        shared.seek(0)
        for mail in mails[cut:]:
            yield features_of(mail) if failed else Features(*marshal.load(shared))


def _may_fork() -> bool:
    """Only with a core to spare, no other thread, and nobody else collecting children."""
    try:
        alone = len(os.listdir("/proc/self/task")) == 1
    except OSError:
        return False
    spare = len(os.sched_getaffinity(0)) > 1 and os.environ.get("OMP_NUM_THREADS") != "1"
    return alone and spare and signal.getsignal(signal.SIGCHLD) == signal.SIG_DFL
