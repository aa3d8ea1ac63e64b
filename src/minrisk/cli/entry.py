"""Where `minrisk` starts. Importing Click would double the time of a delivery, so that skips it."""

import os
import sys

from minrisk.runtime.collector import spare_the_collector

_COSTS = {
    f"--{n.replace('_', '-')}": n for n in ("lost_ham_cost", "missed_spam_cost", "unsure_cost")
}


def main() -> None:
    spare_the_collector()
    arguments = sys.argv[1:]
    if os.environ.get("OMP_NUM_THREADS", "").isdecimal():  # Polars does not heed it
        os.environ.setdefault("POLARS_MAX_THREADS", os.environ["OMP_NUM_THREADS"])
    os.environ.setdefault("OPENBLAS_THREAD_TIMEOUT", "4")  # or its idle threads spin on our cores
    if arguments[:1] == ["mail"]:
        os.environ.setdefault("OPENBLAS_NUM_THREADS", "1")  # idle threads would rule out forking
    if arguments[:2] == ["mail", "filter"] and (plain := _plain_flags(arguments[2:])):
        from minrisk.cli.mail.delivery import deliver

        deliver(*plain)
    else:
        from minrisk.cli.main import main as commands

        commands()


def _plain_flags(arguments: list[str]) -> tuple[str | None, bool, dict[str, float]] | None:
    """None for whatever Click should look at: help, and mistakes."""
    store, learn, costs = None, False, {}
    rest = iter(arguments)
    try:
        for argument in rest:
            flag, equals, value = argument.partition("=")
            if argument == "--learn":
                learn = True
            elif flag == "--store":
                store = value if equals else next(rest)
            else:
                costs[_COSTS[flag]] = float(value if equals else next(rest))
    except (KeyError, ValueError, StopIteration):
        return None
    return store, learn, costs
