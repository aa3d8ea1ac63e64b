"""End on a signal by unwinding the stack once, so that drafts and temporary copies are removed."""

import _thread
import signal
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

_ENDING_SIGNALS = [
    getattr(signal, name) for name in ("SIGINT", "SIGTERM", "SIGHUP") if hasattr(signal, name)
]
_DEFAULT_HANDLERS = signal.SIG_DFL, signal.default_int_handler
# A signal is repeated after this time, which is too short for a user to notice.
_REPEAT_SECONDS = 0.1


class Interrupted(KeyboardInterrupt):
    """Ctrl-C. Python dies by the signal once a plain KeyboardInterrupt has left `exec`."""


def _exception_for(signal_number: int) -> BaseException:
    """Return the exception that ends the process with the shell's exit code for the signal."""
    return Interrupted() if signal_number == signal.SIGINT else SystemExit(128 + signal_number)


@contextmanager
def ending_tidily() -> Iterator[None]:
    """Turn each signal to end into an exception, unless the caller handles or ignores that signal.

    A timer repeats the signal until the block has ended, which is needed for correctness. The
    exception is raised in whatever code is running. Python discards it in a finaliser or a weak
    reference's callback, which every import runs, and compiled libraries may discard it too.
    Without the timer, a command that was told to stop would then go on and write its output.
    """
    received: list[int] = []
    timers: list[threading.Timer] = []

    def handle(signal_number: int, _frame: FrameType | None) -> None:
        received.append(signal_number)
        timer = threading.Timer(_REPEAT_SECONDS, _thread.interrupt_main, [signal_number])
        timers.append(timer)
        timer.start()
        # Polars raises a KeyboardInterrupt of its own, and a second would cut the clean-up short.
        is_unwinding = isinstance(sys.exception(), KeyboardInterrupt | SystemExit | GeneratorExit)
        if not is_unwinding:
            raise _exception_for(signal_number)

    previous_handlers = {}
    if threading.current_thread() is threading.main_thread():  # No other may set a handler.
        for number in _ENDING_SIGNALS:
            if signal.getsignal(number) in _DEFAULT_HANDLERS:
                previous_handlers[number] = signal.signal(number, handle)
    try:
        yield
    except Exception:
        if received:  # A library has turned the exception into an error of its own.
            raise _exception_for(received[0]) from None
        raise
    finally:
        for timer in timers:
            timer.cancel()
        for number, handler in previous_handlers.items():
            signal.signal(number, handler)
