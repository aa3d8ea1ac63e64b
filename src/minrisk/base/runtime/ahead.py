"""Compile kernels in a second process, so that the first job after installing waits half as long.

Numba compiles on one thread a process. The two meet in its cache, and never write one kernel's
entry together: the job waits for each kernel that the helper has.
"""

import gc
import os
import subprocess
import sys
import threading
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

from minrisk.base.runtime.engine import Kernel, dispatcher_of
from minrisk.base.runtime.threads import thread_count

Signatures = Mapping[Kernel[..., Any], str]
"""Each kernel's argument types in Numba's notation, in the order in which a job needs them."""


def compile_all(kernels: Signatures) -> None:
    """The helper's work. It prints a line for each."""
    from numba.core.sigutils import normalize_signature

    gc.disable()
    for each, types in kernels.items():
        # The cache's key is what is passed here, and a call passes a tuple of types.
        dispatcher_of(each.loops).compile(normalize_signature(f"({types})")[0])
        for entry in _entries(each) or ():  # it may be valid although the source was saved again
            entry.touch()
        os.write(1, b"\n")


@contextmanager
def compiling_ahead(kernels: Signatures, module: str) -> Iterator[None]:
    """`module` runs `compile_all` on these kernels. Should it fail, the job compiles them."""
    is_python = Path(sys.executable or "").name.lower().startswith("python")
    helper = None
    if is_python and thread_count() > 1 and _is_cold(next(iter(kernels))):
        with suppress(OSError):
            quiet: dict[str, Any] = {"stdin": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
            command = [sys.executable, "-P", "-m", module]
            helper = subprocess.Popen(command, stdout=subprocess.PIPE, **quiet)
    if helper is None:
        yield
        return
    lock, done = threading.Lock(), list[bytes]()

    def wait_for(place: int) -> None:
        with lock, suppress(ValueError):  # the pipe is closed once the job is over
            while len(done) <= place and helper.stdout:
                done.append(helper.stdout.readline())

    with helper:
        for place, each in enumerate(kernels):
            each.await_cache = partial(wait_for, place)
        try:
            yield
        finally:
            helper.kill()


def _is_cold(kernel: Kernel[..., Any]) -> bool:
    """Whether there is a cache, with no entry that is newer than the kernel's source."""
    entries, saved = _entries(kernel), Path(kernel.loops.__code__.co_filename).stat().st_mtime
    return entries is not None and all(entry.stat().st_mtime < saved for entry in entries)


def _entries(kernel: Kernel[..., Any]) -> list[Path] | None:
    dispatcher, source = dispatcher_of(kernel.loops), Path(kernel.loops.__code__.co_filename)
    if dispatcher is None or not (folder := dispatcher.stats.cache_path):
        return None
    return list(Path(folder).glob(f"{source.stem}.{kernel.loops.__name__}-*.nbi"))
