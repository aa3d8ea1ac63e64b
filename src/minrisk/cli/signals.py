"""End on a signal by unwinding once, so that drafts and temporary copies go."""

import _thread
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_ENDING = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]
_UNHANDLED = signal.SIG_DFL, signal.default_int_handler
_REPEAT_SECONDS = 0.1


class Interrupted(KeyboardInterrupt):
    """Python dies by the signal once a plain KeyboardInterrupt has left `exec`, even if caught."""


def _ending_by(number: int) -> BaseException:
    return Interrupted() if number == signal.SIGINT else SystemExit(128 + number)


@contextmanager
def ending_tidily() -> Iterator[None]:
    """Make each signal to end an exception, unless the caller handles or ignores that signal."""
    received: list[tuple[int, threading.Timer]] = []

    def end(number: int, _: object) -> None:
        # Imports and compiled libraries can swallow the exception, so the signal comes again.
        again = threading.Timer(_REPEAT_SECONDS, _thread.interrupt_main, [number])
        received.append((number, again))
        again.start()
        # Polars raises a KeyboardInterrupt of its own, and a second would cut the clean-up short.
        if not isinstance(sys.exception(), KeyboardInterrupt | SystemExit | GeneratorExit):
            raise _ending_by(number)

    is_main = threading.current_thread() is threading.main_thread()
    ours = [number for number in _ENDING if is_main and signal.getsignal(number) in _UNHANDLED]
    before = {number: signal.signal(number, end) for number in ours}
    try:
        yield
    except Exception:
        if received:  # a library made an error of its own of the exception
            raise _ending_by(received[0][0]) from None
        raise
    finally:
        for _, again in received:
            again.cancel()
        for number, handler in before.items():
            signal.signal(number, handler)
