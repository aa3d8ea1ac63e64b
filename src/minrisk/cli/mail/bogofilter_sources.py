"""Where `minrisk-bogofilter` takes its mails from."""

import os
import sys
from collections.abc import Iterator
from contextlib import nullcontext, suppress
from io import BufferedReader
from typing import cast

from minrisk.cli.mail.bogofilter_flags import Flags
from minrisk.cli.streams import tell
from minrisk.errors import MinriskError, listed
from minrisk.mail.mailboxes import Found, mails_at, mails_in

_NAME_BYTES, _NEXT_NAME_SECONDS = 1 << 22, 0.002


def sources_of(flags: Flags, skipped: list[str]) -> Iterator[Iterator[Found]]:
    """With -b, names that are there come together, but none is waited for: Claws Mail waits too."""
    split, failures = flags.has("MsnSN"), list[MinriskError]()

    def mails(paths: list[str]) -> Iterator[Found]:
        try:
            for path in paths:
                yield from mails_at(path, split=split, skipped=skipped.append)
        except MinriskError as error:
            if flags.has("snSN"):
                raise
            failures.append(error)  # the mails before it still get their answers

    def each_source() -> Iterator[Iterator[Found]]:
        if flags.has("b"):
            with open(flags.input, "rb") if flags.input else nullcontext(sys.stdin.buffer) as names:
                yield from map(mails, _names_at_hand(cast(BufferedReader, names)))
        elif paths := flags.objects or list(filter(None, [flags.input])):
            yield mails(paths)
        else:
            yield mails_in(sys.stdin.buffer, "-", split=split)

    for source in each_source():
        yield source
        if failures:
            raise failures[0]
    if skipped:
        tell(
            f"Warning: Left out files that are not mail, or cannot be unpacked: "
            f"{listed(skipped, 3)}."
        )


def _names_at_hand(stream: BufferedReader) -> Iterator[list[str]]:
    rest = b""
    while data := stream.read1(_NAME_BYTES):
        while len(data) < _NAME_BYTES and _has_more(stream) and (more := stream.read1(_NAME_BYTES)):
            data += more
        *lines, rest = (rest + data).split(b"\n")
        yield [os.fsdecode(name) for line in lines if (name := line.rstrip(b"\r"))]
    if rest := rest.rstrip(b"\r"):
        yield [os.fsdecode(rest)]


def _has_more(stream: BufferedReader) -> bool:
    from select import select

    with suppress(OSError):  # Windows can tell that only of sockets
        return bool(select([stream], [], [], _NEXT_NAME_SECONDS)[0])
    return False
