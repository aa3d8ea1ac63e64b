"""Tell whether this process can safely fork a second one."""

import os
import signal
import sys


def may_fork() -> bool:
    """Return whether forking is safe and worth it.

    It is so only on Linux, with a core to spare, no other thread, and no handler of children.
    """
    if sys.platform != "linux":
        return False
    try:
        alone = len(os.listdir("/proc/self/task")) == 1
    except OSError:
        return False
    spare = len(os.sched_getaffinity(0)) > 1 and os.environ.get("OMP_NUM_THREADS") != "1"
    return alone and spare and signal.getsignal(signal.SIGCHLD) == signal.SIG_DFL
